//! The store's data, without its lock. Each object has a numbered slot, and buckets hold those numbers.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::index::{Definition, IndexError, Indexed};
use crate::object::{Key, Object};
use crate::support::syntax::did_you_mean;

/// The size of a cache.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct StoreStats {
    /// How many objects it holds.
    pub objects: usize,
    /// Their size as JSON.
    pub json_bytes: Option<usize>,
    /// Their size as held: compressed bodies and metadata, without indexes and the allocator's overhead.
    pub held_bytes: Option<usize>,
    /// An estimate of the Go heap that they and the indexes hold.
    pub heap_bytes: Option<u64>,
    /// Of a Go program's large cache, the smallest hashes of its objects. Caches with the same objects share them.
    #[serde(skip)]
    pub(crate) smallest_hashes: Vec<u32>,
    /// The indexes, in the order in which they were added.
    pub indexes: Vec<IndexStats>,
}

/// The state of one index.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct IndexStats {
    /// Its name.
    pub name: String,
    /// How many buckets it has.
    pub buckets: usize,
    /// How many objects are in at least one bucket.
    pub covered: Option<usize>,
    /// Whether the viewer computes it over a copy of the cache, so that the program does not have it.
    pub is_added: bool,
    /// While it is being back-filled, the share that is done.
    pub filling: Option<f64>,
    /// How many cached objects its function failed on.
    pub failures: Option<usize>,
    /// One of those objects, and the reason.
    pub failure: Option<String>,
    /// How often its function ran.
    pub calls: Option<u64>,
    /// The real time that those calls took.
    pub busy: Option<Duration>,
}

#[derive(Clone, Default)]
pub(super) struct StoreState {
    pub by_key: HashMap<Key, u32>,
    pub slots: Vec<Option<(Key, Object)>>,
    pub tables: Vec<IndexTable>,
    /// Grows with every change.
    pub generation: u64,
    free: Vec<u32>,
    json_bytes: usize,
    held_bytes: usize,
}

#[derive(Clone)]
pub(super) struct IndexTable {
    pub definition: Arc<Definition>,
    pub buckets: HashMap<Arc<str>, BTreeSet<u32>>,
    pub failures: BTreeMap<u32, String>,
    /// The slot that the back-fill has reached.
    pub filling: Option<usize>,
    /// Each slot's buckets, so that leaving them needs no second call of the function.
    values: Vec<SmallVec<[Arc<str>; 1]>>,
    covered: usize,
}

impl IndexTable {
    pub fn new(definition: Arc<Definition>, filling: Option<usize>) -> Self {
        Self { definition, filling, buckets: HashMap::new(), failures: BTreeMap::new(), values: Vec::new(), covered: 0 }
    }

    fn set(&mut self, slot: u32, outcome: Indexed) {
        self.failures.remove(&slot);
        let mut values = outcome.unwrap_or_else(|failure| {
            self.failures.insert(slot, failure);
            Vec::new()
        });
        values.sort_unstable();
        values.dedup();
        if self.values.len() <= slot as usize {
            self.values.resize(slot as usize + 1, SmallVec::new());
        }
        let held = &mut self.values[slot as usize];
        if held.iter().map(|value| &**value).eq(values.iter().map(String::as_str)) {
            return;
        }
        self.covered = self.covered + usize::from(!values.is_empty()) - usize::from(!held.is_empty());
        for value in std::mem::take(held) {
            if self.buckets.get_mut(&value).is_some_and(|bucket| bucket.remove(&slot) && bucket.is_empty()) {
                self.buckets.remove(&value);
            }
        }
        for value in values {
            let value = self.buckets.get_key_value(value.as_str()).map_or_else(|| value.into(), |(v, _)| v.clone());
            self.buckets.entry(value.clone()).or_default().insert(slot);
            held.push(value);
        }
    }
}

impl StoreState {
    pub fn sized_for(objects: usize, definitions: &[Arc<Definition>]) -> Self {
        let table = |definition: &Arc<Definition>| IndexTable {
            values: Vec::with_capacity(objects),
            ..IndexTable::new(definition.clone(), None)
        };
        let by_key = HashMap::with_capacity(objects);
        let slots = Vec::with_capacity(objects);
        Self { by_key, slots, tables: definitions.iter().map(table).collect(), ..Self::default() }
    }

