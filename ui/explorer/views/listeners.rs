//! The Listeners view: each handler's pace, and the selected one's backlog.

use std::time::Duration;

use anyhow::Context;
use kinformer::Policy;
use kinformer::inspect::{
    Capability, Cell, Command as Order, HandlerModel, InformerSnapshot, List, ListenerStats, Row, Stage, Tone,
};
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;

use super::handler_stack::{self, THE_INFORMER};
use super::{sampled_handlers, steps};
use crate::explorer::draw::canvas::{Canvas, Line, fact, rows, spans};
use crate::explorer::draw::sidebar::title;
use crate::explorer::state::App;
use crate::explorer::state::cells::{quiet, some_time};
use crate::explorer::state::effect::Effect;
use crate::explorer::state::sheet::Sheet;
use crate::explorer::state::view::KeyContext::OwnView;
use crate::explorer::state::view::{Effects, Explanation, Press, Rows, Table, View, bind, command};
use crate::explorer::update::actions::{ask, confirm_removal};
use crate::explorer::update::commands::target;
use crate::explorer::update::keys::takes_commands;
use crate::session::setup::OWN_LISTENER;
use crate::term::phrases::{self, known_count, known_rate};
use crate::term::text::{self, bytes, count, plural, time};
use crate::term::theme::Role;

pub static VIEW: View = View {
    keys: &[
        bind(OwnView, "a", "add", "Add a model handler, which stands in for your code", add).hinted_if(takes_commands),
        bind(OwnView, "p", "pause", "Pause the listener, or resume it", pause).hinted_if(takes_commands).ranked(5),
        bind(OwnView, "t", "edit", "Change the model's settings", retune).hinted_if(takes_commands),
        bind(OwnView, "+ -", "", "Double or halve the model's delay", change_delay),
        bind(OwnView, "d", "remove", "Remove the model, after asking", remove).hinted_if(takes_commands).ranked(5),
    ],
    commands: &[
        command("handler", "MODEL", "Add or change a model handler: name=audit,delay=10ms", handler).offering(models),
        command("unhandler", "[NAME]", "Remove a model", unhandler).offering(listeners),
    ],
    stages: &[Stage::Handler, Stage::Listener],
    ..View::new(
        "Listeners",
        "Each handler's backlog, and where its time goes. Enter opens a flame graph",
        &[&LISTENERS, &BACKLOG],
    )
};

static LISTENERS: Table = Table { open: Some(open), ..Table::new("listeners", Rows::Snapshot(sheet), explain) };

static BACKLOG: Table = Table { follows: true, ..Table::new("backlog", Rows::List(backlog), explain) };

fn backlog(app: &App) -> Option<List> {
    app.row_id(&LISTENERS).map(|name| if name == THE_INFORMER { List::Queue } else { List::Backlog(name) })
}

fn open(app: &mut App) -> Effects {
    let subject = app.row_id(&LISTENERS).map(|name| match sampled_handlers::process(app) {
        Some(process) => (sampled_handlers::kind_of(process, &name), name),
        None if name == THE_INFORMER => ("informer", app.selected.clone()),
        None => ("listener", format!("{name} of {}", app.selected)),
    });
    steps::open(app, subject)
}

pub fn no_listener(app: &App) -> &'static str {
    if takes_commands(app) {
        "No listener. Add a model with :handler name=audit,delay=10ms"
    } else if app.is_attached() {
        "No listener: the program only reads this cache."
    } else {
        "No listener."
    }
}

/// The listener under the cursor, if this view is on show.
pub fn selected(app: &App) -> Option<&ListenerStats> {
    app.informer()?.listener(&app.row(&LISTENERS)?.id).filter(|_| app.view == &VIEW)
}

fn require_selected(app: &App) -> anyhow::Result<&ListenerStats> {
    target(app, None)?;
    selected(app).context("there is no listener; press a to add a model")
}

