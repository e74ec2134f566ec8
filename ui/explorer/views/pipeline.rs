//! The Pipeline view: the stages of one type as a diagram, above a ticker of events.

use kinformer::inspect::{Capability, ControllerStats, InformerSnapshot, List, ListenerStats};
use ratatui::layout::Constraint::{self};
use ratatui::layout::Rect;

use super::listeners::{self, listener_name, listener_state};
use super::resync::countdown;
use crate::explorer::draw::canvas::{Canvas, Line, facts, row, rows, spans};
use crate::explorer::draw::sidebar::title;
use crate::explorer::state::App;
use crate::explorer::state::view::KeyContext::OwnView;
use crate::explorer::state::view::{Effects, Explanation, Press, Rows, Table, View, bind};
use crate::explorer::update::actions::{self, done, neighbour};
use crate::explorer::update::keys::takes_commands;
use crate::learn::DiagramStage;
use crate::session::SourceKind;
use crate::term::phrases;
use crate::term::text::{self, bytes, count, plural, rate, sparkline, time};
use crate::term::theme::Role;

const STAGE_HEIGHT: u16 = 5;

pub static VIEW: View = View {
    keys: &[bind(OwnView, "l h right left", "", "Pick the next or previous stage", pick_stage)],
    ..View::new("Pipeline", "One type's stages, from the API server to its handlers", &[&EVENTS])
};

static EVENTS: Table = Table {
    follows: true,
    open: Some(actions::show_history),
    ..Table::new("events", Rows::List(|_| Some(List::Events(None))), explain)
};

fn pick_stage(app: &mut App, press: Press) -> Effects {
    let stages = [
        None,
        Some(DiagramStage::Reflector),
        Some(DiagramStage::Queue),
        Some(DiagramStage::Cache),
        Some(DiagramStage::Listeners),
    ];
    app.stage = neighbour(&stages, &app.stage, press.direction());
    done()
}

fn explain(app: &App) -> Explanation {
    match app.stage {
        None => explain_pipeline(app),
        Some(DiagramStage::Server | DiagramStage::Reflector) => explain_reflector(app),
        Some(DiagramStage::Queue) => super::queue::explain(app),
        Some(DiagramStage::Cache) => super::cache::explain(app),
        Some(DiagramStage::Listeners | DiagramStage::Workqueue) => listeners::explain(app),
    }
}

fn explain_pipeline(_: &App) -> Explanation {
    Explanation {
        title: "Pipeline",
        what: "Changes flow from the API server through the reflector and the delta queue into the cache, and \
            then to each listener. Each listener calls one handler. A model is a stand-in for your \
            handler or controller, which only takes a set time. Pick a stage with h or l, and press e again.",
        now: None,
        in_go: "SharedIndexInformer",
    }
}

fn explain_reflector(app: &App) -> Explanation {
    let now = app.informer().map(|informer| {
        let InformerSnapshot { name, reflector, .. } = informer;
        let counts = reflector.resumes.zip(reflector.relists.total);
        let counts = counts.map(|(resumes, relists)| {
            format!(", with {} and {} so far", plural(resumes, "resume"), plural(relists, "relist"))
        });
        format!(
            "For {name} it is {}, at version {}{}.",
            phrases::state(informer),
            reflector.version,
            counts.unwrap_or_default()
        )
    });
    Explanation {
        title: "Reflector",
        what: "It lists the type once, and then keeps a watch open. A watch that ends is resumed from the last \
            version; only an expired version makes it list again. The last line says when the server last sent any data.",
        now,
        in_go: "Reflector",
    }
}

/// The controller whose workqueue a listener feeds.
fn controller_behind<'a>(
    app: &'a App,
    informer: &InformerSnapshot,
    listener: &ListenerStats,
) -> Option<&'a ControllerStats> {
    let is_fed = |one: &&ControllerStats| {
        one.triggers.iter().any(|t| t.informer == informer.name && t.listener == listener.name)
    };
    app.snapshot.controllers.iter().find(is_fed)
}

pub fn draw(canvas: &mut Canvas<'_>, area: Rect) {
    canvas.of_selected_type(area, if area.width >= 76 { 24 } else { 0 }, diagram_and_ticker);
}

