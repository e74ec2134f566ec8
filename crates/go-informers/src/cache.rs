//! Answering the questions about one informer's cache.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use kinformer_go_runtime::{Place, Program};
use parking_lot::Mutex;

use crate::answers::{Bucket, CacheWeight, CachedObject, KeyChanges, Stamp, Version};
use crate::backlog::Backlog;
use crate::error::ReadError;
use crate::objects;
use crate::slots::{STEPS, Slots};
use crate::store::GoStore;
use crate::survey::Holding;
use crate::tries::with_tries;

/// An answer takes no more objects once it has this much JSON.
const ENOUGH_BYTES: usize = 1 << 20;
/// Whether a smaller cache has a twin does not matter.
const LARGE_BYTES: u64 = 4 << 20;

#[derive(Clone)]
pub(crate) struct CacheReader {
    pub program: Arc<Program>,
    pub store: Place,
    pub holding: Holding,
    /// They outlast a survey.
    pub slots: Arc<Mutex<KnownSlots>>,
}

#[derive(Default)]
pub(crate) struct KnownSlots {
    latest: Arc<Slots>,
    /// Those of the last list of keys that was given out, and that list's edition.
    listed: Option<(u64, Arc<Slots>)>,
}

impl CacheReader {
    fn read<T>(&self, read: impl Fn(GoStore<'_>) -> Option<T>) -> Result<T, ReadError> {
        with_tries(|| read(GoStore(self.program.reading(STEPS).value(&self.store))))
    }

    fn read_slots(&self) -> Result<Arc<Slots>, ReadError> {
        let earlier = self.slots.lock().latest.clone();
        let slots = Arc::new(with_tries(|| Slots::read(&self.program, &self.store, &earlier))?);
        self.slots.lock().latest = slots.clone();
        Ok(slots)
    }

    pub fn keys(&self, since: Option<u64>, date: SystemTime) -> Result<KeyChanges, ReadError> {
        let slots = self.read_slots()?;
        // By the date, so that it is not mistaken for an edition of another reader.
        let edition = date.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64;
        let listed = self.slots.lock().listed.replace((edition, slots.clone()));
        let earlier = listed.filter(|(edition, _)| Some(*edition) == since).map(|(_, slots)| slots);
        let is_whole = earlier.is_none();
        let (removed, changed) = slots.changes_since(&earlier.unwrap_or_default());
        Ok(KeyChanges { edition, is_whole, removed, changed })
    }

    pub fn objects(&self, keys: &[(Arc<str>, Option<Stamp>)]) -> Result<Vec<CachedObject>, ReadError> {
        let reading = self.program.reading(STEPS);
        let known = self.slots.lock().latest.clone();
        let slots = if known.still_hold(&reading, &self.store) { known } else { self.read_slots()? };
        let object = |(key, stamp): &(Arc<str>, Option<Stamp>)| {
            let slot = slots.find(key)?;
            if stamp.is_some() && *stamp == slot.stamp(&reading) {
                return Some(CachedObject::Unchanged);
            }
            slots.json(&self.program, slot, &self.holding).map(|(stamp, json)| CachedObject::Json(stamp, json))
        };
        let mut objects = Vec::new();
        let mut bytes = 0;
        for wanted in keys {
            let object = object(wanted).unwrap_or(CachedObject::Missing);
            bytes += if let CachedObject::Json(_, json) = &object { json.len() } else { 0 };
            objects.push(object);
            if bytes >= ENOUGH_BYTES {
                break;
            }
        }
        Ok(objects)
    }

    /// An entry that changes while it is read is left out.
    pub fn versions(&self) -> Result<Vec<Version>, ReadError> {
        self.read(|store| {
            let mut all = Vec::new();
            store.items()?.for_each_entry(|_, object| {
                all.extend(objects::identity(&object));
                Some(())
            })?;
            Some(all)
        })
    }

    pub fn weight<'a>(&self, listeners: impl Iterator<Item = &'a Place>) -> Result<CacheWeight, ReadError> {
        let reading = self.program.reading(STEPS);
        let backlogs = listeners.filter_map(|place| Backlog::of(&reading.value(place)));
        let bytes_per_notification =
            backlogs.max_by_key(|backlog| backlog.length).and_then(|longest| longest.mean_weight());
        self.read(|store| {
            let objects = store.items()?.length()?;
            let coverage = |(name, _): (String, usize)| store.coverage(&name).map(|share| (name, share));
            let coverage = store.indexes()?.into_iter().map(coverage).collect::<Option<_>>()?;
            let index_bytes = store.index_weight()?;
            let heap_bytes = store.object_weight()?.saturating_add(index_bytes);
            let smallest_hashes = if heap_bytes >= LARGE_BYTES { store.smallest_hashes()? } else { Vec::new() };
            Some(CacheWeight { objects, coverage, heap_bytes, index_bytes, bytes_per_notification, smallest_hashes })
        })
    }

    pub fn buckets(&self, index: &str) -> Result<Vec<Bucket>, ReadError> {
        self.may_show_values(index)?;
        self.read(|store| {
            store
                .buckets(index)?
                .into_iter()
                .map(|(value, keys)| Some(Bucket { value, size: keys.length()? }))
                .collect()
        })
    }

    pub fn bucket(&self, index: &str, value: &str) -> Result<Vec<Arc<str>>, ReadError> {
        self.may_show_values(index)?;
        let keys = self.read(|store| {
            let all = store.buckets(index)?;
            let bucket = all.iter().find(|(other, _)| other == value);
            bucket.map_or(Some(Vec::new()), |(_, keys)| GoStore::keys_in(keys))
        })?;
        // An entry that was deleted meanwhile has an empty key.
        Ok(keys.into_iter().filter(|key| !key.is_empty()).map(Arc::from).collect())
    }

    /// An index function can put any part of a Secret into its values.
    fn may_show_values(&self, index: &str) -> Result<(), ReadError> {
        if index != "namespace" && self.holding.may_be_secret() { Err(ReadError::Withheld) } else { Ok(()) }
    }
}
