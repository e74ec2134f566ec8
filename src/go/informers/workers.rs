//! The workqueues with their workers, from look to look.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

use super::census::{Actor, Census, Role};
use super::failures::Failures;
use super::listener::unique;
use super::pace::Pace;
use super::workqueue::{Standing, Workqueue};
use crate::controller::ControllerStats;
use crate::go::runtime::{Place, Reading};
use crate::go::stacks::{is_own, short};
use crate::go::starvation::Starvation;
use crate::informer::InHand;
use crate::inspect::api::GoWorker;
use crate::support::meter::{Flow, Gauge};

const STEPS: u64 = 10_000_000;
const MOST_IN_WORK: usize = 1000;
/// How many of one controller's workers are shown.
const MOST_SHOWN: usize = 20;
/// The looks over which it counts how busy a controller is.
const LOOKS: usize = 16;
const NAMELESS: &str = "unnamed";

pub(super) struct Queue {
    pub name: String,
    pub place: Place,
    /// The controller-runtime controller that it belongs to.
    reconciler: Option<Place>,
    trend: Gauge,
    adds: Option<Pace>,
    done: Option<Pace>,
    starvation: Starvation,
    /// Whether a key was in work at each of the last looks, the newest first.
    was_busy: VecDeque<bool>,
}

#[derive(Default)]
pub(super) struct Workers {
    pub queues: Vec<Queue>,
}

impl Workers {
    pub fn name_of(&self, queue: u64) -> Option<&str> {
        self.queues.iter().find(|known| known.place.at == queue).map(|known| known.name.as_str())
    }

    /// Takes in the queues that have appeared, and drops those that are gone.
    pub fn follow(&mut self, reading: &Reading<'_>, census: &Census, now: Duration) {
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
                self.queues.push(Queue::new(name, place, reconciler, now));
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

impl Queue {
    fn new(name: String, place: Place, reconciler: Option<Place>, now: Duration) -> Self {
        let trend = Gauge::new(now);
        Self {
            name,
            place,
            reconciler,
            trend,
            adds: None,
            done: None,
            starvation: Starvation::default(),
            was_busy: VecDeque::new(),
        }
    }

    /// What cannot be read just now is `None`.
    pub fn read(
        &mut self,
        reading: &Reading<'_>,
        census: &Census,
        now: Duration,
        date: SystemTime,
    ) -> (ControllerStats, Vec<GoWorker>) {
        reading.allow(STEPS);
        let queue = Workqueue(reading.value(&self.place));
        let counts = queue.counts(date);
        let depth = counts.map(|counts| counts.waiting);
        depth.into_iter().for_each(|depth| self.trend.set(now, depth));
        let in_work = queue.in_work().and_then(|keys| keys.length());
        let workers: Vec<&Actor> = match &self.reconciler {
            Some(owner) => census.at(Role::Reconciler, owner.at).filter(|one| one.is_in("processNext")).collect(),
            None => census.at(Role::Worker, self.place.at).collect(),
        };
        let allowed = self.reconciler.as_ref().and_then(|owner| reading.value(owner).get("MaxConcurrentReconciles"));
        let counted = Some(workers.len()).filter(|found| *found > 0 && Some(*found) >= in_work);
        let since = |then: SystemTime| date.duration_since(then).unwrap_or_default();
        let started = queue.times(Standing::InWork, MOST_IN_WORK).unwrap_or_default();
        let longest = started.into_iter().min_by_key(|(_, at)| *at).map(|(key, at)| InHand { key, elapsed: since(at) });
        let limiter = self.reconciler.as_ref().and_then(|owner| reading.value(owner).get("RateLimiter"));
        let failures = queue.0.get("rateLimiter").or(limiter).and_then(|limiter| Failures::of(&limiter));
        self.was_busy.truncate(LOOKS - 1);
        self.was_busy.push_front(in_work > Some(0));
        let mut stats = ControllerStats {
            name: self.name.clone(),
            depth,
            trend: self.trend.history(now),
            oldest: queue.earliest_add().filter(|_| depth > Some(0)).map(since),
            delayed: counts.and_then(|counts| counts.delayed),
            workers: allowed.and_then(|allowed| allowed.count()).or(counted),
            in_work,
            busy: Some(self.was_busy.iter().filter(|busy| **busy).count() as f64 / self.was_busy.len() as f64),
            longest,
            open_failures: failures.as_ref().map(|failures| failures.sum),
            failing: failures.and_then(|failures| failures.worst),
            adds: flow(&mut self.adds, now, queue.adds()),
            reconciles: flow(&mut self.done, now, queue.done()),
            ..ControllerStats::default()
        };
        if let Some((counts, done)) = counts.zip(stats.reconciles.as_ref()) {
            stats.starved = self.starvation.look(now, counts.lowest, done.total, stats.workers.unwrap_or(1));
        }
        let busy = workers.into_iter().filter(|worker| !worker.is_idle()).take(MOST_SHOWN);
        (stats, busy.map(|worker| GoWorker { controller: self.name.clone(), stack: worker.stack() }).collect())
    }
}

fn flow(pace: &mut Option<Pace>, now: Duration, total: Option<u64>) -> Option<Flow> {
    let total = total.filter(|total| *total < 1 << 48)?;
    let pace = pace.get_or_insert_with(|| Pace::new(now, total));
    pace.add(now, total.saturating_sub(pace.total()));
    Some(pace.flow(now))
}
