//! The long lists of a cache: its objects, its buckets and its label keys, filtered, sorted and cut into pages.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

use super::columns::{self, Column, ColumnValue};
use super::ordering::{Items, Work};
use super::searching::search;
use crate::inspect::api::search::fuzzy;
use crate::inspect::api::{Cell, InspectError, Page, Query, Row, Tone, Window};
use crate::object::{Object, Selector};
use crate::store::IndexStats;

pub(crate) const LABEL_COLUMNS: [&str; 5] = ["LABEL KEY", "OBJECTS", "COVERAGE", "VALUES", "INDEXED"];
/// How many rows of a page of objects are remembered.
pub(crate) const REMEMBERED: usize = 200;

/// A bucket's value, and how many objects it has.
pub(crate) type Bucket = (Arc<str>, usize);

/// The objects that pass the query's filter, in its order.
pub(crate) fn order_objects(
    mut objects: Vec<Object>,
    query: &Query,
    columns: &[Column],
    now: SystemTime,
    work: &Work,
) -> Result<Vec<Object>, InspectError> {
    let selector = query.filter.strip_prefix("-l").map(|text| text.trim_start().parse::<Selector>()).transpose()?;
    if query.in_columns && selector.is_none() {
        objects = search(objects, &query.filter, columns, now, work);
    } else {
        objects.sort_by(|a, b| a.key().cmp(b.key()));
        objects.dedup_by(|a, b| a.key() == b.key());
        match &selector {
            Some(selector) => objects.retain(|object| selector.matches(object)),
            None => objects = fuzzy(work.live(objects), &query.filter, |object| object.key()),
        }
    }
    let Some(sort) = query.sort.filter(|sort| sort.column < columns.len()) else { return Ok(objects) };
    let column = &columns[sort.column..=sort.column];
    let mut keyed = Vec::with_capacity(objects.len());
    for object in work.live(&objects) {
        keyed.push((columns::values(column, object).remove(0), object.clone()));
        work.show_if_due(keyed.len() as f64 / objects.len() as f64, || Items::Objects(objects.clone()));
    }
    keyed.sort_by(|(a, _), (b, _)| {
        let order = columns::compare(a, b, now);
        if sort.descending { order.reverse() } else { order }
    });
    Ok(keyed.into_iter().map(|(_, object)| object).collect())
}

/// Makes pages of objects. It remembers the last one's values, so that an unchanged object is not read again.
#[derive(Default)]
pub(crate) struct ObjectPages(Mutex<Vec<(Object, Vec<ColumnValue>)>>);

impl ObjectPages {
    /// `current` gives the newest state of an object, since the ordering may be a little old.
    pub fn page(
        &self,
        objects: &[Object],
        window: &Window,
        columns: &[Column],
        now: SystemTime,
        current: impl Fn(&Object) -> Object,
    ) -> Page {
        let titles: Vec<&str> = columns.iter().map(|column| column.title.as_str()).collect();
        let found = window.find(objects.len(), |at, id| **objects[at].key() == *id);
        let page = window.page(&titles, (objects.len(), found), |range| {
            let known = std::mem::take(&mut *self.0.lock());
            let mut shown = Vec::new();
            let mut rows = Vec::new();
            for object in objects[range].iter().map(current) {
                let values = match known.iter().find(|(other, _)| other.is(&object)) {
                    Some((_, values)) => values.clone(),
                    None => columns::values(columns, &object),
                };
                rows.push(Row::new(&**object.key(), columns::cells(&values, now)).about(object.key()));
                shown.push((object, values));
            }
            shown.truncate(REMEMBERED);
            *self.0.lock() = shown;
            rows
        });
        Page { note: columns::note(columns), ..page }
    }
}

/// The buckets that pass the filter, the largest first.
pub(crate) fn order_buckets(mut buckets: Vec<Bucket>, filter: &str, work: &Work) -> Vec<Bucket> {
    buckets.sort_unstable_by(|(a, a_size), (b, b_size)| b_size.cmp(a_size).then_with(|| a.cmp(b)));
    fuzzy(work.live(buckets), filter, |(value, _)| value)
}

pub(crate) fn bucket_page(buckets: &[Bucket], query: &Query) -> Page {
    let mut sizes = buckets.iter().map(|(_, size)| *size);
    let largest = if query.filter.is_empty() { sizes.next() } else { sizes.max() }.unwrap_or(1);
    let found = query.window.find(buckets.len(), |at, id| *buckets[at].0 == *id);
    let row = |(value, size): &Bucket| {
        let name =
            if value.is_empty() { Cell::Status("(empty)".to_owned(), Tone::Quiet) } else { Cell::text(&**value) };
        Row::new(&**value, vec![name, Cell::Count(*size as u64), Cell::Bar(*size as f64 / largest as f64)])
    };
    query
        .window
        .page(&["VALUE", "OBJECTS", ""], (buckets.len(), found), |range| buckets[range].iter().map(row).collect())
}

/// Each label key with its coverage, those without an index first.
pub(crate) fn label_keys(objects: &[Object], indexes: &[IndexStats]) -> Vec<Row> {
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
