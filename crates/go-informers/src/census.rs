//! Which goroutine runs what.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::layout::{CACHES, CONTROLLER, LISTENER, QUEUES, RECONCILER, REFLECTOR, SHARED};
use crate::names;
use crate::sights::{self, Sight};
use crate::survey::GoroutineState;
use crate::workqueue::Workqueue;
use kinformer_go_runtime::{Call, Frame, Goroutine, Goroutines, Place, Program, Reading, Scheduling, Value};

/// A goroutine that has not moved is looked at anew in one round of so many.
const ROUNDS: u64 = 16;
const MOST_SHOWN: usize = 200;
const MOST_STARTERS: usize = 8;
const LEAST_STARTED: usize = 20;
const STEPS_A_GOROUTINE: u64 = 500_000;
const STEPS_FOR_THE_LIST: u64 = 20_000_000;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Shared,
    Controller,
    Reflector,
    Listener,
    /// It keeps a workqueue going.
    Workqueue,
    /// It takes keys from one of client-go's workqueues.
    Worker,
    /// It belongs to a controller-runtime controller.
    Reconciler,
    /// It runs controller-runtime's informers.
    Caches,
}

/// By what a role is known: a function with one of these in its name, whose frame points at one of these structs.
struct Sign {
    role: Role,
    functions: &'static [&'static str],
    /// Each with the interfaces that are always set in it.
    structs: &'static [(&'static str, &'static [&'static str])],
}

const SIGNS: [Sign; 8] = [
    Sign {
        role: Role::Shared,
        functions: &["(*sharedIndexInformer).Run"],
        structs: &[(SHARED, &["indexer", "controller"])],
    },
    Sign {
        role: Role::Controller,
        functions: &["(*controller).processLoop", "(*controller).Run"],
        structs: &[(CONTROLLER, &["config.Queue", "clock"])],
    },
    Sign {
        role: Role::Reflector,
        functions: &["(*Reflector).Run", "(*Reflector).ListAndWatch"],
        structs: &[(REFLECTOR, &["store", "clock"])],
    },
    Sign { role: Role::Listener, functions: &["(*processorListener).run"], structs: &[(LISTENER, &["handler"])] },
    Sign {
        role: Role::Workqueue,
        functions: &[").waitingLoop", ").updateUnfinishedWorkLoop", "(*priorityqueue)."],
        structs: QUEUES,
    },
    // A worker that is at work is found by `worker_search.rs`.
    Sign {
        role: Role::Worker,
        functions: &["(*Type).Get", "(*Typed).Get", "(*Type).Done", "(*Typed).Done"],
        structs: QUEUES,
    },
    Sign {
        role: Role::Reconciler,
        functions: &["controller.(*Controller).processNextWorkItem", "controller.(*Controller).Start"],
        structs: &[(RECONCILER, &["Do", "Queue"])],
    },
    Sign { role: Role::Caches, functions: &["(*Informers).Start"], structs: &[(CACHES, &["mapper", "paramCodec"])] },
];

/// A goroutine, and what it was last seen to do.
pub(crate) struct Actor {
    pub goroutine: Goroutine,
    /// Innermost first, each with its calls. Without a job or a wait of interest, only the user's own are kept.
    frames: Vec<(Frame, Arc<[Call]>)>,
    /// Its stack could not be read, so the frames are from earlier.
    is_unread: bool,
    /// Each with the time since which it has been seen.
    sights: Vec<(Sight, Instant)>,
    jobs: Vec<(Role, Place)>,
    /// Its count of stops, and since when that has been the same.
    stops: Option<(u8, Instant)>,
    /// By how much that count has risen since the last census.
    pub new_stops: u8,
    has_a_timer: bool,
    is_idle: bool,
    /// An address in the `go` statement that has started it.
    started_at: Option<u64>,
}

pub(crate) struct Census {
    pub goroutines: Arc<Goroutines>,
    actors: BTreeMap<u64, Actor>,
    round: u64,
    /// The goroutines that work on the struct at an address.
    by_subject: HashMap<u64, Vec<u64>>,
}

impl Census {
    pub fn new(goroutines: Goroutines) -> Self {
        Self { goroutines: Arc::new(goroutines), actors: BTreeMap::new(), round: 0, by_subject: HashMap::new() }
    }

