//! The task that asks the queue for a resync when a listener is due for one.

use std::sync::Arc;

use super::pipeline::Pipeline;

/// Keeps at most one resync in the queue, so that a paused queue does not fill with them.
pub(super) async fn run(pipeline: Arc<Pipeline>) {
    let clock = &pipeline.clock;
    let _ = pipeline.synced.subscribe().wait_for(|synced| *synced).await;
    // A period counts from the sync: a long first list is not followed at once by a replay of itself.
    pipeline.listeners().iter().for_each(|mailbox| mailbox.lock().schedule.restart(clock.now()));
    loop {
        let now = clock.now();
        let listeners = pipeline.listeners();
        let mut next = None;
        if listeners.iter().all(|mailbox| mailbox.lock().schedule.queued.is_none()) {
            let due = listeners.iter().filter(|mailbox| mailbox.lock().schedule.begin_if_due(now));
            let round: Arc<[u64]> = due.map(|mailbox| mailbox.id).collect();
            if round.is_empty() {
                next = listeners.iter().filter_map(|mailbox| mailbox.lock().schedule.due).min();
            } else {
                pipeline.queue.resync(round);
            }
        }
        drop(listeners);
        tokio::select! {
            () = pipeline.rescheduled.notified() => {}
            () = clock.sleep_until(next.unwrap_or_default()), if next.is_some() => {}
        }
    }
}
