//! What is known of a Go program's informers and goroutines when its memory is read.

use serde::{Deserialize, Serialize};

/// What only an informer in a Go program has.
///
/// client-go counts and times next to nothing, so much of an [`InformerSnapshot`](super::InformerSnapshot) that has
/// this is unknown, and left at its default: totals, sizes, events, updates and the reflector's history. A
/// [`Flow`](crate::inspect::Flow) is unknown while its history is empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct GoDetails {
    /// The Go type of its objects, such as `*v1.Pod`.
    pub go_type: String,
    /// Their `apiVersion`, if it can be read.
    pub api_version: Option<String>,
    /// What it lists and watches, in words, if that can be read.
    pub scope: Option<String>,
    /// Whether it is a shared informer. If not, its one handler is called straight from the delta queue.
    pub is_shared: bool,
    /// An estimate of the heap that its objects and indexes hold. Until there is one, the indexes' coverage is unknown
    /// too.
    pub heap_bytes: Option<u64>,
    /// The indexes that are not the program's, but computed by the viewer.
    pub added_indexes: Vec<String>,
    /// More about each listener.
    pub listeners: Vec<GoListener>,
}

impl GoDetails {
    /// The listener of this name.
    pub fn listener(&self, name: &str) -> Option<&GoListener> {
        self.listeners.iter().find(|listener| listener.name == name)
    }
}

/// What only a listener in a Go program has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct GoListener {
    /// Its name: the user's function, type or controller.
    pub name: String,
    /// Whether its oldest event was there at the first look, and so is older than its age says.
    pub is_older: bool,
    /// Where its handler is, if it is at work.
    pub stack: Option<GoStack>,
}

/// A worker that has a key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct GoWorker {
    /// Its controller's name; empty where a profile does not tell.
    pub controller: String,
    /// Where it is.
    pub stack: GoStack,
}

/// Where a goroutine is. Each frame is a function, two spaces, and its file and line.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct GoStack {
    /// What it waits on, such as `a mutex`.
    pub waits_on: Option<String>,
    /// The innermost frame of the user's own code.
    pub place: Option<String>,
    /// The function that it calls there, if that makes a request to the API server.
    pub api_call: Option<String>,
    /// Innermost first. There are none while it is on a processor.
    pub frames: Vec<String>,
}