    pub fn take(&mut self, reading: &Reading<'_>) -> Option<()> {
        reading.allow(STEPS_FOR_THE_LIST);
        let alive = self.goroutines.all(reading)?;
        let mut known = std::mem::take(&mut self.actors);
        self.round += 1;
        for goroutine in alive {
            reading.allow(STEPS_A_GOROUTINE);
            let is_due = goroutine.id.wrapping_add(self.round).is_multiple_of(ROUNDS);
            let mut actor = match known.remove(&goroutine.id) {
                Some(actor) if actor.goroutine == goroutine && !is_due && !actor.may_have_moved() => actor,
                earlier => self.examine(reading, goroutine, earlier, is_due),
            };
            if actor.is_followed() {
                actor.count_stops(reading);
            }
            self.actors.insert(actor.goroutine.id, actor);
        }
        self.index();
        Some(())
    }

    fn index(&mut self) {
        self.by_subject.clear();
        for (id, actor) in &self.actors {
            for (_, place) in &actor.jobs {
                let ids = self.by_subject.entry(place.at).or_default();
                ids.extend((ids.last() != Some(id)).then_some(id));
            }
        }
    }

    /// Makes a goroutine a worker of this queue, or of none.
    pub fn set_worker(&mut self, reading: &Reading<'_>, id: u64, queue: Option<Place>) {
        let Some(mut actor) = self.actors.remove(&id) else { return };
        actor.jobs.retain(|(role, _)| *role != Role::Worker);
        actor.jobs.extend(queue.map(|queue| (Role::Worker, queue)));
        let actor = self.examine(reading, actor.goroutine.clone(), Some(actor), false);
        self.actors.insert(id, actor);
        self.index();
    }

    fn examine(&self, reading: &Reading<'_>, goroutine: Goroutine, earlier: Option<Actor>, anew: bool) -> Actor {
        let earlier = earlier.unwrap_or_else(|| Actor {
            started_at: goroutine.started_at(reading),
            goroutine: goroutine.clone(),
            frames: Vec::new(),
            is_unread: true,
            sights: Vec::new(),
            jobs: Vec::new(),
            stops: None,
            new_stops: 0,
            has_a_timer: false,
            is_idle: false,
        });
        let read = self.goroutines.stack(reading.program, &goroutine).and_then(|(goroutine, stack)| {
            let named = |frame: Frame| reading.program.calls_at(frame.address).map(|calls| (frame, calls));
            Some((goroutine, stack.frames.into_iter().map(named).collect::<Option<Vec<_>>>()?))
        });
        let Some((goroutine, mut frames)) = read else {
            return Actor { goroutine, is_unread: true, is_idle: false, ..earlier };
        };
        let mut jobs = Vec::new();
        for sign in &SIGNS {
            let mut marked = frames.iter().filter(|(_, calls)| sign.marks(calls)).peekable();
            // A worker stays one, whatever its functions are called.
            if marked.peek().is_none() && sign.role != Role::Worker {
                continue;
            }
            let had = earlier.job(sign.role).cloned();
            let found = (had.is_none() || anew).then(|| marked.find_map(|(frame, _)| sign.subject(reading, frame)));
            jobs.extend(found.flatten().or(had).map(|place| (sign.role, place)));
        }
        let since = |sight: Sight| {
            earlier.sights.iter().find(|(had, _)| *had == sight).copied().unwrap_or((sight, Instant::now()))
        };
        let calls = frames.iter().flat_map(|(_, calls)| calls.iter());
        let sights: Vec<_> = sights::of(calls, goroutine.scheduling()).into_iter().map(since).collect();
        let is_idle = goroutine.scheduling() != Scheduling::Running
            && names::awaits_work(frames.iter().flat_map(|(_, calls)| calls.iter()));
        let mut actor = Actor { goroutine, frames: Vec::new(), is_unread: false, is_idle, sights, jobs, ..earlier };
        if actor.is_followed() {
            actor.frames = frames;
            actor.has_a_timer = actor.goroutine.waits_on_a_timer(reading) || actor.has_a_deadline(reading);
        } else {
            frames.retain(|(_, calls)| calls.iter().any(|call| names::is_own(&call.function)));
            frames.shrink_to_fit();
            actor.frames = frames;
        }
        actor
    }

