//! `waiting-for-sync`: something waits for a cache that cannot sync.

use std::collections::BTreeMap;
use std::time::Duration;

use super::board::Board;
use super::case::ProgramCase;
use super::rule::{Check, LONGEST_RULE_TIME, Link, Rank, Rule, Symptom};
use super::waiters::merged;
use super::watch_failing;
use crate::controller::seen::PhaseKind;
use crate::inspect::api::waits::{CacheState, SyncWait, Waiter};
use crate::inspect::api::words::time;
use crate::inspect::api::{Capability, Finding, InformerSnapshot, Snapshot, Stage};

const ID: &str = "waiting-for-sync";
pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "Something has waited 4 s for a cache whose list fails, or 7 s for one that was never started",
    needs: &[Capability::Stacks],
    needs_time: LONGEST_RULE_TIME,
    rank: |_, _| Rank::Root,
    explains: &[
        Symptom("watch-failing", |link| link.is_same_type() && !link.cause.resource.is_empty()),
        Symptom("reconcile-stuck", is_about_a_waiter),
        Symptom("workers-saturated", is_about_a_waiter),
        Symptom("handler-stuck", is_about_a_waiter),
        Symptom("listener-falling-behind", is_about_a_waiter),
        Symptom("no-workers", |_| true),
    ],
    checks: &[Check::Program(check), Check::Whole(check_managers)],
    ..Rule::PLAIN
};

/// A large program takes seconds from making its informers to starting them.
const STARTING: Duration = Duration::from_secs(7);
const MOST_NAMED: usize = 3;
const UNKNOWN: &str = "a cache";
const START_IT: &str = "A factory starts only the informers that were asked for before its Start. Ask for this one earlier, with Informer() or Lister(), or call Start again.";

pub(super) fn check(case: &ProgramCase<'_>) -> Vec<Finding> {
    let mut by_cache = BTreeMap::<(&str, String, &str), Vec<&SyncWait>>::new();
    for wait in &case.process.waits.syncs {
        hopeless(case, wait).into_iter().for_each(|cache| by_cache.entry(cache).or_default().push(wait));
    }
    let finding = |((cache, why, advice), waits): ((&str, String, &str), Vec<&SyncWait>)| {
        let waiters = merged(waits.iter().map(|wait| &wait.waiter));
        let named: Vec<String> = waiters.iter().take(MOST_NAMED).map(Waiter::words).collect();
        let length =
            waits.iter().filter_map(|wait| wait.length).max().map(|length| format!(" for at least {}", time(length)));
        let message = format!("Waiting{} for {cache} to sync: {}. {why}", length.unwrap_or_default(), named.join("; "));
        Finding::new(ID, Stage::Cache, cache, message, advice)
            .in_type(case.snapshot.informer(cache).map_or("", |_| cache))
    };
    by_cache.into_iter().map(finding).collect()
}

/// A failing watch is listed under the wait that it causes, since that finding says more.
pub(super) fn gives_as_its_reason(wait: &Finding, other: &Finding) -> bool {
    wait.id == ID && other.id == watch_failing::RULE.id
}

/// The caches that one goroutine waits for in vain, each with the reason and the advice.
fn hopeless<'a>(case: &ProgramCase<'a>, wait: &'a SyncWait) -> Vec<(&'a str, String, &'static str)> {
    let Some(length) = wait.length else {
        let advice = "Look for `failed to list` in the program's log, or attach to it, to see which type it is. The usual causes are a missing RBAC rule, a CRD that is not installed, and an informer that was asked for after its factory's Start.";
        return vec![(UNKNOWN, "No reflector was listing meanwhile.".to_owned(), advice)];
    };
    // A standby may start its informers only when it is elected.
    let is_late = length >= STARTING && case.process.leading != Some(false);
    let informers = &case.snapshot.informers;
    if wait.caches.is_empty() {
        let is_all_synced =
            informers.iter().all(|one| one.synced && one.listeners.iter().all(|listener| listener.synced));
        let advice = "The usual causes are an informer that was asked for after its factory's Start, and a CRD that is \
                      not installed. The program's log may say which.";
        let why =
            "Every running informer has synced, so it waits for one that does not run, or for a condition of its own.";
        return Vec::from_iter((is_late && is_all_synced).then(|| (UNKNOWN, why.to_owned(), advice)));
    }
    let reason = |(name, state): &'a (String, CacheState)| match state {
        CacheState::Running => failing(case.snapshot.informer(name)?),
        CacheState::NeverStarted => {
            is_late.then(|| (name.as_str(), "That informer was never started.".to_owned(), START_IT))
        }
        CacheState::NotMade => (length >= watch_failing::FAILING).then(|| {
            let advice =
                "Its log has the error. Usually the CRD is not installed, or the type is not in the manager's scheme.";
            (name.as_str(), "controller-runtime keeps failing to make an informer for this type.".to_owned(), advice)
        }),
    };
    wait.caches.iter().filter_map(reason).collect()
}

fn failing(informer: &InformerSnapshot) -> Option<(&str, String, &'static str)> {
    let reflector = &informer.reflector;
    let holds = reflector.without_watch.map_or(reflector.error.is_some(), |length| length >= watch_failing::FAILING);
    let why =
        reflector.error.as_ref().map_or("Its list keeps failing.".to_owned(), |error| format!("The program {error}"));
    (holds && !informer.synced).then(|| (informer.name.as_str(), why, watch_failing::advice(reflector)))
}

/// A manager of this library starts no controller until all its informers have synced.
fn check_managers(_: &Board, snapshot: &Snapshot) -> Vec<Finding> {
    let phases = snapshot
        .managers
        .iter()
        .filter_map(|manager| manager.phases.last())
        .filter(|phase| phase.name == PhaseKind::Sync);
    let Some(length) = phases
        .map(|phase| snapshot.now.saturating_sub(phase.at))
        .max()
        .filter(|length| *length >= watch_failing::FAILING)
    else {
        return Vec::new();
    };
    let finding = |(cache, why, advice): (&str, String, &str)| {
        let message = format!(
            "The manager has waited {} for {cache} to sync, and starts no controller until then. {why}",
            time(length)
        );
        Finding::new(ID, Stage::Cache, cache, message, advice).in_type(cache)
    };
    snapshot.informers.iter().filter_map(failing).map(finding).collect()
}

fn is_about_a_waiter(link: &Link<'_>) -> bool {
    link.snapshot
        .process
        .iter()
        .flat_map(|process| &process.waits.syncs)
        .any(|wait| wait.waiter.is_subject_of(link.effect))
}
