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
use super::decodes::Ticket;

/// A listener this many events behind is still with the others.
const NEAR: u64 = 16;
/// Waiting makes a backlog take at most this fraction longer.
const BACKLOG_PER_WAIT: u64 = 4;
/// The longest that one decode, or one wait for a thread, is waited for.
const PATIENCE: Duration = Duration::from_millis(50);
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
    /// The objects of the event in hand that it has not read. Any other decode is the handler's own work.
    unread: Cell<[Option<usize>; 2]>,
    /// Its last grace, if it has read an object in this turn.
    grace: Cell<Option<Duration>>,
}

fn address(ticket: &Ticket) -> usize {
    std::ptr::from_ref(ticket).addr()
}

impl Convoy {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { seats: RwLock::default(), epoch: Instant::now() })
    }

    /// Makes a listener's task one of the convoy. The functions below are for use inside it.
    pub fn join<F: Future>(self: &Arc<Self>, task: F) -> impl Future<Output = F::Output> + use<F> {
        let seat = Arc::<Seat>::default();
        self.seats.write().push(seat.clone());
        RIDER.scope(Rider { convoy: self.clone(), seat, unread: Cell::default(), grace: Cell::default() }, task)
    }

    /// Notes the event in hand, and its position in the informer's stream.
    pub fn reach(position: u64, objects: [Option<&Object>; 2]) {
        RIDER.with(|rider| {
            rider.seat.position.store(position, Relaxed);
            rider.unread.set(objects.map(|object| object.map(|object| address(&object.inner.decodes))));
        });
    }

    /// Gives other tasks a turn, and more turns while a listener is catching up. It sets no timer, so a stopped clock
    /// cannot hold it.
    pub async fn end_turn(backlog: usize) {
        let Some(grace) = RIDER.with(|rider| rider.grace.take()) else { return tokio::task::yield_now().await };
        loop {
            RIDER.with(|rider| rider.expect_within(PATIENCE));
            tokio::task::yield_now().await;
            if !RIDER.with(|rider| rider.is_followed(backlog as u64 / BACKLOG_PER_WAIT)) {
                return RIDER.with(|rider| rider.expect_within(grace));
            }
        }
    }

    /// Runs a shared decode, for any reader.
    pub(super) fn read<T>(ticket: &Ticket, json_len: usize, decode: impl FnOnce() -> T) -> T {
        if !RIDER.try_with(|rider| rider.begins(address(ticket))).unwrap_or(false) {
            return decode();
        }
        let (decoded, grace) = (decode(), GRACE * json_len as u32);
        RIDER.with(|rider| {
            rider.grace.set(Some(grace));
            rider.expect_within(grace);
        });
        decoded
    }

    fn nanos_in(&self, time: Duration) -> u64 {
        (self.epoch.elapsed() + time).as_nanos() as u64
    }
}

impl Rider {
    fn expect_within(&self, time: Duration) {
        self.seat.until.store(self.convoy.nanos_in(time), Relaxed);
    }

    /// Whether this is the first read of one of the event's objects.
    fn begins(&self, object: usize) -> bool {
        let unread = self.unread.get();
        let is_first = unread.contains(&Some(object));
        if is_first {
            self.unread.set(unread.map(|other| other.filter(|other| *other != object)));
            self.expect_within(PATIENCE);
        }
        is_first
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