    /// How many goroutines there are.
    pub fn len(&self) -> usize {
        self.actors.len()
    }

    /// The `go` statements that have started the most goroutines, each with their number.
    pub fn starters(&self, program: &Program) -> Vec<(Call, usize)> {
        let mut numbers = BTreeMap::<u64, usize>::new();
        self.actors().filter_map(|actor| actor.started_at).for_each(|at| *numbers.entry(at).or_default() += 1);
        let mut numbers: Vec<_> = numbers.into_iter().filter(|(_, number)| *number >= LEAST_STARTED).collect();
        numbers.sort_by_key(|(_, number)| std::cmp::Reverse(*number));
        let named = |(at, number): (u64, usize)| Some((program.calls_at(at)?.first()?.clone(), number));
        numbers.into_iter().take(MOST_STARTERS).filter_map(named).collect()
    }

    /// Oldest first.
    pub fn actors(&self) -> impl DoubleEndedIterator<Item = &Actor> {
        self.actors.values()
    }

    pub fn actor(&self, id: u64) -> Option<&Actor> {
        self.actors.get(&id)
    }

    /// The goroutines of which this is seen, each with the time for which it has been.
    pub fn sighted(&self, sight: Sight) -> impl Iterator<Item = (&Actor, Duration)> {
        self.actors()
            .filter_map(move |actor| Some((actor, actor.sights.iter().find(|(has, _)| *has == sight)?.1.elapsed())))
    }

    /// The goroutines in a role, oldest first, each with what it works on.
    pub fn all(&self, role: Role) -> impl Iterator<Item = (&Actor, &Place)> {
        self.actors.values().filter_map(move |actor| Some((actor, actor.job(role)?)))
    }

    /// The goroutine that takes the deltas of the `cache.controller` at this address.
    pub fn process_loop(&self, controller: u64) -> Option<&Actor> {
        self.at(Role::Controller, controller).find(|actor| actor.is_in("processLoop"))
    }

    /// The goroutines that have this role for the struct at an address.
    pub fn at(&self, role: Role, address: u64) -> impl Iterator<Item = &Actor> {
        let actors = self.by_subject.get(&address).into_iter().flatten().filter_map(|id| self.actors.get(id));
        actors.filter(move |actor| actor.job(role).is_some_and(|place| place.at == address))
    }
}

impl Sign {
    fn marks(&self, calls: &[Call]) -> bool {
        let is_marked = |call: &Call| self.functions.iter().any(|part| call.function.contains(part));
        // `ListAndWatch` starts helpers, such as the one for resyncs, whose ids can be lower than its own goroutine's.
        let is_a_helper =
            |call: &Call| call.function.split_once(").ListAndWatch").is_some_and(|(_, rest)| rest.contains('.'));
        calls.iter().any(|call| is_marked(call) && !is_a_helper(call) && !call.function.starts_with("runtime."))
    }

    fn subject(&self, reading: &Reading<'_>, frame: &Frame) -> Option<Place> {
        let candidate = |at: u64| {
            self.structs.iter().find_map(|(name, required)| {
                let values = reading.program.structs_named(name).map(|ty| Value { reading, ty: ty.clone(), at });
                values.filter(|value| value.is_genuine(required)).find_map(|value| match self.role {
                    Role::Workqueue | Role::Worker => Some(Workqueue::within(&value)?.0.place()),
                    _ => Some(value.place()),
                })
            })
        };
        frame.pointers(reading).into_iter().find_map(candidate)
    }
}

impl Actor {
    pub fn has_a_job(&self) -> bool {
        !self.jobs.is_empty()
    }

    fn is_followed(&self) -> bool {
        self.has_a_job() || self.sights.iter().any(|(sight, _)| matches!(sight, Sight::Locked | Sight::AwaitsSync))
    }

