//! What a handler hears.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::object::{Key, Object};

/// A change to the cache. By the time a handler hears of it, the cache is at least this new.
pub enum Event<K = Value> {
    /// A key that the listener has not seen, or has seen deleted.
    Add {
        /// The object.
        object: Object<K>,
        /// It was in the first list, or in the cache when the listener joined.
        initial: bool,
    },
    /// A key that the listener has seen. If the object was deleted and created again unseen, the UIDs differ.
    Update {
        /// What the listener last heard.
        old: Object<K>,
        /// The new state.
        new: Object<K>,
        /// Where it came from.
        cause: Cause,
    },
    /// A key that is gone.
    Delete {
        /// The final state or, in a tombstone, the last one known.
        object: Object<K>,
        /// The final state is not known: a relist no longer held the object, or a transform failed on its delete.
        tombstone: bool,
    },
}

/// Where an update came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Cause {
    /// The cache was replayed; old and new are the same.
    Resync,
    /// The collection was read again; old and new may be the same.
    Relist,
    /// The server reported a change.
    Watch,
}

impl<K> Event<K> {
    /// The newest state that the event carries.
    pub fn object(&self) -> &Object<K> {
        match self {
            Self::Add { object, .. } | Self::Update { new: object, .. } | Self::Delete { object, .. } => object,
        }
    }

    /// The object's key.
    pub fn key(&self) -> &Key {
        self.object().key()
    }

    /// The event as a line of `kinformer-tui tail -o json` has it, without the object.
    pub fn summary(&self, resource: &str) -> Value {
        let object = self.object();
        let mut line = serde_json::json!({"resource": resource, "key": &**object.key(),
            "resourceVersion": object.resource_version(), "uid": object.uid()});
        let (event, more): (_, &[(&str, Value)]) = match self {
            Self::Add { initial, .. } => ("add", &[("initial", (*initial).into())]),
            Self::Delete { tombstone, .. } => ("delete", &[("tombstone", (*tombstone).into())]),
            Self::Update { old, cause, .. } => (
                "update",
                &[("oldResourceVersion", old.resource_version().into()), ("cause", serde_json::json!(cause))],
            ),
        };
        line["event"] = event.into();
        more.iter().for_each(|(name, value)| line[*name] = value.clone());
        line
    }

    /// One word: `add`, `initial`, `update`, `relist`, `resync`, `delete` or `tombstone`.
    pub(crate) fn label(&self) -> &'static str {
        match self {
            Self::Add { initial: true, .. } => "initial",
            Self::Add { .. } => "add",
            Self::Update { cause: Cause::Watch, .. } => "update",
            Self::Update { cause: Cause::Relist, .. } => "relist",
            Self::Update { cause: Cause::Resync, .. } => "resync",
            Self::Delete { tombstone: true, .. } => "tombstone",
            Self::Delete { .. } => "delete",
        }
    }

    pub(crate) fn old(&self) -> Option<&Object<K>> {
        if let Self::Update { old, .. } = self { Some(old) } else { None }
    }

    pub(crate) fn is_initial(&self) -> bool {
        matches!(self, Self::Add { initial: true, .. })
    }

    /// Whether the object changed, as it did not in an initial add, a resync, or most of a relist.
    pub(crate) fn is_change(&self) -> bool {
        match self {
            Self::Add { initial, .. } => !initial,
            Self::Update { old, new, .. } => old.resource_version() != new.resource_version(),
            Self::Delete { .. } => true,
        }
    }

    pub(crate) fn cast<T>(self) -> Event<T> {
        match self {
            Self::Add { object, initial } => Event::Add { object: object.cast(), initial },
            Self::Update { old, new, cause } => Event::Update { old: old.cast(), new: new.cast(), cause },
            Self::Delete { object, tombstone } => Event::Delete { object: object.cast(), tombstone },
        }
    }
}

impl<K> Clone for Event<K> {
    fn clone(&self) -> Self {
        match self {
            Self::Add { object, initial } => Self::Add { object: object.clone(), initial: *initial },
            Self::Update { old, new, cause } => Self::Update { old: old.clone(), new: new.clone(), cause: *cause },
            Self::Delete { object, tombstone } => Self::Delete { object: object.clone(), tombstone: *tombstone },
        }
    }
}

/// Such as `update shop/web-1@104`.
impl<K> fmt::Debug for Event<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.label(), self.object())
    }
}
