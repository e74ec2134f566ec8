//! The delta queue between the reflector and the store.

mod deltas;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use crate::object::Object;
use crate::store::Lister;
use crate::support::clock::Clock;
use crate::support::meter::{Flow, Gauge, Meter};
use deltas::Deltas;

pub use deltas::QueueKind;
pub(crate) use deltas::{Batch, Delta, DeltaKind, Mark, Queued, Round};

/// How many popped deltas are remembered.
const REMEMBERED: usize = 100;

/// The reflector also has to wait when the changes in the queue take this much.
const MOST_BYTES: usize = 256 << 20;

/// The state of a delta queue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct QueueStats {
    /// Which of the two it is.
    pub kind: QueueKind,
    /// The name of its type, if the program's library has one for it, such as `RealFIFO`.
    pub type_name: Option<String>,
    /// How many deltas wait.
    pub depth: usize,
    /// The depth at the end of each of the last seconds.
    pub trend: Vec<u64>,
    /// How many objects it holds before the reflector has to wait.
    pub limit: Option<usize>,
    /// The age of the first delta, which is how far the cache lags.
    pub oldest: Option<Duration>,
    /// Whether it was paused.
    pub paused: bool,
    /// The deltas that left it.
    pub popped: Flow,
}

/// What is shown of a delta.
#[derive(Clone)]
pub(crate) struct Summary {
    pub serial: u64,
    pub kind: DeltaKind,
    pub subject: Subject,
    pub at: Duration,
}

#[derive(Clone)]
pub(crate) enum Subject {
    Object(Object),
    List { objects: usize, version: String },
    Bookmark(String),
    Cache,
}

/// A delta queue with its lock, its limit and its pause. One reflector feeds it and one task drains it.
pub(crate) struct Queue {
    state: Mutex<State>,
    cache: Lister,
    limit: usize,
    clock: Clock,
    filled: Notify,
    drained: Notify,
}

struct State {
    deltas: Deltas,
    paused: bool,
    steps: usize,
    popped: Meter,
    depth: Gauge,
    /// The last deltas that left, each with how long it had waited.
    recent: VecDeque<(Summary, Duration)>,
}

impl Queue {
    pub fn new(kind: QueueKind, limit: usize, cache: Lister, clock: Clock) -> Self {
        let now = clock.now();
        let state = State {
            deltas: Deltas::new(kind),
            paused: false,
            steps: 0,
            popped: Meter::new(now),
            depth: Gauge::new(now),
            recent: VecDeque::new(),
        };
        Self { state: Mutex::new(state), cache, limit, clock, filled: Notify::new(), drained: Notify::new() }
    }

    fn change<T>(&self, change: impl FnOnce(&mut State, Duration) -> T) -> T {
        let now = self.clock.now();
        let mut state = self.state.lock();
        let result = change(&mut state, now);
        let depth = state.deltas.len();
        state.depth.set(now, depth);
        result
    }

    fn feed(&self, change: impl FnOnce(&mut State, Duration)) {
        self.change(change);
        self.filled.notify_one();
    }

    /// The store that it feeds.
    pub fn cache(&self) -> &Lister {
        &self.cache
    }

    pub fn push(&self, delta: Delta) {
        self.feed(|state, now| state.deltas.push(delta, now));
    }

    /// Enters a complete list, whatever the limit.
    pub fn replace(&self, objects: Vec<Object>, version: String) {
        self.feed(|state, now| state.deltas.replace(objects, version, || self.cache.list(), now));
    }

    pub fn resync(&self, round: Round) {
        self.feed(|state, now| state.deltas.resync(round, || self.cache.list(), now));
    }

    pub fn set_paused(&self, paused: bool) {
        self.feed(|state, _| (state.paused, state.steps) = (paused, 0));
    }

    /// Pauses the queue, and lets one item through if one waits.
    pub fn step(&self) -> bool {
        let mut waits = false;
        self.feed(|state, _| {
            waits = state.steps < state.deltas.items();
            state.paused = true;
            state.steps += usize::from(waits);
        });
        waits
    }

    pub fn is_full(&self) -> bool {
        let state = self.state.lock();
        state.deltas.load() >= self.limit || state.deltas.bytes() >= MOST_BYTES
    }

    pub async fn room(&self) {
        while self.is_full() {
            self.drained.notified().await;
        }
    }

    /// Waits until a pop would give something.
    pub async fn ready(&self) {
        let is_ready = || {
            let state = self.state.lock();
            state.deltas.has_work() && (!state.paused || state.steps > 0)
        };
        while !is_ready() {
            self.filled.notified().await;
        }
    }

    /// Takes up to `most` items. They count as in hand until the next call.
    pub fn pop(&self, most: usize) -> Batch {
        let batch = self.change(|state, now| {
            let most = if state.paused { state.steps.min(1) } else { most };
            state.steps = state.steps.saturating_sub(1);
            let batch = state.deltas.pop(most);
            state.popped.add(now, batch.deltas.len() as u64);
            for queued in &batch.deltas[batch.deltas.len().saturating_sub(REMEMBERED)..] {
                state.recent.truncate(REMEMBERED - 1);
                state.recent.push_front((Summary { at: now, ..queued.summary() }, now.saturating_sub(queued.at)));
            }
            batch
        });
        self.drained.notify_one();
        batch
    }

    /// Some of the waiting deltas, in the order in which they will leave.
    pub fn waiting(&self, skip: usize, take: usize) -> Vec<Summary> {
        self.state.lock().deltas.iter().skip(skip).take(take).map(Queued::summary).collect()
    }

    /// How many deltas wait, and where the one with this serial number is among them.
    pub fn locate(&self, serial: Option<u64>) -> (usize, Option<usize>) {
        let state = self.state.lock();
        (state.deltas.len(), serial.and_then(|serial| state.deltas.iter().position(|queued| queued.serial == serial)))
    }

    /// The last deltas that left, newest first, each with how long it had waited.
    pub fn recent(&self) -> Vec<(Summary, Duration)> {
        self.state.lock().recent.iter().cloned().collect()
    }

    pub fn stats(&self) -> QueueStats {
        self.change(|state, now| QueueStats {
            kind: state.deltas.kind(),
            depth: state.deltas.len(),
            trend: state.depth.history(now),
            limit: Some(self.limit),
            type_name: None,
            oldest: state.deltas.iter().next().map(|queued| now.saturating_sub(queued.at)),
            paused: state.paused,
            popped: state.popped.flow(now),
        })
    }
}
