//! The answers to the questions about one cache, queue or backlog. `None` is unknown.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// It changes when a cached object is replaced: it is the addresses of the entry's key and object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stamp(pub(crate) [u64; 2]);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CacheEntry {
    pub key: Arc<str>,
    pub stamp: Stamp,
}

/// How a cache's keys differ from an earlier list of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KeyChanges {
    /// It names the list that results, for the next question.
    pub edition: u64,
    /// The earlier list is not known, so `changed` has every key.
    pub is_whole: bool,
    pub removed: Vec<Arc<str>>,
    /// Those that are new, or have another object.
    pub changed: Vec<CacheEntry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CachedObject {
    /// It still has the stamp that was given.
    Unchanged,
    /// As the server would send it, but with Secret values hidden.
    Json(Stamp, String),
    /// It is gone, or cannot be read.
    Missing,
}

/// An object's key, and its resource version.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub key: String,
    /// Empty in a tombstone.
    pub version: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CacheWeight {
    /// How many objects it had then.
    pub objects: usize,
    /// An estimate for its objects and indexes.
    pub heap_bytes: u64,
    /// The part of that which its indexes take.
    #[serde(default)]
    pub index_bytes: u64,
    /// What one notification of its longest backlog keeps alive beside the cache, on average. None without a backlog.
    #[serde(default)]
    pub bytes_per_notification: Option<u64>,
    /// By index, the share of the objects that are in any of its buckets.
    pub coverage: BTreeMap<String, f64>,
    /// Of a large cache, the smallest hashes of its objects' keys and UIDs, in order. Caches with the same objects share them.
    #[serde(default)]
    pub smallest_hashes: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Bucket {
    pub value: String,
    pub size: usize,
}

/// A part of a list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Slice<T> {
    /// The length of the whole list.
    pub total: usize,
    /// The position of the first item.
    pub start: usize,
    pub items: Vec<T>,
}

/// A delta or a notification that waits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    /// Its place in the [`WaitingLine`](crate::survey::WaitingLine).
    pub place: usize,
    pub content: Option<(ItemKind, ItemSubject)>,
}

/// A listener's notifications, and then client-go's types of delta.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ItemKind {
    InitialAdd,
    Add,
    Update,
    Resync,
    Delete,
    Added,
    Updated,
    Deleted,
    Replaced,
    ReplacedAll,
    Sync,
    SyncAll,
    Bookmark,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ItemSubject {
    Object(Version),
    /// A whole list, at a resource version.
    List {
        objects: usize,
        version: String,
    },
    Cache,
    /// No object, but a resource version.
    Bookmark(String),
}
