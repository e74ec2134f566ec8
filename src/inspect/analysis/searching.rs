//! Finding text in any column of a cache's objects. Names cost nothing to read, so their matches are shown first.

use std::cell::OnceCell;
use std::sync::Arc;
use std::time::SystemTime;

use super::columns::Column;
use super::ordering::{Items, Work};
use super::row_texts::{BATCH, MANY, RowText, text_of};
use crate::inspect::api::search::{ONLY_CLOSE, Search, fuzzy};
use crate::object::Object;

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
