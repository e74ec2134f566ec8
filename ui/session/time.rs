//! Virtual time for the demo, replays and lessons: a runtime whose clock is let forward at the speed asked for.
//!
//! tokio's paused clock jumps to the next timer whenever every task is idle, and never while a blocking task runs. So
//! a blocking task that waits in real time sets the pace, and a pipeline behaves the same at any speed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tokio::runtime::Handle;
use tokio::sync::{Notify, oneshot};

use crate::cli::Speed;

/// The real time between two steps of the clock.
const SLICE: Duration = Duration::from_millis(20);

/// Dropping it ends the runtime.
pub struct Time {
    pub runtime: Handle,
    shared: Arc<Shared>,
}

struct Shared {
    pace: Mutex<Pace>,
    /// Wakes the blocking task that holds time still.
    changed: Condvar,
    /// Wakes the task that lets time run freely.
    interrupted: Notify,
}

struct Pace {
    speed: Speed,
    paused: bool,
    /// Virtual time that is to pass at once, paused or not, and who waits for that.
    skip: Option<(Duration, oneshot::Sender<()>)>,
    ended: bool,
}

/// What the clock does next.
enum Move {
    /// It moves by this much, and again at the real time `next`.
    Step {
        by: Duration,
        next: Instant,
    },
    Skip(Duration, oneshot::Sender<()>),
    /// It jumps from one timer to the next until the pace changes, so idle time costs nothing.
    RunFreely,
    End,
}

impl Time {
    /// Time starts paused.
    pub fn new(speed: Speed) -> std::io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build()?;
        let pace = Mutex::new(Pace { speed, paused: true, skip: None, ended: false });
        let shared = Arc::new(Shared { pace, changed: Condvar::new(), interrupted: Notify::new() });
        let time = Self { runtime: runtime.handle().clone(), shared: shared.clone() };
        std::thread::spawn(move || {
            // The library's jitter, so that the same story is told every time.
            fastrand::seed(1);
            runtime.block_on(keep(shared));
            runtime.shutdown_background();
        });
        Ok(time)
    }

    fn change(&self, change: impl FnOnce(&mut Pace)) {
        change(&mut self.shared.pace.lock());
        self.shared.changed.notify_one();
        self.shared.interrupted.notify_one();
    }

    pub fn speed(&self) -> Speed {
        self.shared.pace.lock().speed
    }

    pub fn is_paused(&self) -> bool {
        self.shared.pace.lock().paused
    }

    /// Also ends a pause.
    pub fn set_speed(&self, speed: Speed) {
        self.change(|pace| {
            pace.speed = speed;
            pace.paused = false;
        });
    }

    pub fn set_paused(&self, paused: bool) {
        self.change(|pace| pace.paused = paused);
    }

    /// Pauses, and will go on no faster than real time.
    pub fn come_to_rest(&self) {
        self.change(|pace| {
            pace.speed = Speed(pace.speed.0.min(1.0));
            pace.paused = true;
        });
    }

    /// Pauses, and lets this much time pass at once.
    pub async fn step(&self, by: Duration) {
        let (done, passed) = oneshot::channel();
        self.change(|pace| {
            pace.paused = true;
            pace.skip = Some((by, done));
        });
        let _ = passed.await;
    }
}

impl Drop for Time {
    fn drop(&mut self) {
        self.change(|pace| pace.ended = true);
    }
}

async fn keep(shared: Arc<Shared>) {
    let mut due = Instant::now();
    let mut skipped: Option<oneshot::Sender<()>> = None;
    loop {
        let own = shared.clone();
        let waiting = tokio::task::spawn_blocking(move || own.wait(due));
        // Only now, since from here on time stands still again.
        if let Some(skipped) = skipped.take() {
            let _ = skipped.send(());
        }
        match waiting.await.unwrap_or(Move::End) {
            Move::Step { by, next } => {
                due = next;
                tokio::time::sleep(by).await;
            }
            Move::Skip(by, done) => {
                due = Instant::now();
                skipped = Some(done);
                tokio::time::sleep(by).await;
            }
            Move::RunFreely => shared.interrupted.notified().await,
            Move::End => return,
        }
    }
}

impl Shared {
    /// Blocks until time may move, which at a finite speed is not before `due`.
    fn wait(&self, due: Instant) -> Move {
        let mut pace = self.pace.lock();
        while !pace.ended {
            let now = Instant::now();
            let Speed(speed) = pace.speed;
            if let Some((by, done)) = pace.skip.take() {
                return Move::Skip(by, done);
            } else if pace.paused {
                self.changed.wait(&mut pace);
            } else if speed.is_infinite() {
                return Move::RunFreely;
            } else if now < due {
                self.changed.wait_until(&mut pace, due);
            } else {
                // Whole milliseconds, which is what tokio's timers count in.
                let by = Duration::from_millis(SLICE.mul_f64(speed).as_millis().clamp(1, 100) as u64);
                let from = if now > due + SLICE * 10 { now } else { due };
                return Move::Step { by, next: from + by.div_f64(speed) };
            }
        }
        Move::End
    }
}
