//! Where each of a cache's objects is, so that one can be read without reading all.

use std::sync::Arc;

use serde_json::Value as Json;

use crate::answers::{CacheEntry, Stamp};
use crate::objects;
use crate::store::GoStore;
use crate::survey::Holding;
use kinformer_common::{raw, secret};
use kinformer_go_runtime::{Place, Program, Reading, Value};

pub(crate) const STEPS: u64 = 100_000_000;

pub(crate) struct Slot {
    pub key: Arc<str>,
    /// When the slots were read.
    pub first_stamp: Stamp,
    key_at: u64,
    object_at: u64,
}

/// The entries of a cache's map, by key. The addresses are valid until the map is resized.
#[derive(Default)]
pub(crate) struct Slots {
    pub all: Vec<Slot>,
    /// The place of any one entry's value, for its type.
    example: Option<Place>,
    arrangement: u64,
}

impl Slots {
    /// An entry that has its place and its stamp from `earlier` keeps its key, which saves most of the reads.
    pub fn read(program: &Program, store: &Place, earlier: &Self) -> Option<Self> {
        let reading = program.reading(STEPS);
        let items = GoStore(reading.value(store)).items()?;
        let arrangement = items.arrangement()?;
        let mut by_place: Vec<(u64, usize)> = earlier.all.iter().map(|slot| slot.key_at).zip(0..).collect();
        by_place.sort_unstable();
        let mut example = None;
        // The keys that are still in their places keep their order, so that the sort has little to do.
        let mut kept: Vec<Option<Slot>> = earlier.all.iter().map(|_| None).collect();
        let mut doubtful = Vec::new();
        items.for_each_entry(|key, object| {
            example.get_or_insert_with(|| object.place());
            let first_stamp = Stamp([key.word(0)?, object.word(1)?]);
            let rank = by_place.binary_search_by_key(&key.at, |(at, _)| *at).ok().map(|found| by_place[found].1);
            let text = rank.map(|rank| earlier.all[rank].key.clone()).unwrap_or_default();
            let slot = Slot { key: text, first_stamp, key_at: key.at, object_at: object.at };
            match rank.filter(|rank| earlier.all[*rank].first_stamp == first_stamp) {
                Some(rank) => kept[rank] = Some(slot),
                None => doubtful.push((slot, rank)),
            }
            Some(())
        })?;
        drop(by_place);
        let mut others = Vec::new();
        read_keys(&reading, doubtful, |slot, rank| match rank.filter(|rank| slot.key == earlier.all[*rank].key) {
            Some(rank) => kept[rank] = Some(slot),
            // An entry that was deleted meanwhile has an empty key.
            None => others.extend(Some(slot).filter(|slot| !slot.key.is_empty())),
        })?;
        #[expect(clippy::filter_map_identity, reason = "unlike `flatten`, this collects in place")]
        let mut all: Vec<Slot> = kept.into_iter().filter_map(|slot| slot).collect();
        all.reserve_exact(others.len());
        all.extend(others);
        all.sort_by(|a, b| a.key.cmp(&b.key));
        all.dedup_by(|a, b| a.key == b.key);
        Some(Self { all, example, arrangement })
    }

    /// The keys that are gone since `earlier`, and the entries that are new or have another object.
    pub fn changes_since(&self, earlier: &Self) -> (Vec<Arc<str>>, Vec<CacheEntry>) {
        let mut removed = Vec::new();
        let mut changed = Vec::new();
        let mut rest = earlier.all.iter().peekable();
        for slot in &self.all {
            while let Some(gone) = rest.next_if(|old| !Arc::ptr_eq(&old.key, &slot.key) && old.key < slot.key) {
                removed.push(gone.key.clone());
            }
            if rest.next_if(|old| old.key == slot.key).is_none_or(|old| old.first_stamp != slot.first_stamp) {
                changed.push(CacheEntry { key: slot.key.clone(), stamp: slot.first_stamp });
            }
        }
        removed.extend(rest.map(|gone| gone.key.clone()));
        (removed, changed)
    }

    pub fn still_hold(&self, reading: &Reading<'_>, store: &Place) -> bool {
        GoStore(reading.value(store)).items().and_then(|items| items.arrangement()) == Some(self.arrangement)
    }

