//! Keeping the listeners that decode close together, so that each object is decoded once.
//!
//! Listeners share a decode only while they are near each other in the stream, and once apart they would stay apart,
//! each as slow as the other. So one with a long backlog lets those behind it catch up. It waits only while they
//! decode or wait for a thread, never for a handler's own work: a slow or stuck one is left behind.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::RwLock;

use super::Object;

/// A listener this many events behind is still with the others.
const NEAR: u64 = 16;
/// Waiting makes a backlog take at most this fraction longer.
const BACKLOG_PER_WAIT: u64 = 4;
/// The longest that one decode is waited for.
const PATIENCE: Duration = Duration::from_millis(50);
/// A wait for a thread may take this much more for each listener, as all of them may have a turn first.
const TURN_TIME: Duration = Duration::from_millis(5);
/// How long a listener is waited for between two decodes, per byte of JSON. A decode takes about three times that.
const GRACE: Duration = Duration::from_nanos(5);

tokio::task_local! {
    static RIDER: Rider;
}

/// The async listeners of one informer. Its times are real ones, because they are about the CPU.
pub(crate) struct Convoy {
    seats: RwLock<Vec<Arc<Seat>>>,
    epoch: Instant,
}

/// What the others see of a listener. Each has a cache line to itself.
#[derive(Default)]
#[repr(align(64))]
struct Seat {
    position: AtomicU64,
    /// Until when it is waited for, in nanoseconds from the epoch.
    until: AtomicU64,
}

struct Rider {
    convoy: Arc<Convoy>,
    seat: Arc<Seat>,
    /// One of the next objects in its backlog that nobody has begun to decode.
    upcoming: Box<dyn Fn() -> Option<Object> + Send>,
    /// The objects of the event in hand that it has not read. Any other decode is the handler's own work.
    unread: Cell<[Option<usize>; 2]>,
    /// Its last grace, if it has read an object in this turn.
    grace: Cell<Option<Duration>>,
}

/// A listener's first read of an object of the event in hand, with the grace that it earns.
pub(super) struct Reading(Duration);

/// The others wait for the listener until this is dropped, and then for its grace.
pub(super) struct WaitedFor(Duration);

fn address<K>(object: &Object<K>) -> usize {
    Arc::as_ptr(&object.inner).addr()
}

impl Convoy {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { seats: RwLock::default(), epoch: Instant::now() })
    }

    /// Makes a listener's task one of the convoy. The functions below are for use inside it.
    pub fn join<F: Future>(
        self: &Arc<Self>,
        upcoming: Box<dyn Fn() -> Option<Object> + Send>,
        task: F,
    ) -> impl Future<Output = F::Output> + use<F> {
        let (convoy, seat) = (self.clone(), Arc::<Seat>::default());
        self.seats.write().push(seat.clone());
        RIDER.scope(Rider { convoy, seat, upcoming, unread: Cell::default(), grace: Cell::default() }, task)
    }

    /// Notes the event in hand, and its position in the informer's stream.
    pub fn reach(position: u64, objects: [Option<&Object>; 2]) {
        RIDER.with(|rider| {
            rider.seat.position.store(position, Relaxed);
            rider.unread.set(objects.map(|object| object.map(address)));
        });
    }

    /// Gives other tasks a turn, and more turns while a listener is catching up. It sets no timer, so a stopped clock
    /// cannot hold it.
    pub async fn end_turn(backlog: usize) {
        let Some(grace) = RIDER.with(|rider| rider.grace.take()) else { return tokio::task::yield_now().await };
        let patience = PATIENCE + TURN_TIME * RIDER.with(|rider| rider.convoy.seats.read().len() as u32);
        loop {
            RIDER.with(|rider| rider.expect_within(patience));
            tokio::task::yield_now().await;
            if !RIDER.with(|rider| rider.is_followed(backlog as u64 / BACKLOG_PER_WAIT)) {
                return RIDER.with(|rider| rider.expect_within(grace));
            }
        }
    }

    /// Any reader may call this. It gives nothing to one that is no listener, or for a handler's own work.
    pub(super) fn begin_read<K>(object: &Object<K>) -> Option<Reading> {
        let (address, grace) = (Some(address(object)), GRACE * object.json_len() as u32);
        let begin = |rider: &Rider| {
            let unread = rider.unread.get();
            unread.contains(&address).then(|| {
                rider.unread.set(unread.map(|other| other.filter(|_| other != address)));
                rider.grace.set(Some(grace));
                Reading(grace)
            })
        };
        RIDER.try_with(begin).ok()?
    }

    fn nanos_in(&self, time: Duration) -> u64 {
        (self.epoch.elapsed() + time).as_nanos() as u64
    }
}

impl Reading {
    pub fn takes_time(&self) -> WaitedFor {
        RIDER.with(|rider| rider.expect_within(PATIENCE));
        WaitedFor(self.0)
    }

    pub fn upcoming(&self) -> Option<Object> {
        RIDER.with(|rider| (rider.upcoming)())
    }
}

impl Drop for WaitedFor {
    fn drop(&mut self) {
        RIDER.with(|rider| rider.expect_within(self.0));
    }
}

impl Rider {
    fn expect_within(&self, time: Duration) {
        self.seat.until.store(self.convoy.nanos_in(time), Relaxed);
    }

    fn is_followed(&self, reach: u64) -> bool {
        let (position, now) = (self.seat.position.load(Relaxed), self.convoy.nanos_in(Duration::ZERO));
        self.convoy.seats.read().iter().any(|seat| {
            let gap = position.saturating_sub(seat.position.load(Relaxed));
            gap > NEAR && gap <= reach && seat.until.load(Relaxed) > now
        })
    }
}

impl Drop for Rider {
    fn drop(&mut self) {
        self.convoy.seats.write().retain(|seat| !Arc::ptr_eq(seat, &self.seat));
    }
}
