//! The tables whose rows come from the snapshot.

use std::time::Duration;

use kinformer::inspect::{
    Cell, ControllerStats, Finding, Flow, GoHandler, IndexStats, ListenerStats, Row, Snapshot, Tone,
};

use super::app::App;
use super::pane::PaneId;
use crate::text::{self, percent, rate, time};

pub fn of(app: &App, id: PaneId) -> Option<(&'static [&'static str], Vec<Row>)> {
    let informer = app.informer();
    let listeners = informer.iter().flat_map(|informer| &informer.listeners);
    Some(match id {
        PaneId::Indexes => {
            let rows = informer.iter().flat_map(|of| of.store.indexes.iter().map(|one| index(one, of.store.objects)));
            (&["INDEX", "BUCKETS", "COVERS"], rows.collect())
        }
        PaneId::Listeners if app.snapshot.process.is_some() => {
            let handlers = app.snapshot.process.iter().flat_map(|process| &process.handlers);
            let row = |one: &GoHandler| {
                let name = Cell::Text(text::unqualified(&one.function).to_owned());
                let waits = one.waits_on.clone().map_or_else(|| quiet("nothing: running"), Cell::Text);
                Row::new(
                    &one.function,
                    vec![
                        name,
                        one.busy.map_or_else(|| quiet("?"), Cell::Share),
                        waits,
                        quiet("unknown"),
                        Cell::Bar(one.busy.unwrap_or(0.0)),
                    ],
                )
            };
            (&["HANDLER", "BUSY", "WAITS ON", "BACKLOG", ""], handlers.map(row).collect())
        }
        PaneId::Listeners => (
            &["LISTENER", "BACKLOG", "TREND", "OLDEST", "IN", "OUT", "P50", "P99", "STATE", "POLICY", "PANICS"],
            listeners.map(listener).collect(),
        ),
        PaneId::Resync => (
            &["LISTENER", "PERIOD", "NEXT IN", "", "LAST SIZE", "LAST TOOK", "RESYNCS"],
            listeners.map(resync).collect(),
        ),
        PaneId::Controllers => (
            &[
                "CONTROLLER",
                "WAITING",
                "TREND",
                "WORKERS",
                "BACKOFF",
                "DONE",
                "ERRORS",
                "ADDS",
                "WAIT",
                "WORK",
                "LONGEST",
            ],
            app.snapshot.controllers.iter().map(controller).collect(),
        ),
        PaneId::Findings => {
            let Snapshot { findings, cleared, now, .. } = &app.snapshot;
            let row = |(at, finding): (usize, &Finding)| {
                let (tone, state) =
                    if at < findings.len() { (Tone::Warning, "holds") } else { (Tone::Quiet, "cleared") };
                let (place, began) =
                    (text::place(finding), format!("{} ago", text::age(now.saturating_sub(finding.since))));
                let cells = [&finding.id, &place, &finding.stage, &began, state].map(|text: &str| text.to_owned());
                let cell = |(column, text)| {
                    if column == 0 || tone == Tone::Quiet { Cell::Status(text, tone) } else { Cell::Text(text) }
                };
                Row::new(format!("{} {place}", finding.id), cells.into_iter().enumerate().map(cell).collect())
            };
            (&["FINDING", "ABOUT", "STAGE", "BEGAN", ""], findings.iter().chain(cleared).enumerate().map(row).collect())
        }
        _ => return None,
    })
}

fn quiet(text: &str) -> Cell {
    Cell::Status(text.to_owned(), Tone::Quiet)
}

fn some_time(time: Option<Duration>) -> Cell {
    time.map_or_else(|| quiet("-"), Cell::Time)
}

