//! What a goroutine's calls say of it, beside its job.

use kinformer_go_runtime::{Call, Scheduling};

use crate::names::{self, is_own, package};
use crate::survey::UnreadPart;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sight {
    /// Its request waits in client-go's rate limiter.
    RateLimited,
    Locked,
    AwaitsSync,
    AwaitsElection,
    /// It reads the answer to one watch, for a reflector or for anybody else.
    WatchStream,
    /// It takes an informer's deltas.
    ProcessLoop,
    Unread(UnreadPart),
}

/// Parts of functions' names.
const SIGNS: [(&str, Sight); 6] = [
    ("cache.(*controller).processLoop", Sight::ProcessLoop),
    ("leaderelection.(*LeaderElector).acquire", Sight::AwaitsElection),
    ("watch.(*StreamWatcher).receive", Sight::WatchStream),
    ("watch.(*RetryWatcher).receive", Sight::Unread(UnreadPart::RetryWatcher)),
    ("queue.(*PriorityQueue).Pop", Sight::Unread(UnreadPart::SchedulingQueue)),
    ("scheduler.(*Scheduler).Run", Sight::Unread(UnreadPart::SchedulingQueue)),
];

/// `calls` are innermost first.
pub(crate) fn of<'a>(calls: impl Iterator<Item = &'a Call> + Clone, scheduling: Scheduling) -> Vec<Sight> {
    let is_in = |part: &str| calls.clone().any(|call| call.function.contains(part));
    let mut sights: Vec<Sight> = SIGNS.iter().filter(|(part, _)| is_in(part)).map(|(_, sight)| *sight).collect();
    let is_in_a_queue = |call: &Call| {
        let name = package(&call.function).rsplit('/').next();
        is_own(&call.function) && matches!(name, Some("queue" | "workqueue")) && !call.function.contains("k8s.io/")
    };
    let others = [
        (names::is_rate_limited(calls.clone()), Sight::RateLimited),
        (scheduling == Scheduling::Waiting && names::is_locking(calls.clone()), Sight::Locked),
        (names::awaits_sync(calls.clone()), Sight::AwaitsSync),
        (calls.clone().any(is_in_a_queue), Sight::Unread(UnreadPart::OwnQueue)),
    ];
    sights.extend(others.into_iter().filter(|(holds, _)| *holds).map(|(_, sight)| sight));
    sights
}
