//! `slow-index`: the queue backs up behind an index function.

use super::case::{Case, ProgramCase};
use super::measures::SLOW;
use super::rule::{Check, Link, Rule, Symptom};
use super::time_spent::own_code_beneath;
use super::waiters::{is_of_a_cache, place};
use crate::inspect::api::waits::Waiter;
use crate::inspect::api::words::{count, percent, plural, time};
use crate::inspect::api::{Capability, Finding, Stage};
use crate::support::stack::Wait;
use crate::support::time_profile::{CallPath, TimeKind};

const ID: &str = "slow-index";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "An index takes 0.5 ms for each object, and the cache lags. Or a Go informer spends 60% of its time \
        in index functions",
    needs: &[Capability::Informers],
    explains: &[
        Symptom("cache-behind-server", |link| link.is_same_type()),
        Symptom("reconcile-stuck", waits_for_a_cache),
        Symptom("workers-saturated", waits_for_a_cache),
        Symptom("handler-stuck", waits_for_a_cache),
        Symptom("listener-falling-behind", waits_for_a_cache),
    ],
    lesson: Some("indexes"),
    checks: &[
        Check::Informer(check),
        Check::Informer(check_samples),
        Check::Program(|case| Vec::from_iter(check_dump(case))),
    ],
    ..Rule::PLAIN
};

const ADVICE: &str = "An index function runs before the cache changes, so every reader and listener waits for it. Read only the object, and do no I/O.";

/// Whether the workers or the handler spend most of their time waiting for the lock that an index function holds.
fn waits_for_a_cache(link: &Link<'_>) -> bool {
    let listener = || link.snapshot.informer(&link.effect.resource)?.listener(&link.effect.subject)?.profile.as_deref();
    let is_locked_out = |path: &CallPath| {
        path.kind == TimeKind::Waiting(Wait::Mutex) && path.frames.iter().any(|frame| is_of_a_cache(&frame.function))
    };
    let profile = link.controller().map_or_else(listener, |controller| controller.profile.as_deref());
    profile.is_some_and(|profile| profile.share_where(is_locked_out) > 0.5)
}

fn check_dump(case: &ProgramCase<'_>) -> Option<Finding> {
    let stack = case.profiles.indexing?;
    let waiters = case.process.waits.locks.iter().filter(|waiter| waiter.waits_for_a_cache());
    let waiting = Waiter::total(waiters);
    let message = format!(
        "An index function was at work{}, while {} waited for a cache's lock. One dump cannot say for how long.",
        place(stack),
        plural(waiting, "goroutine")
    );
    (waiting >= 2).then(|| Finding::new(ID, Stage::Index, "the process", message, ADVICE))
}

fn check_samples(case: &Case<'_>) -> Option<Finding> {
    let (share, function, steps) =
        own_code_beneath(case.informer, &[").updateSingleIndex", ").updateIndices", ").deleteFromIndices"])?;
    let message = format!(
        "The index function {function} holds the cache of {} for {} of the time.{steps}",
        case.informer.name,
        percent(share)
    );
    Some(Finding::new(ID, Stage::Index, &function, message, ADVICE))
}

fn check(case: &Case<'_>) -> Option<Finding> {
    let queue = &case.informer.queue;
    let lag = queue.oldest.filter(|lag| lag.as_millis() >= 500 && !queue.paused && case.informer.synced)?;
    let filled = case.informer.store.indexes.iter().filter(|index| index.filling.is_none());
    let costs: Vec<_> = filled.filter_map(|index| Some((&index.name, case.load.of_index(&index.name)?))).collect();
    let busy: f64 = costs.iter().map(|(_, cost)| cost.busy).sum();
    let (name, cost) =
        costs.iter().max_by_key(|(_, cost)| cost.each).filter(|(_, cost)| busy > 0.5 && cost.each >= SLOW)?;
    let message = format!(
        "The index {name} takes {} an object: {} deltas wait in the queue, and the cache lags by {}.",
        time(cost.each),
        count(queue.depth),
        time(lag)
    );

    Some(Finding::new(ID, Stage::Index, name, message, ADVICE))
}
