//! `workers-saturated`: every worker is busy, and keys come as fast as they go, or go very slowly.

use std::time::Duration;

use super::board::Board;
use super::measures::{is_mostly_woken_by, key_wait, recent, steady_growth, time_a_key};
use super::memory_growing;
use super::rule::{Check, LONGEST_RULE_TIME, Rule, Symptom};
use super::time_spent::{advice_for_workers, steps_in_words};
use super::{keys_starved, reconcile_stuck};
use crate::controller::ControllerStats;
use crate::controller::seen::WakeCause;
use crate::inspect::api::words::{count, plural, rate, time};
use crate::inspect::api::{Capability, Finding, Stage};

const ID: &str = "workers-saturated";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "Every worker is busy, and the queue is not shrinking, or its last key will wait 20 s (5 s if each \
        takes 0.5 s)",
    needs: &[Capability::Workqueues, Capability::Rates],
    needs_time: LONGEST_RULE_TIME,
    explains: &[
        memory_growing::OF_WHAT_WAITS,
        Symptom("keys-starved", |link| {
            link.is_same_controller() && !link.controller().is_some_and(keys_starved::is_by_a_few)
        }),
    ],
    lesson: Some("workqueue"),
    checks: &[Check::Controller(check)],
    ..Rule::PLAIN
};

/// A queue that drains is a finding if each key takes this long and the last will wait that long, or if the last will
/// wait very long.
const SLOW_KEY: Duration = Duration::from_millis(500);
const LONG_WAIT: Duration = Duration::from_secs(5);
const VERY_LONG_WAIT: Duration = Duration::from_secs(20);
/// The seconds for which keys have to have waited.
const SUSTAINED: usize = 4;

const ADVICE: &str =
    "Make the reconcile shorter, add workers, or drop more events with a predicate. No key is lost meanwhile.";

fn check(board: &Board, controller: &ControllerStats) -> Option<Finding> {
    let depth = controller.depth.filter(|depth| *depth > 0)?;
    let all_busy = controller.in_work.zip(controller.workers).is_none_or(|(busy, workers)| busy >= workers);
    let signs = &controller.signs;
    let is_otherwise_named =
        signs.unserved.is_some() || (controller.in_work == Some(0) && controller.busy.is_none_or(|share| share < 0.5));
    if !all_busy || is_otherwise_named || reconcile_stuck::check(board, controller).is_some() {
        return None;
    }
    let is_up = board.is_up(ID, controller.primary().unwrap_or_default(), &controller.name);
    let waited = key_wait(controller);
    let slow = slow_key(controller, depth, is_up);
    if slow.is_none() && !gains_no_ground(controller, waited?, is_up)? {
        return None;
    }
    let workers = controller.workers.map_or_else(|| "workers".to_owned(), |workers| plural(workers, "worker"));
    let pace = match slow {
        Some(each) => format!("for about {} a key", time(each)),
        None => format!("at {}", rate(controller.reconciles.per_second?)),
    };
    let waited = waited.map(|waited| format!(" (some for about {} so far)", time(waited))).unwrap_or_default();
    let profile = controller.profile.as_deref();
    let mut message = format!(
        "{} keeps its {workers} busy {pace}, with {} waiting{waited}.{}",
        controller.label(),
        count(depth),
        steps_in_words(profile)
    );
    let mut advice = profile.and_then(advice_for_workers).unwrap_or_else(|| ADVICE.to_owned());
    if is_mostly_woken_by(controller, WakeCause::Timer) {
        message += " Most keys are woken by their own timers.";
        advice += " A longer timer (RequeueAfter) helps too.";
    }
    Some(Finding::new(ID, Stage::Workqueue, &controller.name, message, &advice))
}

/// How long a key takes, if the last in line will wait long.
fn slow_key(controller: &ControllerStats, depth: usize, is_up: bool) -> Option<Duration> {
    let seconds = controller.trend.iter().rev().take_while(|depth| **depth > 0).count();
    let each = time_a_key(controller).filter(|_| seconds >= SUSTAINED)?;
    let last_waits = each.as_secs_f64() * depth as f64 / controller.workers.unwrap_or(1) as f64;
    let least = match (each >= SLOW_KEY, is_up) {
        (true, true) => Duration::ZERO,
        (true, false) | (false, true) => LONG_WAIT,
        (false, false) => VERY_LONG_WAIT,
    };
    (last_waits >= least.as_secs_f64()).then_some(each)
}

/// A full queue of distinct keys stops growing, so a long wait counts too. A first list that drains does not.
fn gains_no_ground(controller: &ControllerStats, waited: Duration, is_up: bool) -> Option<bool> {
    controller.adds.per_second.and(controller.reconciles.per_second)?;
    let (adds, done) = (&controller.adds.history, &controller.reconciles.history);
    let third = |history: &[u64], step: usize, at: usize| recent(history, (at + 1) * step) - recent(history, at * step);
    let keeps_pace = |step: usize| {
        let is_steady = (0..3).all(|at| third(adds, step, at) * 2 > third(done, step, at));
        is_steady && adds.len() > 3 * step && recent(adds, 3 * step) * 100 >= recent(done, 3 * step) * 85
    };
    let is_behind = is_up || waited.as_secs() >= 2 || steady_growth(&controller.trend).is_some();
    Some(is_behind && waited.as_millis() >= 500 && [1, 5].into_iter().any(keeps_pace))
}
