//! What controllers and their managers say about themselves.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::keys::{Counts, Standing};
use super::outcome::Outcome;
use super::workqueue::Workqueue;
use crate::informer::{Factory, InHand, Informer, labelled};
use crate::object::Key;
use crate::support::clock::Clock;
use crate::support::display_in_lower_case;
use crate::support::meter::{Decades, Flow, Meter, Percentiles};

/// The state of one controller. What a source cannot know is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ControllerStats {
    /// Its name.
    pub name: String,
    /// For a model, its definition.
    pub model: Option<String>,
    /// What wakes it, the primary type first.
    pub triggers: Vec<TriggerStats>,
    /// How many keys wait.
    pub depth: Option<usize>,
    /// The depth at the end of each of the last seconds.
    pub trend: Vec<u64>,
    /// How long the first key has waited.
    pub oldest: Option<Duration>,
    /// The keys that are passed over for those of a higher priority.
    pub starved: Option<StarvedKeys>,
    /// How many keys are in backoff, or otherwise delayed.
    pub delayed: Option<usize>,
    /// How many workers it has.
    pub workers: Option<usize>,
    /// How many keys are in work.
    pub in_work: Option<usize>,
    /// In a Go program's memory, the share of the last looks at which a key was in work.
    pub busy: Option<f64>,
    /// The one that has been in work longest.
    pub longest: Option<InHand>,
    /// The adds of a key that was not waiting, as client-go counts them.
    pub adds: Flow,
    /// The adds of a key that was waiting already.
    pub folded: Option<u64>,
    /// The adds with a backoff or a delay, as client-go counts them.
    pub retries: Flow,
    /// The reconciles that ended, in any way.
    pub reconciles: Flow,
    /// Those that failed or panicked.
    pub errors: Flow,
    /// Those that failed with the server's 409 Conflict.
    pub conflicts: Flow,
    /// In a Go program's memory, the failures in a row of all keys together, as its rate limiter counts them.
    pub open_failures: Option<u64>,
    /// The key that has failed most often in a row.
    pub failing: Option<FailingKey>,
    /// How long keys waited.
    pub wait: Option<Percentiles>,
    /// How long reconciles took.
    pub work: Option<Percentiles>,
}

impl ControllerStats {
    /// Its name, marked if it is a model.
    pub fn label(&self) -> String {
        labelled(&self.name, self.model.is_some())
    }

    /// The informer of its primary type, if the source tells.
    pub fn primary(&self) -> Option<&str> {
        self.triggers.first().map(|primary| primary.informer.as_str())
    }
}

/// One type that wakes a controller.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TriggerStats {
    /// The informer's name.
    pub informer: String,
    /// The name of the controller's listener there.
    pub listener: String,
    /// How its events become keys.
    pub role: Option<TriggerRole>,
    /// The events that it heard.
    pub events: Option<u64>,
    /// Those that the predicate dropped.
    pub dropped: Option<u64>,
    /// The keys that the others put on the workqueue.
    pub keys: Option<u64>,
}

/// Keys of the lowest priority, of which none has been taken for seconds while other keys were.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct StarvedKeys {
    /// How many there are.
    pub keys: usize,
    /// Their priority.
    pub priority: i64,
    /// For how long they have been seen to stand still.
    pub waited: Duration,
    /// How many reconciles ended in that time.
    pub passed_by: u64,
}

/// A key whose last reconcile failed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct FailingKey {
    /// The key.
    pub key: String,
    /// How often in a row.
    pub failures: u32,
    /// The last error, in words. A Go workqueue keeps none, so there it is empty.
    pub error: String,
}

/// The state of a manager.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ManagerStats {
    /// The phases that it has begun, in order.
    pub phases: Vec<Phase>,
    /// The controllers that are enabled.
    pub enabled: Vec<String>,
    /// Those that are not.
    pub disabled: Vec<String>,
    /// With leader election, the Lease's name.
    pub lease: Option<String>,
    /// With leader election, who holds the lease, as last seen.
    pub leader: Option<String>,
    /// With leader election, whether that is this one.
    pub leading: Option<bool>,
}

