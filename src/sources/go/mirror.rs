//! A compressed copy of a whole cache, for what needs every object: sorting, selectors and added indexes.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use kinformer_go_informers::ReadError;
use kinformer_go_informers::answers::{CacheEntry, CachedObject, Stamp};

use super::objects::{KeyToRead, Objects};
use crate::object::Encoder;
use crate::store::Store;

/// It is empty until it is first needed.
#[derive(Default)]
pub(super) struct Mirror {
    pub store: Store,
    stamps: Mutex<HashMap<Arc<str>, Stamp>>,
    is_whole: AtomicBool,
}

impl Mirror {
    /// Whether it has been filled to the end.
    pub fn is_whole(&self) -> bool {
        self.is_whole.load(Relaxed)
    }

    /// How many of these entries have never been copied.
    pub fn lacks(&self, entries: &[CacheEntry]) -> usize {
        let stamps = self.stamps.lock();
        entries.iter().filter(|entry| !stamps.contains_key(&entry.key)).count()
    }

    /// Copies the objects that have changed, while `goes_on` says so for the share that is done. What it has copied is kept.
    pub fn catch_up(
        &self,
        objects: &Objects,
        entries: &[CacheEntry],
        goes_on: impl Fn(f64) -> bool,
    ) -> Result<(), ReadError> {
        let mut stamps = self.stamps.lock();
        for (gone, _) in stamps.extract_if(|key, _| entries.binary_search_by(|entry| entry.key.cmp(key)).is_err()) {
            self.store.remove(&gone);
        }
        let changed = entries.iter().filter(|entry| stamps.get(&entry.key) != Some(&entry.stamp));
        let changed: Vec<KeyToRead> = changed.map(|entry| (entry.key.clone(), None)).collect();
        let mut encoder = Encoder::new("", "", Vec::new(), false);
        for (done, ((key, _), object)) in
            (entries.len() - changed.len()..).zip(changed.iter().zip(objects.read(&changed)))
        {
            if !goes_on(done as f64 / entries.len() as f64) {
                return Ok(());
            }
            if let CachedObject::Json(stamp, json) = object?
                && let Ok(object) = encoder.encode(json.as_bytes())
            {
                self.store.insert(object);
                stamps.insert(key.clone(), stamp);
            }
        }
        self.is_whole.store(true, Relaxed);
        Ok(())
    }
}
