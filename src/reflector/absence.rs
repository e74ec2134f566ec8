//! Noticing that we have not been listening: the process was stopped, the machine slept, or the queue was full.

use std::time::{Duration, SystemTime};

/// A listening reflector checks in at least every two seconds. No server is restored in the second that this adds.
const LONGEST_GAP: Duration = Duration::from_secs(3);

pub(super) struct Absence {
    /// On the runtime's clock, which can be virtual.
    last_check: tokio::time::Instant,
    /// The machine's two clocks. While it sleeps, only the date goes on.
    last_uptime: std::time::Instant,
    last_date: SystemTime,
}

impl Absence {
    pub fn new() -> Self {
        Self {
            last_check: tokio::time::Instant::now(),
            last_uptime: std::time::Instant::now(),
            last_date: SystemTime::now(),
        }
    }

    /// Whether we were away since the last check.
    pub fn check(&mut self) -> bool {
        let before = std::mem::replace(self, Self::new());
        let by_the_date = self.last_date.duration_since(before.last_date).unwrap_or_default();
        let asleep = by_the_date.saturating_sub(self.last_uptime - before.last_uptime);
        self.last_check - before.last_check + asleep > LONGEST_GAP
    }

    /// The time until the next check. All reflectors of a factory wake together, at a whole second of its clock.
    pub fn next_check(now: Duration) -> Duration {
        Duration::from_secs(2) - Duration::from_nanos(now.subsec_nanos().into())
    }
}
