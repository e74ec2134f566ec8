//! The answer to [`Question::Survey`](crate::Question::Survey): what a program has, at one look. `None` is unknown.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use kinformer_go_runtime::Call;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Survey {
    pub program: ProgramInfo,
    /// By name.
    pub informers: Vec<InformerState>,
    /// The informers that earlier surveys had, and that could not be read this time.
    pub skipped: Vec<String>,
    /// How many running informers could be read neither now nor at the survey before.
    pub unreadable: usize,
    /// By name.
    pub workqueues: Vec<WorkqueueState>,
    pub goroutines: usize,
    /// The goroutines that wait in client-go's rate limiter.
    pub rate_limited: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProgramInfo {
    pub pid: u32,
    /// The name of its executable.
    pub name: String,
    /// Such as `go1.26.8`.
    pub go_version: Option<String>,
    /// Such as `v0.36.1`.
    pub client_go_version: Option<String>,
    pub resident_bytes: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InformerState {
    /// Unique in the program, such as `pods` or `pods #2`.
    pub name: String,
    /// Another informer can get the name of one that has stopped, but hardly its id too.
    pub id: u64,
    pub holding: Holding,
    pub is_shared: bool,
    pub synced: bool,
    pub reflector: ReflectorActivity,
    /// The last resource version that its reflector has seen.
    pub version: String,
    pub fifo: Fifo,
    /// How many deltas wait. In a `DeltaFIFO`, one place in the line can have several.
    pub deltas: usize,
    pub queue: WaitingLine,
    pub objects: usize,
    /// Each index's name, and its number of buckets.
    pub indexes: Vec<(String, usize)>,
    pub listeners: Vec<ListenerState>,
}

/// Which objects an informer holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Holding {
    /// Such as `*v1.Pod`.
    pub go_type: String,
    /// The API group, which is empty for the core group, and the version.
    pub group_and_version: Option<(String, String)>,
    pub kind: Option<String>,
    /// For a custom type it is a guess, by the rules of English.
    pub plural: Option<String>,
    pub metadata_only: bool,
    /// Only a cached object tells.
    pub is_namespaced: Option<bool>,
    pub selection: Option<Selection>,
}

/// What an informer lists and watches of its type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Selection {
    /// Empty for all namespaces.
    pub namespace: Option<String>,
    /// Selectors themselves cannot be read.
    pub may_have_selectors: bool,
}

/// A reflector has no field for this, but its stack tells.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ReflectorActivity {
    Connecting,
    Listing,
    Watching,
    /// It waits for the lock of the delta queue.
    HeldBack,
    BackingOff,
}

/// client-go's two delta queues.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Fifo {
    Real,
    Delta,
}

/// Things that wait in order. client-go neither counts nor dates them, so the reader follows them from survey to survey.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WaitingLine {
    pub length: usize,
    /// How many of them waited already at the last survey that had this line. It is unknown once all of those have left,
    /// because then nothing says how many more came and went.
    pub stayed: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListenerState {
    /// The user's function, type or controller. It is unique in its informer.
    pub name: String,
    pub id: u64,
    /// None if the informer is not shared, and calls the handler straight from the delta queue.
    pub backlog: Option<WaitingLine>,
    /// The adds of the first list that the handler has not finished.
    pub unfinished_initial: usize,
    pub resync_period: Option<Duration>,
    pub next_resync: Option<SystemTime>,
    /// What the goroutine that calls the handler is doing.
    pub handler: Option<GoroutineState>,
    /// Whether that goroutine has taken many deltas off the queue at once.
    pub is_in_a_batch: bool,
    pub feeds: Option<FedWorkqueue>,
}

/// The workqueue that one of controller-runtime's handlers adds keys to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FedWorkqueue {
    pub name: String,
    /// Whether it adds each object's own key, as `For` does.
    pub is_primary: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum GoroutineState {
    /// It waits for its next event or key.
    Idle,
    /// It is on a CPU, so its stack was not read.
    Running,
    /// It is in the middle of its work, and not on a CPU.
    Stopped {
        /// Innermost first. A frame has several calls where some were inlined.
        frames: Vec<Arc<[Call]>>,
        /// Whether it waits for something other than a CPU.
        is_waiting: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkqueueState {
    /// That of its controller, its metrics or its worker. It is unique in the program.
    pub name: String,
    pub id: u64,
    pub waiting: Option<usize>,
    /// client-go keeps its delayed keys where they are not read.
    pub delayed: Option<usize>,
    pub in_work: Option<usize>,
    pub workers: Option<usize>,
    pub lowest: Option<LowestPriority>,
    /// When the key that has waited longest was added.
    pub earliest_add: Option<SystemTime>,
    /// The key that has been in work longest, and when it was taken.
    pub earliest_start: Option<(String, SystemTime)>,
    pub failures: Option<Failures>,
    /// How many keys were added, and how many were done, if it has metrics.
    pub adds: Option<u64>,
    pub done: Option<u64>,
    /// Up to 20 of the workers that are not idle.
    pub busy_workers: Vec<GoroutineState>,
}

/// The waiting keys of the lowest priority, where a higher one can come before them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LowestPriority {
    pub priority: i64,
    pub keys: usize,
    /// Any number that changes when one of them is taken.
    pub mark: u64,
}

/// The failures in a row that a workqueue's rate limiter counts for each key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Failures {
    pub sum: u64,
    /// The key with the most, and how many that has.
    pub worst: Option<(String, u32)>,
}
