//! `no-workers`: keys wait, and no worker takes them.

use super::case::ProgramCase;
use super::memory_growing;
use super::rule::{Check, FOR_RATES, Rule, Symptom};
use super::waiting_for_sync;
use crate::controller::ControllerStats;
use crate::inspect::api::words::{count, plural, time};
use crate::inspect::api::{Capability, Finding, Stage};

const ID: &str = "no-workers";
pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "Keys have waited 4 s, and no worker has asked for one. Syncing caches are exempt, and so is a standby, until its queue has 100 more keys than its caches have objects",
    needs: &[Capability::Workqueues, Capability::Keys, Capability::Rates],
    needs_time: FOR_RATES,
    explains: &[memory_growing::OF_WHAT_WAITS, Symptom("workers-saturated", |link| link.is_same_controller())],
    lesson: Some("workqueue"),
    checks: &[Check::Program(check)],
    ..Rule::PLAIN
};

/// A standby's queue has each cached object's key once. Beyond that, it keeps the keys of objects that are long gone.
const MOST_STALE_KEYS: usize = 100;

fn check(case: &ProgramCase<'_>) -> Vec<Finding> {
    let is_starting = !case.process.waits.syncs.is_empty()
        || case.snapshot.informers.iter().any(|one| !one.synced && one.reflector.without_watch.is_none());
    if is_starting && waiting_for_sync::check(case).is_empty() {
        return Vec::new();
    }
    let of_one = |controller: &ControllerStats| {
        let (message, advice) = words(case, controller)?;
        let finding = Finding::new(ID, Stage::Workqueue, &controller.name, message, advice)
            .in_type(controller.primary().unwrap_or_default());
        Some(Finding { controller: Some(controller.name.clone()), ..finding })
    };
    case.snapshot.controllers.iter().filter_map(of_one).collect()
}

fn words(case: &ProgramCase<'_>, controller: &ControllerStats) -> Option<(String, &'static str)> {
    let unserved = controller.signs.unserved.as_ref()?;
    let depth = controller.depth?;
    let waiting = format!(
        "{} has {} waiting, and none in work for most of {}.",
        controller.label(),
        plural(depth, "key"),
        time(unserved.length)
    );
    if case.process.leading == Some(false) {
        let objects: usize = case.snapshot.informers.iter().map(|informer| informer.store.objects).sum();
        let message = format!(
            "{waiting} This is a standby, whose caches have only {} objects, so the queue grows without limit.",
            count(objects)
        );
        return (depth > objects + MOST_STALE_KEYS)
            .then_some((message, "Add the handlers after the election, together with the workers."));
    }
    Some(match unserved.is_served_at_times {
        true if unserved.workers > 0 => (
            format!("{waiting} Its workers do not come back for the next key."),
            "Check that the worker's loop goes on after each key: processNextWorkItem has to return true, or wait.Until starts it again only after its period.",
        ),
        true => (
            format!("{waiting} Keys have been taken from it, but no worker asks for one now."),
            "Check that the worker's loop goes on after each key, also after an error: processNextWorkItem has to return true.",
        ),
        false => (
            format!("{waiting} No worker takes keys from this queue."),
            "Check that the workers are started, that the start-up is not stuck waiting for a cache, and that their loops do not end. If they wait for leader election, add the handlers after the election too.",
        ),
    })
}
