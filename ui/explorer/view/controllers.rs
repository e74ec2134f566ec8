//! The Controllers view: the manager's phases, each controller, and the selected one's keys.

use kinformer::inspect::{ControllerStats, ManagerStats};
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;

use super::canvas::{Canvas, Line, line_width, rows, spans};
use super::stages::{fact, facts};
use crate::explorer::pane::PaneId;
use crate::text::{self, count, plural, time};
use crate::theme::Role;

impl Canvas<'_> {
    pub fn controllers(&mut self, area: Rect) {
        const NONE: &str = "No controller is running. Add a model with :controller workers=2,delay=50ms";
        let (snapshot, controller) = (&self.app.snapshot, self.app.controller());
        let runs_it = |manager: &&ManagerStats| controller.is_none_or(|one| manager.enabled.contains(&one.name));
        let manager = snapshot.managers.iter().find(runs_it);
        let room = area.width.saturating_sub(4);
        let mut top = manager.map(|manager| self.timeline(manager, room)).unwrap_or_default();
        top.extend(
            snapshot
                .process
                .iter()
                .flat_map(text::process)
                .flat_map(|(term, words)| facts(term, Role::Text, &words, room)),
        );
        let is_go = snapshot.process.is_some();
        let phase = manager.and_then(|manager| manager.phases.last());
        // Where room is short, the keys matter more than a manager that has long been running.
        let is_short = area.height < 16;
        if is_short
            && phase.is_some_and(|phase| phase.name == "run" && snapshot.now.saturating_sub(phase.at).as_secs() > 5)
        {
            top.clear();
        }
        let none = match phase.map(|phase| phase.name.as_str()) {
            Some("elect") => "No controller is built until this replica wins the lease.",
            Some("stopped") => "Every controller has stopped.",
            _ if self.app.about.kind == "attached" => "The program shows no controller.",
            _ => NONE,
        };
        let mut details = controller.map(|one| details(one, room)).unwrap_or_default();
        details.truncate(if is_short { 2 } else { usize::MAX });
        let framed = |lines: &[Line]| Length(if lines.is_empty() { 0 } else { lines.len() as u16 + 2 });
        let height = (snapshot.controllers.len() as u16 + 3).min(area.height * 2 / 5).max(4);
        let (list, keys) =
            if controller.is_some() && !is_go { (Length(height), Fill(1)) } else { (Fill(1), Length(0)) };
        let [phases, list, detail, keys] = rows(area, [framed(&top), list, framed(&details), keys]);

        let inner = self.frame(
            phases,
            spans![Strong: if is_go { "Program" } else { "Manager" }],
            manager.map(leadership).unwrap_or_default(),
            false,
        );
        self.lines(inner, top);
        self.table(list, PaneId::Controllers, spans![Strong: "Controllers"], none);
        let Some(controller) = controller else { return };
        let inner = self.frame(
            detail,
            spans![Strong: controller.label()],
            if is_go { spans![Muted: "? is what Go does not expose"] } else { Vec::new() },
            false,
        );
        self.lines(inner, details);
        self.table(keys, PaneId::Work, spans![Strong: "Workqueue"], "No key is waiting, in work or in backoff.");
    }

    /// The phases so far, each with how long it took.
    fn timeline(&self, manager: &ManagerStats, room: u16) -> Vec<Line> {
        let mut lines = vec![Line::new()];
        for (at, phase) in manager.phases.iter().enumerate() {
            let end = manager.phases.get(at + 1).map(|next| next.at);
            let took = end.unwrap_or(self.app.snapshot.now).saturating_sub(phase.at);
            let took = if took.as_millis() > 0 { format!(" {}", time(took)) } else { String::new() };
            let piece = match end {
                Some(_) => spans![Text: phase.name, Muted: took, Border: " ▶ "],
                None => spans![(if phase.name == "run" { Role::Good } else { Role::Warning }): phase.name, Text: took],
            };
            match lines.last_mut().filter(|line| line_width(line) + line_width(&piece) <= room.into()) {
                Some(line) => line.extend(piece),
                None => lines.push(piece),
            }
        }
        lines
            .extend((!manager.disabled.is_empty()).then(|| fact("disabled", Role::Muted, manager.disabled.join(", "))));
        lines
    }
}

fn leadership(manager: &ManagerStats) -> Line {
    match (manager.leading, &manager.leader) {
        (Some(true), _) => spans![Good: "leader"],
        (Some(false), _) if manager.phases.last().is_some_and(|phase| phase.name != "elect") => {
            spans![Muted: "no longer the leader"]
        }
        (Some(false), leader) => {
            spans![Warning: format!("standing by for {}", leader.as_deref().unwrap_or("the lease"))]
        }
        (None, _) => Vec::new(),
    }
}

fn details(controller: &ControllerStats, room: u16) -> Vec<Line> {
    let mut lines = Vec::new();
    for trigger in &controller.triggers {
        let (events, dropped, keys) =
            (plural(trigger.events, "event"), count(trigger.dropped), plural(trigger.keys, "key"));
        lines.push(fact(
            &trigger.role,
            Role::Text,
            format!("{}: {events}, {dropped} dropped by the predicate, {keys}", trigger.informer),
        ));
    }
    let totals =
        [(&controller.adds, "added"), (&controller.retries, "retried"), (&controller.reconciles, "reconciled")];
    let mut totals: Vec<String> =
        totals.iter().filter_map(|(flow, what)| Some(format!("{} {what}", count(flow.as_ref()?.total)))).collect();
    totals.extend(controller.folded.map(|folded| format!("{} folded", count(folded))));
    lines.push(fact("keys", Role::Text, totals.join(", ")));
    let times = [("waited", controller.wait), ("worked", controller.work)];
    let times: Vec<String> = times
        .iter()
        .filter_map(|(what, took)| took.map(|t| format!("{what} {} (p99 {})", time(t.p50), time(t.p99))))
        .collect();
    lines.extend((!times.is_empty()).then(|| fact("times", Role::Text, times.join(", "))));
    lines.extend(controller.model.iter().flat_map(|model| facts("model", Role::Text, &model.replace(',', ", "), room)));
    lines
}
