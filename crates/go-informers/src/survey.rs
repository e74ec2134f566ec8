//! The answer to [`Question::Survey`](crate::Question::Survey): what a program has, at one look. `None` is unknown.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use kinformer_go_runtime::{Call, CpuLimit, Halt, Heap, MemoryLimit, Scheduling};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Survey {
    pub program: ProgramInfo,
    /// How long after the reply's time its last part was read.
    pub length: Duration,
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
    /// Since the last survey, by the `id` of a listener, a workqueue or an informer.
    pub samples: Vec<(u64, Samples)>,
    /// The calls at the addresses in `samples` that no earlier survey has explained. Inlined ones come first.
    pub code: Vec<(u64, Arc<[Call]>)>,
    /// The reflectors that have no informer, and whose stores cannot be read.
    #[serde(default)]
    pub reflectors: Vec<LoneReflector>,
    /// Up to 50 goroutines that have been parked on a lock for a second or more.
    #[serde(default)]
    pub locked: Vec<WaitingGoroutine>,
    /// Up to 50 goroutines that have waited as long for caches to sync.
    #[serde(default)]
    pub sync_waits: Vec<SyncWait>,
    /// Whether a goroutine waits to be elected leader.
    #[serde(default)]
    pub awaits_election: bool,
    /// What the stacks show, and what cannot be read, each with its number.
    #[serde(default)]
    pub unread_parts: Vec<(UnreadPart, usize)>,
    #[serde(default)]
    pub memory: Option<MemoryUse>,
}

/// What is known of a program's memory without weighing anything.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MemoryUse {
    /// The resident bytes that are no file's.
    pub anonymous: u64,
    pub limit: Option<MemoryLimit>,
    pub heap: Option<Heap>,
    /// The size of all goroutines' stacks.
    pub stacks: u64,
    /// The few `go` statements that have started the most goroutines that are alive, each with their number.
    pub starters: Vec<(Call, usize)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LoneReflector {
    pub id: u64,
    /// Of the type that it watches.
    pub name: String,
    /// The Go type of its store.
    pub store: String,
    pub activity: ReflectorActivity,
    pub version: String,
    pub failure: Option<WatchFailure>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WaitingGoroutine {
    /// The id of the listener, workqueue or informer that it works for.
    pub subject: Option<u64>,
    pub state: GoroutineState,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SyncWait {
    pub goroutine: WaitingGoroutine,
    /// For how long it has been seen to wait.
    pub length: Duration,
    /// Those that could be found, and that have not synced.
    pub caches: Vec<AwaitedCache>,
}

/// Each with its name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum AwaitedCache {
    /// It is among the survey's informers.
    Running(String),
    NeverStarted(String),
    /// controller-runtime keeps failing to make an informer for this Go type.
    NotMade(String),
}

/// A watch, a cache or a queue that is not built on client-go's informers and workqueues.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum UnreadPart {
    RetryWatcher,
    /// It has neither a reflector nor a `RetryWatcher`.
    PlainWatch,
    SchedulingQueue,
    /// A package that is called `queue` or `workqueue`, and that is not client-go's.
    OwnQueue,
}

/// Why a reflector's last try has failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum WatchFailure {
    /// The server's answer. The message is given only for a refusal, which names the user, the verb and the type.
    Status {
        code: u16,
        message: Option<String>,
    },
    ConnectionRefused,
    UnknownHost,
    Certificate,
    /// Another error of the network.
    Unreachable,
}

/// The looks at the goroutines of one handler, one controller's workers, or one informer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Samples {
    pub idle: Tally,
    /// The stack could not be read.
    pub lost: Tally,
    pub busy: Vec<(SampledStack, Tally)>,
    /// How often a goroutine was busy that had been idle at the look before.
    pub starts: u32,
}

/// Some samples. A goroutine that is mostly idle is looked at less often, so each of its samples stands for more time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub samples: u32,
    pub micros: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SampledStack {
    /// Innermost first. Of the calls of a recursion, each is there once.
    pub addresses: Vec<u64>,
    pub scheduling: Scheduling,
    /// The goroutine has been at the innermost place, and may since have gone on without a trace.
    pub may_have_gone_on: bool,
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
    pub halt: Option<Halt>,
    pub cpu_limit: Option<CpuLimit>,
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
    /// None for a reflector that writes straight to its store.
    pub fifo: Option<Fifo>,
    /// How many deltas wait. In a `DeltaFIFO`, one place in the line can have several.
    pub deltas: usize,
    pub queue: WaitingLine,
    pub objects: usize,
    /// Each index's name, and its number of buckets.
    pub indexes: Vec<(String, usize)>,
    pub listeners: Vec<ListenerState>,
    /// How the cache differs from that of the last survey. It is followed only if it feeds a workqueue, and is not large.
    pub changes: Option<Vec<ObjectChange>>,
    /// How many listeners it has beyond those that are listed, which are those with the longest backlogs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub more_listeners: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_a_transform: bool,
    /// How many complete lists its reflector was seen to make without getting a watch after them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lists_in_vain: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub failure: Option<WatchFailure>,
    /// The user's function that has started it, with its file and line.
    #[serde(default, skip_serializing_if = "is_default")]
    pub started_by: Option<String>,
}