fn selected_model(app: &App) -> anyhow::Result<String> {
    require_selected(app)?.model.clone().context("only a model can be changed; this is the program's own handler")
}

fn add(app: &mut App, _: Press) -> Effects {
    ask(app, "handler delay=10ms,name=")
}

fn pause(app: &mut App, _: Press) -> Effects {
    let listener = require_selected(app)?;
    Ok(vec![Effect::Order(target(app, None)?, Order::PauseListener(listener.name.clone(), !listener.paused), None)])
}

fn retune(app: &mut App, _: Press) -> Effects {
    ask(app, &format!("handler {}", selected_model(app)?))
}

fn remove(app: &mut App, _: Press) -> Effects {
    selected_model(app)?;
    let (subject, effects) = (format!("The model {}", require_selected(app)?.name), unhandler(app, "")?);
    confirm_removal(app, &subject, effects)
}

fn change_delay(app: &mut App, press: Press) -> Effects {
    let now = selected_model(app)?.parse::<HandlerModel>()?.delay();
    let delay = if press.direction() > 0 { (now * 2).max(Duration::from_millis(1)) } else { now / 2 };
    let micros = delay.as_micros();
    let delay = if micros % 1000 == 0 { format!("{}ms", micros / 1000) } else { format!("{micros}us") };
    let model = format!("name={},delay={delay}", require_selected(app)?.name);
    Ok(vec![Effect::Order(target(app, None)?, Order::SetHandler(model), None)])
}

fn models(app: &App) -> Vec<String> {
    app.informer()
        .iter()
        .flat_map(|informer| &informer.listeners)
        .filter_map(|listener| listener.model.clone())
        .collect()
}

fn listeners(app: &App) -> Vec<String> {
    app.informer().iter().flat_map(|informer| &informer.listeners).map(|listener| listener.name.clone()).collect()
}

fn handler(app: &mut App, model: &str) -> Effects {
    let model: HandlerModel = model.parse()?;
    let show = (&VIEW, model.name().unwrap_or("model").to_owned());
    Ok(vec![Effect::Order(target(app, model.resource())?, Order::SetHandler(model.to_string()), Some(show))])
}

fn unhandler(app: &mut App, name: &str) -> Effects {
    let selected = selected(app).map(|listener| listener.name.as_str());
    let name =
        Some(name).filter(|name| !name.is_empty()).or(selected).context("name the model, as in :unhandler audit")?;
    Ok(vec![Effect::Order(target(app, None)?, Order::RemoveHandler(name.to_owned()), None)])
}