/// How a type's events become a controller's keys.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TriggerRole {
    /// Each object's own key.
    Primary,
    /// The key of its owner.
    Owned,
    /// Whatever a function gives.
    Watched,
}

/// The phases of a manager, in their order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "`Manager` describes them")]
pub enum PhaseKind {
    #[default]
    Register,
    Elect,
    Build,
    Informers,
    Sync,
    Start,
    Run,
    Stop,
    Stopped,
}

display_in_lower_case!(TriggerRole, PhaseKind);

/// One phase of a manager.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Phase {
    /// Which it is.
    pub name: PhaseKind,
    /// When it began.
    pub at: Duration,
}

/// The managers and controllers of one factory.
#[derive(Default)]
pub(crate) struct Registry {
    pub(super) managers: Mutex<Vec<Arc<Mutex<ManagerStats>>>>,
    controllers: Mutex<Vec<Weak<ControllerState>>>,
}

impl Registry {
    pub(super) fn enter(&self, state: &Arc<ControllerState>, factory: &Factory) {
        self.controllers.lock().push(Arc::downgrade(state));
        factory.changed().notify_waiters();
    }

    pub(super) fn remove(&self, state: &Arc<ControllerState>) {
        self.controllers.lock().retain(|other| other.as_ptr() != Arc::as_ptr(state));
    }

    pub fn managers(&self) -> Vec<ManagerStats> {
        self.managers.lock().iter().map(|stats| stats.lock().clone()).collect()
    }

    pub fn controllers(&self) -> Vec<Arc<ControllerState>> {
        let mut all = self.controllers.lock();
        all.retain(|state| state.strong_count() > 0);
        all.iter().filter_map(Weak::upgrade).collect()
    }
}

#[derive(Default)]
pub(super) struct TriggerCounts {
    pub events: AtomicU64,
    pub dropped: AtomicU64,
    pub keys: AtomicU64,
}

pub(crate) struct ControllerState {
    pub name: String,
    /// Whether Secrets wake it, which its errors might then quote.
    pub reads_secrets: bool,
    pub(super) workers: usize,
    pub(super) queue: Workqueue,
    clock: Clock,
    triggers: Vec<(TriggerStats, Arc<TriggerCounts>)>,
    results: Mutex<Results>,
}

struct Results {
    reconciles: Meter,
    errors: Meter,
    conflicts: Meter,
    outcomes: Outcomes,
    failing: HashMap<Key, FailingKey>,
}

/// How many reconciles ended in each way, other than with an error.
#[derive(Clone, Copy, Default)]
pub(crate) struct Outcomes {
    pub done: u64,
    pub requeued: u64,
    pub requeued_after: u64,
}

/// A controller's sums since its start.
pub(crate) struct Totals {
    pub wait: Decades,
    pub work: Decades,
    /// The time spent so far on the keys that are in work.
    pub unfinished: Duration,
    pub outcomes: Outcomes,
}

/// A key in a workqueue.
pub(crate) struct Placed {
    pub key: Key,
    pub standing: Standing,
    /// How long it has stood so or, if it is delayed, the time left.
    pub time: Duration,
    pub failing: Option<FailingKey>,
}

impl ControllerState {
    pub(super) fn new(name: &str, workers: usize, clock: &Clock) -> Self {
        let results = Results {
            reconciles: Meter::new(clock.now()),
            errors: Meter::new(clock.now()),
            conflicts: Meter::new(clock.now()),
            outcomes: Outcomes::default(),
            failing: HashMap::new(),
        };
        let name = name.to_owned();
        let queue = Workqueue::metered(clock.clone());
        let clock = clock.clone();
        Self { name, reads_secrets: false, workers, queue, clock, triggers: Vec::new(), results: Mutex::new(results) }
    }

