//! What a Go program shows of itself.

use super::program_memory::ProgramMemory;
use super::waits::Waits;
use crate::intake::ReflectorStats;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::support::meter::{Flow, Percentiles};
use crate::support::stack::GoStack;
use crate::support::time_profile::TimeProfile;

/// What a Go program shows beside its controllers. What it does not expose is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProcessStats {
    /// The process whose memory is read.
    pub pid: Option<u32>,
    /// The name of its executable.
    pub executable: Option<String>,
    /// Such as `go1.26.8`.
    pub go_version: Option<String>,
    /// Such as `v0.36.1`.
    pub client_go_version: Option<String>,
    /// The workers that have a key, up to 20 of each controller.
    pub workers: Option<Vec<GoWorker>>,
    /// Why informers are missing from the snapshot, in sentences. The snapshot's own notes have these too.
    pub unread: Vec<String>,
    /// Why there are no metrics.
    pub no_metrics: Option<String>,
    /// Why there is no goroutine profile, and how to get one.
    pub no_profile: Option<String>,
    /// Its requests to the API server.
    pub requests: Flow,
    /// Those that got no answer, 401, 403, 429 or 5xx. A 404 or a 409 is everyday business.
    pub request_errors: Flow,
    /// Those that got 429.
    pub throttled: Flow,
    /// Its requests that write.
    pub writes: Flow,
    /// The updates and patches that got 409.
    pub conflicts: Flow,
    /// The writes that create or delete.
    pub creates_and_deletes: Flow,
    /// How many goroutines wait in the client's own rate limiter, if some have done so for the last seconds.
    pub limited_goroutines: Option<usize>,
    /// How long requests waited in the client's own rate limiter.
    pub limiter_wait: Option<Percentiles>,
    /// With leader election, whether it leads.
    pub leading: Option<bool>,
    /// Its resident memory.
    pub resident_bytes: Option<u64>,
    /// What that memory holds, and how it grows.
    pub memory: Option<ProgramMemory>,
    /// Its heap in use.
    pub heap_bytes: Option<u64>,
    /// Its goroutines.
    pub goroutines: Option<u64>,
    /// The informers that have metrics, as they can from client-go 0.36 on.
    pub informers: Vec<GoInformer>,
    /// How many listeners the last profile had.
    pub listeners: Option<usize>,
    /// How many profiles the shares are from.
    pub samples: usize,
    /// The handlers that were seen at work, busiest first. An idle listener does not show its handler's name.
    pub handlers: Option<Vec<GoHandler>>,
    /// The workers in those profiles whose controller is unknown, by the user's outermost function.
    pub other_workers: Vec<GoHandler>,
    /// Why it does not run at all, if it does not.
    pub standstill: Option<Standstill>,
    /// Its CPU limit in cores, if it has one that can be read.
    pub cpu_limit: Option<f64>,
    /// The share of the last seconds in which it used up that limit.
    pub cpu_throttled: Option<f64>,
    /// The reflectors that have no informer, and whose stores cannot be read.
    pub reflectors: Option<Vec<GoReflector>>,
    /// Its requests that got 401 or 403.
    pub refused: Flow,
    #[serde(skip)]
    pub(crate) waits: Waits,
}

/// Why a process does not run at all.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Standstill {
    /// By a signal such as SIGSTOP.
    Stopped,
    /// By a debugger.
    Traced,
    /// With its control group.
    Frozen,
}

impl ProcessStats {
    /// The stacks of the goroutines that wait for a lock or for a sync, or that has crashed, each with what it does.
    pub fn stuck_stacks(&self) -> Vec<(&'static str, &GoStack)> {
        let Waits { locks, syncs, crash } = &self.waits;
        let locks = locks.iter().map(|waiter| ("waits for a lock", &waiter.stack));
        let syncs = syncs.iter().map(|wait| ("waits for a cache to sync", &wait.waiter.stack));
        locks.chain(syncs).chain(crash.iter().map(|crash| ("has crashed", &crash.stack))).collect()
    }

    /// Whether it uses up its CPU limit most of the time.
    pub fn is_at_its_cpu_limit(&self) -> bool {
        self.cpu_throttled >= Some(0.5)
    }
}

/// A reflector that feeds a store of the program's own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct GoReflector {
    /// The type that it watches.
    pub resource: String,
    /// The Go type of its store.
    pub store: String,
    /// Its state.
    pub reflector: ReflectorStats,
}

/// A worker that has a key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct GoWorker {
    /// Its controller's name, which a profile may not tell.
    pub controller: Option<String>,
    /// Where it is.
    pub stack: GoStack,
}

/// What client-go's metrics say of an informer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct GoInformer {
    /// The type's plural.
    pub resource: String,
    /// The depth of its delta queue.
    pub queued: Option<u64>,
    /// How long a delta takes to reach the cache. It leaves out the handlers.
    pub latency: Option<Percentiles>,
    /// The version that its cache has reached.
    pub version: Option<u64>,
}

/// One function that handles events.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct GoHandler {
    /// Its name, with its package's path.
    pub function: String,
    /// The share of the profiles in which it was at work; none where there is only one.
    pub busy: Option<f64>,
    /// Where it was last seen. Of a handler that only client-go's log names, that is unknown.
    pub stack: Option<GoStack>,
    /// Its backlog, if client-go has logged that.
    pub backlog: Option<u64>,
    /// Where its time goes, by the same samples.
    #[serde(skip)]
    pub profile: Option<Arc<TimeProfile>>,
}
