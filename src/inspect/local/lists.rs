//! The rows of each list of an informer in this process.

use std::time::Duration;

use super::changes::{activity_page, event_cell, events_page};
use super::subject::Subject;
use crate::informer::JournalEntry;
use crate::inspect::analysis::activity::UpdateFeed;
use crate::inspect::api::{Cell, InspectError, List, Page, Query, Row, Tone};
use crate::object::Object;
use crate::queue::{self, DeltaKind, Summary};

fn delta_cell(kind: DeltaKind) -> Cell {
    let tone = match kind {
        DeltaKind::Added => Tone::Good,
        DeltaKind::Updated => Tone::Notice,
        DeltaKind::Deleted | DeltaKind::Tombstone => Tone::Bad,
        DeltaKind::Replaced | DeltaKind::ReplacedAll => Tone::Warning,
        DeltaKind::Sync | DeltaKind::SyncAll | DeltaKind::Bookmark => Tone::Quiet,
    };
    Cell::Status(kind.label().to_owned(), tone)
}

/// The four cells that a delta and a notification have in common.
fn waiting_row(serial: u64, kind: Cell, object: &Object, time: Duration) -> Row {
    let version = Cell::Status(object.resource_version().to_owned(), Tone::Quiet);
    let cells = vec![kind, Cell::text(&**object.key()), version, Cell::Time(time)];
    Row::new(serial.to_string(), cells).about(object.key())
}

fn delta_row(delta: &Summary, time: Duration) -> Row {
    let (what, version) = match &delta.subject {
        queue::Subject::Object(object) => return waiting_row(delta.serial, delta_cell(delta.kind), object, time),
        queue::Subject::List { objects, version } => (format!("a list of {objects}"), version.as_str()),
        queue::Subject::Bookmark(version) => ("no object".to_owned(), version.as_str()),
        queue::Subject::Cache => ("the whole cache".to_owned(), ""),
    };
    let quiet = |text: &str| Cell::Status(text.to_owned(), Tone::Quiet);
    let kind = delta_cell(delta.kind);
    Row::new(delta.serial.to_string(), vec![kind, quiet(&what), quiet(version), Cell::Time(time)])
}

impl Subject {
    pub async fn page(&self, query: &Query) -> Result<Page, InspectError> {
        let window = &query.window;
        let now = self.informer.clock().now();
        let queue = self.informer.queue();
        let serial = window.anchor.as_ref().and_then(|anchor| anchor.parse().ok());
        Ok(match &query.list {
            List::Queue => window.page(&["DELTA", "KEY", "VERSION", "AGE"], queue.locate(serial), |range| {
                let waiting = queue.waiting(range.start, range.len());
                waiting.iter().map(|delta| delta_row(delta, now.saturating_sub(delta.at))).collect()
            }),
            List::Popped => {
                let rows: Vec<Row> = queue.recent().iter().map(|(delta, waited)| delta_row(delta, *waited)).collect();
                window.page_of(&["DELTA", "KEY", "VERSION", "WAITED"], &rows)
            }
            List::Backlog(name) => {
                let listener = self.listener(name)?;
                window.page(&["EVENT", "KEY", "VERSION", "AGE"], listener.locate(serial), |range| {
                    let rows = listener.waiting(range).into_iter().map(|pending| {
                        let age = now.saturating_sub(pending.at);
                        waiting_row(pending.serial, event_cell(&pending.event), pending.event.object(), age)
                    });
                    rows.collect()
                })
            }
            List::HotKeys | List::ChangedPaths | List::Managers => activity_page(&self.activity(), query, self.access)?,
            List::Events(_) => {
                let newest_first: Vec<JournalEntry> =
                    self.informer.read_journal(|journal| journal.entries.iter().rev().cloned().collect());
                events_page(newest_first, query, UpdateFeed::of(&self.informer), self.access, &self.notes.event_rows)
            }
            _ => self.cache().page(query).await?,
        })
    }
}
