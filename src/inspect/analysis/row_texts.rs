//! The text of each object's row, kept from one search to the next.

use super::columns::{self, Column, ColumnValue};
use super::ordering::Work;
use crate::object::{Key, Object};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

/// A search of fewer objects is over before anybody would see its first rows.
pub(super) const MANY: usize = 2000;

/// How many objects are read between two looks at the time.
pub(super) const BATCH: usize = 768;

pub(super) const MOST_THREADS: usize = 4;

/// Each object's row as text. It is kept while a viewer searches, so that only the first letter reads every object.
#[derive(Default)]
pub(crate) struct RowTexts(Mutex<HashMap<Key, Arc<RowText>>>);

pub(super) struct RowText {
    pub(super) of: Object,
    /// In lower case.
    pub(super) fixed: Box<str>,
    /// The values that grow with the clock.
    pub(super) aging: Box<[ColumnValue]>,
}

impl RowTexts {
    pub fn clear(&self) {
        let _freed_outside_the_lock = std::mem::take(&mut *self.0.lock());
    }

    /// Those that are not known are read on several threads.
    pub(super) fn of(&self, objects: &[Object], columns: &[Column], work: &Work) -> Vec<Arc<RowText>> {
        let known = self.0.lock();
        let is_known = |object: &&Object| known.get(object.key()).is_some_and(|text| text.of.is(object));
        let unknown: Vec<&Object> = objects.iter().filter(|object| !is_known(object)).collect();
        drop(known);
        let read = work.once(|| read_in_parallel(&unknown, columns));
        let mut known = self.0.lock();
        known.extend(read.into_iter().map(|text| (text.of.key().clone(), Arc::new(text))));
        // Another search may have put a different version there meanwhile.
        let text = |object: &Object| known.get(object.key()).filter(|text| text.of.is(object)).cloned();
        objects.iter().map(|object| text(object).unwrap_or_else(|| Arc::new(RowText::new(object, columns)))).collect()
    }

    pub(super) fn forget_the_deleted(&self) {
        self.0.lock().retain(|_, text| !text.of.is_last_handle());
    }
}

pub(super) fn read_in_parallel(objects: &[&Object], columns: &[Column]) -> Vec<RowText> {
    let read = |some: &[&Object]| some.iter().map(|object| RowText::new(object, columns)).collect::<Vec<_>>();
    if objects.len() < BATCH / 4 {
        return read(objects);
    }
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    let mut shares = objects.chunks(objects.len().div_ceil(threads));
    let own = shares.next().unwrap_or_default();
    std::thread::scope(|scope| {
        let others: Vec<_> = shares.map(|share| scope.spawn(|| read(share))).collect();
        let mut texts = read(own);
        texts.extend(others.into_iter().flat_map(|other| other.join().unwrap_or_default()));
        texts
    })
}

impl RowText {
    pub(super) fn new(object: &Object, columns: &[Column]) -> Self {
        let (aging, fixed): (Vec<ColumnValue>, Vec<ColumnValue>) =
            columns::values(columns, object).into_iter().partition(ColumnValue::is_aging);
        Self { of: object.clone(), fixed: text_of(&fixed, SystemTime::UNIX_EPOCH).into(), aging: aging.into() }
    }
}

pub(super) fn text_of(values: &[ColumnValue], now: SystemTime) -> String {
    let mut text = String::new();
    for cell in columns::cells(values, now) {
        text += &cell.words();
        text.push('\n');
    }
    text.to_lowercase()
}