fn diagram_and_ticker(canvas: &mut Canvas<'_>, area: Rect, informer: &InformerSnapshot) {
    let onward = informer.listeners.iter().filter(|one| controller_behind(canvas.app, informer, one).is_some()).count();
    let has_models = informer.listeners.iter().any(|one| listener_name(one) != one.name);
    let legend = u16::from(has_models && canvas.app.place().is_none());
    let wanted = usize::from(STAGE_HEIGHT + legend) + 4 + informer.listeners.len().max(1) + onward;
    let height = wanted.min(usize::from(area.height).saturating_sub(4).max(11)) as u16;
    let height = if area.height < height + 4 { area.height } else { height };
    let [diagram, ticker] = rows(area, [Constraint::Length(height), Constraint::Fill(1)]);
    let note = spans![Muted: informer.api_version().unwrap_or_default()];
    let inner = canvas.frame(diagram, title(informer, ""), note, false);
    let heights = [1, STAGE_HEIGHT].map(Constraint::Length);
    let [top, boxes, listeners, bottom] =
        rows(inner, [heights[0], heights[1], Constraint::Fill(1), Constraint::Length(legend)]);
    let boxes = server(canvas, top, boxes);
    let own = if bottom.width >= 76 { " explorer is this program's listener." } else { "" };
    canvas.line(bottom, spans![Muted: format!("A model is a stand-in for your code.{own}")]);
    let outlet = stages(canvas, boxes, informer);
    fan_out(canvas, listeners, outlet, informer);
    let ticker = in_the_process(canvas, ticker, informer);
    let source = if informer.sees_cluster { " · from the cluster" } else { "" };
    let empty = if informer.synced {
        "No change since the first list."
    } else {
        "Changes show here once the cache has synced."
    };
    canvas.table(ticker, &EVENTS, spans![Strong: "Events", Muted: source], empty);
}

/// How the program holds the objects, where that is known. It returns the room that is left for the ticker.
fn in_the_process(canvas: &mut Canvas<'_>, area: Rect, informer: &InformerSnapshot) -> Rect {
    const LEAST_TICKER: u16 = 6;
    let Some(held_type) = phrases::held_type(informer) else { return area };
    let scope = informer
        .scope_in_words
        .clone()
        .unwrap_or_else(|| "unknown: it is inside the program's own list function".to_owned());
    let own = [("type", held_type), ("scope", scope)];
    let process = canvas.app.snapshot.process.iter().flat_map(phrases::process);
    let lines: Vec<Line> = own
        .into_iter()
        .chain(process)
        .flat_map(|(term, words)| facts(term, Role::Text, &words, area.width.saturating_sub(4)))
        .collect();
    let needed = lines.len() as u16 + 2;
    let height = match informer.events.is_some() {
        true if area.height >= needed + LEAST_TICKER => needed,
        true => 0,
        false => area.height,
    };
    let [own, rest] = rows(area, [Constraint::Length(height), Constraint::Fill(1)]);
    let inner = canvas.frame(own, spans![Strong: "In the process"], Vec::new(), false);
    canvas.lines(inner, lines);
    rest
}

/// Draws the API server, and the line from it down to the boxes. It returns the room that is left for those.
fn server(canvas: &mut Canvas<'_>, top: Rect, boxes: Rect) -> Rect {
    let is_simulated = matches!(canvas.app.about.kind, SourceKind::Demo | SourceKind::Lesson);
    let title = stage_title(canvas, "API server", DiagramStage::Server);
    let words = match (is_simulated, top.width >= 70) {
        (true, true) => " (simulated) sends a list of the objects, and then each change",
        (false, true) => " sends a list of the objects, and then each change",
        (_, false) => " sends a list, then each change",
    };
    canvas.line(top, [spans![Border: "╭─ "], title, spans![Muted: words]].concat());
    canvas.lines(Rect { width: 2, ..boxes }, ["│", "│", "╰▶"].map(|piece| spans![Border: piece]));
    Rect { x: boxes.x + 2, width: boxes.width.saturating_sub(2), ..boxes }
}

/// Draws the three boxes, and returns the column at which events leave the cache.
fn stages(canvas: &mut Canvas<'_>, area: Rect, informer: &InformerSnapshot) -> u16 {
    let arrow = if area.width >= 90 { 5 } else { 2 };
    let width = area.width.saturating_sub(2 * arrow) / 3;
    let room = usize::from(width.saturating_sub(4));
    let stages = [
        (DiagramStage::Reflector, "Reflector", reflector(informer, room)),
        (DiagramStage::Queue, "Delta queue", queue(informer, room)),
        (DiagramStage::Cache, "Cache", cache(informer, room)),
    ];
    for (at, (stage, title, lines)) in (0..).zip(stages) {
        let place = Rect { x: area.x + at * (width + arrow), width, ..area };
        let inner = canvas.frame(place, stage_title(canvas, title, stage), Vec::new(), canvas.app.stage == Some(stage));
        canvas.lines(inner, lines);
        if at < 2 {
            let flow = if at == 0 { &informer.reflector.events } else { &informer.queue.popped };
            let role = if flow.per_second > Some(0.0) { Role::Chart } else { Role::Border };
            let shaft = "─".repeat(usize::from(arrow) - 1);
            canvas.line(row(Rect { x: place.right(), width: arrow, ..area }, 2), spans![(role): shaft + "▶"]);
        }
    }
    let outlet = area.x + 2 * (width + arrow) + width / 2;
    canvas.line(row(Rect { x: outlet, width: 1, ..area }, usize::from(STAGE_HEIGHT) - 1), spans![Border: "┬"]);
    outlet
}

