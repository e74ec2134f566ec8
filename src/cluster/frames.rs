//! The requests of a list and a watch, and the pieces in which their answers arrive.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::time::Duration;

use bytes::Bytes;
use foldhash::quality::FixedState;
use futures::stream::BoxStream;
use serde::{Deserialize, Serialize};

use super::failure::Failure;
use crate::object::Key;

/// The lists and watches of one scope.
pub(crate) trait ListWatch: Send + Sync {
    /// The answer to one request. It ends after a failure; dropping it abandons the request.
    fn open(&self, request: &Request) -> Frames;
}

pub(crate) type Frames = BoxStream<'static, Result<Frame, Failure>>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Request {
    /// One page. No version means the newest state.
    List { version: Option<String>, limit: Option<u32>, page: Option<String> },
    /// The newest state, read in pages that are small enough to get through, and answered as one.
    PatientList,
    /// A watch that starts with every object, in a state no older than `version`.
    Stream { version: Option<String>, timeout: Duration },
    Watch {
        version: String,
        timeout: Duration,
        /// After an outage, it fails as too large unless the server has reached `version` by the history that we know.
        history: Option<KnownHistory>,
    },
}

/// What we know of the collection at the version from which a watch resumes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct KnownHistory {
    pub landmarks: Vec<Landmark>,
    /// It is given where the landmarks are not enough. Checking it takes a list of all objects' metadata.
    pub fingerprint: Option<Fingerprint>,
}

/// Which objects there are, and when the last of them changed, in a size that does not grow with their number.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Fingerprint {
    /// The version of the last change to any of them.
    pub newest: u64,
    /// By namespace, the sum of the hashes of the keys, in which each key undoes itself.
    keys: BTreeMap<String, u64>,
}

impl Fingerprint {
    /// Notes that the object under this key has come or gone.
    pub fn toggle(&mut self, key: &Key) {
        let namespace = key.namespace().unwrap_or_default();
        let sum = self.keys.remove(namespace).unwrap_or(0) ^ FixedState::default().hash_one(&**key);
        self.keys.extend((sum != 0).then(|| (namespace.to_owned(), sum)));
    }

    pub fn note_version(&mut self, version: &str) {
        self.newest = self.newest.max(version.parse().unwrap_or(0));
    }

    pub fn keep_only(&mut self, namespace: &str) {
        self.keys.retain(|name, _| name == namespace);
    }

    pub fn has_the_keys_of(&self, other: &Self) -> bool {
        self.keys == other.keys
    }
}

/// What was true of one object at the version from which a watch resumes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Landmark {
    pub key: Key,
    /// None if it had been deleted.
    pub version: Option<String>,
}

/// The kind of a [`Request`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Verb {
    List,
    Stream,
    Watch,
}

impl Request {
    pub fn verb(&self) -> Verb {
        match self {
            Self::List { .. } | Self::PatientList => Verb::List,
            Self::Stream { .. } => Verb::Stream,
            Self::Watch { .. } => Verb::Watch,
        }
    }
}

/// One piece of an answer. `T` is an object: its JSON as it arrives, and later its cached form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Frame<T = Bytes> {
    /// The server accepted the request.
    Opened,
    Item(T),
    PageEnd {
        version: String,
        next: Option<String>,
        remaining: Option<u64>,
    },
    Event(Change, T),
    Bookmark {
        version: String,
        ends_list: bool,
    },
}

impl Frame {
    pub fn map<T>(self, change: impl FnOnce(Bytes) -> T) -> Frame<T> {
        match self {
            Self::Opened => Frame::Opened,
            Self::Item(json) => Frame::Item(change(json)),
            Self::PageEnd { version, next, remaining } => Frame::PageEnd { version, next, remaining },
            Self::Event(kind, json) => Frame::Event(kind, change(json)),
            Self::Bookmark { version, ends_list } => Frame::Bookmark { version, ends_list },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Change {
    Added,
    Modified,
    Deleted,
}
