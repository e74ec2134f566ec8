//! The Findings view: what is wrong, the evidence, and what to do.

use kinformer::inspect::{Capability, Cell, Document, Finding, Row, Snapshot, Tone, not_judged, too_soon};
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;

use super::{activity, cache, controllers};
use crate::explorer::draw::canvas::{Canvas, Line, facts, rows, spans};
use crate::explorer::draw::why_nothing_is_read;
use crate::explorer::state::cells::quiet;
use crate::explorer::state::pager::{Pager, Syntax};
use crate::explorer::state::sheet::Sheet;
use crate::explorer::state::view::KeyContext::OwnView;
use crate::explorer::state::view::{Effects, Explanation, Press, Rows, Table, View, bind};
use crate::explorer::state::{App, Overlay};
use crate::explorer::update::actions::done;
use crate::learn;
use crate::term::phrases;
use crate::term::text;
use crate::term::theme::Role;

pub static VIEW: View = View {
    keys: &[bind(OwnView, "n", "not judged", "Show what was not read or not judged, and why", show_gaps)
        .hinted_if(|app| app.place().is_none())
        .ranked(2)],
    shows_findings: true,
    ..View::new("Findings", "What is wrong, and what to do", &[&FINDINGS])
};

static FINDINGS: Table = Table {
    open: Some(|app| selected(app).cloned().map_or_else(done, |finding| show_evidence(app, finding))),
    follows: true,
    copy: in_full,
    ..Table::new("findings", Rows::Snapshot(sheet), explain)
};

fn selected(app: &App) -> Option<&Finding> {
    let selected = app.row(&FINDINGS)?;
    app.snapshot.findings.iter().chain(&app.snapshot.cleared).find(|finding| row_id(finding) == selected.id)
}

pub fn row_id(finding: &Finding) -> String {
    format!("{} {}", finding.id, phrases::place(finding))
}

fn in_full(app: &App) -> Option<String> {
    let finding = selected(app)?;
    let lines = [&format!("{} in {}", finding.id, phrases::place(finding)), &finding.message, &finding.advice];
    Some(lines.map(|line| text::escape(line).into_owned()).join("\n"))
}

/// Goes to where a finding's evidence is.
pub fn show_evidence(app: &mut App, finding: Finding) -> Effects {
    let has_informer = app.snapshot.informer(&finding.resource).is_some();
    if has_informer {
        app.selected.clone_from(&finding.resource);
    }
    let view = match app.views.iter().find(|view| view.stages.contains(&finding.stage)) {
        // The diagram shows why a list fails.
        _ if finding.id == "waiting-for-sync" => app.views[0],
        // A program's requests are counted above its controllers.
        Some(&view) if view == &activity::VIEW && !has_informer => &controllers::VIEW,
        found => *found.unwrap_or(&app.views[0]),
    };
    if ["memory-growing", "cache-heavy", "caches-duplicated", "managed-fields-bloat"].contains(&finding.id.as_str()) {
        return cache::memory(app, "");
    }
    app.follow(view, finding.subject.clone());
    match finding.id.as_str() {
        "write-loop" | "writers-fighting" => {
            let title = format!("{} · {} · history", finding.resource, finding.subject);
            let pager = Pager::of(&finding.resource, title, Syntax::Diff, Document::History(finding.subject));
            app.overlays.push(Overlay::Pager(pager));
            done()
        }
        "cache-behind-server" | "cache-mutated" => cache::verify(app, ""),
        _ => done(),
    }
}

fn sheet(app: &App) -> Sheet {
    let Snapshot { findings, cleared, now, .. } = &app.snapshot;
    let row = |finding: &Finding, holds: bool| {
        let place = phrases::place(finding);
        let began = format!("{} ago", text::age(now.saturating_sub(finding.since)));
        let plain = |text: &str| if holds { Cell::Text(text.to_owned()) } else { quiet(text) };
        let branch = if holds && finding.caused_by.is_some() { "╰ " } else { "" };
        let id = Cell::Status(format!("{branch}{}", finding.id), if holds { Tone::Warning } else { Tone::Quiet });
        let state = plain(if holds { "active" } else { "cleared" });
        Row::new(row_id(finding), vec![id, plain(&place), plain(&finding.stage.to_string()), plain(&began), state])
    };
    let holding = findings.iter().map(|finding| row(finding, true));
    let rows = holding.chain(cleared.iter().map(|finding| row(finding, false))).collect();
    Sheet { columns: vec!["FINDING", "ABOUT", "STAGE", "BEGAN", ""], rows }
}

fn explain(_: &App) -> Explanation {
    Explanation {
        title: "Findings",
        what: "Each finding comes from a rule that watches the figures of the other views. It appears after a few seconds \
            of steady trouble, and clears five seconds after the trouble ends. A finding that is caused by another is \
            listed under that one.",
        now: None,
        in_go: "",
    }
}