fn stage_title(canvas: &Canvas<'_>, title: &str, stage: DiagramStage) -> Line {
    spans![(if canvas.app.stage == Some(stage) { Role::Selection } else { Role::Strong }): title]
}

fn fan_out(canvas: &mut Canvas<'_>, area: Rect, outlet: u16, informer: &InformerSnapshot) {
    // Where the rows have no room to name their numbers, this line does.
    let is_timed = canvas.app.has(Capability::Timings);
    let legend = if area.width < 66 { if is_timed { " (backlog, time for each)" } else { " (backlog)" } } else { "" };
    let rest = "─".repeat(usize::from(outlet - area.x).saturating_sub(13 + legend.len()));
    canvas.line(
        area,
        [
            spans![Border: "╭─ "],
            stage_title(canvas, "Listeners", DiagramStage::Listeners),
            spans![Muted: legend, Border: format!(" {rest}╯")],
        ]
        .concat(),
    );
    let all = &informer.listeners;
    let room = usize::from(area.height).saturating_sub(1);
    let height = |listener| 1 + usize::from(controller_behind(canvas.app, informer, listener).is_some());
    let ends: Vec<usize> = all
        .iter()
        .scan(0, |end, listener| Some(std::mem::replace(end, *end + height(listener)) + height(listener)))
        .collect();
    let fits = ends.last().is_none_or(|end| *end <= room);
    let shown = ends.iter().filter(|end| fits || **end < room).count();
    // Without times, there is room for the long names of functions.
    let widest = if is_timed {
        24
    } else {
        usize::from(area.width).saturating_sub(if area.width < 66 { 22 } else { 36 }).max(16)
    };
    let name = |listener| phrases::short_function(&listener_name(listener), widest).to_owned();
    let names = all.iter().map(|listener| text::width(&name(listener))).max().unwrap_or(0).min(widest);
    let longest = all.iter().map(|listener| listener.backlog).max().unwrap_or(0).max(100);
    let mut next = 1;
    for (at, listener) in all[..shown].iter().enumerate() {
        let branch = if at + 1 == all.len() { "╰▶ " } else { "├▶ " };
        let rest = canvas.line(row(area, next), spans![Border: branch]);
        canvas.line(Rect { width: rest.width.min(names as u16), ..rest }, spans![Text: name(listener)]);
        let rest = Rect { x: rest.x + names as u16, width: rest.width.saturating_sub(names as u16), ..rest };
        canvas.line(rest, branch_line(listener, is_timed, longest, rest.width.into()));
        if let Some(controller) = controller_behind(canvas.app, informer, listener) {
            let rest =
                canvas.line(row(area, next + 1), spans![Border: if at + 1 == all.len() { "   ╰▶ " } else { "│  ╰▶ " }]);
            canvas.line(rest, onward_line(controller, rest.width.into()));
        }
        next = ends[at] + 1;
    }
    if shown < all.len() || all.is_empty() {
        let words = if all.is_empty() && !takes_commands(canvas.app) {
            "none".to_owned()
        } else if all.is_empty() {
            "none; try :handler name=audit".to_owned()
        } else {
            format!("{} more: press 5", all.len() - shown)
        };
        canvas.line(row(area, next), spans![Border: "╰▶ ", Muted: words]);
    }
}

