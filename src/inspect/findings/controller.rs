//! The rules about one controller.

use std::time::Duration;

use super::{Board, Finding, recent, steady_growth};
use crate::inspect::ControllerStats;
use crate::inspect::words::{count, plural, rate, time};

const STUCK: Duration = Duration::from_secs(4);
/// With backoff from 5 ms, the tenth try comes after two and a half seconds.
const KEEPS_FAILING: u32 = 10;

impl Board {
    /// What the rules find about these controllers now.
    pub fn of_controllers(&self, all: &[ControllerStats]) -> Vec<Finding> {
        let findings = |one: &ControllerStats| {
            let resource = one.primary().unwrap_or_default().to_owned();
            let is_up = self.is_up("workers-saturated", &resource, &one.name);
            let found = [stuck(one).or_else(|| saturated(one, is_up)), failing(one)];
            found.into_iter().flatten().map(move |finding| Finding { resource: resource.clone(), ..finding })
        };
        all.iter().flat_map(findings).collect()
    }
}

fn stuck(controller: &ControllerStats) -> Option<Finding> {
    // Some reconcilers are slow by nature.
    let usual = controller.work.map_or(Duration::ZERO, |work| work.p50 * 3);
    let work = controller.longest.as_ref().filter(|work| work.elapsed >= STUCK.max(usual))?;
    let key = if work.key.is_empty() { "one key" } else { &work.key };
    let message = format!("{} has been reconciling {key} for {}.", controller.label(), time(work.elapsed));
    let advice = "That key and its worker are lost until it returns. Give every call a timeout, and requeue in place of waiting.";
    Some(Finding::new("reconcile-stuck", "reconciler", &controller.name, message, advice))
}

fn saturated(controller: &ControllerStats, is_up: bool) -> Option<Finding> {
    let (depth, adds, done) = (controller.depth?, controller.adds.as_ref()?, controller.reconciles.as_ref()?);
    let all_busy = controller.in_work.zip(controller.workers).is_none_or(|(busy, workers)| busy >= workers);
    let waited = controller.oldest.or(controller.wait.map(|wait| wait.p50))?;
    // A full queue of distinct keys stops growing, so a long wait counts too; a first list that drains does not.
    let third = |history: &[u64], step: usize, at: usize| recent(history, (at + 1) * step) - recent(history, at * step);
    let keeps_pace = |step: usize| {
        let steady = (0..3).all(|at| third(&adds.history, step, at) * 2 > third(&done.history, step, at));
        steady
            && adds.history.len() > 3 * step
            && recent(&adds.history, 3 * step) * 100 >= recent(&done.history, 3 * step) * 85
    };
    let behind = is_up || waited.as_secs() >= 2 || steady_growth(&controller.trend).is_some();
    let holds = depth > 0 && all_busy && behind && waited.as_millis() >= 500 && [1, 5].into_iter().any(keeps_pace);
    let workers = controller
        .workers
        .map_or_else(|| "its workers".to_owned(), |workers| format!("its {}", plural(workers, "worker")));
    let message = format!(
        "{} keeps {workers} busy at {}, with {} waiting for about {}.",
        controller.label(),
        rate(done.per_second),
        count(depth),
        time(waited)
    );
    let advice =
        "Add workers, drop more events with a predicate, or make the reconcile shorter. No key is lost meanwhile.";
    holds.then(|| Finding::new("workers-saturated", "workqueue", &controller.name, message, advice))
}

fn failing(controller: &ControllerStats) -> Option<Finding> {
    let key = controller.failing.as_ref().filter(|key| key.failures >= KEEPS_FAILING)?;
    let message = format!(
        "{} has failed on {} {} in a row: {}",
        controller.label(),
        key.key,
        plural(key.failures, "time"),
        key.error
    );
    let advice =
        "Its backoff grows to 1,000 s. If trying again cannot help, say so in the object's status and return done.";
    Some(Finding::new("key-keeps-failing", "reconciler", &controller.name, message, advice))
}
