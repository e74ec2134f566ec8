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
/// How many objects are read between two looks at the time.
const BATCH: usize = 768;
const MOST_THREADS: usize = 4;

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

    /// Those that are not known are read on several threads.
    fn of(&self, objects: &[Object], columns: &[Column], work: &Work) -> Vec<Arc<RowText>> {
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

    fn forget_the_deleted(&self) {
        self.0.lock().retain(|_, text| !text.of.is_last_handle());
    }
}

fn read_in_parallel(objects: &[&Object], columns: &[Column]) -> Vec<RowText> {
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
    let matches = |text: &&Arc<RowText>| {
        let key = if filter.contains('/') { name(&text.of) } else { String::new() };
        search.matches(&[&text.fixed, &text_of(&text.aging, now), &key])
    };
    for (at, batch) in work.live(others.chunks(BATCH)).enumerate() {
        found.extend(work.texts.of(batch, columns, work).iter().filter(matches).map(|text| text.of.clone()));
        work.show_if_due((at * BATCH + batch.len()) as f64 / others.len() as f64, || {
            let rows = best_so_far(&mut found);
            // A column may yet turn out to have the text.
            work.remarks.lock().note = None;
            Items::Objects(rows)
        });
    }
    work.texts.forget_the_deleted();
    best_so_far(&mut found)
}
