//! Answering the questions about one informer's cache.

use std::sync::Arc;

use kinformer_go_runtime::{Place, Program};
use parking_lot::Mutex;

use crate::answers::{Bucket, CacheEntry, CacheWeight, CachedObject, Stamp, Version};
use crate::error::ReadError;
use crate::objects;
use crate::slots::{STEPS, Slots};
use crate::store::GoStore;
use crate::survey::Holding;
use crate::tries::with_tries;

#[derive(Clone)]
pub(crate) struct CacheReader {
    pub program: Arc<Program>,
    pub store: Place,
    pub holding: Holding,
    /// As last read. They outlast a survey.
    pub slots: Arc<Mutex<Arc<Slots>>>,
}

impl CacheReader {
    fn read<T>(&self, read: impl Fn(GoStore<'_>) -> Option<T>) -> Result<T, ReadError> {
        with_tries(|| read(GoStore(self.program.reading(STEPS).value(&self.store))))
    }

    fn read_slots(&self) -> Result<Arc<Slots>, ReadError> {
        let slots = Arc::new(with_tries(|| Slots::read(&self.program, &self.store))?);
        *self.slots.lock() = slots.clone();
        Ok(slots)
    }

    pub fn keys(&self) -> Result<Vec<CacheEntry>, ReadError> {
        let slots = self.read_slots()?;
        Ok(slots.all.iter().map(|slot| CacheEntry { key: slot.key.clone(), stamp: slot.first_stamp }).collect())
    }

    pub fn objects(&self, keys: &[(Arc<str>, Option<Stamp>)]) -> Result<Vec<CachedObject>, ReadError> {
        let reading = self.program.reading(STEPS);
        let known = self.slots.lock().clone();
        let slots = if known.still_hold(&reading, &self.store) { known } else { self.read_slots()? };
        let object = |(key, stamp): &(Arc<str>, Option<Stamp>)| {
            let slot = slots.find(key)?;
            if stamp.is_some() && *stamp == slot.stamp(&reading) {
                return Some(CachedObject::Unchanged);
            }
            slots.json(&self.program, slot, &self.holding).map(|(stamp, json)| CachedObject::Json(stamp, json))
        };
        Ok(keys.iter().map(|wanted| object(wanted).unwrap_or(CachedObject::Missing)).collect())
    }

    /// An entry that changes while it is read is left out.
    pub fn versions(&self) -> Result<Vec<Version>, ReadError> {
        self.read(|store| {
            Some(store.items()?.entries()?.iter().filter_map(|(_, object)| objects::identity(object)).collect())
        })
    }

    pub fn weight(&self) -> Result<CacheWeight, ReadError> {
        self.read(|store| {
            let objects = store.items()?.length()?;
            let coverage = |(name, _): (String, usize)| store.coverage(&name).map(|share| (name, share));
            let coverage = store.indexes()?.into_iter().map(coverage).collect::<Option<_>>()?;
            Some(CacheWeight { objects, coverage, heap_bytes: store.weight()? })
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
