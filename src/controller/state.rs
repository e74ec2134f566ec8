//! What a running controller counts and remembers, for those who look at it.

use super::signs::QueueSigns;
use super::spins::Spins;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use super::keys::Counts;
use super::outcome::Outcome;
use super::stats::{ControllerStats, FailingKey, ManagerStats, TriggerRole, TriggerStats};
use super::story::KeyStory;
use super::wakes::{Wake, WakeCause, WakeLog};
use super::workqueue::Workqueue;
use crate::informer::{Factory, InHand, Informer};
use crate::object::Key;
use crate::support::clock::Clock;
use crate::support::meter::{Decades, Meter};

const MOST_FAILING: usize = 10;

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
    pub(super) wakes: Arc<Mutex<WakeLog>>,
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
    spins: Spins,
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

impl ControllerState {
    pub(super) fn new(name: &str, workers: usize, clock: &Clock) -> Self {
        let results = Results {
            reconciles: Meter::new(clock.now()),
            errors: Meter::new(clock.now()),
            conflicts: Meter::new(clock.now()),
            outcomes: Outcomes::default(),
            failing: HashMap::new(),
            spins: Spins::default(),
        };
        let name = name.to_owned();
        let queue = Workqueue::metered(clock.clone());
        let clock = clock.clone();
        Self {
            name,
            reads_secrets: false,
            workers,
            queue,
            wakes: Arc::default(),
            clock,
            triggers: Vec::new(),
            results: Mutex::new(results),
        }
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

    /// The informer of its primary type.
    pub fn primary(&self) -> Option<&str> {
        self.triggers.first().map(|(trigger, _)| trigger.informer.as_str())
    }

    pub(super) fn note_conflict(&self) {
        self.results.lock().conflicts.add(self.clock.now(), 1);
    }

    /// Returns how often the key has now failed in a row.
    pub(super) fn note(&self, key: &Key, result: &Result<Outcome, String>) -> u32 {
        self.note_timers();
        let now = self.clock.now();
        let mut results = self.results.lock();
        results.reconciles.add(now, 1);
        results.spins.note(key, result.as_ref().ok(), now);
        match result {
            Ok(outcome) => {
                match outcome {
                    Outcome::Done => results.outcomes.done += 1,
                    Outcome::Requeue => results.outcomes.requeued += 1,
                    Outcome::RequeueAfter(_) => results.outcomes.requeued_after += 1,
                }
                results.failing.remove(key);
                0
            }
            Err(error) => {
                results.errors.add(now, 1);
                let entry = results.failing.entry(key.clone()).or_default();
                *entry = FailingKey {
                    key: key.to_string(),
                    failures: entry.failures.saturating_add(1),
                    error: error.clone(),
                    next_try: None,
                };
                entry.failures
            }
        }
    }

    /// For a failed key that is not tried again.
    pub(super) fn give_up(&self, key: &Key) {
        self.results.lock().failing.remove(key);
    }

    /// The keys in work, waiting and delayed, in that order, and then the others that have been woken lately. Only the
    /// queue's part of each story is filled in.
    pub fn keys(&self) -> Vec<KeyStory> {
        let mut stories = self.queue.with(|keys, now| keys.stories(now));
        self.note_timers();
        let woken = self.wakes.lock().keys();
        let idle: Vec<Key> = self.queue.with(|keys, _| woken.into_iter().filter(|key| !keys.has(key)).collect());
        stories.extend(idle.into_iter().map(KeyStory::idle));
        stories
    }

    /// Fills in the rest.
    pub fn complete(&self, story: KeyStory) -> KeyStory {
        let failing = self.results.lock().failing.get(&story.key).cloned();
        KeyStory {
            failures: Some(failing.as_ref().map_or(0, |failing| failing.failures)),
            last_error: failing.map(|failing| failing.error),
            wakes: self.wakes.lock().of(&story.key).to_vec(),
            ..story
        }
    }

    /// Enters the delays that have ended since it was last called.
    fn note_timers(&self) {
        for (key, due, is_backoff) in self.queue.with(|keys, _| std::mem::take(&mut keys.released)) {
            self.wakes.lock().add(key, Wake::new(due, if is_backoff { WakeCause::Retry } else { WakeCause::Timer }));
        }
    }

    pub fn totals(&self) -> Totals {
        let outcomes = self.results.lock().outcomes;
        self.queue.with(|keys, now| {
            let unfinished = keys.in_work(now).map(|(_, time)| time).sum();
            Totals { wait: keys.wait.ever.clone(), work: keys.work.ever.clone(), unfinished, outcomes }
        })
    }

    pub fn stats(&self) -> ControllerStats {
        let trigger = |(stats, counted): &(TriggerStats, Arc<TriggerCounts>)| {
            let [events, dropped, keys] =
                [&counted.events, &counted.dropped, &counted.keys].map(|count| Some(count.load(Relaxed)));
            TriggerStats { events, dropped, keys, ..stats.clone() }
        };
        self.note_timers();
        let wakes = self.wakes.lock().summary(self.clock.now());
        let results = &mut *self.results.lock();
        let mut failing: Vec<(&Key, &FailingKey)> = results.failing.iter().collect();
        failing.sort_unstable_by_key(|(key, one)| (Reverse(one.failures), *key));
        self.queue.with(|keys, now| {
            let Counts { in_work, waiting: depth, delayed } = keys.counts();
            let longest = keys.in_work(now).max_by_key(|(key, elapsed)| (*elapsed, *key));
            let longest = longest.map(|(key, elapsed)| InHand { key: Some(key.to_string()), elapsed });
            let with_its_next_try = |(key, one): &(&Key, &FailingKey)| FailingKey {
                next_try: keys.delay(key, now).map(|delay| delay.ready_in),
                ..(*one).clone()
            };
            let failing_keys: Vec<FailingKey> = failing.iter().take(MOST_FAILING).map(with_its_next_try).collect();
            ControllerStats {
                name: self.name.clone(),
                model: None,
                triggers: self.triggers.iter().map(trigger).collect(),
                depth: Some(depth),
                trend: keys.trend.history(now),
                oldest: keys.oldest(now),
                delayed: Some(delayed),
                backing_off: Some(keys.backing_off),
                wakes: Some(wakes),
                signs: QueueSigns { spin: results.spins.first(now), ..QueueSigns::default() },
                workers: Some(self.workers),
                in_work: Some(in_work),
                longest,
                adds: keys.adds.flow(now),
                folded: Some(keys.folded),
                retries: keys.retries.flow(now),
                reconciles: results.reconciles.flow(now),
                errors: results.errors.flow(now),
                conflicts: results.conflicts.flow(now),
                failing: failing_keys.first().cloned(),
                failing_keys,
                wait: keys.wait.recent.percentiles(),
                work: keys.work.recent.percentiles(),
                ..ControllerStats::default()
            }
        })
    }
}
