//! The cache and its indexes.

mod index;
mod lister;
mod state;

use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

use parking_lot::RwLock;
use serde_json::Value;

use crate::object::{Key, Object};
use crate::support::debug_as_handle;
use index::{Definition, Indexed};
use state::{IndexTable, StoreState};

pub use index::{Index, IndexError};
pub use lister::Lister;
pub use state::{IndexStats, StoreStats};

/// How many objects are handled per hold of the lock, where all of them have to be visited.
const STRIDE: usize = 512;

/// A cache of objects with indexes, for use without an informer. It reads as a [`Lister`]. Clones share one cache.
///
/// Index functions run outside its lock, so a slow one holds up the writer and no reader.
pub struct Store<K = Value> {
    lister: Lister<K>,
}

struct Shared {
    state: RwLock<StoreState>,
    key_of: Box<dyn Fn(&Object) -> Key + Send + Sync>,
}

/// One write to the store.
pub(crate) enum Write<'a> {
    Put(&'a Object),
    Remove(&'a str),
}

/// What a store held before it was replaced.
pub(crate) struct Former(StoreState);

/// What a replacement has made of one key.
pub(crate) enum Pair {
    Listed { old: Option<Object>, new: Object },
    Gone(Object),
}

impl<K: 'static> Store<K> {
    /// An empty store, keyed by [`Object::key`], with the `namespace` index.
    pub fn new() -> Self {
        Self::from_key_function(Box::new(|object| object.key().clone()))
    }

    /// An empty store with keys of the caller's choosing.
    pub fn keyed_by(key_of: impl Fn(&Object<K>) -> Key + Send + Sync + 'static) -> Self {
        Self::from_key_function(Box::new(move |object| key_of(&object.clone().cast())))
    }

    fn from_key_function(key_of: Box<dyn Fn(&Object) -> Key + Send + Sync>) -> Self {
        let mut state = StoreState::default();
        state.tables.push(IndexTable::new(Index::<K>::namespace().definition, None));
        Self { lister: Lister { shared: Arc::new(Shared { state: RwLock::new(state), key_of }), kind: PhantomData } }
    }
}

impl<K> Store<K> {
    /// A reader of this store.
    pub fn lister(&self) -> Lister<K> {
        self.lister.clone()
    }

    /// Adds or replaces an object, and returns the one that it replaced.
    pub fn insert(&self, object: Object<K>) -> Option<Object<K>> {
        self.write(&[Write::Put(&object.cast())], || ()).1.pop().flatten().map(Object::cast)
    }

    /// Removes an object, and returns it.
    pub fn remove(&self, key: &str) -> Option<Object<K>> {
        self.write(&[Write::Remove(key)], || ()).1.pop().flatten().map(Object::cast)
    }

    /// Replaces the whole content in one step.
    pub fn replace(&self, objects: impl IntoIterator<Item = Object<K>>) {
        self.swap(&objects.into_iter().map(Object::cast).collect::<Vec<_>>(), || ());
    }

    /// Adds an index, and returns when it covers every object. Writes and reads go on meanwhile.
    pub fn add_index(&self, index: Index<K>) -> Result<(), IndexError> {
        let definition = self.register(index)?;
        self.back_fill(&definition);
        Ok(())
    }

    /// As [`add_index`](Self::add_index), but the very same index may be there already.
    pub(crate) fn share_index(&self, index: Index<K>) -> Result<(), IndexError> {
        let wanted = index.definition.clone();
        let outcome = self.add_index(index);
        let same = self.definitions().into_iter().find(|existing| existing.is_the_same_as(&wanted));
        let Some(same) = same.filter(|_| outcome.is_err()) else { return outcome };
        // Whoever added it may still be filling it. It is full once either of us has been through all objects.
        if let Err(IndexError::Filling(_)) = self.keys_by_index(&wanted.name, "") {
            self.back_fill(&same);
        }
        Ok(())
    }

    /// As [`add_index`](Self::add_index), but returns at once. The index cannot be read until it is full.
    pub(crate) fn add_index_in_background(
        &self,
        index: Index<K>,
        runtime: &tokio::runtime::Handle,
    ) -> Result<(), IndexError>
    where
        K: 'static,
    {
        let definition = self.register(index)?;
        if self.is_empty() {
            self.back_fill(&definition);
        } else {
            let store = self.clone();
            runtime.spawn_blocking(move || store.back_fill(&definition));
        }
        Ok(())
    }

    /// Drops the index of this name or, failing that, the one that it stands for as a SPEC: `app` for `label:app`.
    pub(crate) fn drop_index_or_spec(&self, name: &str) -> Result<(), IndexError> {
        self.drop_index(name).or_else(|error| match name.parse::<Index>() {
            Ok(index) => self.drop_index(index.name()).map_err(|_| error),
            Err(_) => Err(error),
        })
    }

    /// Drops an index. `namespace` cannot be dropped.
    pub fn drop_index(&self, name: &str) -> Result<(), IndexError> {
        if name == index::NAMESPACE {
            return Err(IndexError::BuiltIn);
        }
        let mut state = self.shared.state.write();
        let at = state.position(name)?;
        let table = state.tables.remove(at);
        state.generation += 1;
        drop(state);
        drop(table);
        Ok(())
    }

