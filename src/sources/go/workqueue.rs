//! One workqueue's figures, from survey to survey.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use kinformer_go_informers::Timestamp;
use kinformer_go_informers::survey::{InformerState, KeyMapping, WorkqueueState};
use serde::{Deserialize, Serialize};

use super::informer::FollowedInformer;
use super::keys::FollowedKeys;
use super::queue_signs::{Evidence, SignWatch};
use super::rate::UnevenRate;
use super::samples::{NewSamples, SampleWindow};
use super::wakes::Feed;
use crate::controller::ControllerStats;
use crate::controller::seen::{FailingKey, TriggerRole, TriggerStats};
use crate::informer::InHand;
use crate::inspect::api::GoWorker;
use crate::sources::stacks;
use crate::sources::starvation::Starvation;
use crate::support::meter::{Flow, Gauge};

/// The surveys over which it counts how busy a controller is.
const SURVEYS: usize = 16;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FollowedWorkqueue {
    pub id: u64,
    pub keys: FollowedKeys,
    /// Of its workers.
    samples: SampleWindow,
    trend: Gauge,
    adds: Option<UnevenRate>,
    done: Option<UnevenRate>,
    starvation: Starvation,
    signs: SignWatch,
    /// Whether a key was in work at each of the last surveys, the newest first.
    was_busy: VecDeque<bool>,
}

impl FollowedWorkqueue {
    pub fn new(id: u64, now: Duration) -> Self {
        Self {
            id,
            keys: FollowedKeys::default(),
            samples: SampleWindow::default(),
            trend: Gauge::new(now),
            adds: None,
            done: None,
            starvation: Starvation::default(),
            signs: SignWatch::default(),
            was_busy: VecDeque::new(),
        }
    }

    /// Its figures, and its busy workers.
    pub fn take(
        &mut self,
        state: &WorkqueueState,
        (informers, followed): (&[InformerState], &HashMap<String, FollowedInformer>),
        samples: &mut NewSamples<'_>,
        at: Timestamp,
    ) -> (ControllerStats, Vec<GoWorker>) {
        let now = at.elapsed;
        let since = |then: SystemTime| at.date.duration_since(then).unwrap_or_default();
        state.waiting.into_iter().for_each(|depth| self.trend.set(now, depth));
        self.was_busy.truncate(SURVEYS - 1);
        self.was_busy.push_front(state.in_work > Some(0));
        let (triggers, feeds) = triggers(&state.name, informers, followed);
        self.keys.take(state, &feeds, at);
        let busy_workers: Vec<_> = state.busy_workers.iter().filter_map(stacks::of_busy).collect();
        let evidence = Evidence { state, keys: &self.keys, busy_workers: &busy_workers, feeds: &feeds, informers };
        let (signs, seen_longest) = self.signs.look(&evidence, at);
        self.keys.limits_adds = signs.rate_limited.as_ref().is_some_and(|keys| keys.come_from_elsewhere);
        signs.spin.iter().for_each(|spin| self.keys.restart(&spin.key, now));
        let failing_key = |(key, failures): &(String, u32)| {
            let next_try = self.keys.ready_at(key).map(|due| due.duration_since(at.date).unwrap_or_default());
            FailingKey { key: key.clone(), failures: *failures, error: String::new(), next_try }
        };
        let failing_keys: Vec<FailingKey> =
            state.failures.iter().flat_map(|failures| &failures.worst).map(failing_key).collect();
        let profile = self.samples.take(state.id, samples, now);
        let reconciles = flow(&mut self.done, now, state.done);
        let done = state.waiting.and(state.done);
        let stats = ControllerStats {
            name: state.name.clone(),
            triggers,
            depth: state.waiting,
            trend: self.trend.history(now),
            oldest: state.earliest_add.map(since),
            starved: done.and_then(|done| self.starvation.look(now, state.lowest, done, state.workers.unwrap_or(1))),
            delayed: state.delayed,
            backing_off: self.keys.backing_off().zip(state.delayed).map(|(some, all)| some.min(all)),
            workers: state.workers,
            in_work: state.in_work,
            busy: Some(self.was_busy.iter().filter(|busy| **busy).count() as f64 / self.was_busy.len() as f64),
            longest: state
                .earliest_start
                .clone()
                .map(|(key, taken)| InHand { key: Some(key), elapsed: since(taken) })
                .or(seen_longest),
            signs,
            open_failures: state.failures.as_ref().map(|failures| failures.sum),
            failing: failing_keys.first().cloned(),
            failing_keys,
            wakes: Some(self.keys.wakes.log.summary(now)),
            infers_wakes: true,
            profile: Some(Arc::new(profile)),
            time_per_key: state.workers.and_then(|workers| self.samples.time_for_each(&reconciles, workers, now)),
            adds: flow(&mut self.adds, now, state.adds),
            reconciles,
            ..ControllerStats::default()
        };
        (
            stats,
            busy_workers.into_iter().map(|stack| GoWorker { controller: Some(state.name.clone()), stack }).collect(),
        )
    }
}

fn flow(rate: &mut Option<UnevenRate>, now: Duration, total: Option<u64>) -> Flow {
    let Some(total) = total else { return Flow::default() };
    let rate = rate.get_or_insert_with(|| UnevenRate::new(now, total));
    rate.add(now, total.saturating_sub(rate.total()));
    rate.flow(now)
}

/// The listeners that feed a workqueue, the primary type's first, and what has reached each.
fn triggers<'a>(
    queue: &str,
    informers: &'a [InformerState],
    followed: &HashMap<String, FollowedInformer>,
) -> (Vec<TriggerStats>, Vec<Feed<'a>>) {
    let mut all = Vec::new();
    for informer in informers {
        for listener in &informer.listeners {
            let Some(fed) = listener.feeds.as_ref().filter(|fed| fed.name == queue) else { continue };
            let role = match fed.mapping {
                KeyMapping::Own => Some(TriggerRole::Primary),
                KeyMapping::Owner { .. } => Some(TriggerRole::Owned),
                KeyMapping::Function(_) => Some(TriggerRole::Watched),
                KeyMapping::Unknown => None,
            };
            let trigger = TriggerStats {
                informer: informer.name.clone(),
                listener: listener.name.clone(),
                role,
                ..TriggerStats::default()
            };
            let news = followed.get(&informer.name).map(|known| known.news_of(&listener.name)).unwrap_or_default();
            all.push((
                trigger,
                Feed { informer: informer.name.as_str().into(), holding: &informer.holding, fed, news },
            ));
        }
    }
    all.sort_by_key(|(trigger, _)| trigger.role != Some(TriggerRole::Primary));
    all.into_iter().unzip()
}
