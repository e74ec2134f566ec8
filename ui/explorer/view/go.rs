//! The views of a Go program, which shows no informer of its own.

use kinformer::inspect::ProcessStats;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;

use super::canvas::{Canvas, rows, spans};
use super::stages::facts;
use crate::explorer::app::View;
use crate::explorer::pane::PaneId;
use crate::text;
use crate::theme::Role;

impl Canvas<'_> {
    pub fn go_program(&mut self, area: Rect, process: &ProcessStats) {
        let unknown = match self.app.view {
            View::Listeners if process.no_profile.is_none() => return self.go_handlers(area, process),
            View::Listeners => text::go_listeners(process),
            View::Queue if !process.informers.is_empty() => {
                "Unknown: Go exposes each delta queue's depth, in Controllers (7), but not what is in it.".to_owned()
            }
            view => format!(
                "Unknown: client-go exposes nothing for the {} view. Controllers (7) has this program's workqueues, and \
                 Listeners (5) its busy handlers. To see what its caches hold, run kinformer-tui on the same types.",
                view.title()
            ),
        };
        let inner = self.frame(area, spans![Strong: self.app.view.title()], Vec::new(), false);
        self.empty(inner, &unknown);
    }

    fn go_handlers(&mut self, area: Rect, process: &ProcessStats) {
        let summary = facts("listeners", Role::Text, &text::go_listeners(process), area.width.saturating_sub(4));
        let height = (process.handlers.len() as u16 + 3).max(6).min(area.height / 2);
        let [top, list, stack] = rows(area, [Length(summary.len() as u16 + 2), Length(height), Fill(1)]);
        let inner = self.frame(top, spans![Strong: "Goroutine profiles"], Vec::new(), false);
        self.lines(inner, summary);
        let none = "No handler was at work in these samples. An idle one does not show its name.";
        self.table(list, PaneId::Listeners, spans![Strong: "Handlers seen at work"], none);
        let inner = self.frame(stack, spans![Strong: "Last stack"], spans![Muted: "innermost first"], false);
        let Some(handler) = process.handlers.get(self.app.pane(PaneId::Listeners).page.cursor) else { return };
        let frames = handler.stack.iter().map(|frame| {
            let (name, file) = frame.rsplit_once("  ").unwrap_or((frame, ""));
            spans![(if name == handler.function { Role::Accent } else { Role::Text }): text::unqualified(name), Muted: format!("  {file}")]
        });
        self.lines(inner, frames);
    }
}
