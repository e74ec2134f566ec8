//! The Resync view: each listener's timer.

use std::time::Duration;

use anyhow::bail;
use kinformer::inspect::{Capability, Cell, Command as Order, InformerSnapshot, ListenerStats, Row, Stage, Tone};
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;

use super::listeners::{self, listener_name, no_listener};
use crate::cli::{ForType, Period};
use crate::explorer::draw::canvas::{Canvas, fact, rows, spans, wrapped};
use crate::explorer::draw::sidebar::title;
use crate::explorer::state::App;
use crate::explorer::state::cells::{quiet, some_time};
use crate::explorer::state::effect::Effect;
use crate::explorer::state::sheet::Sheet;
use crate::explorer::state::view::KeyContext::OwnView;
use crate::explorer::state::view::{Effects, Explanation, Rows, Table, View, bind, command};
use crate::explorer::update::actions::ask;
use crate::explorer::update::commands::target;
use crate::explorer::update::keys::takes_commands;
use crate::term::text::{plural, time};
use crate::term::theme::Role;

pub static VIEW: View = View {
    keys: &[
        bind(OwnView, "r", "resync now", "Resync the listener now", |app, _| resync(app, "")).hinted_if(takes_commands),
        bind(OwnView, "t", "period", "Change the listener's period", |app, _| ask_for_period(app))
            .hinted_if(takes_commands),
    ],
    commands: &[command("resync", "[PERIOD]", "Set the listener's period, or resync it now", resync).offering(periods)],
    stages: &[Stage::Resync],
    ..View::new("Resync", "Each listener's resync timer", &[&TIMERS])
};

static TIMERS: Table = Table { open: Some(ask_for_period), ..Table::new("timers", Rows::Snapshot(sheet), explain) };

/// The listener under the cursor, if this view is on show.
fn selected(app: &App) -> Option<&ListenerStats> {
    app.informer()?.listener(&app.row(&TIMERS)?.id).filter(|_| app.view == &VIEW)
}

fn ask_for_period(app: &mut App) -> Effects {
    ask(app, "resync ")
}

fn periods(_: &App) -> Vec<String> {
    ["5s", "30s", "10m", "off", "now"].map(str::to_owned).to_vec()
}

/// In a view of listeners it is for the selected one, and elsewhere for all of the type's.
fn resync(app: &mut App, period: &str) -> Effects {
    let (resource, period) = match period {
        "" | "now" => (None, None),
        period => period.parse().map(|ForType { resource, value: Period(period) }| (resource, Some(period)))?,
    };
    let informer = target(app, resource.as_deref())?;
    let selected = selected(app).or_else(|| listeners::selected(app)).filter(|_| resource.is_none());
    let all = app.snapshot.informer(&informer).into_iter().flat_map(|informer| &informer.listeners);
    let names: Vec<String> =
        all.filter(|one| selected.is_none_or(|s| s.name == one.name)).map(|one| one.name.clone()).collect();
    if names.is_empty() {
        bail!("{informer} has no listener to resync; add one with :handler name=audit");
    }
    let order = |name: String| period.map_or(Order::ResyncNow(name.clone()), |period| Order::SetResync(name, period));
    Ok(names.into_iter().map(|name| Effect::Order(informer.clone(), order(name), None)).collect())
}

fn sheet(app: &App) -> Sheet {
    const COLUMNS: &[&str] = &["LISTENER", "PERIOD", "NEXT IN", "", "LAST SIZE", "LAST TOOK", "RESYNCS"];
    // client-go keeps the timer, and nothing of past resyncs.
    let columns = if app.lacks(Capability::Timings) { &COLUMNS[..4] } else { COLUMNS };
    let mut rows: Vec<Row> = app.informer().iter().flat_map(|informer| &informer.listeners).map(timer_row).collect();
    rows.iter_mut().for_each(|row| row.cells.truncate(columns.len()));
    Sheet { columns: columns.to_vec(), rows }
}

/// The share of the period that is left, and that time in whole seconds.
pub fn countdown(listener: &ListenerStats) -> Option<(f64, Duration)> {
    let (period, next) = listener.resync.period.zip(listener.resync.next)?;
    Some((next.div_duration_f64(period), Duration::from_secs(next.as_secs_f64().ceil() as u64)))
}

fn timer_row(listener: &ListenerStats) -> Row {
    let resync = &listener.resync;
    let countdown = countdown(listener);
    let running = resync.running.filter(|age| *age > Duration::from_millis(500));
    let cells = vec![
        Cell::Text(listener_name(listener)),
        resync.period.map_or_else(|| quiet("off"), Cell::Time),
        some_time(countdown.map(|(_, next)| next)),
        Cell::Bar(countdown.map_or(0.0, |(left, _)| left)),
        resync.last_size.map_or_else(|| quiet("-"), |size| Cell::Count(size as u64)),
        running.map_or(some_time(resync.last_took), |age| Cell::Status(format!("{} so far", time(age)), Tone::Warning)),
        resync.count.map_or_else(|| quiet("?"), Cell::Count),
    ];
    Row::new(&listener.name, cells)
}

fn explain(app: &App) -> Explanation {
    let now = selected(app).map(listeners::describe);
    Explanation {
        title: "Resync",
        what: "Every PERIOD, the cache is replayed to one listener as updates that change nothing. The server is \
            not asked. LAST TOOK is how long the handler needed for it; real changes wait meanwhile.",
        now,
        in_go: "resyncPeriod",
    }
}

pub fn draw(canvas: &mut Canvas<'_>, area: Rect) {
    canvas.of_selected_type(area, 0, timers);
}

fn timers(canvas: &mut Canvas<'_>, area: Rect, informer: &InformerSnapshot) {
    const WHAT: &str = "A resync replays the cache to one listener, as updates whose old and new are the same. It \
            never asks the server, so it cannot repair a cache: it lets a handler try every object again.";
    // A lesson says this in its own time.
    let mut lines =
        wrapped(Role::Muted, if canvas.app.place().is_some() { "" } else { WHAT }, area.width.saturating_sub(4));
    lines.extend((!lines.is_empty()).then(Vec::new));
    if let Some((events, relists)) = informer.events.as_ref().zip(informer.reflector.relists.total) {
        lines.push(fact(
            "replayed",
            Role::Text,
            format!("{} so far, with no request", plural(events.resynced, "object")),
        ));
        lines.push(fact("relisted", Role::Text, format!("{}, which did ask the server", plural(relists, "time"))));
    } else {
        let caveat = match informer.is_unshared {
            false => {
                "A timer can stay at 0 for a while, because client-go checks all timers only once in the shortest period."
            }
            true => "The countdown of an informer that is not shared cannot be read.",
        };
        lines.extend(wrapped(Role::Muted, caveat, area.width.saturating_sub(4)));
    }
    let [table, about] = rows(area, [Fill(1), Length(lines.len() as u16 + 2)]);
    canvas.table(table, &TIMERS, title(informer, "resync timers"), no_listener(canvas.app));
    let inner = canvas.frame(about, spans![Strong: "Resync is not relist"], Vec::new(), false);
    canvas.lines(inner, lines);
}
