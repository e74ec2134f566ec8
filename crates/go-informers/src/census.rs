//! Which goroutine runs what.

use std::collections::BTreeMap;

use crate::layout::{
    CACHES, CONTROLLER, DELAYING_QUEUE, LIMITING_QUEUE, LISTENER, OLD_QUEUE, PRIORITY_QUEUE, QUEUE, RECONCILER,
    REFLECTOR, SHARED,
};
use crate::names::{self, is_standard};
use crate::survey::GoroutineState;
use crate::workqueue::Workqueue;
use kinformer_go_runtime::{Call, Frame, Goroutine, Goroutines, Place, Reading, Value};

/// A goroutine that has not moved is looked at anew in one round of so many.
const ROUNDS: u64 = 16;
const STEPS_A_GOROUTINE: u64 = 500_000;
const STEPS_FOR_THE_LIST: u64 = 20_000_000;
/// Where a goroutine waits for work.
const IDLE: [&str; 5] =
    ["(*processorListener).run", "FIFO).Pop", "queue.(*Type).Get", "queue.(*Typed).Get", "(*priorityqueue).Get"];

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

const QUEUES: &[(&str, &[&str])] = &[
    (QUEUE, &["queue", "clock"]),
    (OLD_QUEUE, &["metrics", "clock"]),
    (PRIORITY_QUEUE, &["metrics", "rateLimiter"]),
    (DELAYING_QUEUE, &["clock", "heartbeat"]),
    (LIMITING_QUEUE, &["rateLimiter"]),
];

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
    Sign { role: Role::Reflector, functions: &["(*Reflector).Run"], structs: &[(REFLECTOR, &["store", "clock"])] },
    Sign { role: Role::Listener, functions: &["(*processorListener).run"], structs: &[(LISTENER, &["handler"])] },
    Sign {
        role: Role::Workqueue,
        functions: &[").waitingLoop", ").updateUnfinishedWorkLoop", "(*priorityqueue)."],
        structs: QUEUES,
    },
    // A worker that is at work is in the user's own function, which by custom has such a name.
    Sign { role: Role::Worker, functions: &["(*Type).Get", "(*Typed).Get", "rocessNext", "orker"], structs: QUEUES },
    Sign {
        role: Role::Reconciler,
        functions: &["controller.(*Controller).processNextWorkItem", "controller.(*Controller).Start"],
        structs: &[(RECONCILER, &["Do", "Queue"])],
    },
    Sign { role: Role::Caches, functions: &["(*Informers).Start"], structs: &[(CACHES, &["mapper", "paramCodec"])] },
];

/// A goroutine, and what it was last seen to do.
pub(crate) struct Actor {
    goroutine: Goroutine,
    /// Empty unless it has a job.
    frames: Vec<Frame>,
    /// It is on a processor, so the frames are from earlier.
    is_running: bool,
    is_rate_limited: bool,
    jobs: Vec<(Role, Place)>,
}

pub(crate) struct Census {
    goroutines: Goroutines,
    actors: BTreeMap<u64, Actor>,
    round: u64,
}

impl Census {
    pub fn new(goroutines: Goroutines) -> Self {
        Self { goroutines, actors: BTreeMap::new(), round: 0 }
    }

    pub fn take(&mut self, reading: &Reading<'_>) -> Option<()> {
        reading.allow(STEPS_FOR_THE_LIST);
        let alive = self.goroutines.all(reading)?;
        let mut known = std::mem::take(&mut self.actors);
        self.round += 1;
        for goroutine in alive {
            reading.allow(STEPS_A_GOROUTINE);
            let is_due = goroutine.id.wrapping_add(self.round).is_multiple_of(ROUNDS);
            let actor = match known.remove(&goroutine.id) {
                Some(actor) if actor.goroutine == goroutine && !is_due && !actor.may_have_moved() => actor,
                earlier => self.examine(reading, goroutine, earlier, is_due),
            };
            self.actors.insert(goroutine.id, actor);
        }
        Some(())
    }

