//! The Controllers view: the manager's phases, each controller, and the selected one's keys.

use anyhow::Context;
use kinformer::inspect::{
    Capability, Command as Order, ControllerModel, ControllerStats, Document, List, ManagerStats, PhaseKind, Snapshot,
    Stage,
};
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;

use super::{controller_rows, steps};
use crate::explorer::draw::canvas::{Canvas, Line, fact, facts, line_width, rows, spans};
use crate::explorer::state::effect::Effect;
use crate::explorer::state::pager::{Pager, Syntax};
use crate::explorer::state::view::KeyContext::OwnView;
use crate::explorer::state::view::{Effects, Explanation, Press, Rows, Table, View, bind, command};
use crate::explorer::state::{App, Overlay};
use crate::explorer::update::actions::{self, ask};
use crate::explorer::update::commands::target;
use crate::explorer::update::keys::takes_commands;
use crate::term::phrases;
use crate::term::text::{count, plural, rate, time};
use crate::term::theme::Role;

/// From this width on, the causes of wakes are given by type.
const WIDE: u16 = 140;

pub static VIEW: View = View {
    keys: &[
        bind(OwnView, "a", "add", "Add a model controller to the selected type", add).hinted_if(takes_commands),
        bind(OwnView, "t", "edit", "Change the model's settings", retune).hinted_if(takes_commands),
        bind(OwnView, "d", "remove", "Remove the model, after asking", remove).hinted_if(takes_commands).ranked(5),
        bind(OwnView, "l h right left", "keys", "Go to the controller's keys, or back", actions::next_table)
            .hinted_if(|app| app.focus == &CONTROLLERS && app.has(Capability::Keys) && app.has(Capability::Stacks)),
        bind(OwnView, "s", "sort", "Sort by the next column", |app, _| actions::sort(app, false))
            .hinted_if(has_several)
            .ranked(5),
    ],
    commands: &[
        command("controller", "MODEL", "Add or change a model controller: name=web,workers=2,delay=50ms", controller),
        command("uncontroller", "[NAME]", "Remove a model controller", uncontroller).offering(controllers),
    ],
    stages: &[Stage::Workqueue, Stage::Reconciler],
    ..View::new("Controllers", "Each workqueue, its workers and its keys", &[&CONTROLLERS, &KEYS])
};

static CONTROLLERS: Table = Table {
    open: Some(|app| steps::open(app, app.row_id(&CONTROLLERS).map(|name| ("controller", name)))),
    follows: true,
    ..Table::new("controllers", Rows::Snapshot(|app| controller_rows::sheet(&app.snapshot)), explain)
};

static KEYS: Table = Table {
    follows: true,
    informer: |app| selected(app)?.primary(),
    open: Some(show_the_story),
    ..Table::new("workqueue", Rows::List(|app| app.row_id(&CONTROLLERS).map(List::Workqueue)), explain)
};

fn selected(app: &App) -> Option<&ControllerStats> {
    let name = &app.row(&CONTROLLERS)?.id;
    app.snapshot.controllers.iter().find(|one| one.name == *name)
}

fn show_the_story(app: &mut App) -> Effects {
    let (controller, key) = app.row_id(&CONTROLLERS).zip(actions::selected_key(app)).context("select a key first")?;
    let title = format!("{controller} · {key}");
    app.overlays.push(Overlay::Pager(Pager::of("", title, Syntax::Prose, Document::Key { controller, key })));
    actions::done()
}

fn has_several(app: &App) -> bool {
    app.snapshot.controllers.len() > 1
}

fn add(app: &mut App, _: Press) -> Effects {
    ask(app, "controller workers=2,delay=50ms,name=")
}

fn retune(app: &mut App, _: Press) -> Effects {
    let model = selected(app).and_then(|one| one.model.clone()).context("select a model; press a to add one")?;
    ask(app, &format!("controller {model}"))
}

fn remove(app: &mut App, _: Press) -> Effects {
    let model = selected(app).filter(|one| one.model.is_some()).context("only a model can be removed")?;
    let (subject, effects) = (format!("The model {}", model.name), uncontroller(app, "")?);
    actions::confirm_removal(app, &subject, effects)
}

fn controllers(app: &App) -> Vec<String> {
    app.snapshot.controllers.iter().filter(|one| one.model.is_some()).map(|one| one.name.clone()).collect()
}

/// The primary type of the controller of this name.
fn primary<'a>(app: &'a App, name: &str) -> Option<&'a str> {
    app.snapshot.controllers.iter().find(|one| one.name == name)?.primary()
}

fn controller(app: &mut App, model: &str) -> Effects {
    let model: ControllerModel = model.parse()?;
    let informer = target(app, model.resource().or_else(|| primary(app, model.name()?)))?;
    let show = (&VIEW, model.name().unwrap_or(&informer).to_owned());
    Ok(vec![Effect::Order(informer, Order::SetController(model.to_string()), Some(show))])
}

fn uncontroller(app: &mut App, name: &str) -> Effects {
    let selected = selected(app).filter(|_| app.view == &VIEW).map(|one| one.name.as_str());
    let name =
        Some(name).filter(|name| !name.is_empty()).or(selected).context("name the model, as in :uncontroller web")?;
    Ok(vec![Effect::Order(target(app, primary(app, name))?, Order::RemoveController(name.to_owned()), None)])
}

