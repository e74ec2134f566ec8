//! Noticing that a Go program's requests keep waiting in its own rate limiter.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// For how long requests have to have waited in the rate limiter at every look.
const LIMITED: Duration = Duration::from_secs(4);

/// Whether requests keep waiting in the client's rate limiter.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Limiter {
    since: Option<Duration>,
}

impl Limiter {
    /// Gives the number of goroutines that wait back, once there have been some for seconds.
    pub fn look(&mut self, now: Duration, waiting: usize) -> Option<usize> {
        self.since = (waiting > 0).then(|| self.since.unwrap_or(now));
        self.since.filter(|since| now >= *since + LIMITED).map(|_| waiting)
    }
}