fn index(index: &IndexStats, objects: usize) -> Row {
    let covers = match index.filling {
        Some(done) => Cell::Status(format!("filling {}", percent(done)), Tone::Warning),
        None if index.failures > 0 => Cell::Status(format!("{} failed", text::count(index.failures)), Tone::Bad),
        None => Cell::Share(index.covered as f64 / objects.max(1) as f64),
    };
    Row::new(&index.name, vec![Cell::Text(index.name.clone()), Cell::Count(index.buckets as u64), covers])
}

/// A model is always marked as one.
pub fn listener_name(listener: &ListenerStats) -> String {
    let is_model = listener
        .model
        .as_ref()
        .is_some_and(|model| listener.name != crate::setup::OWN_LISTENER || model.contains("delay="));
    if is_model { listener.label() } else { listener.name.clone() }
}

/// How the backlog changed over the last two seconds.
pub fn growth(listener: &ListenerStats) -> i64 {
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

fn listener(listener: &ListenerStats) -> Row {
    let (state, tone) = listener_state(listener);
    let cells = vec![
        Cell::Text(listener_name(listener)),
        Cell::Count(listener.backlog as u64),
        Cell::Status(text::sparkline(&listener.trend, 10), Tone::Notice),
        some_time(listener.oldest),
        Cell::Text(format!("{:>5}", rate(listener.received.per_second))),
        Cell::Text(format!("{:>5}", rate(listener.handled.per_second))),
        some_time(listener.handler_time.map(|took| took.p50)),
        some_time(listener.handler_time.map(|took| took.p99)),
        Cell::Status(state.to_owned(), tone),
        Cell::Text(listener.policy.to_string()),
        Cell::Count(listener.panics.total),
    ];
    Row::new(&listener.name, cells)
}

fn controller(controller: &ControllerStats) -> Row {
    let number = |number: Option<usize>| number.map_or_else(|| quiet("?"), |number| Cell::Count(number as u64));
    let flow = |flow: &Option<Flow>| {
        let known = flow.as_ref().filter(|flow| !flow.history.is_empty());
        known.map_or_else(
            || quiet(if flow.is_some() { "    -" } else { "    ?" }),
            |flow| Cell::Text(format!("{:>5}", rate(flow.per_second))),
        )
    };
    let workers = controller.in_work.zip(controller.workers).map(|(busy, all)| format!("{busy} of {all}"));
    let cells = vec![
        Cell::Text(controller.label()),
        number(controller.depth),
        Cell::Status(text::sparkline(&controller.trend, 8), Tone::Notice),
        workers.map_or_else(|| quiet("?"), Cell::Text),
        number(controller.delayed),
        flow(&controller.reconciles),
        number(controller.errors.as_ref().map(|errors| errors.total as usize)),
        flow(&controller.adds),
        some_time(controller.wait.map(|wait| wait.p50)),
        some_time(controller.work.map(|work| work.p50)),
        some_time(controller.longest.as_ref().map(|work| work.elapsed)),
    ];
    Row::new(&controller.name, cells)
}

/// The share of the period that is left.
pub fn countdown(listener: &ListenerStats) -> Option<(f64, Duration)> {
    let (period, next) = listener.resync.period.zip(listener.resync.next)?;
    Some((next.div_duration_f64(period), Duration::from_secs(next.as_secs_f64().ceil() as u64)))
}

fn resync(listener: &ListenerStats) -> Row {
    let (resync, countdown) = (&listener.resync, countdown(listener));
    let running = resync.running.filter(|age| *age > Duration::from_millis(500));
    let cells = vec![
        Cell::Text(listener_name(listener)),
        resync.period.map_or_else(|| quiet("off"), Cell::Time),
        some_time(countdown.map(|(_, next)| next)),
        Cell::Bar(countdown.map_or(0.0, |(left, _)| left)),
        resync.last_size.map_or_else(|| quiet("-"), |size| Cell::Count(size as u64)),
        running.map_or(some_time(resync.last_took), |age| Cell::Status(format!("{} so far", time(age)), Tone::Warning)),
        Cell::Count(resync.count),
    ];
    Row::new(&listener.name, cells)
}
