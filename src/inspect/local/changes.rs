//! The lists of a type's changes: the events themselves, and what they add up to.

use std::collections::HashMap;
use std::time::UNIX_EPOCH;

use parking_lot::Mutex;

use super::access::Access;
use crate::informer::{Cause, Event, JournalEntry};
use crate::inspect::analysis::activity::{Activity, UpdateFeed};
use crate::inspect::api::{Cell, InspectError, List, Page, Query, Row, Tone};

/// The rows of the last page of events, by serial number, so that they are not compared again.
pub(super) type EventRows = Mutex<HashMap<u64, Row>>;

pub(super) fn event_cell(event: &Event) -> Cell {
    let tone = match event {
        Event::Add { .. } => Tone::Good,
        Event::Update { cause: Cause::Watch, .. } => Tone::Notice,
        Event::Update { cause: Cause::Relist, .. } => Tone::Warning,
        Event::Update { cause: Cause::Resync, .. } => Tone::Quiet,
        Event::Delete { .. } => Tone::Bad,
    };
    Cell::Status(event.label().to_owned(), tone)
}

/// The hot keys, the changed paths or the managers.
pub(super) fn activity_page(activity: &Activity, query: &Query, access: Access) -> Result<Page, InspectError> {
    let window = &query.window;
    if query.list == List::HotKeys {
        let columns = ["KEY", "UPDATES", "SHARE", "LAST CHANGED", "BY", "GENERATION"];
        return Ok(Page {
            note: activity.note_on_keys(),
            ..window.page_of(&columns, &activity.hot_keys(access.bodies))
        });
    }
    access.may_read_bodies()?;
    Ok(match query.list {
        List::ChangedPaths => window.page_of(&["PATH", "UPDATES", "SHARE"], &activity.paths()),
        _ => window.page_of(&["MANAGER", "UPDATES", "SHARE"], &activity.managers()),
    })
}

pub(super) fn events_page(
    mut newest_first: Vec<JournalEntry>,
    query: &Query,
    origin: UpdateFeed<'_>,
    access: Access,
    last_rows: &EventRows,
) -> Page {
    let only = if let List::Events(key) = &query.list { key.as_deref() } else { None };
    let is_wanted = |key: &str| only.is_none_or(|only| only == key) && key.contains(&query.filter);
    newest_first.retain(|entry| is_wanted(entry.event.key()));
    let entries = newest_first;
    let found = query.window.find(entries.len(), |at, id| id.parse() == Ok(entries[at].serial));
    query.window.page(&["TIME", "EVENT", "KEY", "CHANGED", "BY"], (entries.len(), found), |range| {
        let mut known = std::mem::take(&mut *last_rows.lock());
        let row =
            |entry: &JournalEntry| known.remove(&entry.serial).unwrap_or_else(|| event_row(entry, origin, access));
        let rows: Vec<Row> = entries[range.clone()].iter().map(row).collect();
        *last_rows.lock() = entries[range].iter().map(|entry| entry.serial).zip(rows.clone()).collect();
        rows
    })
}

fn event_row(entry: &JournalEntry, origin: UpdateFeed<'_>, access: Access) -> Row {
    let JournalEntry { serial, at, event } = entry;
    let changes = access.bodies.then(|| origin.changes(entry));
    let changed = changes.as_ref().filter(|_| event.old().is_some()).map(|changes| changes.summary());
    let cells = vec![
        Cell::Date((origin.zero + *at).duration_since(UNIX_EPOCH).unwrap_or_default()),
        event_cell(event),
        Cell::text(&**event.key()),
        Cell::Text(changed.unwrap_or_default()),
        Cell::Status(changes.and_then(|changes| changes.manager).unwrap_or_default(), Tone::Quiet),
    ];
    Row::new(serial.to_string(), cells).about(event.key())
}
