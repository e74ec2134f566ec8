//! Reading a cache.

use std::collections::BTreeSet;
use std::marker::PhantomData;
use std::sync::Arc;

use serde_json::Value;

use super::index::{IndexError, NAMESPACE};
use super::state::StoreStats;
use super::{STRIDE, Shared};
use crate::object::{Key, Object, Selector};
use crate::support::debug_as_handle;

/// Reads a cache, and never the server. Each call sees one moment of it; lists are in no particular order.
///
/// What it returns is still compressed: filter on metadata first, and [`decode`](Object::decode) what is left.
pub struct Lister<K = Value> {
    pub(super) shared: Arc<Shared>,
    pub(super) kind: PhantomData<fn() -> K>,
}

impl<K> Lister<K> {
    /// The object under a key.
    pub fn get(&self, key: &str) -> Option<Object<K>> {
        let state = self.shared.state.read();
        state.by_key.get(key).map(|slot| state.entry(*slot).1.clone().cast())
    }

    /// How many objects there are.
    pub fn len(&self) -> usize {
        self.shared.state.read().by_key.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Every object.
    pub fn list(&self) -> Vec<Object<K>> {
        let state = self.shared.state.read();
        let mut objects = Vec::with_capacity(state.by_key.len());
        objects.extend(state.slots.iter().flatten().map(|(_, object)| object.clone().cast()));
        objects
    }

    /// The objects whose labels match, in one namespace or in all.
    pub fn select(&self, namespace: Option<&str>, selector: &Selector) -> Vec<Object<K>> {
        let mut objects =
            namespace.map_or_else(|| self.list(), |name| self.by_index(NAMESPACE, name).unwrap_or_default());
        objects.retain(|object| selector.matches(object));
        objects
    }

    /// The objects in one bucket.
    pub fn by_index(&self, index: &str, value: &str) -> Result<Vec<Object<K>>, IndexError> {
        self.bucket(index, value, |(_, object)| object.clone().cast())
    }

    /// The keys in one bucket.
    pub fn keys_by_index(&self, index: &str, value: &str) -> Result<Vec<Key>, IndexError> {
        self.bucket(index, value, |(key, _)| key.clone())
    }

    fn bucket<T>(&self, index: &str, value: &str, pick: impl Fn(&(Key, Object)) -> T) -> Result<Vec<T>, IndexError> {
        let state = self.shared.state.read();
        let bucket = state.table(index)?.buckets.get(value);
        Ok(bucket.map(|slots| slots.iter().map(|slot| pick(state.entry(*slot))).collect()).unwrap_or_default())
    }

    /// Each bucket's value, with the number of objects in it, which is never 0.
    pub fn buckets(&self, index: &str) -> Result<Vec<(Arc<str>, usize)>, IndexError> {
        let state = self.shared.state.read();
        Ok(state.table(index)?.buckets.iter().map(|(value, slots)| (value.clone(), slots.len())).collect())
    }

    /// The objects that share a bucket with `object`, each once. `object` need not be cached.
    pub fn sharing_a_bucket(&self, index: &str, object: &Object<K>) -> Result<Vec<Object<K>>, IndexError> {
        let definition = self.shared.state.read().table(index)?.definition.clone();
        let values = definition.run(&object.clone().cast()).unwrap_or_default();
        let state = self.shared.state.read();
        let buckets = &state.table(index)?.buckets;
        let slots: BTreeSet<_> = values.iter().filter_map(|value| buckets.get(value.as_str())).flatten().collect();
        Ok(slots.into_iter().map(|slot| state.entry(*slot).1.clone().cast()).collect())
    }

    /// The cached objects that an index's function failed on, with the reasons.
    pub fn index_failures(&self, index: &str) -> Result<Vec<(Key, String)>, IndexError> {
        let state = self.shared.state.read();
        Ok(state.table(index)?.failures.iter().map(|(slot, why)| (state.entry(*slot).0.clone(), why.clone())).collect())
    }

    /// Every object, taken in short holds of the lock. One that moves meanwhile may be missed or seen twice.
    pub(crate) fn scan(&self) -> Vec<Object> {
        let slots = self.shared.state.read().slots.len();
        let mut objects = Vec::with_capacity(slots);
        for start in (0..slots).step_by(STRIDE) {
            objects.extend(self.shared.state.read().objects(start..start + STRIDE).map(|(_, object)| object));
        }
        objects
    }

    /// Up to `count` objects, spread over the cache.
    pub(crate) fn sample(&self, count: usize) -> Vec<Object> {
        let state = self.shared.state.read();
        let objects = state.slots.iter().flatten().step_by(state.by_key.len().div_ceil(count).max(1));
        objects.map(|(_, object)| object.clone()).collect()
    }

    pub(crate) fn generation(&self) -> u64 {
        self.shared.state.read().generation
    }

    pub(crate) fn stats(&self) -> StoreStats {
        self.shared.state.read().stats()
    }

    pub(crate) fn cast<T>(self) -> Lister<T> {
        Lister { shared: self.shared, kind: PhantomData }
    }
}

impl<K> Clone for Lister<K> {
    fn clone(&self) -> Self {
        Self { shared: self.shared.clone(), kind: PhantomData }
    }
}

debug_as_handle!(Lister<K>);