/// A column's title, what the source needs for it, and its cell.
type Column = (&'static str, Option<Capability>, fn(&ListenerStats) -> Cell);

/// They follow the name. In a narrow window, the last ones are dropped first.
const COLUMNS: [Column; 12] = [
    ("BACKLOG", None, |one| Cell::Count(one.backlog as u64)),
    ("STATE", None, |one| {
        let (state, tone) = listener_state(one);
        Cell::Status(state.to_owned(), tone)
    }),
    ("BUSY", Some(Capability::Stacks), |one| {
        one.profile.as_ref().and_then(|profile| profile.busy_share).map_or(quiet("?"), Cell::Share)
    }),
    ("TREND", None, |one| Cell::Status(text::sparkline(&one.trend, 10), Tone::Notice)),
    ("OLDEST", None, |one| {
        phrases::oldest(one).filter(|_| one.oldest_is_older).map_or(some_time(one.oldest), Cell::Text)
    }),
    ("IN", None, |one| Cell::Text(format!("{:>5}", known_rate(&one.received)))),
    ("OUT", None, |one| Cell::Text(format!("{:>5}", known_rate(&one.handled)))),
    ("P50", Some(Capability::Timings), |one| some_time(one.handler_time.map(|took| took.p50))),
    ("P99", Some(Capability::Timings), |one| some_time(one.handler_time.map(|took| took.p99))),
    ("WAITS ON", Some(Capability::Stacks), |one| {
        let wait = one.stack.as_ref().and_then(|stack| stack.waits_on);
        Cell::Text(wait.map(|wait| wait.to_string()).unwrap_or_default())
    }),
    ("POLICY", Some(Capability::Policies), |one| {
        one.policy.map_or(quiet("?"), |policy| Cell::Text(policy.to_string()))
    }),
    ("PANICS", Some(Capability::Policies), |one| one.panics.total.map_or(quiet("?"), Cell::Count)),
];

fn sheet(app: &App) -> Sheet {
    if let Some(process) = sampled_handlers::process(app) {
        return sampled_handlers::sheet(process);
    }
    let is_known = |(_, needs, _): &&Column| needs.is_none_or(|needs| app.has(needs));
    let columns = || COLUMNS.iter().filter(is_known);
    let room = usize::from(app.layout.screen.width) * 2 / 5;
    let row = |listener: &ListenerStats| {
        let name = Cell::Text(phrases::short_function(&listener_name(listener), room).to_owned());
        Row::new(&listener.name, [name].into_iter().chain(columns().map(|(.., cell)| cell(listener))).collect())
    };
    let own = app.informer().and_then(handler_stack::the_informer);
    Sheet {
        columns: ["LISTENER"].into_iter().chain(columns().map(|(title, ..)| *title)).collect(),
        rows: app.informer().iter().flat_map(|informer| &informer.listeners).chain(&own).map(row).collect(),
    }
}

/// A model is always marked as one.
pub fn listener_name(listener: &ListenerStats) -> String {
    let is_model =
        listener.model.as_ref().is_some_and(|model| listener.name != OWN_LISTENER || model.contains("delay="));
    if is_model { listener.label() } else { listener.name.clone() }
}

/// How the backlog changed over the last two seconds.
fn growth(listener: &ListenerStats) -> i64 {
    let earlier = listener.trend.iter().rev().nth(1).copied().unwrap_or(0);
    (listener.backlog - listener.initial.min(listener.backlog)) as i64 - earlier as i64
}

pub fn listener_state(listener: &ListenerStats) -> (&'static str, Tone) {
    let behind = listener.oldest.is_some_and(|age| age > Duration::from_secs(1));
    match () {
        () if listener.paused => ("paused", Tone::Warning),
        () if listener.in_hand.as_ref().is_some_and(|work| work.elapsed > Duration::from_secs(4)) => {
            ("stuck", Tone::Bad)
        }
        () if listener.overflowed => ("coalescing", Tone::Bad),
        () if !listener.synced => ("not synced", Tone::Warning),
        () if behind && growth(listener) > 0 => ("behind ▲", Tone::Bad),
        () if behind => ("behind ▼", Tone::Warning),
        () => ("synced", Tone::Good),
    }
}

/// A listener's pace, in a sentence.
pub fn describe(listener: &ListenerStats) -> String {
    let resync = listener.resync.period.map(|period| format!("resyncs every {}", time(period)));
    format!(
        "{} receives {} and handles {}, has {} waiting, and {}.",
        listener.name,
        known_rate(&listener.received),
        known_rate(&listener.handled),
        count(listener.backlog),
        resync.as_deref().unwrap_or("never resyncs")
    )
}

pub fn explain(app: &App) -> Explanation {
    if sampled_handlers::process(app).is_some() {
        return sampled_handlers::explain(app);
    }
    let busiest = || app.informer()?.listeners.iter().max_by_key(|one| one.backlog);
    let now = selected(app).or_else(busiest).map(describe);
    if app.lacks(Capability::Timings) {
        return Explanation { title: "Listener", what: handler_stack::WHAT, now, in_go: "processorListener" };
    }
    Explanation {
        title: "Listener",
        what: "Each handler has a listener, with a backlog of its own. IN and OUT are events a second, and OLDEST \
            is how far behind it is. Half of the handler's calls take less than P50, and 99 in 100 less than \
            P99. A model stands in for a handler, on the real events.",
        now,
        in_go: "processorListener",
    }
}

pub fn draw(canvas: &mut Canvas<'_>, area: Rect) {
    if let Some(process) = sampled_handlers::process(canvas.app) {
        return sampled_handlers::draw(canvas, area, &LISTENERS, process);
    }
    canvas.of_selected_type(area, 0, listeners_and_backlog);
}

fn listeners_and_backlog(canvas: &mut Canvas<'_>, area: Rect, informer: &InformerSnapshot) {
    let own = handler_stack::the_informer(informer);
    let listener =
        selected(canvas.app).or(own.as_ref().filter(|own| canvas.app.row_id(&LISTENERS).as_ref() == Some(&own.name)));
    let of_one = |listener| {
        if canvas.app.has(Capability::Stacks) {
            handler_stack::details(
                listener,
                informer,
                usize::from(area.height / 4).clamp(4, 12),
                area.width.saturating_sub(4),
            )
        } else {
            details(listener)
        }
    };
    let mut details = listener.map(of_one).unwrap_or_default();
    details.extend(informer.budget.map(|budget| fact("budget", Role::Text, budget)));
    let height = ((informer.listeners.len() + usize::from(informer.profile.is_some())).max(2) as u16 + 3)
        .min((area.height * 2 / 5).max(6));
    let [list, detail, backlog] = rows(area, [Length(height), Length(details.len() as u16 + 2), Fill(1)]);
    canvas.table(list, &LISTENERS, title(informer, "listeners"), no_listener(canvas.app));
    let Some(listener) = listener else { return };
    let (state, tone) = listener_state(listener);
    let has_a_graph =
        canvas.app.focus == &LISTENERS && listener.profile.as_ref().is_some_and(|profile| !profile.paths.is_empty());
    let hint = if has_a_graph { spans![Muted: format!("{} · ", steps::HINT)] } else { Vec::new() };
    let inner =
        canvas.frame(detail, spans![Strong: listener_name(listener)], [hint, spans![(tone): state]].concat(), false);
    canvas.lines(inner, details);
    canvas.table(backlog, &BACKLOG, spans![Strong: "Backlog"], "Nothing waits: the handler keeps up.");
}

fn details(listener: &ListenerStats) -> Vec<Line> {
    let in_hand = listener
        .in_hand
        .as_ref()
        .map(|work| format!("{}, for {}", work.key.as_deref().unwrap_or("?"), time(work.elapsed)));
    let policy = match listener.policy {
        Some(Policy::Buffer) => format!("buffer, up to {}", known_count(listener.limit)),
        Some(Policy::Block) => format!("block, at {}", known_count(listener.limit)),
        other => other.map_or_else(|| "?".to_owned(), |policy| policy.to_string()),
    };
    let wait = listener.wait.map(|wait| format!("; changes waited {} (p99 {})", time(wait.p50), time(wait.p99)));
    let handled = known_count(listener.handled.total);
    let coalesced = known_count(listener.coalesced);
    let size = listener.backlog_bytes.map_or_else(|| "?".to_owned(), bytes);
    let panics = listener.panics.total.map(|panics| format!("; {}", plural(panics, "panic"))).unwrap_or_default();
    let mut lines = vec![
        fact("in hand", Role::Text, in_hand.unwrap_or_else(|| "nothing".to_owned())),
        fact("backlog", Role::Text, format!("about {size}; {policy}; {coalesced} coalesced")),
        fact("handled", Role::Text, format!("{handled}{panics}{}", wait.unwrap_or_default())),
    ];
    lines.extend(listener.last_panic.iter().map(|panic| fact("last panic", Role::Bad, panic)));
    let dropped = listener.filtered.map(|dropped| format!(" (dropped {})", count(dropped))).unwrap_or_default();
    lines.extend(listener.model.iter().map(|model| fact("model", Role::Text, format!("{model}{dropped}"))));
    lines
}
