//! What a model does in place of real work: wait, fail, or run the user's program.

use std::process::Stdio;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::settings::{Settings, share};
use crate::informer::{Event, Predicate};
use crate::object::Object;
use crate::support::clock::Clock;
use crate::support::process::{self, Job};
use crate::support::watchdog::Watchdog;

const EXEC_TIMEOUT: Duration = Duration::from_secs(10);

/// Spends time on a clock. Timers fire up to a millisecond late, so work that follows at once counts from when the
/// last should have ended, and the rate comes out right even for delays below that.
#[derive(Default)]
pub(super) struct Pacer(Mutex<LastSleep>);

#[derive(Clone, Copy, Default)]
struct LastSleep {
    due: Duration,
    woke: Duration,
}

impl Pacer {
    pub async fn spend(&self, clock: &Clock, time: Duration) {
        if time.is_zero() {
            return;
        }
        let now = clock.now();
        let LastSleep { due, woke } = *self.0.lock();
        let follows = now.saturating_sub(woke) < Duration::from_millis(1).mul_f64(clock.speed().max(1.0));
        let late = if follows {
            woke.saturating_sub(due).min(time.max(Duration::from_micros(100)) * 20)
        } else {
            Duration::ZERO
        };
        let until = now.saturating_sub(late) + time;
        clock.sleep_until(until).await;
        *self.0.lock() = LastSleep { due: until, woke: clock.now() };
    }
}

pub(super) struct Behaviour {
    pub filter: Option<Predicate>,
    delay: Duration,
    jitter: Duration,
    failing: f64,
    exec: Option<(String, Duration)>,
    /// Of what its commands have left running. It is away while one runs.
    watchdog: Mutex<Option<Watchdog>>,
    /// Seeded, so that two runs of one recording agree.
    rng: Mutex<fastrand::Rng>,
}

impl Behaviour {
    pub fn of(settings: &Settings) -> Self {
        Self {
            filter: settings.parsed("filter"),
            delay: settings.duration("delay").unwrap_or_default(),
            jitter: settings.duration("jitter").unwrap_or_default(),
            failing: settings.get("panic").or(settings.get("fail")).and_then(share).unwrap_or(0.0),
            exec: settings
                .get("exec")
                .filter(|c| !c.is_empty())
                .map(|c| (c.to_owned(), settings.duration("timeout").unwrap_or(EXEC_TIMEOUT))),
            watchdog: Mutex::default(),
            rng: Mutex::new(fastrand::Rng::with_seed(1)),
        }
    }

    /// The time that the next piece of work takes, and whether it fails.
    pub fn draw(&self) -> (Duration, bool) {
        let mut rng = self.rng.lock();
        ((self.delay + self.jitter.mul_f64(2.0 * rng.f64())).saturating_sub(self.jitter), rng.f64() < self.failing)
    }

    /// Runs the command, if there is one. The event reaches it only on standard input.
    pub async fn exec(&self, clock: &Clock, input: impl FnOnce() -> String) -> Result<(), String> {
        let Some((line, timeout)) = self.exec.clone() else { return Ok(()) };
        let input = input();
        let started = clock.now();
        let real_start = Instant::now();
        let abandoned = CancellationToken::new();
        let _guard = abandoned.clone().drop_guard();
        let watchdog = self.watchdog.lock().take();
        // On a runtime of its own, since the program runs in real time and this one's may be virtual.
        let ran = tokio::task::spawn_blocking(move || {
            let mut command = tokio::process::Command::new("sh");
            command.args(["-c", &line]).stdout(Stdio::null());
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let watchdog = watchdog.unwrap_or_else(Watchdog::of_a_new_group);
            let job = Job { command, input: input.as_bytes(), patience: timeout, patience_once_heard: timeout };
            let output = runtime.block_on(abandoned.run_until_cancelled(job.run(&watchdog, |_| {}))).transpose()?;
            std::io::Result::Ok(output.map(|output| (output, watchdog)))
        });
        let ran = ran.await.map_err(|error| error.to_string())?;
        clock.sleep_until(started + real_start.elapsed()).await;
        let Some((output, watchdog)) = ran.map_err(|error| format!("the command failed: {error}"))? else {
            return Ok(());
        };
        *self.watchdog.lock() = Some(watchdog);
        if output.status.success() { Ok(()) } else { Err(format!("the command {}", process::complaint(&output))) }
    }
}

/// A line of `tail -o json`, with `object` and, in an update, `oldObject`.
pub(super) fn exec_input(event: &Event, resource: &str, hide: impl Fn(String) -> String) -> String {
    let json = |object: &Object| hide(object.json());
    let mut line = event.summary(resource).to_string();
    line.pop();
    if let Some(old) = event.old() {
        line += &format!(",\"oldObject\":{}", json(old));
    }
    format!("{line},\"object\":{}}}\n", json(event.object()))
}
