//! Where each of a cache's objects is, so that one can be read without reading all.

use std::sync::Arc;

use serde_json::Value as Json;

use crate::answers::Stamp;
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
    pub fn read(program: &Program, store: &Place) -> Option<Self> {
        let reading = program.reading(STEPS);
        let items = GoStore(reading.value(store)).items()?;
        let arrangement = items.arrangement()?;
        let entries = items.entries()?;
        let example = entries.first().map(|(_, object)| object.place());
        let mut all = Vec::with_capacity(entries.len());
        for (key, object) in entries {
            // An entry that was deleted meanwhile has an empty key.
            let text = Some(key.string()?).filter(|text| !text.is_empty());
            let first_stamp = Stamp([key.word(0)?, object.word(1)?]);
            all.extend(text.map(|text| Slot { key: text.into(), first_stamp, key_at: key.at, object_at: object.at }));
        }
        all.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        all.dedup_by(|a, b| a.key == b.key);
        Some(Self { all, example, arrangement })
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
