//! The rows of each list.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::columns::{self, Column};
use super::inspector::Subject;
use super::ordering::{Items, fuzzy};
use super::{Cell, InspectError, List, Page, Query, Row, Tone, Window};
use crate::informer::Entry;
use crate::queue::{self, Summary};
use crate::{Event, Object, Selector};

/// How long a sort may take before the rows are shown by key meanwhile.
const SORT_PATIENCE: Duration = Duration::from_millis(50);

pub(super) fn tone(label: &str) -> Tone {
    match label {
        "add" | "initial" | "Added" => Tone::Good,
        "update" | "Updated" => Tone::Notice,
        "delete" | "Deleted" | "tombstone" | "Tombstone" => Tone::Bad,
        "relist" | "Replaced" | "ReplacedAll" => Tone::Warning,
        _ => Tone::Quiet,
    }
}

/// The four cells that a delta and a notification have in common.
fn waiting_row(serial: u64, label: &str, object: &Object, time: Duration) -> Row {
    let (label, version) = (Cell::Status(label.to_owned(), tone(label)), object.resource_version().to_owned());
    let cells = vec![label, Cell::text(&**object.key()), Cell::Status(version, Tone::Quiet), Cell::Time(time)];
    Row::new(serial.to_string(), cells).about(object.key())
}

fn delta_row(delta: &Summary, time: Duration) -> Row {
    let (what, version) = match &delta.subject {
        queue::Subject::Object(object) => return waiting_row(delta.serial, delta.kind, object, time),
        queue::Subject::List { objects, version } => (format!("a list of {objects}"), version.as_str()),
        queue::Subject::Bookmark(version) => ("no object".to_owned(), version.as_str()),
        queue::Subject::Cache => ("the whole cache".to_owned(), ""),
    };
    let quiet = |text: &str| Cell::Status(text.to_owned(), Tone::Quiet);
    let kind = Cell::Status(delta.kind.to_owned(), tone(delta.kind));
    Row::new(delta.serial.to_string(), vec![kind, quiet(&what), quiet(version), Cell::Time(time)])
}

