//! One workqueue's figures, from survey to survey.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

use kinformer_go_informers::Timestamp;
use kinformer_go_informers::survey::{InformerState, WorkqueueState};

use super::rate::UnevenRate;
use crate::controller::ControllerStats;
use crate::controller::seen::{FailingKey, TriggerRole, TriggerStats};
use crate::informer::InHand;
use crate::inspect::analysis::stack_samples::StackSamples;
use crate::inspect::api::GoWorker;
use crate::sources::stacks;
use crate::sources::starvation::Starvation;
use crate::support::meter::{Flow, Gauge};

/// The surveys over which it counts how busy a controller is.
const SURVEYS: usize = 16;

pub(super) struct FollowedWorkqueue {
    pub id: u64,
    /// Of its workers.
    pub stacks: StackSamples,
    trend: Gauge,
    adds: Option<UnevenRate>,
    done: Option<UnevenRate>,
    starvation: Starvation,
    /// Whether a key was in work at each of the last surveys, the newest first.
    was_busy: VecDeque<bool>,
}

impl FollowedWorkqueue {
    pub fn new(id: u64, now: Duration) -> Self {
        Self {
            id,
            stacks: StackSamples::default(),
            trend: Gauge::new(now),
            adds: None,
            done: None,
            starvation: Starvation::default(),
            was_busy: VecDeque::new(),
        }
    }

    /// Its figures, and its busy workers.
    pub fn take(
        &mut self,
        state: &WorkqueueState,
        informers: &[InformerState],
        at: Timestamp,
    ) -> (ControllerStats, Vec<GoWorker>) {
        let now = at.elapsed;
        let since = |then: SystemTime| at.date.duration_since(then).unwrap_or_default();
        state.waiting.into_iter().for_each(|depth| self.trend.set(now, depth));
        self.was_busy.truncate(SURVEYS - 1);
        self.was_busy.push_front(state.in_work > Some(0));
        let worst = state.failures.as_ref().and_then(|failures| failures.worst.clone());
        let done = state.waiting.and(state.done);
        let stats = ControllerStats {
            name: state.name.clone(),
            triggers: triggers(&state.name, informers),
            depth: state.waiting,
            trend: self.trend.history(now),
            oldest: state.earliest_add.map(since),
            starved: done.and_then(|done| self.starvation.look(now, state.lowest, done, state.workers.unwrap_or(1))),
            delayed: state.delayed,
            workers: state.workers,
            in_work: state.in_work,
            busy: Some(self.was_busy.iter().filter(|busy| **busy).count() as f64 / self.was_busy.len() as f64),
            longest: state.earliest_start.clone().map(|(key, taken)| InHand { key: Some(key), elapsed: since(taken) }),
            open_failures: state.failures.as_ref().map(|failures| failures.sum),
            failing: worst.map(|(key, failures)| FailingKey { key, failures, error: String::new() }),
            adds: flow(&mut self.adds, now, state.adds),
            reconciles: flow(&mut self.done, now, state.done),
            ..ControllerStats::default()
        };
        let stacks: Vec<_> = state.busy_workers.iter().filter_map(stacks::of_busy).collect();
        self.stacks.add(now, stacks.iter().cloned());
        (stats, stacks.into_iter().map(|stack| GoWorker { controller: Some(state.name.clone()), stack }).collect())
    }
}

fn flow(rate: &mut Option<UnevenRate>, now: Duration, total: Option<u64>) -> Flow {
    let Some(total) = total else { return Flow::default() };
    let rate = rate.get_or_insert_with(|| UnevenRate::new(now, total));
    rate.add(now, total.saturating_sub(rate.total()));
    rate.flow(now)
}

/// The listeners that feed a workqueue, the primary type's first. An owned type cannot be told from another watched one.
fn triggers(queue: &str, informers: &[InformerState]) -> Vec<TriggerStats> {
    let mut all = Vec::new();
    for informer in informers {
        for listener in &informer.listeners {
            let Some(fed) = listener.feeds.as_ref().filter(|fed| fed.name == queue) else { continue };
            let role = fed.is_primary.then_some(TriggerRole::Primary);
            let trigger = TriggerStats {
                informer: informer.name.clone(),
                listener: listener.name.clone(),
                role,
                ..TriggerStats::default()
            };
            all.insert(if fed.is_primary { 0 } else { all.len() }, trigger);
        }
    }
    all
}
