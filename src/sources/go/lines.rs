//! The rows of what waits: deltas and notifications.

use std::time::Duration;

use kinformer_go_informers::answers::{Item, ItemKind, ItemSubject, Slice};
use kinformer_go_informers::{Question, ReadError, Span};

use super::trail::Ages;
use super::watcher::Watcher;
use crate::inspect::api::words::{count, time};
use crate::inspect::api::{Cell, InspectError, List, Page, Query, Row, Tone, Window};

/// Of a backlog, and of a delta queue.
pub(crate) const WAITING_COLUMNS: [[&str; 4]; 2] =
    [["EVENT", "KEY", "VERSION", "AGE"], ["DELTA", "KEY", "VERSION", "AGE"]];

fn quiet(text: &str) -> Cell {
    Cell::Status(text.to_owned(), Tone::Quiet)
}

/// Enough for whichever rows the window comes to hold.
pub(super) fn span(window: &Window) -> Span {
    Span { position: window.position, shift: window.shift, reach: window.rows }
}

fn page<T>(window: &Window, columns: &[&str], slice: &Slice<T>, row: impl Fn(usize, &T) -> Row) -> Page {
    let row = |at: usize| Some(row(at, slice.items.get(at.checked_sub(slice.start)?)?));
    window.page(columns, (slice.total, None), |range| range.filter_map(row).collect())
}

/// A listener's backlog, or else the delta queue.
pub(super) fn waiting(watcher: &Watcher, query: &Query) -> Result<Page, InspectError> {
    let latest = watcher.latest()?;
    let (_, ages) = latest.informer(&query.informer)?;
    // Where the informer is not shared, what waits for the handler is the queue itself.
    let listener =
        if let (List::Backlog(name), false) = (&query.list, ages.is_unshared) { Some(name.clone()) } else { None };
    let ages = match &listener {
        Some(name) => ages.backlogs.get(name).ok_or_else(|| ReadError::NoSuchListener(name.clone()))?,
        None => &ages.queue,
    };
    let (informer, window) = (query.informer.clone(), &query.window);
    let (columns, question) = match listener {
        Some(listener) => (WAITING_COLUMNS[0], Question::Backlog { informer, listener, span: span(window) }),
        None => (WAITING_COLUMNS[1], Question::Deltas { informer, span: span(window) }),
    };
    let reply = watcher.reader.ask(&question);
    let now = reply.at.elapsed;
    let row = |at, item: &Item| item_row(at, item, age(ages, item.place, now));
    Ok(page(window, &columns, &reply.content()?, row))
}

/// One that came after the last survey has no age yet.
fn age(ages: &Ages, place: usize, now: Duration) -> Cell {
    match ages.of(place) {
        Some((seen, true)) => Cell::Text(format!("> {}", time(now.saturating_sub(seen)))),
        Some((seen, false)) => Cell::Time(now.saturating_sub(seen)),
        None => quiet("-"),
    }
}

fn item_row(position: usize, item: &Item, age: Cell) -> Row {
    let Some((kind, subject)) = &item.content else {
        return Row::new(position.to_string(), vec![quiet("?"), quiet("?"), quiet("?"), age]);
    };
    let (label, tone) = match kind {
        ItemKind::InitialAdd => ("initial", Tone::Good),
        ItemKind::Add => ("add", Tone::Good),
        ItemKind::Update => ("update", Tone::Notice),
        ItemKind::Resync => ("resync", Tone::Quiet),
        ItemKind::Delete => ("delete", Tone::Bad),
        ItemKind::Added => ("Added", Tone::Good),
        ItemKind::Updated => ("Updated", Tone::Notice),
        ItemKind::Deleted => ("Deleted", Tone::Bad),
        ItemKind::Replaced => ("Replaced", Tone::Warning),
        ItemKind::ReplacedAll => ("ReplacedAll", Tone::Warning),
        ItemKind::Sync => ("Sync", Tone::Quiet),
        ItemKind::SyncAll => ("SyncAll", Tone::Quiet),
        ItemKind::Bookmark => ("Bookmark", Tone::Quiet),
    };
    let row = |what: &str, version: &str| {
        Row::new(
            position.to_string(),
            vec![Cell::Status(label.to_owned(), tone), Cell::text(what), quiet(version), age],
        )
    };
    match subject {
        ItemSubject::Object(object) => row(&object.key, &object.version).about(&object.key),
        ItemSubject::List { objects, version } => row(&format!("a list of {}", count(*objects)), version),
        ItemSubject::Cache => row("the whole cache", ""),
        ItemSubject::Bookmark(version) => row("no object", version),
    }
}
