//! Finding the workers that are at work. One that waits for a key is in the queue's own code, and is known by that.
//!
//! A worker has to keep its key until it calls `Done`. So where a queue has more keys in work than busy workers, the
//! goroutines are searched for those keys.

use std::collections::{BTreeMap, HashMap, HashSet};

use kinformer_go_runtime::{Place, Reading};

use crate::census::{Actor, Census, Role};
use crate::held_queues;
use crate::workqueue::Workqueue;

const STEPS: u64 = 5_000_000;
/// How many structs one survey may search for queues. The goroutines that are left have their turn at the next.
const MOST_STRUCTS: usize = 4000;
const MOST_CANDIDATES: usize = 512;
/// A quick worker can change its key between two reads, so a search is repeated this often. After that, it is made at
/// one survey of so many.
const EAGER_TRIES: u32 = 8;
const RARELY: u32 = 16;
const HITS_TO_PASS: u32 = 16;
const LEAST_MISSES_TO_FAIL: u32 = 3;

#[derive(Default)]
pub(crate) struct WorkerSearch {
    /// The queues that some goroutine holds, by their addresses.
    candidates: BTreeMap<u64, Place>,
    /// By id, whether a goroutine has been searched for queues. Most new ones end before their second survey.
    goroutines: HashMap<u64, bool>,
    /// By queue, at how many surveys in a row it has had keys in work that no known worker has.
    unexplained: HashMap<u64, u32>,
    /// By id, the workers that were found by their keys only lately.
    on_trial: HashMap<u64, Trial>,
}

/// A frame can also have an old copy of a key, as that of the goroutine which has added it. So a goroutine stays a worker
/// only if it goes on to have the queue's keys.
struct Trial {
    queue: Place,
    /// At how many surveys it has had a key that was in work, and at how many it has not.
    hits: u32,
    misses: u32,
}

impl WorkerSearch {
    /// Gives the goroutines that it finds their role. `known` are the queues that are found in other ways.
    pub fn run(&mut self, reading: &Reading<'_>, census: &mut Census, known: Vec<Place>) {
        self.find_candidates(reading, census);
        self.on_trial.retain(|id, trial| trial.goes_on(reading, census, *id));
        let mut queues = self.candidates.clone();
        queues.extend(known.into_iter().map(|queue| (queue.at, queue)));
        let of_controller_runtime: HashSet<u64> = census
            .all(Role::Reconciler)
            .filter_map(|(_, owner)| Some(Workqueue::within(&reading.value(owner).get("Queue")?)?.0.at))
            .collect();
        let mut earlier = std::mem::take(&mut self.unexplained);
        for queue in queues.into_values().filter(|queue| !of_controller_runtime.contains(&queue.at)) {
            reading.allow(STEPS);
            let busy = census.at(Role::Worker, queue.at).filter(|worker| !worker.is_idle()).count();
            let missing = keys_in_work(reading, &queue).saturating_sub(busy);
            if missing == 0 {
                continue;
            }
            let tries = earlier.remove(&queue.at).unwrap_or(0);
            self.unexplained.insert(queue.at, tries.wrapping_add(1));
            if tries < EAGER_TRIES || tries.is_multiple_of(RARELY) {
                for id in holders(reading, census, &queue).into_iter().take(missing) {
                    census.set_worker(reading, id, Some(queue.clone()));
                    self.on_trial.insert(id, Trial { queue: queue.clone(), hits: 0, misses: 0 });
                }
            }
        }
    }

    fn find_candidates(&mut self, reading: &Reading<'_>, census: &Census) {
        let earlier = std::mem::take(&mut self.goroutines);
        let mut seen = HashSet::new();
        let may_hold_one = |actor: &&Actor| !actor.has_a_job() || actor.job(Role::Worker).is_some();
        for actor in census.actors().filter(may_hold_one) {
            let state = earlier.get(&actor.goroutine.id).copied();
            let is_due = (state == Some(false) || earlier.is_empty()) && seen.len() < MOST_STRUCTS;
            if is_due && self.candidates.len() < MOST_CANDIDATES {
                reading.allow(STEPS);
                self.candidates
                    .extend(held_queues::of(reading, actor, &mut seen).into_iter().map(|queue| (queue.at, queue)));
            }
            self.goroutines.insert(actor.goroutine.id, is_due || state == Some(true));
        }
        reading.allow(STEPS);
        self.candidates.retain(|_, queue| Workqueue(reading.value(queue)).is_in_use());
    }
}

impl Trial {
    fn goes_on(&mut self, reading: &Reading<'_>, census: &mut Census, id: u64) -> bool {
        let Some(actor) = census.actor(id) else { return false };
        reading.forget();
        reading.allow(STEPS);
        let marks = Workqueue(reading.value(&self.queue)).marks_of_the_keys_in_work().unwrap_or_default();
        let has_a_key = key_of(reading, actor, &marks).is_some();
        // An old copy can be of a key that stays in work, so having that one for long proves nothing.
        self.hits += u32::from(has_a_key && (actor.new_stops > 0 || actor.parked_for().is_zero()));
        self.misses += u32::from(!has_a_key);
        // While it waits for a key, its own frames say on which queue.
        let is_over = actor.is_idle() || (self.misses >= LEAST_MISSES_TO_FAIL && self.misses > self.hits);
        if is_over {
            census.set_worker(reading, id, None);
        }
        !is_over && self.hits < HITS_TO_PASS
    }
}

/// The first of these keys that a goroutine has in its frames.
fn key_of<'a>(reading: &Reading<'_>, actor: &Actor, marks: &'a [Vec<u64>]) -> Option<&'a Vec<u64>> {
    let words: HashSet<u64> = actor.own_words(reading).collect();
    marks.iter().find(|mark| mark.iter().all(|word| words.contains(word)))
}

fn keys_in_work(reading: &Reading<'_>, queue: &Place) -> usize {
    Workqueue(reading.value(queue)).in_work().and_then(|keys| keys.length()).unwrap_or(0)
}

/// The ids of the goroutines without a job that have one of the queue's keys in work, the likeliest first.
fn holders(reading: &Reading<'_>, census: &Census, queue: &Place) -> Vec<u64> {
    reading.forget();
    let marks = Workqueue(reading.value(queue)).marks_of_the_keys_in_work().unwrap_or_default();
    let started_at = |actor: &Actor| actor.goroutine.started_at(reading);
    let colleagues: HashSet<u64> = census.at(Role::Worker, queue.at).filter_map(started_at).collect();
    let mut found = Vec::new();
    // Workers are started after whatever has made the queue.
    for actor in census.actors().rev().filter(|actor| !actor.has_a_job()) {
        reading.allow(STEPS);
        let Some(mark) = key_of(reading, actor, &marks) else { continue };
        let is_a_colleague = started_at(actor).is_some_and(|at| colleagues.contains(&at));
        let holds_the_queue =
            held_queues::of(reading, actor, &mut HashSet::new()).iter().any(|held| held.at == queue.at);
        // A small number or a constant text can be in any frame.
        let is_unmistakable = mark.iter().any(|word| actor.goroutine.is_near(*word));
        if holds_the_queue || (is_a_colleague && is_unmistakable) {
            found.push((!is_a_colleague, actor.goroutine.id));
        }
    }
    found.sort_by_key(|(is_a_stranger, _)| *is_a_stranger);
    found.into_iter().map(|(_, id)| id).collect()
}