fn explain(app: &App) -> Explanation {
    let now = selected(app).and_then(|one| {
        let most = one.workers.zip(one.work).map(|(workers, work)| workers as f64 / work.mean.as_secs_f64());
        let pace = most
            .filter(|most| most.is_finite())
            .map(|most| format!(" At its present pace it can reconcile {}.", rate(most)));
        Some(format!("{} has {} waiting.{}", one.name, plural(one.depth?, "key"), pace.unwrap_or_default()))
    });
    Explanation {
        title: "Controller",
        what: "Its handlers only put keys on a workqueue, where a key that is already waiting is not added again. Workers take keys and reconcile them. A key that fails goes into backoff, for twice as \
            long each time. Enter on a key says what woke it, and when it is tried next.",
        now,
        in_go: "workqueue.TypedRateLimitingInterface",
    }
}

pub fn draw(canvas: &mut Canvas<'_>, area: Rect) {
    const NONE: &str = "No controller is running. Add a model with :controller workers=2,delay=50ms";
    let snapshot = &canvas.app.snapshot;
    let controller = selected(canvas.app);
    let runs_it = |manager: &&ManagerStats| controller.is_none_or(|one| manager.enabled.contains(&one.name));
    let manager = snapshot.managers.iter().find(runs_it);
    let room = area.width.saturating_sub(4);
    let mut top = manager.map(|manager| timeline(canvas, manager, room)).unwrap_or_default();
    // With many controllers in a small window, their list gets the room until one's keys are asked for.
    let is_crowded = area.height < 30 && snapshot.controllers.len() > 5;
    top.extend(program(snapshot, is_crowded, room));
    let phase = manager.and_then(|manager| manager.phases.last());
    // Where room is short, the keys matter more than a manager that has long been running.
    let is_short = area.height < 16;
    if is_short
        && phase
            .is_some_and(|phase| phase.name == PhaseKind::Run && snapshot.now.saturating_sub(phase.at).as_secs() > 5)
    {
        top.clear();
    }
    let none = match phase.map(|phase| phase.name) {
        Some(PhaseKind::Elect) => "No controller is built until this replica wins the lease.",
        Some(PhaseKind::Stopped) => "Every controller has stopped.",
        _ if canvas.app.is_attached() => "The program shows no controller.",
        _ => NONE,
    };
    let shows_keys = canvas.app.has(Capability::Keys);
    let has_stacks = canvas.app.has(Capability::Stacks);
    let height = if is_short || is_crowded { 4 } else { usize::from(area.height / 4).clamp(4, 12) };
    let of_one = |one: &ControllerStats| match (has_stacks, shows_keys) {
        (true, true) => time_above_keys(one, height, room),
        (true, false) => [steps::lines(one.profile.as_deref(), None, height, room), details(one, room)].concat(),
        (false, _) => details(one, room),
    };
    let mut details = controller.map(of_one).unwrap_or_default();
    details.truncate(match is_short || is_crowded {
        true if has_stacks => height,
        true => 2,
        false => usize::MAX,
    });
    // A short window has no room for the manager, the details and the keys.
    if is_short && manager.is_some() && !top.is_empty() {
        details.clear();
    }
    let framed = |lines: &[Line]| Length(if lines.is_empty() { 0 } else { lines.len() as u16 + 2 });
    let height = (snapshot.controllers.len() as u16 + 3).min(area.height * 2 / 5).max(4);
    let has_keys = controller.is_some() && shows_keys;
    let (list, keys) = if has_keys && (!is_crowded || canvas.app.focus == &KEYS) {
        (Length(height), Fill(1))
    } else {
        (Fill(1), Length(0))
    };
    let [phases, list, detail, keys] = rows(area, [framed(&top), list, framed(&details), keys]);

    let inner = canvas.frame(
        phases,
        spans![Strong: if manager.is_some() { "Manager" } else { "Program" }],
        manager.map(leadership).unwrap_or_default(),
        false,
    );
    canvas.lines(inner, top);
    canvas.table(list, &CONTROLLERS, spans![Strong: "Controllers"], none);
    let Some(controller) = controller else { return };
    let note = match (has_stacks && canvas.app.focus == &CONTROLLERS, has_keys && keys.is_empty()) {
        (true, true) => spans![Muted: "enter shows a flame graph, l its keys"],
        (true, false) => spans![Muted: steps::HINT],
        (false, true) => spans![Muted: "enter shows its keys"],
        (false, false) => Vec::new(),
    };
    let inner = canvas.frame(detail, spans![Strong: controller.label()], note, false);
    canvas.lines(inner, details);
    canvas.table(
        keys,
        &KEYS,
        spans![Strong: "Workqueue"],
        if controller.delayed.is_some() {
            "No key is waiting, in work or in backoff."
        } else {
            "No key is waiting or in work."
        },
    );
}

