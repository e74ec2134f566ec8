//! The table of controllers: its columns and its rows.

use std::time::Duration;

use kinformer::inspect::{Capability, Cell, ControllerStats, Flow, Row, Snapshot, Tone};

use crate::explorer::state::cells::quiet;
use crate::explorer::state::sheet::Sheet;
use crate::term::phrases;
use crate::term::text::{rate, sparkline};

/// What a column has for one controller.
#[derive(PartialEq)]
enum Figure {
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
    Share(f64),
    Time(Duration),
}

type Column = (&'static str, fn(&Snapshot, &ControllerStats) -> Figure);

/// In a narrow window, the last ones are dropped first.
const COLUMNS: [Column; 15] = [
    ("CONTROLLER", |_, one| Figure::Name(one.label())),
    ("WAITING", |_, one| counted(one.depth)),
    ("TREND", |_, one| if one.trend.is_empty() { Figure::Unknown } else { Figure::Trend(one.trend.clone()) }),
    ("WORKERS", |_, one| one.in_work.map_or(Figure::Unknown, |busy| Figure::Workers { busy, of: one.workers })),
    ("BUSY", |_, one| {
        one.profile.as_ref().and_then(|profile| profile.busy_share).map_or(Figure::Unknown, Figure::Share)
    }),
    // In a priority queue, this can be minutes while the keys that do get taken have hardly waited.
    ("OLDEST", |snapshot, one| {
        let is_shown = snapshot.capabilities.has(Capability::Keys) && !snapshot.capabilities.has(Capability::Timings);
        timed(one.oldest.filter(|_| is_shown), is_shown)
    }),
    ("BACKOFF", |_, one| counted(one.backing_off)),
    ("TIMERS", |_, one| counted(phrases::scheduled(one))),
    // Where the two cannot be told apart.
    ("DELAYED", |_, one| counted(one.delayed.filter(|_| one.backing_off.is_none()))),
    ("DONE", |snapshot, one| flowing(snapshot, &one.reconciles)),
    ("ERRORS", |_, one| one.errors.total.map_or(Figure::Unknown, Figure::Count)),
    ("ADDS", |snapshot, one| flowing(snapshot, &one.adds)),
    ("WAIT", |snapshot, one| timed(one.wait.map(|wait| wait.p50), snapshot.capabilities.has(Capability::WorkTimes))),
    ("WORK", |snapshot, one| timed(one.work.map(|work| work.p50), snapshot.capabilities.has(Capability::WorkTimes))),
    ("LONGEST", |_, one| timed(one.longest.as_ref().map(|work| work.elapsed), true)),
];

fn counted(number: Option<usize>) -> Figure {
    number.map_or(Figure::Unknown, |number| Figure::Count(number as u64))
}

fn flowing(snapshot: &Snapshot, flow: &Flow) -> Figure {
    match flow.per_second {
        _ if flow.total.is_none() || snapshot.capabilities.lacks(Capability::Rates) => Figure::Unknown,
        Some(per_second) if !flow.history.is_empty() => Figure::Rate(per_second),
        _ => Figure::Idle,
    }
}

fn timed(time: Option<Duration>, is_measured: bool) -> Figure {
    time.map_or(if is_measured { Figure::Idle } else { Figure::Unknown }, Figure::Time)
}

impl Figure {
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
            Self::Share(share) => Cell::Share(share),
        }
    }
}

pub fn sheet(snapshot: &Snapshot) -> Sheet {
    let is_known = |(_, value): &Column| snapshot.controllers.iter().any(|one| value(snapshot, one) != Figure::Unknown);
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
