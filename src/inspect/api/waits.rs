//! The goroutines of a Go program that wait for a lock or for a cache, and how the program has crashed, for the rules.

use std::time::Duration;

use crate::support::stack::GoStack;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Waits {
    pub locks: Vec<Waiter>,
    pub syncs: Vec<SyncWait>,
    pub crash: Option<Crash>,
}

/// Goroutines with the same stack.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Waiter {
    pub job: Job,
    pub stack: GoStack,
    pub goroutines: usize,
}

impl Waiter {
    /// How many goroutines these are together. A saved profile can claim any number.
    pub fn total<'a>(waiters: impl IntoIterator<Item = &'a Self>) -> usize {
        waiters.into_iter().map(|waiter| waiter.goroutines).fold(0, usize::saturating_add)
    }
}

/// What a goroutine works for. A dump does not tell the names of informers and controllers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Job {
    Handler {
        informer: Option<String>,
        name: String,
    },
    Worker(Option<String>),
    /// Its reflector, or the loop that updates its cache.
    Informer(Option<String>),
    Other,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SyncWait {
    pub waiter: Waiter,
    /// For how long it has been seen to wait. A dump does not tell.
    pub length: Option<Duration>,
    /// Those that are known, and have not synced.
    pub caches: Vec<(String, CacheState)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum CacheState {
    Running,
    NeverStarted,
    /// controller-runtime keeps failing to make its informer.
    NotMade,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Crash {
    /// Such as `fatal error: concurrent map writes`.
    pub message: String,
    pub stack: GoStack,
}
