//! The Overview of an attached program: whether it is healthy, what is wrong, and which of its parts matter.

use std::cmp::Reverse;

use kinformer::inspect::{
    Cell, ControllerStats, Finding, InformerSnapshot, ListenerStats, Row, Snapshot, TimeKind, TimeProfile, Tone,
    not_judged,
};
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;

use super::overview::{self, TYPES, WRITERS};
use super::{cache, controllers, findings, listeners, pipeline};
use crate::explorer::draw::canvas::{Canvas, Line, rows, spans, wrapped};
use crate::explorer::draw::sidebar;
use crate::explorer::state::App;
use crate::explorer::state::cells::quiet;
use crate::explorer::state::sheet::Sheet;
use crate::explorer::state::view::{Effects, Explanation, Press, Rows, Table, View};
use crate::explorer::update::actions::done;
use crate::session::health;
use crate::term::phrases;
use crate::term::text::{self, bytes, count, percent, plural};
use crate::term::theme::Role;

pub static VIEW: View = View {
    opens_first: |_| true,
    shows_findings: true,
    ..View::new(overview::TITLE, "Whether the program is healthy, and which parts matter", &[&PARTS, &TYPES, &WRITERS])
};

static PARTS: Table =
    Table { open: Some(open), follows: true, spans_types: true, ..Table::new("parts", Rows::Snapshot(sheet), explain) };

/// Where Enter leads.
enum Evidence {
    Finding(Box<Finding>),
    /// A view, with the informer and the row to select there. Either can be empty.
    View(&'static View, String, String),
    AllTypes,
    Memory,
    Gaps,
}

struct Part {
    kind: &'static str,
    name: String,
    state: Cell,
    evidence: Evidence,
}

impl Part {
    fn id(&self) -> String {
        match &self.evidence {
            Evidence::Finding(finding) => findings::row_id(finding),
            Evidence::View(_, informer, row) => format!("{} {informer} {row}", self.kind),
            _ => self.kind.to_owned(),
        }
    }

