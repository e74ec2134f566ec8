//! The rows of each list of an informer in this process.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::subject::Subject;
use crate::informer::{Cause, Entry, Event};
use crate::inspect::analysis::columns::{self, Column};
use crate::inspect::analysis::ordering::{Items, fuzzy};
use crate::inspect::analysis::{changes, listing, memory};
use crate::inspect::api::{Cell, InspectError, List, Page, Query, Row, Tone};
use crate::object::Object;
use crate::queue::{self, DeltaKind, Summary};

/// How long a sort may take before the rows are shown by key meanwhile.
const SORT_PATIENCE: Duration = Duration::from_millis(50);

fn event_cell(event: &Event) -> Cell {
    let tone = match event {
        Event::Add { .. } => Tone::Good,
        Event::Update { cause: Cause::Watch, .. } => Tone::Notice,
        Event::Update { cause: Cause::Relist, .. } => Tone::Warning,
        Event::Update { cause: Cause::Resync, .. } => Tone::Quiet,
        Event::Delete { .. } => Tone::Bad,
    };
    Cell::Status(event.label().to_owned(), tone)
}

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
        if matches!(query.list, List::ChangedPaths | List::Managers | List::Memory) {
            self.access.may_read_bodies()?;
        }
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
            List::HotKeys => {
                let rows = self.activity().hot_keys(self.access.bodies);
                let page = window.page_of(&["KEY", "UPDATES", "SHARE", "LAST CHANGED", "BY", "GENERATION"], &rows);
                Page { note: self.activity().note_on_keys(), ..page }
            }
            List::ChangedPaths => window.page_of(&["PATH", "UPDATES", "SHARE"], &self.activity().paths()),
            List::Managers => window.page_of(&["MANAGER", "UPDATES", "SHARE"], &self.activity().managers()),
            List::Events(key) => self.events(key.as_deref(), query),
            _ if query.sort.is_some() => match tokio::time::timeout(SORT_PATIENCE, self.ordered(query)).await {
                Ok(page) => page?,
                Err(_) => Page { sorting: true, ..self.ordered(&Query { sort: None, ..query.clone() }).await? },
            },
            _ => self.ordered(query).await?,
        })
    }

    fn events(&self, key: Option<&str>, query: &Query) -> Page {
        let all = self.informer.read_journal(|journal| journal.entries.iter().rev().cloned().collect::<Vec<Entry>>());
        let wanted = |of: &str| key.is_none_or(|key| key == of) && of.contains(&query.filter);
        let entries: Vec<Entry> = all.into_iter().filter(|entry| wanted(entry.event.key())).collect();
        let found = query.window.find(entries.len(), |at, id| id.parse() == Ok(entries[at].serial));
        let clock = self.informer.clock();
        let zero = clock.date().duration_since(std::time::UNIX_EPOCH).unwrap_or_default().saturating_sub(clock.now());
        query.window.page(&["TIME", "EVENT", "KEY", "CHANGED", "BY"], (entries.len(), found), |range| {
            // Rows that were on the last page are not compared again.
            let mut known = std::mem::take(&mut *self.notes.event_rows.lock());
            let row = |entry: &Entry| known.remove(&entry.serial).unwrap_or_else(|| self.event_row(entry, zero));
            let rows: Vec<Row> = entries[range.clone()].iter().map(row).collect();
            *self.notes.event_rows.lock() = entries[range].iter().map(|entry| entry.serial).zip(rows.clone()).collect();
            rows
        })
    }

    fn event_row(&self, Entry { serial, at, event }: &Entry, zero: Duration) -> Row {
        let changes = match event {
            Event::Update { old, new, .. } if self.access.bodies => Some(changes::between(&old.json(), &new.json())),
            _ => None,
        };
        let changed = changes.as_ref().map(changes::Changes::summary);
        let cells = vec![
            Cell::Date(zero + *at),
            event_cell(event),
            Cell::text(&**event.key()),
            Cell::Text(changed.unwrap_or_default()),
            Cell::Status(changes.and_then(|changes| changes.manager).unwrap_or_default(), Tone::Quiet),
        ];
        Row::new(serial.to_string(), cells).about(event.key())
    }

    /// A page of a list that may be long, and so is filtered and sorted off the runtime.
    async fn ordered(&self, query: &Query) -> Result<Page, InspectError> {
        let store = self.informer.store();
        // Until the sync, the rows are those of the list under way, so its length is part of the generation.
        let arrived = if self.informer.has_synced() { 0 } else { self.informer.read_arriving(<[_]>::len) as u64 + 1 };
        let generation = store.generation() ^ (arrived << 40);
        let subject = self.clone();
        let asked = query.clone();
        let ordering = self.notes.orderings.get(query, generation, move |cancel| subject.order(&asked, cancel)).await?;
        Ok(match &ordering.items {
            Items::Objects(objects) => {
                let current = |ordered: &Object| store.get(ordered.key()).unwrap_or_else(|| ordered.clone());
                let now = self.informer.clock().date();
                self.notes.object_pages.page(objects, &query.window, &self.columns(), now, current)
            }
            Items::Keys(_) => unreachable!("a local cache is ordered by its objects"),
            Items::Buckets(buckets) => listing::bucket_page(buckets, query),
            Items::Rows(rows) if query.list == List::Memory => query.window.page_of(&memory::COLUMNS, rows),
            Items::Rows(rows) => query.window.page_of(&listing::LABEL_COLUMNS, rows),
        })
    }

    fn order(&self, query: &Query, cancel: &CancellationToken) -> Result<Items, InspectError> {
        let store = self.informer.store();
        let objects = match &query.list {
            List::Buckets(index) => {
                self.may_show_values(index)?;
                return Ok(Items::Buckets(listing::order_buckets(store.buckets(index)?, &query.filter, cancel)));
            }
            List::Memory => return Ok(Items::Rows(memory::rows(store, &self.informer.scope().resource))),
            List::LabelKeys => {
                let rows = listing::label_keys(&self.objects(), &store.stats().indexes);
                return Ok(Items::Rows(fuzzy(rows, &query.filter, |row| &row.id, cancel)));
            }
            List::Bucket(index, value) => {
                self.may_show_values(index)?;
                store.by_index(index, value)?
            }
            _ => self.objects(),
        };
        listing::order_objects(objects, query, &self.columns(), self.informer.clock().date(), cancel)
            .map(Items::Objects)
    }

    fn columns(&self) -> Vec<Column> {
        columns::columns(self.informer.scope(), self.access.bodies)
    }

    /// The cached objects or, before the sync, those that have arrived.
    fn objects(&self) -> Vec<Object> {
        let cached = self.informer.store().scan();
        if cached.is_empty() && !self.informer.has_synced() {
            self.informer.read_arriving(<[_]>::to_vec)
        } else {
            cached
        }
    }
}
