//! The two orders in which deltas can wait, as plain data.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{Subject, Summary};
use crate::object::{Key, Object};

/// The order of a delta queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum QueueKind {
    /// Strict arrival order, with a list, a resync and a bookmark each one item: client-go's `RealFIFO`.
    #[default]
    Ordered,
    /// Deltas grouped by key, in the order in which the keys first came: client-go's `DeltaFIFO`.
    Keyed,
}

/// The listeners that one resync is for.
pub(crate) type Round = Arc<[u64]>;

#[derive(Debug)]
pub(crate) enum Delta {
    Added(Object),
    Updated(Object),
    Deleted { object: Object, tombstone: bool },
    Replaced { object: Object, initial: bool },
    Sync(Object, Round),
    ReplacedAll { objects: Vec<Object>, version: String, initial: bool },
    SyncAll(Round),
    Bookmark(String),
}

/// What a delta is shown as.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum DeltaKind {
    Added,
    Updated,
    Deleted,
    Tombstone,
    Replaced,
    Sync,
    ReplacedAll,
    SyncAll,
    Bookmark,
}

impl DeltaKind {
    /// client-go's name for it.
    pub fn label(self) -> &'static str {
        match self {
            Self::Added => "Added",
            Self::Updated => "Updated",
            Self::Deleted => "Deleted",
            Self::Tombstone => "Tombstone",
            Self::Replaced => "Replaced",
            Self::Sync => "Sync",
            Self::ReplacedAll => "ReplacedAll",
            Self::SyncAll => "SyncAll",
            Self::Bookmark => "Bookmark",
        }
    }
}

/// Something that is true once all that was queued before it has been handled.
#[derive(Debug, PartialEq)]
pub(crate) enum Mark {
    Synced,
    Resynced(Round),
}

#[derive(Debug)]
pub(crate) struct Queued {
    pub delta: Delta,
    pub serial: u64,
    pub at: Duration,
}

#[derive(Debug, Default)]
pub(crate) struct Batch {
    pub deltas: Vec<Queued>,
    pub marks: Vec<Mark>,
}

impl Delta {
    pub fn object(&self) -> Option<&Object> {
        match self {
            Self::Added(object) | Self::Updated(object) | Self::Sync(object, _) => Some(object),
            Self::Deleted { object, .. } | Self::Replaced { object, .. } => Some(object),
            Self::ReplacedAll { .. } | Self::SyncAll(_) | Self::Bookmark(_) => None,
        }
    }

    /// The version that the cache has reached after it; empty for a resync of everything.
    pub fn version(&self) -> &str {
        match self {
            Self::ReplacedAll { version, .. } | Self::Bookmark(version) => version,
            other => other.object().map_or("", Object::resource_version),
        }
    }

    /// The memory that a change holds. A list enters whatever its size, and a resync's objects are the cache's own.
    fn bytes(&self) -> usize {
        match self {
            Self::Added(object) | Self::Updated(object) | Self::Deleted { object, .. } => object.held_bytes(),
            _ => 0,
        }
    }

    fn load(&self) -> usize {
        if let Self::ReplacedAll { objects, .. } = self { objects.len().max(1) } else { 1 }
    }
}

impl Queued {
    pub(super) fn summary(&self) -> Summary {
        let one = |kind, object: &Object| (kind, Subject::Object(object.clone()));
        let (kind, subject) = match &self.delta {
            Delta::Added(object) => one(DeltaKind::Added, object),
            Delta::Updated(object) => one(DeltaKind::Updated, object),
            Delta::Deleted { object, tombstone } => {
                one(if *tombstone { DeltaKind::Tombstone } else { DeltaKind::Deleted }, object)
            }
            Delta::Replaced { object, .. } => one(DeltaKind::Replaced, object),
            Delta::Sync(object, _) => one(DeltaKind::Sync, object),
            Delta::ReplacedAll { objects, version, .. } => {
                (DeltaKind::ReplacedAll, Subject::List { objects: objects.len(), version: version.clone() })
            }
            Delta::SyncAll(_) => (DeltaKind::SyncAll, Subject::Cache),
            Delta::Bookmark(version) => (DeltaKind::Bookmark, Subject::Bookmark(version.clone())),
        };
        Summary { serial: self.serial, kind, subject, at: self.at }
    }
}

/// A line of items. In an ordered queue an item is one delta; in a keyed one, all the deltas of one key.
pub(super) struct Deltas {
    kind: QueueKind,
    items: VecDeque<SmallVec<[Queued; 1]>>,
    /// How many items have left, so that `items[0]` is item number `first`.
    first: u64,
    /// Keyed only: the number of each key's item.
    numbers: HashMap<Key, u64>,
    /// Keyed only: what was popped last, and may not have reached the store.
    in_hand: Vec<Object>,
    marks: VecDeque<(u64, Mark)>,
    len: usize,
    load: usize,
    bytes: usize,
    serial: u64,
    listed: bool,
}

