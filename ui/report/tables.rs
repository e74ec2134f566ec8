//! The tables of a report that come from the snapshot alone.

use std::time::Duration;

use kinformer::inspect::{
    Cell, ControllerStats, GoHandler, InformerSnapshot, List, ListenerStats, Page, ProcessStats, Query, Row, Snapshot,
    Step, TimeProfile,
};

use crate::session::setup::OWN_LISTENER;
use crate::term::phrases;

fn first(most: usize, columns: &[&str], rows: impl Iterator<Item = Vec<Cell>>) -> Page {
    Query::new("", List::Cache, most).page_of(columns, rows.map(|cells| Row::new("", cells)).collect())
}

fn or_unknown(cell: Option<Cell>) -> Cell {
    cell.unwrap_or_else(|| Cell::Text("?".to_owned()))
}

fn counted(number: Option<usize>) -> Cell {
    or_unknown(number.map(|number| Cell::Count(number as u64)))
}

fn timed(time: Option<Duration>) -> Cell {
    time.map_or_else(|| Cell::Text("-".to_owned()), Cell::Time)
}

pub(super) fn listeners(informer: &InformerSnapshot) -> Page {
    let row = |one: &ListenerStats| {
        vec![
            Cell::Text(if one.name == OWN_LISTENER { one.name.clone() } else { one.label() }),
            Cell::Count(one.backlog as u64),
            timed(one.oldest),
            Cell::Text(phrases::known_rate(&one.received)),
            Cell::Text(phrases::known_rate(&one.handled)),
            timed(one.handler_time.map(|time| time.p50)),
            timed(one.handler_time.map(|time| time.p99)),
        ]
    };
    first(usize::MAX, &["LISTENER", "BACKLOG", "OLDEST", "IN", "OUT", "P50", "P99"], informer.listeners.iter().map(row))
}

pub(super) fn controllers(snapshot: &Snapshot, most: usize) -> Page {
    let row = |one: &ControllerStats| {
        vec![
            Cell::Text(one.label()),
            counted(one.depth),
            timed(one.oldest),
            counted(one.in_work),
            counted(one.workers),
            or_unknown(one.errors.total.map(Cell::Count)),
            timed(one.work.map(|time| time.p50)),
        ]
    };
    let columns = ["CONTROLLER", "WAITING", "OLDEST", "IN WORK", "WORKERS", "ERRORS", "WORK P50"];
    first(most, &columns, phrases::by_urgency(snapshot).into_iter().map(row))
}

pub(super) fn steps(profile: &TimeProfile, most: usize) -> Page {
    let row = |step: &Step| {
        let texts = [step.function().to_owned(), step.position().unwrap_or_default(), step.doing()];
        [Cell::Share(step.share)].into_iter().chain(texts.map(Cell::Text)).collect()
    };
    first(most, &["SHARE", "FUNCTION", "AT", "DOING"], profile.steps().iter().map(row))
}

pub(super) fn handlers(process: &ProcessStats, most: usize) -> Page {
    let row = |one: &GoHandler| {
        let waits_on =
            one.stack.as_ref().and_then(|stack| stack.waits_on).map(|wait| wait.to_string()).unwrap_or_default();
        vec![Cell::Text(one.function.clone()), or_unknown(one.busy.map(Cell::Share)), Cell::Text(waits_on)]
    };
    first(most, &["HANDLER", "BUSY", "WAITS ON"], process.handlers.iter().flatten().map(row))
}