/// What has happened to one cached object. Several writes can be in one change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectChange {
    pub key: String,
    pub kind: ChangeKind,
    pub version: Option<u64>,
    /// Before and after the change.
    pub owners: Vec<Owner>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ChangeKind {
    Added,
    Updated { has_new_generation: bool },
    Deleted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Owner {
    pub kind: String,
    pub name: String,
    pub is_controller: bool,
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
    /// Of a custom type, only a cached object tells.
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
    pub unfinished_initial: Option<usize>,
    pub resync_period: Option<Duration>,
    pub next_resync: Option<SystemTime>,
    /// What the goroutine that calls the handler is doing.
    pub handler: Option<GoroutineState>,
    /// Whether that goroutine has taken many deltas off the queue at once.
    pub is_in_a_batch: bool,
    /// The key of the event that the handler has, if an earlier survey saw that event wait.
    pub key_in_hand: Option<String>,
    pub feeds: Option<FedWorkqueue>,
    /// The file and the line of the user's function.
    #[serde(default, skip_serializing_if = "is_default")]
    pub position: Option<String>,
}

/// The workqueue that a handler adds keys to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FedWorkqueue {
    pub name: String,
    pub mapping: KeyMapping,
    pub filter: EventFilter,
}

/// How a handler turns an object into keys.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum KeyMapping {
    /// The object's own key, as with `For`.
    Own,
    /// The keys of its owners of this kind, as with `Owns`.
    Owner { kind: String, only_the_controller: bool },
    /// Whatever the map function of this name gives.
    Function(String),
    /// The handler is the user's own code, which holds the queue.
    Unknown,
}

/// What a handler's predicates let through, from the most to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum EventFilter {
    Everything,
    /// All but resyncs.
    VersionChanged,
    /// Adds, deletes, and updates with a new generation.
    GenerationChanged,
    /// It is the user's own code.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum GoroutineState {
    /// It waits for its next event or key.
    Idle,
    /// It is in the middle of its work. On a CPU, it may have returned from its innermost calls.
    Busy {
        /// Innermost first. A frame has several calls where some were inlined. None if the stack could not be read.
        frames: Vec<Arc<[Call]>>,
        scheduling: Scheduling,
        /// For how long it has been seen not to run at all.
        #[serde(default, rename = "parkedFor")]
        parked_for: Duration,
        /// Whether a timer or a context's deadline can end its wait on channels.
        #[serde(default, rename = "hasATimer")]
        has_a_timer: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkqueueState {
    /// That of its controller, its metrics or its worker. It is unique in the program.
    pub name: String,
    pub id: u64,
    pub waiting: Option<usize>,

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
    /// The keys that stand otherwise than at the last survey. It is unknown for a queue with too many keys, and after
    /// that it has all of them again.
    pub changed_keys: Option<Vec<KeyState>>,
    /// The keys that workers were seen to take since the last survey, in order.
    pub takes: Vec<Take>,
    /// How many of its workers were found, and how many of those wait for a key.
    #[serde(default)]
    pub found_workers: usize,
    #[serde(default)]
    pub idle_workers: usize,
    /// How often its workers have left a CPU since the last survey. While that is 0, they have finished no key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub worker_stops: u32,
    /// A number that changes when a key is taken, and now and then when one is added.
    #[serde(default)]
    pub turn: Option<u64>,
    /// How often that has been seen to change since the last survey. It is counted only for a queue with no metrics.
    #[serde(default, skip_serializing_if = "is_default")]
    pub turns: Option<u32>,
    /// controller-runtime starts the workers of its queues and calls `Done`, so the user's code cannot get that wrong.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_controller_runtimes: bool,
}

/// Where one key stands. It can be in work, waiting and delayed at once, or none of these.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct KeyState {
    pub key: String,
    pub is_in_work: bool,
    /// When it was taken. A queue keeps this and `added` only for its metrics.
    pub taken: Option<SystemTime>,
    pub is_waiting: bool,
    pub added: Option<SystemTime>,
    /// When its delay ends.
    pub ready_at: Option<SystemTime>,
    /// In a row. They are also 0 if the queue's failures are unknown.
    pub failures: u32,
    /// Only controller-runtime's priority queue has one, and not for a key in work.
    pub priority: Option<i64>,
}

impl KeyState {
    /// A key that the queue does not have.
    pub fn absent(key: String) -> Self {
        Self { key, ..Self::default() }
    }
}

/// The start of one reconcile.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Take {
    pub key: String,
    pub at: SystemTime,
    /// Whether the reconcile before it had failed.
    pub follows_a_failure: bool,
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
    /// How many keys have any.
    pub keys: usize,
    /// Up to 10 of them, each with its number, the highest first.
    pub worst: Vec<(String, u32)>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