    /// The line for those of a kind that are not listed.
    fn rest(kind: &'static str, number: usize, state: &str, evidence: Evidence) -> Self {
        Self { kind, name: format!("{} more", count(number)), state: quiet(state), evidence }
    }
}

/// How many parts of one kind get a row.
fn most(app: &App) -> usize {
    if app.layout.screen.height < 30 { 2 } else { 4 }
}

/// The first few that matter, and a line for the others. If there are few in all, each gets a row.
fn fold(app: &App, mut all: Vec<(bool, Part)>, [idle, mixed]: [&str; 2], evidence: Evidence) -> Vec<Part> {
    all.sort_by_key(|(matters, _)| !matters);
    let mattering = all.iter().filter(|(matters, _)| *matters).count();
    let shown = if all.len() <= most(app) + 1 { all.len() } else { mattering.min(most(app)) };
    let rest = all.split_off(shown);
    let line = rest.first().map(|(matters, first)| {
        let line = Part::rest(first.kind, rest.len(), if *matters { mixed } else { idle }, evidence);
        if shown == 0 { Part { name: format!("all {}", count(rest.len())), ..line } } else { line }
    });
    all.into_iter().map(|(_, part)| part).chain(line).collect()
}

fn in_view(view: &'static View) -> Evidence {
    Evidence::View(view, String::new(), String::new())
}

fn parts(app: &App) -> Vec<Part> {
    let snapshot = &app.snapshot;
    let findings = snapshot.findings.iter().map(|one| (true, finding(one))).collect();
    let controllers = phrases::by_urgency(snapshot).into_iter();
    let controllers = controllers.map(|one| (health::controller_matters(snapshot, one), controller(snapshot, one)));

    let mut listeners: Vec<_> = snapshot
        .informers
        .iter()
        .flat_map(|informer| informer.listeners.iter().map(move |one| (informer, one)))
        .collect();
    // By their order of magnitude, so that the rows seldom change places.
    listeners.sort_by_key(|(_, one)| Reverse(one.backlog.checked_ilog(4)));
    let listeners = listeners
        .into_iter()
        .map(|(informer, one)| (health::listener_matters(snapshot, informer, one), listener(informer, one)));

    let mut caches: Vec<_> = snapshot.informers.iter().collect();
    caches.sort_by_key(|one| Reverse((health::cache_matters(snapshot, one), size(one), one.store.objects)));
    // The largest caches matter too.
    let caches =
        caches.into_iter().map(|one| (one.store.objects > 0 || health::cache_matters(snapshot, one), cache(one)));

    let mut all = fold(app, findings, ["in the Findings view"; 2], in_view(&findings::VIEW));
    all.extend(fold(app, controllers.collect(), ["idle", "less busy, or idle"], in_view(&controllers::VIEW)));
    all.extend(fold(app, listeners.collect(), ["keeping up", "with less waiting"], in_view(&listeners::VIEW)));
    all.extend(fold(app, sampled_handlers(snapshot), ["less busy"; 2], in_view(&listeners::VIEW)));
    all.extend(fold(app, caches.collect(), ["empty", "smaller; Enter lists them"], Evidence::AllTypes));
    all.extend(memory(snapshot));
    all.extend(gaps(snapshot));
    all
}

fn joined(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn busy(profile: Option<&TimeProfile>) -> Option<String> {
    let share = profile?.busy_share.filter(|share| *share >= health::LEAST_BUSY_SHARE)?;
    let is_mostly_waiting = profile?.share_where(|path| matches!(path.kind, TimeKind::Waiting(_))) > 0.5;
    Some(format!("{} busy{}", percent(share), if is_mostly_waiting { " (mostly blocked)" } else { "" }))
}

fn finding(finding: &Finding) -> Part {
    let branch = if finding.caused_by.is_some() { "╰ " } else { "" };
    Part {
        kind: "finding",
        name: format!("{branch}{}", finding.id),
        state: Cell::Status(phrases::place(finding), Tone::Warning),
        evidence: Evidence::Finding(Box::new(finding.clone())),
    }
}

fn controller(snapshot: &Snapshot, one: &ControllerStats) -> Part {
    let keys =
        |number: Option<usize>, state| number.filter(|keys| *keys > 0).map(|keys| format!("{} {state}", count(keys)));
    let pace =
        one.reconciles.per_second.filter(|pace| *pace > 0.0).map(|pace| format!("{} reconciled", text::rate(pace)));
    let figures = [keys(one.depth, "waiting"), keys(one.backing_off, "in backoff"), busy(one.profile.as_deref()), pace];
    let words = Some(joined(figures)).filter(|words| !words.is_empty()).or(keys(one.in_work, "in work"));
    let state = match words {
        words if phrases::is_troubled(snapshot, one) => {
            Cell::Status(words.unwrap_or_else(|| "see its finding".to_owned()), Tone::Warning)
        }
        Some(words) => Cell::Text(words),
        None => quiet(if one.depth.is_some() { "nothing waits" } else { "?" }),
    };
    let evidence = Evidence::View(&controllers::VIEW, String::new(), one.name.clone());
    Part { kind: "controller", name: one.label(), state, evidence }
}

fn listener(informer: &InformerSnapshot, one: &ListenerStats) -> Part {
    let (state, tone) = listeners::listener_state(one);
    let waiting = (one.backlog > 0).then(|| format!("{} waiting", count(one.backlog)));
    let state = if tone == Tone::Good { "keeps up" } else { state };
    let words =
        joined([Some(state.to_owned()), waiting, busy(one.profile.as_deref()), Some(format!("on {}", informer.name))]);
    Part {
        kind: "listener",
        name: listeners::listener_name(one),
        state: if tone == Tone::Good { quiet(&words) } else { Cell::Status(words, tone) },
        evidence: Evidence::View(&listeners::VIEW, informer.name.clone(), one.name.clone()),
    }
}

/// Those that only goroutine profiles show.
fn sampled_handlers(snapshot: &Snapshot) -> Vec<(bool, Part)> {
    let all = snapshot.process.iter().filter(|_| snapshot.informers.is_empty());
    let parts = all.flat_map(|process| process.handlers.iter().flatten()).map(|one| Part {
        kind: "handler",
        name: one.function.clone(),
        state: Cell::Text(phrases::sampled_handler(one)),
        evidence: Evidence::View(&listeners::VIEW, String::new(), one.function.clone()),
    });
    parts.map(|part| (true, part)).collect()
}

fn size(informer: &InformerSnapshot) -> Option<u64> {
    informer.store.heap_bytes.or(informer.store.held_bytes.map(|held| held as u64))
}

fn cache(informer: &InformerSnapshot) -> Part {
    let figures = [Some(plural(informer.store.objects, "object")), size(informer).map(bytes)];
    let (state, view) = match health::is_behind(informer) {
        true => (
            Cell::Status(joined([Some(sidebar::state(informer).1)].into_iter().chain(figures)), Tone::Bad),
            &pipeline::VIEW,
        ),
        false => (Cell::Text(joined(figures)), &cache::VIEW),
    };
    let evidence = Evidence::View(view, informer.name.clone(), String::new());
    Part { kind: "cache", name: informer.name.clone(), state, evidence }
}

fn memory(snapshot: &Snapshot) -> Option<Part> {
    let process = snapshot.process.as_ref()?;
    let limit = process.memory.as_ref()?.limit.map(|limit| format!("the limit is {}", bytes(limit)));
    let state = Cell::Text(joined([limit, process.goroutines.map(|number| plural(number, "goroutine"))]));
    Some(Part {
        kind: "memory",
        name: format!("{} resident", bytes(process.resident_bytes?)),
        state,
        evidence: Evidence::Memory,
    })
}

fn gaps(snapshot: &Snapshot) -> Option<Part> {
    let (kind, name) = match snapshot.notes.len() {
        0 => ("not judged", "some rules".to_owned()),
        notes => ("notes", plural(notes, "note")),
    };
    let state = quiet("Enter shows the details");
    let has_gaps = !snapshot.notes.is_empty() || !not_judged(snapshot).is_empty();
    has_gaps.then_some(Part { kind, name, state, evidence: Evidence::Gaps })
}

fn sheet(app: &App) -> Sheet {
    let room = usize::from(app.layout.screen.width) * 2 / 5;
    let row = |part: Part| {
        let name = Cell::Text(phrases::short_function(&part.name, room).to_owned());
        Row::new(part.id(), vec![quiet(part.kind), name, part.state])
    };
    Sheet { columns: vec!["KIND", "NAME", "STATE"], rows: parts(app).into_iter().map(row).collect() }
}

fn open(app: &mut App) -> Effects {
    let selected = app.row_id(&PARTS);
    let Some(part) = parts(app).into_iter().find(|part| Some(part.id()) == selected) else { return done() };
    match part.evidence {
        Evidence::Finding(finding) => return findings::show_evidence(app, *finding),
        Evidence::Memory => return cache::memory(app, ""),
        Evidence::Gaps => return findings::show_gaps(app, Press(0)),
        Evidence::AllTypes => app.focus = &TYPES,
        Evidence::View(view, informer, row) => {
            app.selected = if informer.is_empty() { app.selected.clone() } else { informer };
            app.follow(view, row);
        }
    }
    done()
}

fn explain(_: &App) -> Explanation {
    Explanation {
        title: "Overview",
        what: "The box says whether the program is healthy, or names the most likely cause of its trouble. The table has \
            its findings, its busiest controllers and listeners, and its largest caches. Enter opens the evidence for a \
            row, and Esc comes back. l ranks all of its types.",
        now: None,
        in_go: "",
    }
}

/// The title of the box, and its lines.
fn verdict(app: &App, room: u16) -> (Line, Vec<Line>) {
    let findings = &app.snapshot.findings;
    let Some(first) = findings.first() else {
        let (role, title, words) = findings::all_clear(app);
        return (spans![(role): title], wrapped(Role::Text, &words, room));
    };
    let title = spans![Bad: "Not healthy", Text: format!(" · {}: ", if findings.len() > 1 { "start with" } else { "the cause" }), Strong: first.id];
    (title, [wrapped(Role::Text, &first.message, room), wrapped(Role::Accent, &first.advice, room)].concat())
}

pub fn draw(canvas: &mut Canvas<'_>, area: Rect) {
    if canvas.app.focus != &PARTS {
        return overview::draw(canvas, area);
    }
    let (title, lines) = verdict(canvas.app, area.width.saturating_sub(4).min(120));
    let height = (lines.len().min(1000) as u16 + 2).min(area.height * 3 / 5);
    let is_cut = lines.len() + 2 > height.into();
    let [top, table] = rows(area, [Length(height), Fill(1)]);
    let inner = canvas.frame(top, title, if is_cut { spans![Muted: "8 shows all"] } else { Vec::new() }, false);
    canvas.lines(inner, lines);
    canvas.table(table, &PARTS, spans![Strong: "What matters"], "Nothing has been read yet.");
}
