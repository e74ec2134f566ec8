//! The one clock that every timer, rate and finding of a factory reads.

use std::future::Future;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

use parking_lot::RwLock;
use tokio::sync::Notify;
use tokio::time::Instant;

/// Time since the clock was made, which can run faster, slower or not at all. Clones share one time.
///
/// It rests on tokio's clock, so under `#[tokio::test(start_paused = true)]` it is virtual as well.
#[derive(Clone, Debug)]
pub struct Clock(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    started: SystemTime,
    made: Instant,
    /// Until the pace is first changed, a reading needs no lock, for which busy listeners would contend.
    has_changed: AtomicBool,
    pace: RwLock<Anchor>,
    changed: Notify,
}

#[derive(Clone, Copy, Debug)]
struct Anchor {
    since: Instant,
    reading: Duration,
    speed: f64,
}

impl Anchor {
    fn now(&self) -> Duration {
        let elapsed = self.since.elapsed();
        self.reading + if self.speed == 1.0 { elapsed } else { elapsed.mul_f64(self.speed) }
    }
}

/// Sleeps are cut into pieces of at most this many real seconds, so that no speed can overflow an instant.
const LONGEST_NAP: f64 = 86_400.0;

impl Clock {
    /// A clock that runs with real time.
    pub fn new() -> Self {
        Self::starting_at(SystemTime::now())
    }

    /// A clock whose zero stands for the given date.
    pub fn starting_at(started: SystemTime) -> Self {
        let made = Instant::now();
        let pace = RwLock::new(Anchor { since: made, reading: Duration::ZERO, speed: 1.0 });
        Self(Arc::new(Inner { started, made, has_changed: AtomicBool::new(false), pace, changed: Notify::new() }))
    }

    /// The time since the clock was made.
    pub fn now(&self) -> Duration {
        // The time is read before the flag, so that no reading can be later than one that follows a change.
        let elapsed = self.0.made.elapsed();
        if self.0.has_changed.load(SeqCst) { self.0.pace.read().now() } else { elapsed }
    }

    /// The date that [`now`](Self::now) stands for.
    pub fn date(&self) -> SystemTime {
        self.0.started + self.now()
    }

    /// The date at which it read zero.
    pub(crate) fn zero(&self) -> SystemTime {
        self.0.started
    }

    /// Seconds on this clock per real second.
    pub fn speed(&self) -> f64 {
        self.0.pace.read().speed
    }

    /// Changes the speed, within 0 (stopped) and a million. Sleepers follow at once.
    pub fn set_speed(&self, speed: f64) {
        self.change(|pace| pace.speed = if speed.is_nan() { 0.0 } else { speed.clamp(0.0, 1e6) });
    }

    /// Jumps ahead. With a speed of 0, this steps time.
    pub fn advance(&self, by: Duration) {
        self.change(|pace| pace.reading = pace.reading.saturating_add(by));
    }

    fn change(&self, change: impl FnOnce(&mut Anchor)) {
        let mut pace = self.0.pace.write();
        self.0.has_changed.store(true, SeqCst);
        pace.reading = pace.now();
        pace.since = Instant::now();
        change(&mut pace);
        drop(pace);
        self.0.changed.notify_waiters();
    }

    /// Waits for `duration` on this clock.
    pub async fn sleep(&self, duration: Duration) {
        self.sleep_until(self.now().saturating_add(duration)).await;
    }

    /// Waits until [`now`](Self::now) reaches `deadline`.
    pub async fn sleep_until(&self, deadline: Duration) {
        loop {
            let changed = self.0.changed.notified();
            let pace = *self.0.pace.read();
            let left = deadline.saturating_sub(pace.now());
            if left.is_zero() {
                return;
            }
            let nap = Duration::from_secs_f64((left.as_secs_f64() / pace.speed).min(LONGEST_NAP));
            tokio::select! {
                () = changed => {}
                () = tokio::time::sleep(nap.max(Duration::from_nanos(1))), if pace.speed > 0.0 => {}
            }
        }
    }

    /// The future's result, or `None` if `limit` passes first.
    pub(crate) async fn timeout<T>(&self, limit: Duration, future: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            result = future => Some(result),
            () = self.sleep(limit) => None,
        }
    }
}

impl Default for Clock {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::FutureExt;

    #[tokio::test(start_paused = true)]
    async fn scaled_time_shortens_sleeps() {
        let clock = Clock::new();
        let real = Instant::now();
        clock.set_speed(10.0);
        clock.sleep(Duration::from_secs(50)).await;
        assert_eq!((real.elapsed().as_secs(), clock.now().as_secs()), (5, 50));
    }

    #[tokio::test(start_paused = true)]
    async fn a_stopped_clock_wakes_sleepers_only_when_stepped() {
        let clock = Clock::new();
        clock.set_speed(0.0);
        let mut sleep = Box::pin(clock.sleep(Duration::from_secs(2)));
        assert!(tokio::time::timeout(Duration::from_secs(600), &mut sleep).await.is_err());
        clock.advance(Duration::from_secs(2));
        assert!(sleep.now_or_never().is_some());
    }
}
