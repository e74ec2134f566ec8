//! What the Listeners view shows of a Go program that is known only by its goroutine profiles.

use kinformer::inspect::{Capability, Cell, GoHandler, ProcessStats, Row};
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;

use super::steps;
use crate::explorer::draw::canvas::{Canvas, facts, rows, spans};
use crate::explorer::state::App;
use crate::explorer::state::cells::quiet;
use crate::explorer::state::sheet::Sheet;
use crate::explorer::state::view::{Explanation, Table};
use crate::term::phrases;
use crate::term::theme::Role;
use kinformer::inspect::words::function;

/// The program, if profiles are all that there is of its listeners.
pub fn process(app: &App) -> Option<&ProcessStats> {
    app.snapshot.process.as_ref().filter(|_| app.lacks(Capability::Informers))
}

/// The handlers, and then the workers that belong to no known controller.
fn all(process: &ProcessStats) -> impl Iterator<Item = &GoHandler> {
    process.handlers.iter().flatten().chain(&process.other_workers)
}

/// What the profile of a row is of.
pub fn kind_of(process: &ProcessStats, function: &str) -> &'static str {
    if process.other_workers.iter().any(|workers| workers.function == function) { "controller" } else { "listener" }
}

pub fn sheet(process: &ProcessStats) -> Sheet {
    let row = |handler: &GoHandler| {
        // Of a handler that only client-go's log names, there is no stack.
        let no_wait = if handler.stack.is_none() { "?" } else { "nothing: running" };
        let cells = vec![
            Cell::Text(format!(
                "{}{}",
                function(&handler.function),
                if kind_of(process, &handler.function) == "controller" { " (workers)" } else { "" }
            )),
            handler.busy.map_or_else(|| quiet("?"), Cell::Share),
            handler
                .stack
                .as_ref()
                .and_then(|stack| stack.waits_on)
                .map_or_else(|| quiet(no_wait), |wait| Cell::Text(wait.to_string())),
            handler.backlog.map_or_else(|| quiet("unknown"), Cell::Count),
            Cell::Bar(handler.busy.unwrap_or(0.0)),
        ];
        Row::new(&handler.function, cells)
    };
    Sheet { columns: vec!["HANDLER", "BUSY", "WAITS ON", "BACKLOG", ""], rows: all(process).map(row).collect() }
}

pub fn explain(_: &App) -> Explanation {
    Explanation {
        title: "Handlers of a Go program",
        what: "About four times a second, a goroutine profile shows which listeners are inside their handler. \
            BUSY is the share of those samples. A handler near 100% cannot keep up, so its backlog grows, which profiles do not show.",
        now: None,
        in_go: "processorListener.run",
    }
}

pub fn draw(canvas: &mut Canvas<'_>, area: Rect, table: &'static Table, process: &ProcessStats) {
    let handlers: Vec<&GoHandler> = all(process).collect();
    if let Some(why) = process.no_profile.as_ref().filter(|_| handlers.is_empty()) {
        return canvas.nothing_to_show(area, why);
    }
    let summary = facts("listeners", Role::Text, &phrases::sampled_listeners(process), area.width.saturating_sub(4));
    let height = (handlers.len() as u16 + 3).max(6).min(area.height / 2);
    let [top, list, profile] = rows(area, [Length(summary.len() as u16 + 2), Length(height), Fill(1)]);
    let inner = canvas.frame(top, spans![Strong: "Goroutine profiles"], Vec::new(), false);
    canvas.lines(inner, summary);
    let none = "No handler was at work in these samples. An idle one does not show its name.";
    canvas.table(list, table, spans![Strong: "Handlers seen at work"], none);
    let inner = canvas.frame(profile, spans![Strong: "Where its time goes"], spans![Muted: steps::HINT], false);
    let selected = canvas.app.row_id(table);
    let Some(handler) = handlers.iter().find(|one| Some(&one.function) == selected.as_ref()) else { return };
    canvas.lines(inner, steps::lines(handler.profile.as_deref(), None, inner.height.into(), inner.width));
}
