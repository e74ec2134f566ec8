//! Pacing work whose cost grows with a cache. It goes by our own clock, and decides only how often to ask.

use std::time::{Duration, Instant};

use crate::inspect::api::InspectError;
use crate::inspect::api::InspectErrorKind::Other;
use kinformer_go_informers::Reader;
use parking_lot::Mutex;

/// Work on a whole cache, which is done again after a rest that grows with its cost.
pub(super) struct Chore {
    rest: u32,
    shortest: Duration,
    longest: Duration,
    due: Mutex<Instant>,
}

impl Chore {
    pub fn new(rest: u32, shortest: Duration, longest: Duration) -> Self {
        Self { rest, shortest, longest, due: Mutex::new(Instant::now()) }
    }

    pub fn is_due(&self) -> bool {
        *self.due.lock() <= Instant::now()
    }

    /// Whether it is due. If so, it is not due again at once.
    pub fn claim(&self) -> bool {
        let is_due = self.is_due();
        if is_due {
            *self.due.lock() = Instant::now() + self.shortest;
        }
        is_due
    }

    /// The way to the reader and back does not count as work.
    pub fn run<T>(&self, reader: &dyn Reader, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = work();
        let rest =
            (started.elapsed().saturating_sub(reader.round_trip()) * self.rest).clamp(self.shortest, self.longest);
        let mut due = self.due.lock();
        *due = (Instant::now() + rest).max(*due);
        result
    }
}

/// The reader blocks, so it is asked on a thread of its own.
pub(crate) async fn off_the_runtime<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, InspectError> + Send + 'static,
) -> Result<T, InspectError> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Other.wrap(error))?
}
