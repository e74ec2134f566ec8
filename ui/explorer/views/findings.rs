//! The Findings view: what is wrong, the evidence, and what to do.

use kinformer::inspect::{Cell, Finding, Row, Snapshot, Tone};
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;

use super::cache;
use crate::explorer::draw::canvas::{Canvas, facts, rows, spans};
use crate::explorer::state::cells::quiet;
use crate::explorer::state::view::{Explanation, Outcome, Rows, Sheet, Table, View};
use crate::explorer::state::{App, Overlay};
use crate::explorer::update::actions::done;
use crate::term::phrases;
use crate::term::text::{self};
use crate::term::theme::Role;

pub static VIEW: View = View::new("Findings", "Find", &[&FINDINGS]);

static FINDINGS: Table = Table { open: Some(follow), ..Table::new("findings", Rows::Snapshot(sheet), explain) };

fn selected(app: &App) -> Option<&Finding> {
    app.snapshot.findings.iter().chain(&app.snapshot.cleared).nth(app.pane(&FINDINGS).page.cursor)
}

/// Goes to where the selected finding's evidence is.
fn follow(app: &mut App) -> Outcome {
    let Some(finding) = selected(app).cloned() else { return done() };
    if app.snapshot.informer(&finding.resource).is_some() {
        app.selected = finding.resource;
    }
    let view = *app.views.iter().find(|view| view.stages.contains(&finding.stage.as_str())).unwrap_or(&app.views[0]);
    app.reveal(view, finding.subject);
    if view == &cache::VIEW {
        app.overlays.push(Overlay::Popup(&cache::MEMORY));
    }
    done()
}

fn sheet(app: &App) -> Sheet {
    let Snapshot { findings, cleared, now, .. } = &app.snapshot;
    let row = |finding: &Finding, holds: bool| {
        let place = phrases::place(finding);
        let began = format!("{} ago", text::age(now.saturating_sub(finding.since)));
        let plain = |text: &str| if holds { Cell::Text(text.to_owned()) } else { quiet(text) };
        let id = Cell::Status(finding.id.clone(), if holds { Tone::Warning } else { Tone::Quiet });
        let state = plain(if holds { "holds" } else { "cleared" });
        Row::new(
            format!("{} {place}", finding.id),
            vec![id, plain(&place), plain(&finding.stage), plain(&began), state],
        )
    };
    let holding = findings.iter().map(|finding| row(finding, true));
    let rows = holding.chain(cleared.iter().map(|finding| row(finding, false))).collect();
    Sheet { columns: &["FINDING", "ABOUT", "STAGE", "BEGAN", ""], rows }
}

fn explain(_: &App) -> Explanation {
    Explanation {
        title: "Findings",
        what: "Small rules over the numbers of the other views. One appears after a few seconds of steady \
            trouble, and goes five seconds after its cause.",
        now: None,
        in_go: "",
    }
}

pub fn draw(canvas: &mut Canvas<'_>, area: Rect) {
    let none = match &canvas.app.snapshot.process {
        Some(process) if !process.notes.is_empty() => process.notes[0].as_str(),
        Some(_) if canvas.app.snapshot.informers.iter().any(|informer| !informer.is_live()) => {
            "No finding yet, but not every cache follows the server. Pipeline (1) shows which."
        }
        Some(process) if process.is_from_memory => {
            "No finding: no handler falls behind or is stuck, and every watch is up."
        }
        Some(_) => "No finding in what this program exposes. That leaves out its backlogs and caches.",
        None if canvas.app.is_attached() => "No finding: every handler keeps up, and nothing else looks wrong.",
        None => {
            "No finding: every handler keeps up, and nothing else looks wrong. To see whether yours would, try :handler name=mine,delay=50ms"
        }
    };
    let Some(finding) = selected(canvas.app) else {
        return canvas.table(area, &FINDINGS, spans![Strong: "Findings"], none);
    };
    let height = (canvas.app.pane(&FINDINGS).page.total as u16 + 3).max(7).min(area.height / 2);
    let [list, detail] = rows(area, [Length(height), Fill(1)]);
    canvas.table(list, &FINDINGS, spans![Strong: "Findings"], none);
    let inner = canvas.frame(detail, spans![Strong: phrases::place(finding)], spans![Muted: "enter goes there"], false);
    let room = inner.width.min(110);
    let parts =
        [facts("evidence", Role::Text, &finding.message, room), facts("what to do", Role::Text, &finding.advice, room)];
    canvas.lines(inner, parts.join(&Vec::new()));
}
