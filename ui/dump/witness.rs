//! Looking at a source that may go away.

use std::time::Duration;

use kinformer::inspect::{InspectError, InspectErrorKind, Snapshot};
use tokio::time::{Instant, sleep};

use crate::session::Session;

const LONGEST_OUTAGE: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_millis(200);
/// A command that has run the controller mostly ends right after it, and its status says more.
const COMMAND_PATIENCE: Duration = Duration::from_secs(1);

/// A snapshot, and whether the connection had to be made again for it. Once the program has exited it is an error, even
/// if the program has been started again.
pub(super) async fn look(session: &Session) -> Result<(Snapshot, bool), InspectError> {
    let deadline = Instant::now() + LONGEST_OUTAGE;
    let mut has_waited = false;
    loop {
        let outcome = session.source.snapshot().await;
        match (outcome, session.outages().into_iter().find(|outage| outage.has_exited)) {
            (Ok(_), Some(outage)) => return Err(InspectError::new(outage.words)),
            (Err(error), _) if error.kind() == InspectErrorKind::Interrupted && Instant::now() < deadline => {
                sleep(RETRY).await
            }
            (outcome, _) => return Ok((outcome?, has_waited)),
        }
        has_waited = true;
    }
}

/// After the wait was cut short, what there is to show: the state before the program went away, or else the present.
pub(super) async fn last_state(session: &Session) -> Option<Snapshot> {
    session.hold_the_program();
    let outage = || session.outages().into_iter().find(|outage| outage.has_exited || outage.end.is_none());
    let deadline = Instant::now() + COMMAND_PATIENCE;
    while session.about.has_output && Instant::now() < deadline && outage().is_some() {
        if session.source.snapshot().await.is_err_and(|error| error.kind() == InspectErrorKind::Other) {
            break;
        }
        sleep(RETRY / 4).await;
    }
    if let Some(outage) = outage() {
        session.go_before(&outage).await.ok()?;
    }
    session.snapshot().await.ok()
}
