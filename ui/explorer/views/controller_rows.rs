//! The table of controllers: its columns and its rows.

use std::time::Duration;

use kinformer::inspect::{Cell, ControllerStats, Flow, Row, Snapshot, Tone};

use crate::explorer::state::cells::quiet;
use crate::explorer::state::view::Sheet;
use crate::term::phrases;
use crate::term::text::{rate, sparkline};

/// What a column has for one controller.
#[derive(PartialEq)]
enum Value {
    Unknown,
    /// It is measured, and there is nothing to measure at present.
    Idle,
    Name(String),
    Count(u64),
    /// The depths of the last seconds, the oldest first.
    Trend(Vec<u64>),
    Workers {
        busy: usize,
        of: Option<usize>,
    },
    Rate(f64),
    Time(Duration),
}

type Column = (&'static str, fn(&Snapshot, &ControllerStats) -> Value);

/// In a narrow window, the last ones are dropped first.
const COLUMNS: [Column; 12] = [
    ("CONTROLLER", |_, one| Value::Name(one.label())),
    ("WAITING", |_, one| counted(one.depth)),
    ("TREND", |_, one| if one.trend.is_empty() { Value::Unknown } else { Value::Trend(one.trend.clone()) }),
    ("WORKERS", |_, one| one.in_work.map_or(Value::Unknown, |busy| Value::Workers { busy, of: one.workers })),
    // In a priority queue, this can be minutes while the keys that do get taken have hardly waited.
    ("OLDEST", |snapshot, one| {
        timed(one.oldest, snapshot.process.as_ref().is_some_and(|process| process.is_from_memory))
    }),
    ("BACKOFF", |_, one| counted(one.delayed)),
    ("DONE", |snapshot, one| flowing(snapshot, one.reconciles.as_ref())),
    ("ERRORS", |_, one| one.errors.as_ref().map_or(Value::Unknown, |errors| Value::Count(errors.total))),
    ("ADDS", |snapshot, one| flowing(snapshot, one.adds.as_ref())),
    ("WAIT", |snapshot, one| timed(one.wait.map(|wait| wait.p50), has_times(snapshot, one))),
    ("WORK", |snapshot, one| timed(one.work.map(|work| work.p50), has_times(snapshot, one))),
    ("LONGEST", |_, one| timed(one.longest.as_ref().map(|work| work.elapsed), true)),
];

fn counted(number: Option<usize>) -> Value {
    number.map_or(Value::Unknown, |number| Value::Count(number as u64))
}

fn flowing(snapshot: &Snapshot, flow: Option<&Flow>) -> Value {
    match flow {
        _ if snapshot.process.as_ref().is_some_and(|process| process.saved) => Value::Unknown,
        Some(flow) if flow.history.is_empty() => Value::Idle,
        Some(flow) => Value::Rate(flow.per_second),
        None => Value::Unknown,
    }
}

fn timed(time: Option<Duration>, is_measured: bool) -> Value {
    if is_measured { time.map_or(Value::Idle, Value::Time) } else { Value::Unknown }
}

/// A Go program has them only in its metrics.
fn has_times(snapshot: &Snapshot, controller: &ControllerStats) -> bool {
    controller.work.or(controller.wait).is_some()
        || snapshot.process.as_ref().is_none_or(|process| process.requests.is_some())
}

impl Value {
    fn cell(self) -> Cell {
        match self {
            Self::Unknown => quiet("?"),
            Self::Idle => quiet("-"),
            Self::Name(name) => Cell::Text(name),
            Self::Count(number) => Cell::Count(number),
            Self::Trend(depths) => Cell::Status(sparkline(&depths, 8), Tone::Notice),
            Self::Workers { busy, of: Some(all) } => Cell::Text(format!("{busy} of {all}")),
            Self::Workers { busy, of: None } => Cell::Text(format!("{busy} busy")),
            Self::Rate(per_second) => Cell::Text(format!("{:>5}", rate(per_second))),
            Self::Time(time) => Cell::Time(time),
        }
    }
}

pub fn sheet(snapshot: &Snapshot) -> Sheet {
    let is_known = |(_, value): &Column| snapshot.controllers.iter().any(|one| value(snapshot, one) != Value::Unknown);
    let columns: Vec<Column> = COLUMNS.into_iter().filter(is_known).collect();
    let shown = phrases::by_urgency(snapshot);
    let row = |controller: &ControllerStats| {
        let mut cells: Vec<Cell> = columns.iter().map(|(_, value)| value(snapshot, controller).cell()).collect();
        if phrases::is_troubled(snapshot, controller) {
            cells[0] = Cell::Status(format!("! {}", controller.label()), Tone::Warning);
        }
        Row::new(&controller.name, cells)
    };
    Sheet { rows: shown.into_iter().map(row).collect(), columns: columns.iter().map(|(title, _)| *title).collect() }
}