fn reflector(informer: &InformerSnapshot, room: usize) -> Vec<Line> {
    let reflector = &informer.reflector;
    let role = if reflector.error.is_some() {
        Role::Bad
    } else if informer.synced {
        Role::Good
    } else {
        Role::Warning
    };
    if reflector.history.is_none() {
        let role = if informer.is_live() { Role::Good } else { Role::Warning };
        let version = Some(reflector.version.as_str()).filter(|version| !version.is_empty());
        return vec![
            spans![(role): phrases::state(informer)],
            spans![Muted: "at version"],
            spans![Text: version.unwrap_or("none yet")],
        ];
    }
    let events = format!("{:6}", phrases::known_rate(&reflector.events));
    let spark = sparkline(&reflector.events.history, room.saturating_sub(events.len()));
    let last = match (reflector.retry_in, reflector.heard) {
        (Some(wait), _) if room <= 30 => format!("retry in {}", text::age(wait)),
        (Some(wait), Some(heard)) => format!("data {} ago, retry in {}", text::age(heard), text::age(wait)),
        (_, Some(heard)) => format!("data {} ago", text::age(heard)),
        (_, None) => "no data yet".to_owned(),
    };
    vec![spans![(role): phrases::state(informer)], spans![Text: events, Chart: spark], spans![Muted: last]]
}

fn queue(informer: &InformerSnapshot, room: usize) -> Vec<Line> {
    let queue = &informer.queue;
    let lag = queue.oldest.filter(|lag| lag.as_millis() >= 500);
    let state = match lag {
        _ if queue.paused => spans![Warning: "paused"],
        Some(lag) => spans![Warning: format!("{} behind", time(lag))],
        None => spans![Muted: phrases::queue_kind(queue)],
    };
    let role = if queue.trend.iter().any(|depth| *depth > 0) { Role::Chart } else { Role::Muted };
    vec![spans![Text: format!("depth {}", count(queue.depth))], spans![(role): sparkline(&queue.trend, room)], state]
}

fn cache(informer: &InformerSnapshot, room: usize) -> Vec<Line> {
    let store = &informer.store;
    let objects =
        Some(plural(store.objects, "object")).filter(|words| words.len() <= room).unwrap_or(count(store.objects));
    let size = match (store.held_bytes, store.json_bytes, store.heap_bytes) {
        (Some(held), Some(json), _) if room >= 28 => format!("{} for {} of JSON", bytes(held), bytes(json)),
        (Some(held), ..) => bytes(held),
        (.., Some(heap)) => format!("{}{}", if room > 14 { "about " } else { "~" }, bytes(heap)),
        _ => String::new(),
    };
    vec![
        if informer.synced { spans![Text: objects] } else { spans![Warning: "not synced"] },
        spans![Text: plural(store.indexes.len(), "index")],
        spans![Muted: size],
    ]
}

/// What lies behind a controller's listener.
fn onward_line(controller: &ControllerStats, room: usize) -> Line {
    let [depth, busy, workers] = [controller.depth, controller.in_work, controller.workers].map(phrases::known_count);
    let mut line = spans![Strong: "Workqueue ", Text: depth, Border: " ─▶ ", Strong: "Workers ", Text: format!("{busy} of {workers} busy")];
    let done = &controller.reconciles;
    if let Some(pace) = done.per_second.filter(|_| room >= 66 && (done.total == Some(0) || !done.history.is_empty())) {
        line.extend(spans![Border: " ─▶ ", Text: rate(pace), Muted: " reconciled"]);
    }
    line
}

/// A listener's figures, as many as there is room for.
fn branch_line(listener: &ListenerStats, is_timed: bool, longest: usize, room: usize) -> Line {
    let (state, tone) = listener_state(listener);
    let role = if Role::from(tone) == Role::Good { Role::Muted } else { tone.into() };
    let p50 = listener.handler_time.map_or_else(|| "-".to_owned(), |took| time(took.p50));
    let bar = text::bar(listener.backlog as f64 / longest as f64, if room >= 100 { 12 } else { 4 });
    let mut line = spans![Text: format!(" {:>7} ", count(listener.backlog))];
    if room >= 44 || (!is_timed && room >= 33) {
        line.extend(spans![Muted: "waiting "]);
    }
    if room >= 25 {
        line.extend(spans![(if role == Role::Muted { Role::Chart } else { role }): bar]);
    }
    if is_timed {
        line.extend(spans![Text: format!(" {p50:>6}")]);
    }
    if room >= 44 && is_timed {
        line.extend(spans![Muted: " each"]);
    }
    if room >= 62 && is_timed {
        line.extend(spans![Text: format!(" {:>7}", phrases::known_rate(&listener.handled))]);
    }
    line.extend(spans![(role): format!("  {state}")]);
    if let Some((left, next)) = countdown(listener).filter(|_| room >= if is_timed { 76 } else { 46 }) {
        line.extend(spans![Text: " ".repeat(10usize.saturating_sub(text::width(state))), Muted: format!(" resync {:>3} ", text::age(next)), Border: text::bar(left, room.saturating_sub(80).min(8))]);
    }
    line
}
