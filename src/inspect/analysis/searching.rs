//! Finding text in any column of a cache's objects. Names cost nothing to read, so their matches are shown first.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

use super::columns::{self, Column, Value};
use super::ordering::{Items, Work};
use crate::inspect::api::search::{ONLY_CLOSE, Search, fuzzy};
use crate::object::{Key, Object};

/// A search of fewer objects is over before anybody would see its first rows.
const MANY: usize = 2000;

/// Each object's row as text. It is kept while a viewer searches, so that only the first letter reads every object.
#[derive(Default)]
pub(crate) struct RowTexts(Mutex<HashMap<Key, Arc<RowText>>>);

struct RowText {
    of: Object,
    /// In lower case.
    fixed: Box<str>,
    /// The values that grow with the clock.
    aging: Box<[Value]>,
}

impl RowTexts {
    pub fn clear(&self) {
        let _freed_outside_the_lock = std::mem::take(&mut *self.0.lock());
    }

    fn of(&self, object: &Object, columns: &[Column], work: &Work) -> Arc<RowText> {
        let known = self.0.lock().get(object.key()).filter(|known| known.of.is(object)).cloned();
        known.unwrap_or_else(|| {
            let text = Arc::new(work.once(|| RowText::new(object, columns)));
            self.0.lock().insert(object.key().clone(), text.clone());
            text
        })
    }

    fn forget_the_deleted(&self) {
        self.0.lock().retain(|_, text| !text.of.is_last_handle());
    }
}

impl RowText {
    fn new(object: &Object, columns: &[Column]) -> Self {
        let (aging, fixed): (Vec<Value>, Vec<Value>) =
            columns::values(columns, object).into_iter().partition(Value::is_aging);
        Self { of: object.clone(), fixed: text_of(&fixed, SystemTime::UNIX_EPOCH).into(), aging: aging.into() }
    }
}

fn text_of(values: &[Value], now: SystemTime) -> String {
    let mut text = String::new();
    for cell in columns::cells(values, now) {
        text += &cell.words();
        text.push('\n');
    }
    text.to_lowercase()
}

fn by_key(mut objects: Vec<Object>) -> Vec<Object> {
    objects.sort_by(|a, b| a.key().cmp(b.key()));
    objects.dedup_by(|a, b| a.key() == b.key());
    objects
}

/// The objects that have the filter's words in their rows, by key; or else those whose keys are close to it.
pub(crate) fn search(
    objects: Vec<Object>,
    filter: &str,
    columns: &[Column],
    now: SystemTime,
    work: &Work,
) -> Vec<Object> {
    let search = Search::new(filter);
    if search.is_empty() {
        return by_key(objects);
    }
    // A namespace that is not shown counts only in a word such as `shop/web`.
    let reads_keys = filter.contains('/') || columns[0].title == "NAMESPACE";
    let name = |object: &Object| if reads_keys { object.key() } else { object.name() }.to_lowercase();
    let is_named = |object: &Object| !search.excludes() && search.matches(&[&name(object)]);
    let (mut found, others): (Vec<Object>, Vec<Object>) = objects.into_iter().partition(is_named);
    if others.len() >= MANY && !found.is_empty() {
        found = by_key(found);
        work.show(0.0, Items::Objects(found.clone()));
    }

    let others = by_key(others);
    let close = OnceCell::new();
    let best_so_far = |found: &mut Vec<Object>| {
        *found = by_key(std::mem::take(found));
        let rows = match found.is_empty() {
            true => close.get_or_init(|| fuzzy(work.live(others.iter().cloned()), filter, |object| object.key())),
            false => &*found,
        };
        work.remarks.lock().note = (found.is_empty() && !rows.is_empty()).then(|| ONLY_CLOSE.to_owned());
        rows.clone()
    };
    for (at, object) in work.live(&others).enumerate() {
        let text = work.texts.of(object, columns, work);
        let key = if filter.contains('/') { name(object) } else { String::new() };
        if search.matches(&[&text.fixed, &text_of(&text.aging, now), &key]) {
            found.push(object.clone());
        }
        work.show_if_due(at as f64 / others.len() as f64, || {
            let rows = best_so_far(&mut found);
            // A column may yet turn out to have the text.
            work.remarks.lock().note = None;
            Items::Objects(rows)
        });
    }
    work.texts.forget_the_deleted();
    best_so_far(&mut found)
}