    pub(super) fn add_trigger(
        &mut self,
        informer: &Informer,
        listener: &str,
        role: TriggerRole,
        counted: Arc<TriggerCounts>,
    ) {
        self.reads_secrets |= informer.scope().resource.is_secret();
        let [informer, listener] = [informer.name(), listener].map(str::to_owned);
        self.triggers.push((TriggerStats { informer, listener, role: Some(role), ..TriggerStats::default() }, counted));
    }

    pub(super) fn note_conflict(&self) {
        self.results.lock().conflicts.add(self.clock.now(), 1);
    }

    pub(super) fn note(&self, key: &Key, result: &Result<Outcome, String>) {
        let now = self.clock.now();
        let mut results = self.results.lock();
        results.reconciles.add(now, 1);
        match result {
            Ok(outcome) => {
                match outcome {
                    Outcome::Done => results.outcomes.done += 1,
                    Outcome::Requeue => results.outcomes.requeued += 1,
                    Outcome::RequeueAfter(_) => results.outcomes.requeued_after += 1,
                }
                results.failing.remove(key);
            }
            Err(error) => {
                results.errors.add(now, 1);
                let entry = results.failing.entry(key.clone()).or_default();
                *entry = FailingKey {
                    key: key.to_string(),
                    failures: entry.failures.saturating_add(1),
                    error: error.clone(),
                };
            }
        }
    }

    /// How many keys are in work, waiting or delayed.
    pub fn len(&self) -> usize {
        self.queue.with(|keys, _| keys.counts().total())
    }

    pub fn keys(&self, range: Range<usize>) -> Vec<Placed> {
        let results = self.results.lock();
        let placed = |(key, standing, time): (&Key, _, _)| Placed {
            key: key.clone(),
            standing,
            time,
            failing: results.failing.get(key).cloned(),
        };
        self.queue.with(|keys, now| keys.iter(now).skip(range.start).take(range.len()).map(placed).collect())
    }

    pub fn totals(&self) -> Totals {
        let outcomes = self.results.lock().outcomes;
        self.queue.with(|keys, now| {
            let unfinished = keys.iter(now).take(keys.counts().in_work).map(|(_, _, time)| time).sum();
            Totals { wait: keys.wait.ever.clone(), work: keys.work.ever.clone(), unfinished, outcomes }
        })
    }

    pub fn stats(&self) -> ControllerStats {
        let trigger = |(stats, counted): &(TriggerStats, Arc<TriggerCounts>)| {
            let [events, dropped, keys] =
                [&counted.events, &counted.dropped, &counted.keys].map(|count| Some(count.load(Relaxed)));
            TriggerStats { events, dropped, keys, ..stats.clone() }
        };
        let results = &mut *self.results.lock();
        let failing = results.failing.values().max_by_key(|one| (one.failures, &one.key)).cloned();
        self.queue.with(|keys, now| {
            let Counts { in_work, waiting: depth, delayed } = keys.counts();
            let longest = keys
                .iter(now)
                .take(in_work)
                .next()
                .map(|(key, _, elapsed)| InHand { key: Some(key.to_string()), elapsed });
            let oldest = keys.iter(now).nth(in_work).filter(|_| depth > 0).map(|(_, _, waited)| waited);
            ControllerStats {
                name: self.name.clone(),
                model: None,
                triggers: self.triggers.iter().map(trigger).collect(),
                depth: Some(depth),
                trend: keys.trend.history(now),
                oldest,
                delayed: Some(delayed),
                workers: Some(self.workers),
                in_work: Some(in_work),
                longest,
                adds: keys.adds.flow(now),
                folded: Some(keys.folded),
                retries: keys.retries.flow(now),
                reconciles: results.reconciles.flow(now),
                errors: results.errors.flow(now),
                conflicts: results.conflicts.flow(now),
                failing,
                wait: keys.wait.recent.percentiles(),
                work: keys.work.recent.percentiles(),
                ..ControllerStats::default()
            }
        })
    }
}
