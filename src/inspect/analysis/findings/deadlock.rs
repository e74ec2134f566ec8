//! `deadlock`: handlers, workers or an informer's own loop stay parked on locks.

use std::time::Duration;

use super::case::ProgramCase;
use super::rule::{Check, FOR_RATES, Link, Rank, Rule, Symptom, Topic};
use super::waiters::merged;
use crate::inspect::api::waits::{Job, Waiter};
use crate::inspect::api::words::time;
use crate::inspect::api::{Capability, Finding, Stage};
use crate::support::stack::{GoStack, Wait};

const ID: &str = "deadlock";
pub(super) static RULE: Rule = Rule {
    id: ID,
    manual: (
        Topic::Handlers,
        "Two or more goroutines, with a handler, a worker or an informer's own among them, have been parked \
         on locks for 3 s or in a whole dump. No other handler or worker is busy that could hold those locks",
    ),
    needs: &[Capability::Stacks],
    needs_time: FOR_RATES,
    rank: |_, _| Rank::Root,
    explains: &[
        Symptom("handler-stuck", is_about_a_waiter),
        Symptom("handler-blocked", is_about_a_waiter),
        Symptom("handler-always-busy", is_about_a_waiter),
        Symptom("listener-falling-behind", is_about_a_waiter),
        Symptom("reconcile-stuck", is_about_a_waiter),
        Symptom("workers-saturated", is_about_a_waiter),
        Symptom("slow-index", is_about_a_waiter),
        Symptom("slow-transform", is_about_a_waiter),
        Symptom("cache-behind-server", is_about_a_waiter),
    ],
    checks: &[Check::Program(|case| Vec::from_iter(check(case)))],
    ..Rule::PLAIN
};

const PARKED: Duration = Duration::from_secs(3);
const MOST_NAMED: usize = 6;

fn check(case: &ProgramCase<'_>) -> Option<Finding> {
    let is_parked = |waiter: &&Waiter| waiter.stack.parked_for.is_none_or(|length| length >= PARKED);
    let all = || case.process.waits.locks.iter().filter(is_parked);
    // One that is only in the framework's code waits behind the others.
    let mut waiters = merged(all().filter(|waiter| waiter.stack.place.is_some()));
    // Only an index function can keep a cache's lock, so those who wait for that are in a cycle only if it is parked too.
    if !waiters.iter().any(|waiter| matches!(waiter.job, Job::Informer(_))) {
        waiters.retain(|waiter| !waiter.waits_for_a_cache());
    }
    // A dump cannot tell goroutines that are parked at one line from those that wait behind a slow one.
    if case.profiles.is_saved && waiters.iter().all(|waiter| waiter.stack.place == waiters[0].stack.place) {
        return None;
    }
    let goroutines = waiters.iter().fold(0, |sum: usize, waiter| sum.saturating_add(waiter.goroutines));
    if goroutines < 2 || waiters.iter().all(|waiter| waiter.job == Job::Other) || may_be_held_by_another(case) {
        return None;
    }
    let length = match all().filter_map(|waiter| waiter.stack.parked_for).min() {
        Some(length) => format!("have been parked on locks for at least {}, without running once", time(length)),
        None if case.profiles.samples > 1 => "are parked on locks in every sample".to_owned(),
        None => "were parked on locks, though one dump cannot say for how long".to_owned(),
    };
    let named: Vec<String> = waiters.iter().take(MOST_NAMED).map(Waiter::words).collect();
    let message = format!(
        "These {length}: {}. No other handler or worker is at work that could hold the locks.",
        named.join("; ")
    );
    let order = match waiters.len() {
        _ if waiters.iter().any(|waiter| matches!(waiter.job, Job::Informer(_))) => {
            "An index function runs under the cache's lock, so it must not take a lock that is held while the cache is read. Otherwise look"
        }
        1 => "Look",
        _ => "If they take two locks in opposite orders, make the order the same everywhere. Otherwise look",
    };
    let advice =
        format!("{order} for a path that returns without Unlock, or for a goroutine of your own that keeps the lock.");
    Some(Finding::new(ID, Stage::Handler, "the process", message, &advice))
}

/// A handler or a worker that is long at other work may hold the lock. Then that work is the cause.
fn may_be_held_by_another(case: &ProgramCase<'_>) -> bool {
    let is_elsewhere = |stack: &GoStack| stack.waits_on != Some(Wait::Mutex);
    let is_long = |elapsed: Duration| elapsed + Duration::from_secs(1) >= PARKED;
    let listeners = case.snapshot.informers.iter().flat_map(|informer| &informer.listeners);
    let mut handlers = listeners
        .filter(|one| one.in_hand.as_ref().is_some_and(|work| is_long(work.elapsed)))
        .filter_map(|one| one.stack.as_ref());
    let mut sampled = case.profiles.handlers.values().filter_map(|handler| handler.0.get(&0)).flatten();
    let has_a_long_key = |name: &String| {
        let controller = case.snapshot.controllers.iter().find(|one| one.name == *name);
        controller.and_then(|one| one.longest.as_ref()).is_none_or(|work| is_long(work.elapsed))
    };
    let workers =
        case.process.workers.iter().flatten().filter(|worker| worker.controller.as_ref().is_none_or(has_a_long_key));
    handlers.any(is_elsewhere)
        || sampled.any(|busy| is_elsewhere(&busy.stack))
        || workers.map(|worker| &worker.stack).any(is_elsewhere)
}

fn is_about_a_waiter(link: &Link<'_>) -> bool {
    link.snapshot
        .process
        .iter()
        .flat_map(|process| &process.waits.locks)
        .any(|waiter| waiter.is_subject_of(link.effect))
}
