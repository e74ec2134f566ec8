//! The workqueues with their workers, from survey to survey.

use std::time::SystemTime;

use kinformer_go_runtime::{Place, Reading};

use crate::answers::KeyStanding;
use crate::census::{Actor, Census, Role};
use crate::names::{is_own, short, unique};
use crate::survey::{Failures, WorkqueueState};
use crate::workqueue::Workqueue;

const STEPS: u64 = 10_000_000;
const MOST_IN_WORK: usize = 1000;
/// How many of one controller's workers are shown.
const MOST_SHOWN: usize = 20;
const NAMELESS: &str = "unnamed";

pub(crate) struct KnownWorkqueue {
    pub name: String,
    pub place: Place,
    /// The controller-runtime controller that it belongs to.
    reconciler: Option<Place>,
}

#[derive(Default)]
pub(crate) struct Workers {
    pub queues: Vec<KnownWorkqueue>,
}

impl Workers {
    pub fn name_of(&self, queue: u64) -> Option<&str> {
        self.queues.iter().find(|known| known.place.at == queue).map(|known| known.name.as_str())
    }

    /// Takes in the queues that have appeared, and drops those that are gone.
    pub fn follow(&mut self, reading: &Reading<'_>, census: &Census) {
        reading.allow(STEPS);
        let owned = census.all(Role::Reconciler).filter_map(|(_, reconciler)| {
            Some((Workqueue::within(&reading.value(reconciler).get("Queue")?)?.0.place(), Some(reconciler.clone())))
        });
        let others =
            census.all(Role::Worker).chain(census.all(Role::Workqueue)).map(|(_, queue)| (queue.clone(), None));
        let present: Vec<(Place, Option<Place>)> =
            owned.chain(others).filter(|(queue, _)| !Workqueue(reading.value(queue)).is_shut_down()).collect();
        self.queues.retain(|known| present.iter().any(|(queue, _)| queue.at == known.place.at));
        for (place, reconciler) in present {
            let known = self.queues.iter().position(|known| known.place.at == place.at);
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
                self.queues.retain(|known| known.place.at != place.at);
                let is_taken = |name: &str| self.queues.iter().any(|other| other.name == name);
                let name = unique(name.as_deref().unwrap_or(NAMELESS), is_taken);
                self.queues.push(KnownWorkqueue { name, place, reconciler });
            }
        }
        self.queues.sort_by(|a, b| a.name.cmp(&b.name));
    }
}

fn name(reading: &Reading<'_>, census: &Census, queue: &Place, reconciler: Option<&Place>) -> Option<String> {
    let of_controller = reconciler.and_then(|reconciler| reading.value(reconciler).get("Name")?.string());
    let of_worker = || {
        let calls = census.at(Role::Worker, queue.at).next()?.calls();
        let outermost = calls.filter(|call| is_own(&call.function) && !call.function.contains(".gowrap")).last()?;
        Some(short(&outermost.function).to_owned())
    };
    of_controller.or_else(|| Workqueue(reading.value(queue)).name()).or_else(of_worker)
}

impl KnownWorkqueue {
    pub fn read(&self, reading: &Reading<'_>, census: &Census, date: SystemTime) -> WorkqueueState {
        reading.allow(STEPS);
        let queue = Workqueue(reading.value(&self.place));
        let counts = queue.counts(date);
        let waiting = counts.map(|counts| counts.waiting);
        let in_work = queue.in_work().and_then(|keys| keys.length());
        let workers: Vec<&Actor> = match &self.reconciler {
            Some(owner) => census.at(Role::Reconciler, owner.at).filter(|one| one.is_in("processNext")).collect(),
            None => census.at(Role::Worker, self.place.at).collect(),
        };
        let of_its_controller = |field: &str| reading.value(self.reconciler.as_ref()?).get(field);
        let counted = Some(workers.len()).filter(|found| *found > 0 && Some(*found) >= in_work);
        let started = queue.times(KeyStanding::InWork, MOST_IN_WORK).unwrap_or_default();
        let limiter = queue.0.get("rateLimiter").or_else(|| of_its_controller("RateLimiter"));
        let is_plausible = |total: &u64| *total < 1 << 48;
        WorkqueueState {
            name: self.name.clone(),
            id: self.place.at,
            waiting,
            delayed: counts.and_then(|counts| counts.delayed),
            in_work,
            workers: of_its_controller("MaxConcurrentReconciles").and_then(|allowed| allowed.count()).or(counted),
            lowest: counts.and_then(|counts| counts.lowest),
            earliest_add: queue.earliest_add().filter(|_| waiting > Some(0)),
            earliest_start: started.into_iter().min_by_key(|(_, at)| *at),
            failures: limiter.and_then(|limiter| Failures::of(&limiter)),
            adds: queue.adds().filter(is_plausible),
            done: queue.done().filter(is_plausible),
            busy_workers: workers
                .into_iter()
                .filter(|worker| !worker.is_idle())
                .take(MOST_SHOWN)
                .map(Actor::state)
                .collect(),
        }
    }
}