    pub fn find(&self, key: &str) -> Option<&Slot> {
        self.all.get(self.all.binary_search_by(|slot| (*slot.key).cmp(key)).ok()?)
    }

    /// The object in a slot as JSON. It is read again until the slot holds the same object before and after, which
    /// proves that the collector had no right to reuse its memory meanwhile. None if it is gone.
    pub fn json(&self, program: &Program, slot: &Slot, holding: &Holding) -> Option<(Stamp, String)> {
        (0..5).find_map(|_| {
            let reading = program.reading(objects::STEPS);
            let stamp = slot.stamp(&reading)?;
            (reading.string(slot.key_at, 0)? == *slot.key).then_some(())?;
            let object = Value { at: slot.object_at, ..reading.value(self.example.as_ref()?) };
            let json = objects::json(&object).filter(|json| json.starts_with('{'))?;
            reading.forget();
            (slot.stamp(&reading)? == stamp).then(|| (stamp, as_served(&json, holding)))
        })
    }
}

impl Slot {
    pub fn stamp(&self, reading: &Reading<'_>) -> Option<Stamp> {
        Some(Stamp([reading.word(self.key_at, 0)?, reading.word(self.object_at, 1)?]))
    }
}

/// Reads the keys of these slots, and passes each slot to `take` with its tag.
///
/// Every update stores a new copy of the key, and the collector reuses the old one's memory, often for another key. So a
/// text counts only if its slot has the same stamp before and after. The others are read again, and are fewer each time.
fn read_keys<T>(reading: &Reading<'_>, mut slots: Vec<(Slot, T)>, mut take: impl FnMut(Slot, T)) -> Option<()> {
    const MOST_ROUNDS: usize = 12;
    for _ in 0..MOST_ROUNDS {
        reading.forget();
        let mut is_read = Vec::with_capacity(slots.len());
        for (slot, _) in &mut slots {
            let text = reading.string(slot.key_at, 0);
            is_read.push(text.is_some());
            if let Some(text) = text.filter(|text| **text != *slot.key) {
                slot.key = text.into();
            }
        }
        reading.forget();
        for ((mut slot, tag), is_read) in std::mem::take(&mut slots).into_iter().zip(is_read) {
            let stamp = slot.stamp(reading)?;
            if std::mem::replace(&mut slot.first_stamp, stamp) == stamp && is_read {
                take(slot, tag);
            } else {
                slots.push((slot, tag));
            }
        }
        if slots.is_empty() {
            return Some(());
        }
    }
    // A key that changes all the time is as it was last read. Reading its object checks it once more.
    slots.into_iter().for_each(|(slot, tag)| take(slot, tag));
    Some(())
}

/// Decoding clears a typed object's `apiVersion` and `kind`, so they are put back. A Secret's values are hidden.
fn as_served(json: &str, holding: &Holding) -> String {
    let members = raw::members(json);
    let own = |name: &str| members.iter().find(|(key, _)| &**key == name).map(|(_, value)| *value);
    let known = ["apiVersion", "kind"].into_iter().zip([holding.api_version(), holding.kind.clone()]);
    let missing = known.filter(|(name, _)| own(name).is_none());
    let missing: Vec<_> = missing.filter_map(|(name, text)| Some((name, Json::from(text?).to_string()))).collect();
    let added = missing.iter().map(|(name, value)| (*name, value.as_str()));
    let whole = raw::object(added.chain(members.iter().map(|(name, value)| (&**name, *value))));
    secret::hide(&whole, holding.may_be_secret()).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn slots(entries: &[(&str, u64)]) -> Slots {
        let slot = |(key, at): &(&str, u64)| Slot {
            key: (*key).into(),
            first_stamp: Stamp([*at; 2]),
            key_at: 0,
            object_at: 0,
        };
        Slots { all: entries.iter().map(slot).collect(), ..Slots::default() }
    }

    #[test]
    fn changes_are_the_keys_that_went_came_or_have_another_object() {
        let earlier = slots(&[("a", 1), ("c", 2), ("d", 3), ("f", 4)]);
        let (removed, changed) = slots(&[("b", 5), ("c", 2), ("d", 6), ("e", 7)]).changes_since(&earlier);
        assert_eq!(removed, ["a".into(), "f".into()]);
        assert_eq!(changed.iter().map(|entry| &*entry.key).collect::<Vec<_>>(), ["b", "d", "e"]);
    }
}
