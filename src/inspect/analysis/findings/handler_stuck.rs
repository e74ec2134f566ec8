//! `handler-stuck`: a handler has been on one event for seconds.

use std::time::Duration;

use super::Case;
use crate::informer::ListenerStats;
use crate::inspect::api::words::{count, time};
use crate::inspect::api::{Finding, Stage};

const STUCK: Duration = Duration::from_secs(4);

pub(super) fn check(_: &Case<'_>, listener: &ListenerStats) -> Option<Finding> {
    let work = listener.in_hand.as_ref().filter(|work| work.elapsed >= STUCK)?;
    // Of a Go program, neither the key is known nor how long it had been before we looked.
    let (key, least) = if work.key.is_empty() { ("one event", "at least ") } else { (work.key.as_str(), "") };
    let message = format!(
        "{} has been on {key} for {least}{}, with {} waiting.",
        listener.label(),
        time(work.elapsed),
        count(listener.backlog)
    );
    let advice =
        "Look for a lock, a full channel or a call with no timeout. Put the key on a workqueue, and do the work there.";
    Some(Finding::new("handler-stuck", Stage::Handler, &listener.name, message, advice))
}
