//! Virtual time for the demo, replays and lessons: a runtime whose clock is let forward at the speed asked for.
//!
//! tokio's paused clock jumps to the next timer whenever every task is idle, and never while a blocking task runs. So
//! a blocking task that waits in real time sets the pace, and a pipeline behaves the same at any speed.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

/// The real time between two steps of the clock.
const SLICE: Duration = Duration::from_millis(20);

/// Virtual seconds per real second. Infinity is as fast as the machine goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Speed(pub f64);

/// Dropping it ends the runtime.
pub struct Time {
    pub runtime: Handle,
    shared: Arc<(Mutex<Pace>, Condvar)>,
}

struct Pace {
    speed: Speed,
    paused: bool,
    /// Virtual time that is to pass at once, paused or not, and who waits for that.
    skip: Option<(Duration, oneshot::Sender<()>)>,
    ended: bool,
}

impl Time {
    /// Time starts paused.
    pub fn new(speed: Speed) -> std::io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build()?;
        let shared = Arc::new((Mutex::new(Pace { speed, paused: true, skip: None, ended: false }), Condvar::new()));
        let time = Self { runtime: runtime.handle().clone(), shared: shared.clone() };
        std::thread::spawn(move || {
            // The library's jitter, so that the same story is told every time.
            fastrand::seed(1);
            runtime.block_on(keep(shared));
            runtime.shutdown_background();
        });
        Ok(time)
    }

    fn change<T>(&self, change: impl FnOnce(&mut Pace) -> T) -> T {
        let result = change(&mut self.shared.0.lock());
        self.shared.1.notify_one();
        result
    }

    /// The speed, and whether it is paused.
    pub fn pace(&self) -> (Speed, bool) {
        let pace = self.shared.0.lock();
        (pace.speed, pace.paused)
    }

    pub fn set_speed(&self, speed: Speed) {
        self.change(|pace| (pace.speed, pace.paused) = (speed, false));
    }

    pub fn set_paused(&self, paused: bool) {
        self.change(|pace| pace.paused = paused);
    }

    /// Pauses, and will go on no faster than real time.
    pub fn come_to_rest(&self) {
        self.change(|pace| (pace.speed, pace.paused) = (Speed(pace.speed.0.min(1.0)), true));
    }

    /// Pauses, and lets this much time pass at once.
    pub async fn step(&self, by: Duration) {
        let (done, passed) = oneshot::channel();
        self.change(|pace| (pace.paused, pace.skip) = (true, Some((by, done))));
        let _ = passed.await;
    }
}

impl Drop for Time {
    fn drop(&mut self) {
        self.change(|pace| pace.ended = true);
    }
}

async fn keep(shared: Arc<(Mutex<Pace>, Condvar)>) {
    let (mut due, mut done) = (Instant::now(), None::<oneshot::Sender<()>>);
    loop {
        let shared = shared.clone();
        let waited = tokio::task::spawn_blocking(move || wait(&shared, due));
        done.take().map(|done| done.send(()));
        let Ok(Some((virtual_time, next, skipped))) = waited.await else { return };
        (due, done) = (next, skipped);
        tokio::time::sleep(virtual_time).await;
    }
}

/// Waits until time may move. It returns by how much, and when it may move again.
fn wait(
    (pace, changed): &(Mutex<Pace>, Condvar),
    due: Instant,
) -> Option<(Duration, Instant, Option<oneshot::Sender<()>>)> {
    let mut pace = pace.lock();
    while !pace.ended {
        let now = Instant::now();
        if let Some((by, done)) = pace.skip.take() {
            return Some((by, now, Some(done)));
        } else if pace.paused {
            changed.wait(&mut pace);
        } else if pace.speed.0.is_infinite() {
            return Some((SLICE * 5, now, None));
        } else if now < due {
            changed.wait_until(&mut pace, due);
        } else {
            // Whole milliseconds, which is what tokio's timers count in.
            let step = Duration::from_millis(SLICE.mul_f64(pace.speed.0).as_millis().clamp(1, 100) as u64);
            let from = if now > due + SLICE * 10 { now } else { due };
            return Some((step, from + step.div_f64(pace.speed.0), None));
        }
    }
    None
}

impl FromStr for Speed {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let speed = text.trim_end_matches(['x', '×']).parse().ok().filter(|speed| (0.001..=1e6).contains(speed));
        speed
            .or((text == "max").then_some(f64::INFINITY))
            .map(Self)
            .ok_or_else(|| "expected max, or a number from 0.001 to 1000000".to_owned())
    }
}

impl fmt::Display for Speed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_infinite() {
            f.write_str("max speed")
        } else {
            write!(f, "{}×", (self.0 * 1000.0).round() / 1000.0)
        }
    }
}
