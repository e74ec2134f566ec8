//! `workers-saturated`: every worker is busy, and keys come as fast as they go.

use super::board::Board;
use super::{recent, reconcile_stuck, steady_growth};
use crate::controller::ControllerStats;
use crate::inspect::api::words::{count, plural, rate, time};
use crate::inspect::api::{Finding, Stage};

const ID: &str = "workers-saturated";

pub(super) fn check(board: &Board, controller: &ControllerStats) -> Option<Finding> {
    if reconcile_stuck::check(board, controller).is_some() {
        return None;
    }
    let is_up = board.is_up(ID, controller.primary().unwrap_or_default(), &controller.name);
    let depth = controller.depth?;
    let adds = controller.adds.as_ref()?;
    let done = controller.reconciles.as_ref()?;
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
    holds.then(|| Finding::new(ID, Stage::Workqueue, &controller.name, message, advice))
}
