//! The workqueues with their workers, from survey to survey.

use std::collections::{BTreeMap, HashMap};
use std::time::SystemTime;

use kinformer_go_runtime::{Place, Reading, Value};

use crate::census::{Actor, Census, Role};
use crate::delayed::DelayedKeys;
use crate::layout::LIMITING_QUEUE;
use crate::names::{UniqueNames, is_own, short};
use crate::sampler::Taken;
use crate::survey::{Failures, KeyState, WorkqueueState};
use crate::worker_search::WorkerSearch;
use crate::workqueue::Workqueue;
use crate::{failures, wrappers};

const STEPS: u64 = 10_000_000;
const MOST_IN_WORK: usize = 1000;
/// How many of one controller's workers are shown.
const MOST_SHOWN: usize = 20;
/// A queue with more keys than this is only counted.
const MOST_FOLLOWED: usize = 5000;
/// A queue need not have a rate limiter, so the search for one ends.
const MOST_SEARCHES: usize = 5;
const NAMELESS: &str = "unnamed";

/// Where all that belongs to one workqueue is.
#[derive(Clone)]
pub(crate) struct QueueParts {
    pub queue: Place,
    pub limiter: Option<Place>,
    delayed: Option<DelayedKeys>,
}

pub(crate) struct KnownWorkqueue {
    pub name: String,
    pub parts: QueueParts,
    searches_left: usize,
    /// As at the last survey.
    keys: BTreeMap<String, KeyState>,
    /// The controller-runtime controller that it belongs to.
    reconciler: Option<Place>,
}

#[derive(Default)]
pub(crate) struct Workers {
    pub queues: Vec<KnownWorkqueue>,
    search: WorkerSearch,
}

impl Workers {
    pub fn name_of(&self, queue: u64) -> Option<&str> {
        self.queues.iter().find(|known| known.parts.queue.at == queue).map(|known| known.name.as_str())
    }

    /// Takes in the queues that have appeared, and drops those that are gone. `fed` are those that handlers add to.
    pub fn follow(&mut self, reading: &Reading<'_>, census: &mut Census, fed: Vec<Place>) {
        let with_goroutines =
            census.all(Role::Worker).chain(census.all(Role::Workqueue)).map(|(_, queue)| queue.clone());
        let known = with_goroutines.chain(fed.clone()).collect();
        self.search.run(reading, census, known);
        let census = &*census;
        reading.allow(STEPS);
        let fed =
            fed.into_iter().filter(|queue| Workqueue(reading.value(queue)).is_in_use()).map(|queue| (queue, None));
        let owned = census.all(Role::Reconciler).filter_map(|(_, reconciler)| {
            Some((Workqueue::within(&reading.value(reconciler).get("Queue")?)?.0.place(), Some(reconciler.clone())))
        });
        let others =
            census.all(Role::Worker).chain(census.all(Role::Workqueue)).map(|(_, queue)| (queue.clone(), None));
        let present: Vec<(Place, Option<Place>)> = owned
            .chain(others)
            .chain(fed)
            .filter(|(queue, _)| !Workqueue(reading.value(queue)).is_shut_down())
            .collect();
        self.queues.retain(|known| present.iter().any(|(queue, _)| queue.at == known.parts.queue.at));
        for (place, reconciler) in present {
            let known = self.queues.iter().position(|known| known.parts.queue.at == place.at);
            // A queue is made before its controller and its workers start, and they have the better name for it.
            let is_settled = |at: usize| {
                let known = &self.queues[at];
                !known.name.starts_with(NAMELESS) && (known.reconciler.is_some() || reconciler.is_none())
            };
            if known.is_some_and(is_settled) {
                continue;
            }
            let name = name(reading, census, &place, reconciler.as_ref());
            if known.is_none() || name.is_some() {
                self.queues.retain(|known| known.parts.queue.at != place.at);
                let name = UniqueNames::beside(self.queues.iter().map(|other| &other.name))
                    .take(name.as_deref().unwrap_or(NAMELESS));
                let parts = QueueParts { queue: place, limiter: None, delayed: None };
                self.queues.push(KnownWorkqueue {
                    name,
                    parts,
                    reconciler,
                    searches_left: MOST_SEARCHES,
                    keys: BTreeMap::new(),
                });
            }
        }
        self.queues.sort_by(|a, b| a.name.cmp(&b.name));
    }
}

fn name(reading: &Reading<'_>, census: &Census, queue: &Place, reconciler: Option<&Place>) -> Option<String> {
    let of_controller = reconciler.and_then(|reconciler| reading.value(reconciler).get("Name")?.string());
    let of_worker = || {
        let mut calls = census.at(Role::Worker, queue.at).next()?.calls();
        let outermost = calls.rfind(|call| is_own(&call.function) && !call.function.contains(".gowrap"))?;
        Some(short(&outermost.function).to_owned())
    };
    of_controller.or_else(|| Workqueue(reading.value(queue)).name()).or_else(of_worker)
}

impl QueueParts {
    pub fn failures(&self, reading: &Reading<'_>) -> Option<HashMap<String, u32>> {
        failures::by_key(&reading.value(self.limiter.as_ref()?), MOST_FOLLOWED)
    }

    /// In the order in which they will be taken, and last those that have failed and are no longer in the queue.
    pub fn keys(
        &self,
        reading: &Reading<'_>,
        failures: Option<&HashMap<String, u32>>,
        date: SystemTime,
    ) -> Option<Vec<KeyState>> {
        let mut keys = Workqueue(reading.value(&self.queue)).keys(self.delayed.as_ref(), date)?;
        let mut failures: BTreeMap<&String, u32> =
            failures.into_iter().flatten().map(|(key, count)| (key, *count)).collect();
        keys.iter_mut().for_each(|state| state.failures = failures.remove(&state.key).unwrap_or(0));
        keys.extend(failures.into_iter().map(|(key, failures)| KeyState { failures, ..KeyState::absent(key.clone()) }));
        Some(keys)
    }
}

