//! `deadlock`: handlers, workers or an informer's own loop stay parked on locks.

use std::time::Duration;

use super::case::ProgramCase;
use super::rule::{Check, FOR_RATES, Link, Rank, Rule, Symptom};
use super::waiters::merged;
use crate::inspect::api::waits::{Job, Waiter};
use crate::inspect::api::words::time;
use crate::inspect::api::{Capability, Finding, Stage};
use crate::support::stack::{GoStack, Wait};

const ID: &str = "deadlock";
pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "Two goroutines have been blocked on locks for 3 s, and no handler or worker that could hold the \
        locks is running. A missing Unlock looks the same",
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

const UNDER_THE_CACHES_LOCK: &str = "An index function runs under the cache's lock, so it must not take a lock that is \
    held while the cache is read.";
const NESTED_READ_LOCK: &str = "Look for an RLock inside another RLock of the same RWMutex, which blocks as soon as a \
    writer waits, and for two locks that are taken in opposite orders.";
const OPPOSITE_ORDERS: &str = "If they take two locks in opposite orders, make the order the same everywhere.";
const AT_ONE_LINE: &str = "They all wait at one line, so most likely for one lock that something else keeps. Look for \
    a goroutine of your own that hangs while it has the lock, a path that returns without Unlock, or a second Lock of the \
    same mutex. If that line locks one of many objects, check the order in which they are locked.";
const OTHERWISE: &str = "Otherwise look for a second Lock of the same mutex, a path that returns without Unlock, or a \
    goroutine of your own that keeps the lock.";

fn check(case: &ProgramCase<'_>) -> Option<Finding> {
    let is_parked = |waiter: &&Waiter| waiter.stack.parked_for.is_none_or(|length| length >= PARKED);
    let all = || case.process.waits.locks.iter().filter(is_parked);
    // One that is only in the framework's code waits behind the others.
    let mut waiters = merged(all().filter(|waiter| waiter.stack.place.is_some()));
    // Only an index function can keep a cache's lock, so those who wait for that are in a cycle only if it is parked too.
    let has_an_informer = waiters.iter().any(|waiter| matches!(waiter.job, Job::Informer(_)));
    if !has_an_informer {
        waiters.retain(|waiter| !waiter.waits_for_a_cache());
    }
    // A dump cannot tell goroutines that are parked at one line from those that wait behind a slow one.
    if case.profiles.is_saved && are_at_one_line(&waiters) {
        return None;
    }
    let goroutines = Waiter::total(&waiters);
    if goroutines < 2 || waiters.iter().all(|waiter| waiter.job == Job::Other) || may_be_held_by_another(case, &waiters)
    {
        return None;
    }
    let length = match all().filter_map(|waiter| waiter.stack.parked_for).min() {
        Some(length) => format!("have been blocked on locks for at least {}, without running once", time(length)),
        None if case.profiles.samples > 1 => "are blocked on locks in every sample".to_owned(),
        None => "were blocked on locks, though one dump cannot say for how long".to_owned(),
    };
    let named: Vec<String> = waiters.iter().take(MOST_NAMED).map(Waiter::words).collect();
    let message = format!("These {length}: {}. No other handler or worker seems to hold the locks.", named.join("; "));
    let reads = |waiter: &Waiter| waiter.stack.frames.iter().any(|frame| frame.function.ends_with(").RLock"));
    let advice = match () {
        () if has_an_informer => format!("{UNDER_THE_CACHES_LOCK} {OTHERWISE}"),
        () if waiters.iter().any(reads) => format!("{NESTED_READ_LOCK} {OTHERWISE}"),
        () if are_at_one_line(&waiters) => AT_ONE_LINE.to_owned(),
        () => format!("{OPPOSITE_ORDERS} {OTHERWISE}"),
    };
    Some(Finding::new(ID, Stage::Handler, "the process", message, &advice))
}

fn are_at_one_line(waiters: &[Waiter]) -> bool {
    waiters.iter().all(|waiter| waiter.stack.place == waiters[0].stack.place)
}

/// Whether it works for the same controller as a waiter, or is in a method of the type in whose method one waits.
fn is_near_a_waiter(stack: &GoStack, controller: Option<&String>, waiters: &[Waiter]) -> bool {
    waiters.iter().any(|waiter| {
        let receiver = waiter.stack.place.as_ref().and_then(|place| place.function.split_once(")."));
        matches!(&waiter.job, Job::Worker(Some(name)) if Some(name) == controller)
            || receiver
                .is_some_and(|(receiver, _)| stack.frames.iter().any(|frame| frame.function.starts_with(receiver)))
    })
}

/// A handler or a worker that is long at other work may hold the lock. Then that work is the cause.
fn may_be_held_by_another(case: &ProgramCase<'_>, waiters: &[Waiter]) -> bool {
    let may_hold = |stack: &GoStack, controller: Option<&String>| {
        // In a large program, something always polls, and in a dump something is always at work.
        let is_a_bystander = (stack.is_timed || (case.profiles.is_saved && stack.waits_on != Some(Wait::Channel)))
            && !are_at_one_line(waiters)
            && !is_near_a_waiter(stack, controller, waiters);
        stack.waits_on != Some(Wait::Mutex) && !is_a_bystander
    };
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
    let mut workers =
        case.process.workers.iter().flatten().filter(|worker| worker.controller.as_ref().is_none_or(has_a_long_key));
    handlers.any(|stack| may_hold(stack, None))
        || sampled.any(|busy| may_hold(&busy.stack, None))
        || workers.any(|worker| may_hold(&worker.stack, worker.controller.as_ref()))
}

fn is_about_a_waiter(link: &Link<'_>) -> bool {
    link.snapshot
        .process
        .iter()
        .flat_map(|process| &process.waits.locks)
        .any(|waiter| waiter.is_subject_of(link.effect))
}