/// For a snapshot with no finding: how much that says, as a role, a title and a sentence.
pub fn all_clear(app: &App) -> (Role, &'static str, String) {
    let Snapshot { informers, notes, now, .. } = &app.snapshot;
    let unsure = |words: &str| (Role::Notice, "No findings", words.to_owned());
    let healthy = |words: &str| (Role::Good, "Healthy", words.to_owned());
    let unread = app.snapshot.process.iter().flat_map(|process| &process.unread).next();
    match () {
        () if let Some(why) = why_nothing_is_read(app).filter(|_| informers.is_empty()) => {
            (Role::Notice, "Nothing to judge", why)
        }
        () if app.outage.is_some() || app.snapshot.ending.is_some() => {
            unsure("No finding in the last state that was seen.")
        }
        () if let Some(gap) = unread.or(notes.first()) => unsure(&format!("No finding in what could be read. {gap}")),
        () if informers.iter().any(|informer| !informer.is_live()) => {
            unsure("No finding yet, but not every cache follows the server. Pipeline (1) shows which.")
        }
        () if too_soon(&app.snapshot, *now).is_some() => {
            (Role::Notice, "Checking", "No finding so far. Some rules need to watch for 10 s.".to_owned())
        }
        () if app.lacks(Capability::Informers) => unsure("No finding in what this program exposes."),
        () if informers.is_empty() => unsure("No finding, as no informer is running."),
        () if app.lacks(Capability::Timings) => {
            healthy("No finding: every watch is up, the handlers keep up, and no controller is stuck or failing.")
        }
        () if app.is_attached() => healthy("No finding: every handler keeps up, and nothing else looks wrong."),
        () => healthy(
            "No finding: every handler keeps up, and nothing else looks wrong. To see whether yours would, try :handler name=mine,delay=50ms",
        ),
    }
}

/// The notes, and then what this source cannot tell.
fn gaps(app: &App, room: u16) -> Vec<Line> {
    let notes = app.snapshot.notes.iter().flat_map(|note| facts("note", Role::Notice, note, room));
    let unjudged = not_judged(&app.snapshot);
    notes.chain(unjudged.into_iter().flat_map(|gap| facts("not judged", Role::Muted, &gap, room))).collect()
}

fn details(finding: &Finding, room: u16, names_its_lesson: bool) -> Vec<Line> {
    let mut lines = facts("evidence", Role::Text, &finding.message, room);
    lines.extend(facts("what to do", Role::Accent, &finding.advice, room));
    if let Some(command) = learn::command_for(&finding.id).filter(|_| names_its_lesson) {
        lines.extend(facts("lesson", Role::Muted, &command, room));
    }
    lines
}

pub fn draw(canvas: &mut Canvas<'_>, area: Rect) {
    let app = canvas.app;
    let room = area.width.saturating_sub(4).min(110);
    let finding = selected(app);
    let is_in_a_step = app.place().is_some_and(|place| !place.is_free());
    let words = finding.map(|finding| details(finding, room, !is_in_a_step)).unwrap_or_default();
    let mut gaps = if is_in_a_step { Vec::new() } else { gaps(app, room) };
    // Where room is short, the gaps go first, and then the list. The advice stays.
    let spare = area.height.saturating_sub(words.len().min(1000) as u16 + 2);
    let list_height = (app.pane(&FINDINGS).page.total.min(1000) as u16 + 3).max(if area.height < 24 { 4 } else { 7 });
    let list_height = if spare < 4 { 0 } else { list_height.min(area.height * 2 / 5).min(spare).max(4) };
    let spare = spare - list_height;
    let gaps_height = if gaps.is_empty() || spare < 3 { 0 } else { spare.min(gaps.len().min(1000) as u16 + 2) };
    let [main, bottom] = rows(area, [Fill(1), Length(gaps_height)]);

    let hidden = gaps.split_off(gaps.len().min(usize::from(gaps_height).saturating_sub(2))).len();
    let more =
        if hidden > 0 { spans![Muted: format!("n shows {}", text::plural(hidden, "more line"))] } else { Vec::new() };
    let inner = canvas.frame(bottom, spans![Strong: "Not covered"], more, false);
    canvas.lines(inner, gaps);
    let Some(finding) = finding else {
        return canvas.table(main, &FINDINGS, spans![Strong: "Findings"], &all_clear(app).2);
    };
    let [list, detail] = rows(main, [Length(list_height), Fill(1)]);
    canvas.table(list, &FINDINGS, spans![Strong: "Findings"], "");
    let page = &app.pane(&FINDINGS).page;
    let (title, note) = match list.is_empty() {
        true => {
            (format!("{} in {}", finding.id, phrases::place(finding)), format!("{} of {}", page.cursor + 1, page.total))
        }
        false => (phrases::place(finding), "enter shows the evidence".to_owned()),
    };
    let inner = canvas.frame(detail, spans![Strong: title], spans![Muted: note], false);
    canvas.lines(inner, words);
}

pub fn show_gaps(app: &mut App, _: Press) -> Effects {
    let lines = gaps(app, 72).into_iter().map(|line| line.into_iter().map(|(_, text)| text).collect::<String>() + "\n");
    let text = Some(lines.collect::<String>()).filter(|text| !text.is_empty());
    let pager = Pager::prose("Not covered", text.as_deref().unwrap_or("Nothing: everything could be read."));
    app.overlays.push(Overlay::Pager(Pager { syntax: Syntax::Plain, ..pager }));
    done()
}
