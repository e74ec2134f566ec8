//! Looking at a source, and keeping the last that was seen of it in case it goes away.

use std::time::Duration;

use kinformer::inspect::{InspectError, InspectErrorKind, Snapshot};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use crate::session::{Session, SourceKind};

const LONGEST_OUTAGE: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_millis(200);

pub(super) struct Witness<'a> {
    pub session: &'a Session,
    last: Mutex<Option<Snapshot>>,
}

impl<'a> Witness<'a> {
    pub fn of(session: &'a Session) -> Self {
        Self { session, last: Mutex::default() }
    }

    /// A snapshot, and whether the connection had to be made again for it.
    pub async fn look(&self) -> Result<(Snapshot, bool), InspectError> {
        let deadline = Instant::now() + LONGEST_OUTAGE;
        let mut has_waited = false;
        let snapshot = loop {
            match self.session.source.snapshot().await {
                Err(error) if error.kind() == InspectErrorKind::Interrupted && Instant::now() < deadline => {
                    sleep(RETRY).await
                }
                outcome => break outcome?,
            }
            has_waited = true;
        };
        // A command can outlive its controller by a moment, in which it has nothing to show.
        let shows_anything = !snapshot.informers.is_empty() || !snapshot.controllers.is_empty();
        if shows_anything && self.session.about.kind == SourceKind::Attached {
            *self.last.lock() = Some(snapshot.clone());
        }
        Ok((snapshot, has_waited))
    }

    /// The last snapshot before the source failed with this error, marked as such.
    pub fn last_state(self, error: &InspectError) -> Option<Snapshot> {
        let mut snapshot = self.last.into_inner()?;
        snapshot.disconnect();
        snapshot.notes.insert(0, format!("This is the last state that was seen. After it, {error}"));
        Some(snapshot)
    }
}