    /// Makes writes feed the index. It cannot be read until [`back_fill`](Self::back_fill) has run.
    fn register(&self, index: Index<K>) -> Result<Arc<Definition>, IndexError> {
        let mut state = self.shared.state.write();
        if state.position(index.name()).is_ok() {
            return Err(IndexError::Exists(index.name().to_owned()));
        }
        let filling = (!state.by_key.is_empty()).then_some(0);
        state.tables.push(IndexTable::new(index.definition.clone(), filling));
        Ok(index.definition)
    }

    fn back_fill(&self, definition: &Arc<Definition>) {
        for start in (0..).step_by(STRIDE) {
            let objects: Vec<_> = self.shared.state.read().objects(start..start + STRIDE).collect();
            let outcomes: Vec<_> = objects.iter().map(|(_, object)| definition.run(object)).collect();
            if !self.shared.state.write().fill(definition, start + STRIDE, objects.into_iter().zip(outcomes)) {
                return;
            }
        }
    }

    fn definitions(&self) -> Vec<Arc<Definition>> {
        self.shared.state.read().tables.iter().map(|table| table.definition.clone()).collect()
    }

    /// Applies the writes in one step, and returns what each replaced. `gate` is taken after the index functions have
    /// run and before the store changes, and is handed back still held.
    pub(crate) fn write<G>(&self, writes: &[Write<'_>], gate: impl Fn() -> G) -> (G, Vec<Option<Object>>) {
        let puts =
            || writes.iter().filter_map(|write| if let Write::Put(object) = write { Some(*object) } else { None });
        let keys: Vec<Key> = puts().map(&self.shared.key_of).collect();
        loop {
            let definitions = self.definitions();
            let outcomes: Vec<Indexed> =
                puts().flat_map(|object| definitions.iter().map(|definition| definition.run(object))).collect();
            let gate = gate();
            let mut state = self.shared.state.write();
            if !state.has_exactly(&definitions) {
                continue;
            }
            let mut keys = keys.into_iter();
            let mut outcomes = outcomes.into_iter();
            let replaced = writes.iter().map(|write| match write {
                Write::Put(object) => state.put(keys.next()?, (*object).clone(), &mut outcomes),
                Write::Remove(key) => state.remove(key),
            });
            return (gate, replaced.collect());
        }
    }

    /// As [`write`](Self::write), for the whole content: the new cache is built aside, and then takes the place.
    pub(crate) fn swap<G>(&self, objects: &[Object], gate: impl Fn() -> G) -> (G, Former) {
        loop {
            let definitions = self.definitions();
            let mut fresh = StoreState::sized_for(objects.len(), &definitions);
            for object in objects {
                let mut outcomes = definitions.iter().map(|definition| definition.run(object));
                fresh.put((self.shared.key_of)(object), object.clone(), &mut outcomes);
            }
            let gate = gate();
            let mut state = self.shared.state.write();
            if state.has_exactly(&definitions) {
                fresh.generation = state.generation + 1;
                return (gate, Former(std::mem::replace(&mut state, fresh)));
            }
        }
    }
}

impl Store {
    /// Another store with the same objects and indexes, for a cache that is keyed as usual. No index function runs.
    pub(crate) fn fork(&self) -> Self {
        let mut state = self.shared.state.read().clone();
        for table in &mut state.tables {
            table.definition = Arc::new(table.definition.copy());
        }
        let fork = Self::new();
        *fork.shared.state.write() = state;
        fork
    }

    /// Fills the indexes that were still being filled when it was forked.
    pub(crate) fn finish_indexes(&self) {
        let is_filling = |table: &&IndexTable| table.filling.is_some();
        let unfilled: Vec<_> =
            self.shared.state.read().tables.iter().filter(is_filling).map(|table| table.definition.clone()).collect();
        unfilled.iter().for_each(|definition| self.back_fill(definition));
    }

    pub(crate) fn has_the_indexes_of(&self, other: &Self) -> bool {
        let own = self.definitions();
        let others = other.definitions();
        own.len() == others.len() && own.iter().zip(&others).all(|(own, other)| own.is_a_copy_of(other))
    }
}

impl Former {
    /// Each listed object with the one that was held under its key, and then those that are no longer listed.
    pub fn beside(mut self, mut listed: impl Iterator<Item = Object>) -> impl Iterator<Item = Pair> {
        let mut unlisted = 0..self.0.slots.len();
        std::iter::from_fn(move || match listed.next() {
            Some(new) => {
                Some(Pair::Listed { old: self.0.by_key.remove(new.key()).and_then(|slot| self.take(slot)), new })
            }
            None => unlisted.find_map(|slot| self.take(slot as u32)).map(Pair::Gone),
        })
    }

    fn take(&mut self, slot: u32) -> Option<Object> {
        self.0.slots[slot as usize].take().map(|(_, object)| object)
    }
}

impl<K: 'static> Default for Store<K> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K> Clone for Store<K> {
    fn clone(&self) -> Self {
        Self { lister: self.lister() }
    }
}

impl<K> Deref for Store<K> {
    type Target = Lister<K>;

    fn deref(&self) -> &Lister<K> {
        &self.lister
    }
}

debug_as_handle!(Store<K>);
