//! The goroutines that a survey has found waiting for a lock or a cache, with the names of what they work for.

use kinformer_go_informers::survey::{AwaitedCache, Survey, WaitingGoroutine};

use crate::inspect::api::waits::{CacheState, Job, SyncWait, Waiter, Waits};
use crate::sources::stacks;

pub(super) fn of(survey: &Survey) -> Waits {
    let waiter = |goroutine: &WaitingGoroutine| {
        let job = goroutine.subject.and_then(|id| job(survey, id)).unwrap_or(Job::Other);
        Some(Waiter { job, stack: stacks::of_busy(&goroutine.state)?, goroutines: 1 })
    };
    let cache = |cache: &AwaitedCache| match cache.clone() {
        AwaitedCache::Running(name) => (name, CacheState::Running),
        AwaitedCache::NeverStarted(name) => (name, CacheState::NeverStarted),
        AwaitedCache::NotMade(name) => (name, CacheState::NotMade),
    };
    let syncs = survey.sync_waits.iter().filter_map(|wait| {
        Some(SyncWait {
            waiter: waiter(&wait.goroutine)?,
            length: Some(wait.length),
            caches: wait.caches.iter().map(cache).collect(),
        })
    });
    Waits { locks: survey.locked.iter().filter_map(waiter).collect(), syncs: syncs.collect(), crash: None }
}

fn job(survey: &Survey, id: u64) -> Option<Job> {
    let of_a_queue =
        survey.workqueues.iter().find(|queue| queue.id == id).map(|queue| Job::Worker(Some(queue.name.clone())));
    of_a_queue.or_else(|| {
        survey.informers.iter().find_map(|one| {
            let informer = Some(one.name.clone());
            match one.listeners.iter().find(|listener| listener.id == id) {
                Some(listener) => Some(Job::Handler { informer, name: listener.name.clone() }),
                None => (one.id == id).then_some(Job::Informer(informer)),
            }
        })
    })
}