    pub fn has_exactly(&self, definitions: &[Arc<Definition>]) -> bool {
        self.tables.iter().map(|table| Arc::as_ptr(&table.definition)).eq(definitions.iter().map(Arc::as_ptr))
    }

    pub fn position(&self, name: &str) -> Result<usize, IndexError> {
        let names = || self.tables.iter().map(|table| table.definition.name.as_str());
        let unknown = || IndexError::Unknown { name: name.to_owned(), hint: did_you_mean(name, names()) };
        names().position(|known| known == name).ok_or_else(unknown)
    }

    /// An index that can be trusted to cover every object.
    pub fn table(&self, name: &str) -> Result<&IndexTable, IndexError> {
        let table = &self.tables[self.position(name)?];
        if table.filling.is_some() { Err(IndexError::Filling(name.to_owned())) } else { Ok(table) }
    }

    pub fn entry(&self, slot: u32) -> &(Key, Object) {
        self.slots[slot as usize].as_ref().expect("keys and buckets name only slots that are in use")
    }

    pub fn objects(&self, slots: Range<usize>) -> impl Iterator<Item = (u32, Object)> {
        (slots.start..slots.end.min(self.slots.len()))
            .filter_map(|slot| Some((slot as u32, self.slots[slot].as_ref()?.1.clone())))
    }

    /// Takes one outcome for each index from `outcomes`.
    pub fn put(&mut self, key: Key, object: Object, outcomes: &mut impl Iterator<Item = Indexed>) -> Option<Object> {
        let slot = *self.by_key.entry(key.clone()).or_insert_with(|| {
            self.free.pop().unwrap_or_else(|| {
                self.slots.push(None);
                self.slots.len() as u32 - 1
            })
        });
        for (table, outcome) in self.tables.iter_mut().zip(outcomes) {
            table.set(slot, outcome);
        }
        self.occupy(slot, Some((key, object)))
    }

    pub fn remove(&mut self, key: &str) -> Option<Object> {
        let slot = self.by_key.remove(key)?;
        self.tables.iter_mut().for_each(|table| table.set(slot, Ok(Vec::new())));
        self.free.push(slot);
        self.occupy(slot, None)
    }

    fn occupy(&mut self, slot: u32, entry: Option<(Key, Object)>) -> Option<Object> {
        self.generation += 1;
        if let Some((_, new)) = &entry {
            self.json_bytes += new.true_len();
            self.held_bytes += new.held_bytes();
        }
        let (_, old) = std::mem::replace(&mut self.slots[slot as usize], entry)?;
        self.json_bytes -= old.true_len();
        self.held_bytes -= old.held_bytes();
        Some(old)
    }

    /// Enters back-filled values up to the slot `reached`, and says whether there is more to do.
    pub fn fill(
        &mut self,
        definition: &Arc<Definition>,
        reached: usize,
        computed: impl Iterator<Item = ((u32, Object), Indexed)>,
    ) -> bool {
        let table = self.tables.iter_mut().find(|table| Arc::ptr_eq(&table.definition, definition));
        let Some(table) = table.filter(|table| table.filling.is_some()) else { return false };
        for ((slot, object), outcome) in computed {
            // A slot that changed meanwhile got its values from that write.
            if self.slots[slot as usize].as_ref().is_some_and(|(_, held)| held.is(&object)) {
                table.set(slot, outcome);
            }
        }
        table.filling = (reached < self.slots.len()).then_some(reached);
        self.generation += 1;
        table.filling.is_some()
    }

    pub fn stats(&self) -> StoreStats {
        let index = |table: &IndexTable| IndexStats {
            name: table.definition.name.clone(),
            buckets: table.buckets.len(),
            is_added: false,
            covered: Some(table.covered),
            filling: table.filling.map(|reached| reached as f64 / self.slots.len().max(1) as f64),
            failures: Some(table.failures.len()),
            failure: table.failures.first_key_value().map(|(slot, why)| format!("{}: {why}", self.entry(*slot).0)),
            calls: Some(table.definition.calls.load(Relaxed)),
            busy: Some(Duration::from_nanos(table.definition.nanos.load(Relaxed))),
        };
        StoreStats {
            objects: self.by_key.len(),
            json_bytes: Some(self.json_bytes),
            held_bytes: Some(self.held_bytes),
            heap_bytes: None,
            smallest_hashes: Vec::new(),
            indexes: self.tables.iter().map(index).collect(),
        }
    }
}