impl KnownWorkqueue {
    pub fn workers<'c>(&self, census: &'c Census) -> Vec<&'c Actor> {
        match &self.reconciler {
            Some(owner) => census.at(Role::Reconciler, owner.at).filter(|one| one.is_in("processNext")).collect(),
            None => census.at(Role::Worker, self.parts.queue.at).collect(),
        }
    }

    /// Looks for the rate limiter and the delayed keys, which client-go keeps outside the queue.
    fn find_parts(&mut self, reading: &Reading<'_>, census: &Census) {
        let at = self.parts.queue.at;
        if let Some(waiting_loop) = census.at(Role::Workqueue, at).find(|actor| actor.is_in("waitingLoop")) {
            let known = self.parts.delayed.take();
            self.parts.delayed = known.or_else(|| DelayedKeys::of(reading, waiting_loop, at));
            self.parts.delayed.iter_mut().for_each(|delayed| delayed.look_for_the_heap(reading, waiting_loop));
        }
        let worker = self.workers(census).into_iter().next();
        if let Some(worker) = worker.filter(|_| self.parts.limiter.is_none() && self.searches_left > 0) {
            self.searches_left -= 1;
            let of_controller = self.reconciler.as_ref().and_then(|reconciler| reading.value(reconciler).get("Queue"));
            let of_worker = worker.pointers(reading).flat_map(|pointer| {
                let as_a_wrapper = reading.program.structs_named(LIMITING_QUEUE).map(move |ty| Value {
                    reading,
                    ty: ty.clone(),
                    at: pointer,
                });
                as_a_wrapper.chain(wrappers::queues_in(reading, pointer))
            });
            let wrappers = of_controller.into_iter().chain(of_worker);
            let own = wrappers.filter(|outer| Workqueue::within(outer).is_some_and(|inner| inner.0.at == at));
            let mut layers = own.flat_map(|outer| wrappers::layers(&outer));
            self.parts.limiter = layers.find_map(|layer| Some(layer.get("rateLimiter")?.target()?.place()));
        }
    }

    /// None if there are too many keys to follow.
    fn changed_keys(
        &mut self,
        reading: &Reading<'_>,
        failures: Option<&HashMap<String, u32>>,
        size: usize,
        date: SystemTime,
    ) -> Option<Vec<KeyState>> {
        if size > MOST_FOLLOWED {
            self.keys.clear();
            return None;
        }
        // What cannot be read now shows at the next survey.
        let Some(keys) = self.parts.keys(reading, failures, date) else { return Some(Vec::new()) };
        let mut changed = Vec::new();
        let mut earlier = std::mem::take(&mut self.keys);
        for state in keys {
            changed.extend((earlier.remove(&state.key).as_ref() != Some(&state)).then(|| state.clone()));
            self.keys.insert(state.key.clone(), state);
        }
        changed.extend(earlier.into_keys().map(KeyState::absent));
        Some(changed)
    }

    pub fn read(&mut self, reading: &Reading<'_>, census: &Census, taken: Taken, date: SystemTime) -> WorkqueueState {
        reading.allow(STEPS);
        self.find_parts(reading, census);
        reading.allow(STEPS);
        let queue = Workqueue(reading.value(&self.parts.queue));
        let counts = queue.counts(date);
        let waiting = counts.map(|counts| counts.waiting);
        let delayed = counts.and_then(|counts| counts.delayed).or_else(|| self.parts.delayed.as_ref()?.count(reading));
        let in_work = queue.in_work().and_then(|keys| keys.length());
        let failures = self.parts.failures(reading);
        let size = [waiting, delayed, in_work].into_iter().flatten().sum();
        let workers = self.workers(census);
        let allowed =
            self.reconciler.as_ref().and_then(|owner| reading.value(owner).get("MaxConcurrentReconciles")?.count());
        let counted = Some(workers.len()).filter(|found| *found > 0 && Some(*found) >= in_work);
        let is_plausible = |total: &u64| *total < 1 << 48;
        WorkqueueState {
            name: self.name.clone(),
            id: queue.0.at,
            found_workers: workers.len(),
            idle_workers: workers.iter().filter(|worker| worker.is_idle()).count(),
            worker_stops: workers.iter().map(|worker| u32::from(worker.new_stops)).sum(),
            turn: queue.turn(),
            turns: taken.turns,
            is_controller_runtimes: self.reconciler.is_some() || queue.is_controller_runtimes(),
            waiting,
            delayed,
            in_work,
            workers: allowed.or(counted),
            lowest: counts.and_then(|counts| counts.lowest),
            earliest_add: queue.earliest_add().filter(|_| waiting > Some(0)),
            earliest_start: queue.taken(MOST_IN_WORK).unwrap_or_default().into_iter().min_by_key(|(_, at)| *at),
            failures: failures.as_ref().map(Failures::of),
            adds: queue.adds().filter(is_plausible),
            done: queue.done().filter(is_plausible),
            busy_workers: workers
                .into_iter()
                .filter(|worker| !worker.is_idle())
                .take(MOST_SHOWN)
                .map(Actor::state)
                .collect(),
            changed_keys: self.changed_keys(reading, failures.as_ref(), size, date),
            takes: taken.takes,
        }
    }
}
