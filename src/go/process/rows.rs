//! The rows of a cache's objects, read from the process as they come into view.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

use super::slots::{STEPS, Slots, Stamp};
use crate::go::informers::Holding;
use crate::go::runtime::Program;
use crate::inspect::analysis::{columns, listing};
use crate::inspect::api::{Cell, Page, Row, Tone, Window};
use crate::object::Encoder;

/// A row that was on the last page.
struct Shown {
    stamp: Stamp,
    values: Vec<columns::Value>,
}

#[derive(Default)]
pub(super) struct Rows(Mutex<HashMap<Arc<str>, Shown>>);

impl Rows {
    /// Reads only the objects in the window, and of those only the ones that have changed since the last page.
    pub fn page(
        &self,
        program: &Program,
        slots: &Slots,
        holding: &Holding,
        keys: &[Arc<str>],
        window: &Window,
    ) -> Page {
        let columns = columns::columns(&holding.scope, true);
        let titles: Vec<&str> = columns.iter().map(|column| column.title.as_str()).collect();
        let now = SystemTime::now();
        let reading = program.reading(STEPS);
        let mut encoder = Encoder::new("", "", Vec::new(), false);
        let mut earlier = std::mem::take(&mut *self.0.lock());
        let mut read = |key: &Arc<str>| {
            let slot = slots.find(key)?;
            earlier.remove(key).filter(|shown| Some(shown.stamp) == slot.stamp(&reading)).or_else(|| {
                let (stamp, json) = slots.json(program, slot, holding)?;
                let object = encoder.encode(json.as_bytes()).ok()?;
                Some(Shown { stamp, values: columns::values(&columns, &object) })
            })
        };
        let mut shown = HashMap::new();
        let mut row = |key: &Arc<str>| {
            let Some(one) = read(key) else { return unread_row(key, &titles) };
            let row = Row::new(&**key, columns::cells(&one.values, now)).about(key);
            shown.extend((shown.len() < listing::REMEMBERED).then(|| (key.clone(), one)));
            row
        };
        let found = window.find(keys.len(), |at, id| *keys[at] == *id);
        let page = window.page(&titles, (keys.len(), found), |range| keys[range].iter().map(&mut row).collect());
        *self.0.lock() = shown;
        page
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
