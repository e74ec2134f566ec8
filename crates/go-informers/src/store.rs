//! An informer's cache and its indexes: client-go's `threadSafeMap`.

use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use crate::objects;
use foldhash::quality::FixedState;
use kinformer_go_runtime::{Scale, Value};

/// How many objects are weighed.
const SAMPLE: usize = 200;
const MOST_INDEXES: usize = 256;

pub(crate) struct GoStore<'r>(pub Value<'r>);

impl<'r> GoStore<'r> {
    /// The map from a key to its object.
    pub fn items(&self) -> Option<Value<'r>> {
        self.0.get("items")
    }

    /// client-go 0.26 has moved the indexes into a struct of their own.
    fn indexing(&self, field: &str) -> Option<Value<'r>> {
        self.0.get("index").unwrap_or_else(|| self.0.clone()).get(field)
    }

    /// The smallest hashes of the keys, each mixed with the UID of its object.
    pub fn smallest_hashes(&self) -> Option<Vec<u32>> {
        const KEPT: usize = 64;
        let hash = |text: &str| FixedState::with_seed(0).hash_one(text) as u32;
        let mut smallest = BTreeMap::new();
        self.items()?.for_each_entry(|key, object| {
            smallest.insert(hash(&key.string()?), object);
            (smallest.len() > KEPT).then(|| smallest.pop_last());
            Some(())
        })?;
        // The high bits keep the order, so that a part of a cache has the first hashes of the whole.
        let with_its_uid =
            |(key, object): (u32, Value<'_>)| key ^ (hash(&objects::uid(&object).unwrap_or_default()) & 0xff);
        Some(smallest.into_iter().map(with_its_uid).collect())
    }

    pub(crate) fn any_object(&self) -> Option<Value<'r>> {
        Some(self.items()?.first_entries(1)?.pop()?.1)
    }

    /// Each index's name, and how many buckets it has, by name.
    pub fn indexes(&self) -> Option<Vec<(String, usize)>> {
        let index = |(name, _): (Value<'_>, Value<'_>)| {
            let name = name.string()?;
            let buckets = self.index(&name).map_or(Some(0), |index| index.length())?;
            Some((name, buckets))
        };
        let functions = self.indexing("indexers")?.first_entries(MOST_INDEXES)?;
        let mut all: Vec<_> = functions.into_iter().map(index).collect::<Option<_>>()?;
        all.sort();
        Some(all)
    }

    /// The map from a value to its set of keys. There is none until an object has been indexed.
    fn index(&self, name: &str) -> Option<Value<'r>> {
        self.indexing("indices")?.lookup(name)
    }

    /// Each bucket's value, and its set of keys.
    pub fn buckets(&self, index: &str) -> Option<Vec<(String, Value<'r>)>> {
        let entries = self.index(index).map_or(Some(Vec::new()), |index| index.entries())?;
        entries.into_iter().map(|(value, keys)| Some((value.string()?, keys))).collect()
    }

    pub fn keys_in(bucket: &Value<'_>) -> Option<Vec<String>> {
        bucket.entries()?.iter().map(|(key, _)| key.string()).collect()
    }

    /// The share of the objects that are in any bucket of an index.
    pub fn coverage(&self, index: &str) -> Option<f64> {
        // A key's hash takes a tenth of the key's memory.
        let hasher = RandomState::new();
        let mut keys = HashSet::new();
        if let Some(buckets) = self.index(index) {
            buckets.for_each_entry(|_, bucket| {
                bucket.for_each_entry(|key, _| key.string().map(|key| _ = keys.insert(hasher.hash_one(key))))
            })?;
        }
        Some((keys.len() as f64 / self.items()?.length()?.max(1) as f64).min(1.0))
    }

    /// How many bytes of the heap its indexes hold.
    pub fn index_weight(&self) -> Option<u64> {
        let mut tables = Scale::default();
        for (_, index) in self.indexing("indices")?.entries()? {
            tables.add_table(&index)?;
            index.for_each_entry(|_, keys| tables.add_table(&keys))?;
        }
        Some(tables.bytes)
    }

    /// About how many bytes of the heap its objects hold, as a sample of them suggests.
    pub fn object_weight(&self) -> Option<u64> {
        let items = self.items()?;
        let mut tables = Scale::default();
        tables.add_table(&items)?;
        // A map's order is random, so its first entries are a fair sample.
        let sample = items.first_entries(SAMPLE)?;
        let mut scale = Scale::default();
        for (key, object) in &sample {
            key.reading.allow(objects::STEPS);
            scale.add(key)?;
            scale.add(object)?;
        }
        let each = scale.bytes as f64 / sample.len().max(1) as f64;
        Some(tables.bytes.saturating_add((each * items.length()? as f64) as u64))
    }
}