    /// Whether it is in a `select` of the user's, who holds the cancel function of a context that has a deadline.
    fn has_a_deadline(&self, reading: &Reading<'_>) -> bool {
        let mut written = self.calls().skip_while(|call| call.function.starts_with("runtime."));
        let is_a_cancel_function = |word: u64| {
            let code = reading.word(word, 0).filter(|code| reading.program.is_code(*code));
            let calls = code.and_then(|code| reading.program.calls_at(code));
            calls.is_some_and(|calls| calls.iter().any(|call| call.function.starts_with("context.WithDeadline")))
        };
        self.is_in("runtime.selectgo")
            && written.next().is_some_and(|call| names::is_own(&call.function))
            && self.own_words(reading).filter(|word| self.goroutine.is_near(*word)).any(is_a_cancel_function)
    }

    fn count_stops(&mut self, reading: &Reading<'_>) {
        let stops = self.goroutine.stops(reading);
        self.new_stops = stops.zip(self.stops).map_or(0, |(now, (before, _))| now.wrapping_sub(before));
        let is_still_parked = self.new_stops == 0 && self.goroutine.scheduling() == Scheduling::Waiting;
        self.stops = self.stops.filter(|_| is_still_parked).or(stops.map(|stops| (stops, Instant::now())));
    }

    /// For how long it has been seen not to run at all.
    pub fn parked_for(&self) -> Duration {
        self.stops.map(|(_, since)| since.elapsed()).unwrap_or_default()
    }

    /// All the words in the frames of the user's functions.
    pub fn own_words(&self, reading: &Reading<'_>) -> impl Iterator<Item = u64> {
        let own = self.frames.iter().filter(|(_, calls)| calls.iter().any(|call| names::is_own(&call.function)));
        own.flat_map(|(frame, _)| frame.words(reading))
    }

    pub fn job(&self, role: Role) -> Option<&Place> {
        self.jobs.iter().find(|(has, _)| *has == role).map(|(_, place)| place)
    }

    /// A busy goroutine's stack can change while its PC and SP stay the same.
    fn may_have_moved(&self) -> bool {
        self.is_unread
            || self.goroutine.scheduling() == Scheduling::Running
            || (!self.jobs.is_empty() && !self.is_idle())
    }

    /// Innermost first.
    pub fn calls(&self) -> impl DoubleEndedIterator<Item = &Call> {
        self.frames.iter().flat_map(|(_, calls)| calls.iter())
    }

    /// The words in its frames that may point at something, from the innermost frame outwards.
    pub fn pointers(&self, reading: &Reading<'_>) -> impl Iterator<Item = u64> {
        let written =
            self.frames.iter().filter(|(_, calls)| !calls.iter().all(|call| names::is_standard(&call.function)));
        written.flat_map(|(frame, _)| frame.pointers(reading))
    }

    pub fn is_in(&self, function: &str) -> bool {
        self.calls().any(|call| call.function.contains(function))
    }

    /// Whether it waits for its next event or key.
    pub fn is_idle(&self) -> bool {
        self.is_idle
    }

    /// Whether it is parked, in a function with one of these in its name.
    pub fn waits_in(&self, functions: &[&str]) -> bool {
        !self.is_unread
            && self.goroutine.scheduling() == Scheduling::Waiting
            && functions.iter().any(|function| self.is_in(function))
    }

    pub fn state(&self) -> GoroutineState {
        let frames = self.frames.iter().filter(|_| !self.is_unread).take(MOST_SHOWN).map(|(_, calls)| calls.clone());
        match self.is_idle() {
            true => GoroutineState::Idle,
            false => GoroutineState::Busy {
                frames: frames.collect(),
                scheduling: self.goroutine.scheduling(),
                parked_for: self.parked_for(),
                has_a_timer: self.has_a_timer,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_goroutines_that_a_reflector_starts_are_not_the_reflector() {
        let sign = SIGNS.iter().find(|sign| sign.role == Role::Reflector).unwrap();
        let marks = |method: &str| {
            let function = format!("k8s.io/client-go/tools/cache.(*Reflector).{method}");
            sign.marks(&[Call { function, file: String::new(), line: 1 }])
        };
        assert!(["Run", "RunWithContext.func1", "ListAndWatch", "ListAndWatchWithContext"].map(marks) == [true; 4]);
        assert!(["ListAndWatch.gowrap1", "ListAndWatch.func1.2", "startResync"].map(marks) == [false; 3]);
    }
}