    fn examine(&self, reading: &Reading<'_>, goroutine: Goroutine, earlier: Option<Actor>, anew: bool) -> Actor {
        let earlier = earlier.unwrap_or(Actor {
            goroutine,
            frames: Vec::new(),
            is_running: true,
            is_rate_limited: false,
            jobs: Vec::new(),
        });
        let Some(frames) = self.goroutines.stack(reading, &goroutine) else {
            return Actor { goroutine, is_running: true, is_rate_limited: false, ..earlier };
        };
        let mut jobs = Vec::new();
        for sign in &SIGNS {
            let mut marked = frames.iter().filter(|frame| sign.marks(frame)).peekable();
            // A worker stays one, whatever its functions are called.
            if marked.peek().is_none() && sign.role != Role::Worker {
                continue;
            }
            let had = earlier.job(sign.role).cloned();
            let found = (had.is_none() || anew).then(|| marked.find_map(|frame| sign.subject(reading, frame)));
            jobs.extend(found.flatten().or(had).map(|place| (sign.role, place)));
        }
        let is_rate_limited = names::is_rate_limited(frames.iter().flat_map(|frame| frame.calls.iter()));
        let frames = if jobs.is_empty() { Vec::new() } else { frames };
        Actor { goroutine, frames, is_running: false, is_rate_limited, jobs }
    }

    /// How many goroutines there are.
    pub fn len(&self) -> usize {
        self.actors.len()
    }

    /// How many wait in client-go's rate limiter.
    pub fn rate_limited(&self) -> usize {
        self.actors.values().filter(|actor| actor.is_rate_limited).count()
    }

    /// The goroutines in a role, oldest first, each with what it works on.
    pub fn all(&self, role: Role) -> impl Iterator<Item = (&Actor, &Place)> {
        self.actors.values().filter_map(move |actor| Some((actor, actor.job(role)?)))
    }

    /// The goroutines that have this role for the struct at an address.
    pub fn at(&self, role: Role, address: u64) -> impl Iterator<Item = &Actor> {
        self.all(role).filter(move |(_, place)| place.at == address).map(|(actor, _)| actor)
    }
}

impl Sign {
    fn marks(&self, frame: &Frame) -> bool {
        let is_marked = |call: &Call| self.functions.iter().any(|part| call.function.contains(part));
        frame.calls.iter().any(|call| is_marked(call) && !call.function.starts_with("runtime."))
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
    fn job(&self, role: Role) -> Option<&Place> {
        self.jobs.iter().find(|(has, _)| *has == role).map(|(_, place)| place)
    }

    /// A busy goroutine's stack can change while its PC and SP stay the same.
    fn may_have_moved(&self) -> bool {
        self.is_running || (!self.jobs.is_empty() && !self.is_idle())
    }

    /// Innermost first.
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.frames.iter().flat_map(|frame| frame.calls.iter())
    }

    pub fn is_in(&self, function: &str) -> bool {
        self.calls().any(|call| call.function.contains(function))
    }

    /// Whether it waits for its next event or key.
    pub fn is_idle(&self) -> bool {
        let innermost = self.calls().find(|call| !is_standard(&call.function));
        !self.is_running && innermost.is_some_and(|call| IDLE.iter().any(|idle| call.function.contains(idle)))
    }

    /// Whether it is parked, in a function with one of these in its name.
    pub fn waits_in(&self, functions: &[&str]) -> bool {
        !self.is_running && self.goroutine.is_waiting() && functions.iter().any(|function| self.is_in(function))
    }

    pub fn state(&self) -> GoroutineState {
        match () {
            () if self.is_running => GoroutineState::Running,
            () if self.is_idle() => GoroutineState::Idle,
            () => GoroutineState::Stopped {
                frames: self.frames.iter().map(|frame| frame.calls.clone()).collect(),
                is_waiting: self.goroutine.is_waiting(),
            },
        }
    }
}