impl Subject {
    pub(super) async fn page(&self, query: &Query) -> Result<Page, InspectError> {
        let (window, now, queue) = (&query.window, self.pipeline.clock.now(), &self.pipeline.queue);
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
            List::Backlog(listener) => {
                let mailbox = self.listener(listener)?;
                window.page(&["EVENT", "KEY", "VERSION", "AGE"], mailbox.locate(serial), |range| {
                    let waiting = mailbox.waiting(range.start, range.len()).into_iter();
                    waiting
                        .map(|p| waiting_row(p.serial, p.event.label(), p.event.object(), now.saturating_sub(p.at)))
                        .collect()
                })
            }
            List::HotKeys => {
                let rows = self.state.activity.lock().hot_keys(self.access.bodies);
                window.page_of(&["KEY", "UPDATES", "SHARE", "LAST CHANGED", "BY", "GENERATION"], &rows)
            }
            List::ChangedPaths | List::Managers | List::Memory if !self.access.bodies => {
                return Err(InspectError::new(super::inspector::WITHHELD));
            }
            List::ChangedPaths => window.page_of(&["PATH", "UPDATES", "SHARE"], &self.state.activity.lock().paths()),
            List::Managers => window.page_of(&["MANAGER", "UPDATES", "SHARE"], &self.state.activity.lock().managers()),
            List::Events(key) => self.events(key.as_deref(), query),
            _ if query.sort.is_some() => match tokio::time::timeout(SORT_PATIENCE, self.ordered(query)).await {
                Ok(page) => page?,
                Err(_) => Page { sorting: true, ..self.ordered(&Query { sort: None, ..query.clone() }).await? },
            },
            _ => self.ordered(query).await?,
        })
    }

    fn events(&self, key: Option<&str>, query: &Query) -> Page {
        let all = self.pipeline.journal.lock().entries.iter().rev().cloned().collect::<Vec<Entry>>();
        let wanted = |of: &str| key.is_none_or(|key| key == of) && of.contains(&query.filter);
        let entries: Vec<Entry> = all.into_iter().filter(|entry| wanted(entry.event.key())).collect();
        let found = query.window.find(entries.len(), |at, id| id.parse() == Ok(entries[at].serial));
        let clock = &self.pipeline.clock;
        let zero = clock.date().duration_since(std::time::UNIX_EPOCH).unwrap_or_default().saturating_sub(clock.now());
        query.window.page(&["TIME", "EVENT", "KEY", "CHANGED", "BY"], (entries.len(), found), |range| {
            // Rows that were on the last page are not compared again.
            let mut known = std::mem::take(&mut *self.state.event_rows.lock());
            let row = |entry: &Entry| known.remove(&entry.serial).unwrap_or_else(|| self.event_row(entry, zero));
            let rows: Vec<Row> = entries[range.clone()].iter().map(row).collect();
            *self.state.event_rows.lock() = entries[range].iter().map(|entry| entry.serial).zip(rows.clone()).collect();
            rows
        })
    }

    fn event_row(&self, Entry { serial, at, event }: &Entry, zero: Duration) -> Row {
        let changes = match event {
            Event::Update { old, new, .. } if self.access.bodies => {
                Some(super::changes::between(&old.json(), &new.json()))
            }
            _ => None,
        };
        let changed = changes.as_ref().map(super::changes::Changes::summary);
        let cells = vec![
            Cell::Date(zero + *at),
            Cell::Status(event.label().to_owned(), tone(event.label())),
            Cell::text(&**event.key()),
            Cell::Text(changed.unwrap_or_default()),
            Cell::Status(changes.and_then(|changes| changes.manager).unwrap_or_default(), Tone::Quiet),
        ];
        Row::new(serial.to_string(), cells).about(event.key())
    }

    async fn ordered(&self, query: &Query) -> Result<Page, InspectError> {
        let arrived =
            if *self.pipeline.synced.borrow() { 0 } else { self.pipeline.status.lock().arriving.len() as u64 + 1 };
        let generation = self.pipeline.store.generation() ^ (arrived << 40);
        let (subject, asked) = (self.clone(), query.clone());
        let ordering = self.state.orderings.get(query, generation, move |cancel| subject.order(&asked, cancel)).await?;
        let window = &query.window;
        Ok(match &ordering.items {
            Items::Objects(objects) => self.object_page(objects, window),
            Items::Rows(rows) if query.list == List::Memory => window.page_of(&super::memory::COLUMNS, rows),
            Items::Rows(rows) => window.page_of(&["LABEL KEY", "OBJECTS", "COVERAGE", "VALUES", "INDEXED"], rows),
            Items::Buckets(buckets) => {
                let largest =
                    if query.filter.is_empty() { buckets.first() } else { buckets.iter().max_by_key(|b| b.1) };
                let largest = largest.map_or(1, |(_, size)| *size);
                let found = window.find(buckets.len(), |at, id| *buckets[at].0 == *id);
                let row = |(value, size): &(Arc<str>, usize)| {
                    let name = if value.is_empty() {
                        Cell::Status("(empty)".to_owned(), Tone::Quiet)
                    } else {
                        Cell::text(&**value)
                    };
                    Row::new(&**value, vec![name, Cell::Count(*size as u64), Cell::Bar(*size as f64 / largest as f64)])
                };
                window.page(&["VALUE", "OBJECTS", ""], (buckets.len(), found), |range| {
                    buckets[range].iter().map(row).collect()
                })
            }
        })
    }

    fn columns(&self) -> Vec<Column> {
        columns::columns(&self.pipeline.scope, self.access.bodies)
    }

    fn object_page(&self, objects: &[Object], window: &Window) -> Page {
        let (columns, now) = (self.columns(), self.pipeline.clock.date());
        let titles: Vec<&str> = columns.iter().map(|column| column.title.as_str()).collect();
        let found = window.find(objects.len(), |at, id| **objects[at].key() == *id);
        window.page(&titles, (objects.len(), found), |range| {
            // An object that was on the last page is not read again.
            let (known, mut shown) = (std::mem::take(&mut *self.state.object_rows.lock()), Vec::new());
            let row = |ordered: &Object| {
                let object = self.pipeline.store.get(ordered.key()).unwrap_or_else(|| ordered.clone());
                let cells = known
                    .iter()
                    .find(|(other, _)| other.is(&object))
                    .map(|(_, cells)| columns::aged(cells, &object, now));
                let cells = cells.unwrap_or_else(|| columns::cells(&columns, &object, now));
                shown.push((object, cells.clone()));
                Row::new(&**ordered.key(), cells).about(ordered.key())
            };
            let rows = objects[range].iter().map(row).collect();
            shown.truncate(200);
            *self.state.object_rows.lock() = shown;
            rows
        })
    }

    /// The cached objects or, before the sync, those that have arrived.
    pub(super) fn objects(&self) -> Vec<Object> {
        let cached = self.pipeline.store.scan();
        if cached.is_empty() && !*self.pipeline.synced.borrow() {
            self.pipeline.status.lock().arriving.clone()
        } else {
            cached
        }
    }

    fn order(&self, query: &Query, cancel: &CancellationToken) -> Result<Items, InspectError> {
        let store = &self.pipeline.store;
        match &query.list {
            List::Buckets(index) => {
                self.may_show_values(index)?;
                let mut buckets = store.buckets(index)?;
                buckets.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
                Ok(Items::Buckets(fuzzy(buckets, &query.filter, |(value, _)| value, cancel)))
            }
            List::Bucket(index, value) => {
                self.may_show_values(index)?;
                self.order_objects(store.by_index(index, value)?, query, cancel)
            }
            List::Memory => Ok(Items::Rows(self.memory())),
            List::LabelKeys => Ok(Items::Rows(fuzzy(self.label_keys(), &query.filter, |row| &row.id, cancel))),
            _ => self.order_objects(self.objects(), query, cancel),
        }
    }

    fn order_objects(
        &self,
        mut objects: Vec<Object>,
        query: &Query,
        cancel: &CancellationToken,
    ) -> Result<Items, InspectError> {
        if let Some(selector) = query.filter.strip_prefix("-l") {
            let selector: Selector = selector.trim_start().parse()?;
            objects.retain(|object| selector.matches(object));
        }
        objects.sort_by(|a, b| a.key().cmp(b.key()));
        objects.dedup_by(|a, b| a.key() == b.key());
        if !query.filter.starts_with("-l") {
            objects = fuzzy(objects, &query.filter, |object| object.key(), cancel);
        }
        let (columns, now) = (self.columns(), self.pipeline.clock.date());
        let Some((sort, column)) = query.sort.and_then(|sort| Some((sort, columns.get(sort.column..=sort.column)?)))
        else {
            return Ok(Items::Objects(objects));
        };
        let live = objects.into_iter().take_while(|_| !cancel.is_cancelled());
        let mut keyed: Vec<_> = live.map(|object| (columns::cells(column, &object, now).remove(0), object)).collect();
        keyed.sort_by(|(a, _), (b, _)| if sort.descending { columns::compare(b, a) } else { columns::compare(a, b) });
        Ok(Items::Objects(keyed.into_iter().map(|(_, object)| object).collect()))
    }

    fn label_keys(&self) -> Vec<Row> {
        let (objects, indexes) = (self.objects(), self.pipeline.store.stats().indexes);
        let mut keys: HashMap<&str, (u64, HashSet<&str>)> = HashMap::new();
        for (key, value) in objects.iter().flat_map(Object::labels) {
            let (count, values) = keys.entry(key).or_default();
            *count += 1;
            values.insert(value);
        }
        let mut keys: Vec<_> = keys.into_iter().collect();
        let is_indexed = |key: &str| indexes.iter().any(|index| index.name.strip_prefix("label:") == Some(key));
        keys.sort_by_key(|(key, (count, _))| (is_indexed(key), std::cmp::Reverse(*count), *key));
        let row = |(key, (count, values)): (&str, (u64, HashSet<&str>))| {
            let indexed = Cell::Status(if is_indexed(key) { "yes" } else { "" }.to_owned(), Tone::Good);
            let share = Cell::Share(count as f64 / objects.len() as f64);
            Row::new(key, vec![Cell::text(key), Cell::Count(count), share, Cell::Count(values.len() as u64), indexed])
        };
        keys.into_iter().map(row).collect()
    }
}
