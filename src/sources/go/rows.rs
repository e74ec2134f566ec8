//! The rows of a cache's objects, read from the process as they come into view.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

use kinformer_go_informers::ReadError;
use kinformer_go_informers::answers::{CachedObject, Stamp};

use super::objects::{KeyToRead, Objects};
use crate::inspect::analysis::{columns, listing};
use crate::inspect::api::{Cell, Page, Row, Tone, Window};
use crate::object::Encoder;

/// A row that was on the last page.
struct Shown {
    stamp: Stamp,
    values: Vec<columns::ColumnValue>,
}

#[derive(Default)]
pub(super) struct RowCache(Mutex<HashMap<Arc<str>, Shown>>);

impl RowCache {
    /// Reads only the objects in the window, and of those only the ones that have changed since the last page.
    pub fn page(
        &self,
        objects: &Objects,
        keys: &[Arc<str>],
        columns: &[columns::Column],
        window: &Window,
        date: SystemTime,
    ) -> Result<Page, ReadError> {
        let titles: Vec<&str> = columns.iter().map(|column| column.title.as_str()).collect();
        let mut encoder = Encoder::new("", "", Vec::new(), false);
        let found = window.find(keys.len(), |at, id| *keys[at] == *id);
        let mut failure = None;
        let page = window.page(&titles, (keys.len(), found), |range| {
            let mut earlier = std::mem::take(&mut *self.0.lock());
            let wanted: Vec<KeyToRead> =
                keys[range].iter().map(|key| (key.clone(), earlier.get(key).map(|shown| shown.stamp))).collect();
            let mut shown = HashMap::new();
            let row = |((key, _), object): (&KeyToRead, CachedObject)| {
                let current = match object {
                    CachedObject::Unchanged => earlier.remove(key),
                    CachedObject::Json(stamp, json) => encoder
                        .encode(json.as_bytes())
                        .ok()
                        .map(|object| Shown { stamp, values: columns::values(columns, &object) }),
                    CachedObject::Missing => None,
                };
                let Some(current) = current else { return unread_row(key, &titles) };
                let row = Row::new(&**key, columns::cells(&current.values, date)).about(key);
                shown.extend((shown.len() < listing::REMEMBERED).then(|| (key.clone(), current)));
                row
            };
            let read = objects.read(&wanted).map_while(|object| object.map_err(|error| failure = Some(error)).ok());
            let rows = wanted.iter().zip(read).map(row).collect();
            *self.0.lock() = shown;
            rows
        });
        failure.map_or(Ok(page), Err)
    }
}

/// The row of an object that has gone since the keys were read, or that cannot be read.
fn unread_row(key: &str, titles: &[&str]) -> Row {
    let (namespace, name) = key.split_once('/').unwrap_or(("", key));
    let cell = |title: &&str| match *title {
        "NAMESPACE" => namespace,
        "NAME" => name,
        _ => "?",
    };
    Row::new(key, titles.iter().map(|title| Cell::Status(cell(title).to_owned(), Tone::Quiet)).collect()).about(key)
}