impl Deltas {
    pub fn new(kind: QueueKind) -> Self {
        Self {
            kind,
            items: VecDeque::new(),
            first: 0,
            numbers: HashMap::new(),
            in_hand: Vec::new(),
            marks: VecDeque::new(),
            len: 0,
            load: 0,
            bytes: 0,
            serial: 0,
            listed: false,
        }
    }

    pub fn kind(&self) -> QueueKind {
        self.kind
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn items(&self) -> usize {
        self.items.len()
    }

    /// How many objects are held.
    pub fn load(&self) -> usize {
        self.load
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn has_work(&self) -> bool {
        !self.items.is_empty() || !self.marks.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Queued> {
        self.items.iter().flatten()
    }

    fn end(&self) -> u64 {
        self.first + self.items.len() as u64
    }

    pub fn push(&mut self, delta: Delta, at: Duration) {
        let end = self.end();
        let number = match (self.kind, delta.object()) {
            (QueueKind::Ordered, _) => end,
            (QueueKind::Keyed, Some(object)) => *self.numbers.entry(object.key().clone()).or_insert(end),
            (QueueKind::Keyed, None) => return,
        };
        if number == end {
            self.items.push_back(SmallVec::new());
        }
        self.len += 1;
        self.load += delta.load();
        self.bytes += delta.bytes();
        self.serial += 1;
        self.items[(number - self.first) as usize].push(Queued { delta, serial: self.serial, at });
    }

    pub fn replace(&mut self, objects: Vec<Object>, version: String, cached: impl Fn() -> Vec<Object>, at: Duration) {
        let initial = !std::mem::replace(&mut self.listed, true);
        match self.kind {
            // Its tombstones are found when it is popped, by which time the store has all that came before.
            QueueKind::Ordered => self.push(Delta::ReplacedAll { objects, version, initial }, at),
            QueueKind::Keyed => {
                let gone = self.missing_from(&objects, cached());
                objects.into_iter().for_each(|object| self.push(Delta::Replaced { object, initial }, at));
                gone.into_iter().for_each(|object| self.push(Delta::Deleted { object, tombstone: true }, at));
            }
        }
        if initial {
            self.marks.push_back((self.end(), Mark::Synced));
        }
    }

    /// The last known state of each key that is queued, in hand or cached, and is not in the list.
    fn missing_from(&self, list: &[Object], cached: Vec<Object>) -> Vec<Object> {
        let mut settled: HashSet<&Key> = list.iter().map(Object::key).collect();
        let mut gone = Vec::new();
        for newest in self.items.iter().filter_map(|item| item.last()) {
            let Some(object) = newest.delta.object() else { continue };
            if settled.insert(object.key()) && !matches!(newest.delta, Delta::Deleted { .. }) {
                gone.push(object.clone());
            }
        }
        gone.extend(self.in_hand.iter().rev().chain(&cached).filter(|object| settled.insert(object.key())).cloned());
        gone
    }

    pub fn resync(&mut self, round: Round, cached: impl Fn() -> Vec<Object>, at: Duration) {
        match self.kind {
            QueueKind::Ordered => self.push(Delta::SyncAll(round.clone()), at),
            QueueKind::Keyed => {
                for object in cached() {
                    // A key that waits is about to be reported anyway.
                    if !self.numbers.contains_key(object.key()) {
                        self.push(Delta::Sync(object, round.clone()), at);
                    }
                }
            }
        }
        self.marks.push_back((self.end(), Mark::Resynced(round)));
    }

    pub fn pop(&mut self, most: usize) -> Batch {
        // A batch ends at a mark, so that the mark is not held up by what came after it.
        let most = self.marks.front().map_or(most, |(number, _)| most.min((number - self.first) as usize));
        let count = most.min(self.items.len());
        let deltas: Vec<Queued> = self.items.drain(..count).flatten().collect();
        self.first += count as u64;
        self.len -= deltas.len();
        self.load -= deltas.iter().map(|queued| queued.delta.load()).sum::<usize>();
        self.bytes -= deltas.iter().map(|queued| queued.delta.bytes()).sum::<usize>();
        if self.kind == QueueKind::Keyed {
            self.in_hand = deltas.iter().filter_map(|queued| queued.delta.object().cloned()).collect();
            self.in_hand.iter().for_each(|object| _ = self.numbers.remove(object.key()));
        }
        if self.items.is_empty() {
            self.items.shrink_to(1024);
            self.numbers.shrink_to(1024);
        }
        let reached = self.marks.iter().take_while(|(number, _)| *number <= self.first).count();
        Batch { deltas, marks: self.marks.drain(..reached).map(|(_, mark)| mark).collect() }
    }
}