/// What is known of a program as a whole, with the workers whose controller is unknown.
fn program(snapshot: &Snapshot, is_brief: bool, room: u16) -> Vec<Line> {
    let Some(process) = &snapshot.process else { return Vec::new() };
    let mut known = phrases::process(process);
    // The second is about its requests, where those are known.
    if is_brief {
        known.truncate(if process.requests.total.is_some() { 2 } else { 1 });
        known = known.pop().into_iter().collect();
    }
    let lines = known.into_iter().flat_map(|(term, words)| facts(term, Role::Text, &words, room));
    lines.chain(places(phrases::workers(snapshot, None)).into_iter().take(if is_brief { 1 } else { 5 })).collect()
}

fn places(of_workers: Vec<String>) -> Vec<Line> {
    let line = |(at, place)| fact(if at == 0 { "workers" } else { "" }, Role::Text, place);
    of_workers.into_iter().enumerate().map(line).collect()
}

/// The phases so far, each with how long it took.
fn timeline(canvas: &Canvas<'_>, manager: &ManagerStats, room: u16) -> Vec<Line> {
    let mut lines = vec![Line::new()];
    for (at, phase) in manager.phases.iter().enumerate() {
        let end = manager.phases.get(at + 1).map(|next| next.at);
        let took = end.unwrap_or(canvas.app.snapshot.now).saturating_sub(phase.at);
        let took = if took.as_millis() > 0 { format!(" {}", time(took)) } else { String::new() };
        let piece = match end {
            Some(_) => spans![Text: phase.name, Muted: took, Border: " ▶ "],
            None => {
                spans![(if phase.name == PhaseKind::Run { Role::Good } else { Role::Warning }): phase.name, Text: took]
            }
        };
        match lines.last_mut().filter(|line| line_width(line) + line_width(&piece) <= room.into()) {
            Some(line) => line.extend(piece),
            None => lines.push(piece),
        }
    }
    lines.extend((!manager.disabled.is_empty()).then(|| fact("disabled", Role::Muted, manager.disabled.join(", "))));
    lines
}

fn leadership(manager: &ManagerStats) -> Line {
    match (manager.leading, &manager.leader) {
        (Some(true), _) => spans![Good: "leader"],
        (Some(false), _) if manager.phases.last().is_some_and(|phase| phase.name != PhaseKind::Elect) => {
            spans![Muted: "no longer the leader"]
        }
        (Some(false), leader) => {
            spans![Warning: format!("standing by for {}", leader.as_deref().unwrap_or("the lease"))]
        }
        (None, _) => Vec::new(),
    }
}

/// It has a fixed height, so that the keys under it stay in their place while steps come and go.
fn time_above_keys(controller: &ControllerStats, height: usize, room: u16) -> Vec<Line> {
    let types: Vec<&str> = controller.triggers.iter().map(|trigger| trigger.informer.as_str()).collect();
    let watches = (!types.is_empty()).then(|| fact("watches", Role::Text, types.join(", ")));
    let mut lines: Vec<Line> =
        phrases::wakes(controller, room >= WIDE).map(|wakes| fact("woken by", Role::Text, wakes)).into_iter().collect();
    lines.splice(..0, watches.filter(|_| lines.is_empty() || height > 5));
    let each = controller.time_per_key.map(|each| (each, "a key"));
    lines.extend(steps::lines(controller.profile.as_deref(), each, height - lines.len(), room));
    lines.resize(height, Vec::new());
    lines
}

fn details(controller: &ControllerStats, room: u16) -> Vec<Line> {
    let mut lines = Vec::new();
    for trigger in &controller.triggers {
        let (Some(role), Some(events), Some(keys)) = (trigger.role, trigger.events, trigger.keys) else { continue };
        let (events, dropped, keys) =
            (plural(events, "event"), phrases::known_count(trigger.dropped), plural(keys, "key"));
        lines.push(fact(
            &role.to_string(),
            Role::Text,
            format!("{}: {events}, {dropped} dropped by the predicate, {keys}", trigger.informer),
        ));
    }

    let totals =
        [(&controller.adds, "added"), (&controller.retries, "retried"), (&controller.reconciles, "reconciled")];
    let mut totals: Vec<String> =
        totals.iter().filter_map(|(flow, what)| Some(format!("{} {what}", count(flow.total?)))).collect();
    totals.extend(controller.folded.map(|folded| format!("{} folded", count(folded))));
    lines.push(fact("keys", Role::Text, totals.join(", ")));
    // In a low window only the first lines show. Where folded adds are counted, the totals say most.
    let place = lines.len() - usize::from(controller.folded.is_none());
    lines.splice(
        place..place,
        phrases::wakes(controller, room >= WIDE).map(|wakes| fact("woken by", Role::Text, wakes)),
    );
    let times = [("waited", controller.wait), ("worked", controller.work)];
    let times: Vec<String> = times
        .iter()
        .filter_map(|(what, took)| took.map(|t| format!("{what} {} (p99 {})", time(t.p50), time(t.p99))))
        .collect();
    lines.extend((!times.is_empty()).then(|| fact("times", Role::Text, times.join(", "))));
    lines.extend(controller.model.iter().flat_map(|model| facts("model", Role::Text, &model.replace(',', ", "), room)));
    lines
}
