//! The Findings and Activity views.

use kinformer::inspect::InformerSnapshot;
use ratatui::layout::Constraint::{Fill, Length, Percentage};
use ratatui::layout::Rect;

use super::canvas::{Canvas, columns, rows, spans};
use super::sidebar::title;
use super::stages::facts;
use crate::explorer::pane::PaneId;
use crate::text::{self, percent};
use crate::theme::Role;

impl Canvas<'_> {
    pub fn findings(&mut self, area: Rect) {
        let none = match &self.app.snapshot.process {
            Some(_) => "No finding in what this program exposes. That leaves out its backlogs and caches.",
            None if self.app.about.kind == "attached" => {
                "No finding: every handler keeps up, and nothing else looks wrong."
            }
            None => {
                "No finding: every handler keeps up, and nothing else looks wrong. To see whether yours would, try :handler name=mine,delay=50ms"
            }
        };
        let Some(finding) = self.app.finding() else {
            return self.table(area, PaneId::Findings, spans![Strong: "Findings"], none);
        };
        let height = (self.app.pane(PaneId::Findings).page.total as u16 + 3).max(7).min(area.height / 2);
        let [list, detail] = rows(area, [Length(height), Fill(1)]);
        self.table(list, PaneId::Findings, spans![Strong: "Findings"], none);
        let inner = self.frame(detail, spans![Strong: text::place(finding)], spans![Muted: "enter goes there"], false);
        let room = inner.width.min(110);
        let parts = [
            facts("evidence", Role::Text, &finding.message, room),
            facts("what to do", Role::Text, &finding.advice, room),
        ];
        self.lines(inner, parts.join(&Vec::new()));
    }

    pub fn activity(&mut self, area: Rect, informer: &InformerSnapshot) {
        const QUIET: &str = "No update in the last minute.";
        let (mix, room) = (text::mix(&informer.updates), area.width.saturating_sub(4));
        let budget =
            informer.budget.map_or_else(|| "any: nothing has happened".to_owned(), |budget| budget.to_string());
        let lines = [
            facts("updates", Role::Text, if mix.is_empty() { "none" } else { &mix }, room),
            facts("budget", Role::Text, &budget, room),
        ]
        .concat();
        let [summary, keys, bottom] = rows(area, [Length(lines.len() as u16 + 2), Fill(1), Percentage(36)]);
        let inner =
            self.frame(summary, title(informer, "why so many events?"), spans![Muted: "the last minute"], false);
        self.lines(inner, lines);
        self.table(keys, PaneId::HotKeys, spans![Strong: "Hot keys"], QUIET);
        let sampled = Some(informer.updates.sampled).filter(|share| *share < 1.0);
        let sampled = sampled.map(|share| format!(" · {} sampled", percent(share))).unwrap_or_default();
        let [paths, managers] = columns(bottom, [Fill(6), Fill(5)]);
        self.table(paths, PaneId::Paths, spans![Strong: "Changed paths", Muted: sampled], QUIET);
        self.table(managers, PaneId::Managers, spans![Strong: "Written by", Muted: sampled], QUIET);
    }
}
