//! `listener-blocking`: a full listener with the `block` policy holds up its informer.

use super::Case;
use crate::informer::{ListenerStats, MOST_BACKLOG_BYTES, Policy};
use crate::inspect::api::words::time;
use crate::inspect::api::{Finding, Stage};

/// A backlog at this share of its limit counts as full, since it moves a little with each event.
const FULL: f64 = 0.9;

pub(super) fn check(case: &Case<'_>, listener: &ListenerStats) -> Option<Finding> {
    let queue = &case.informer.queue;
    let changes = listener.backlog.saturating_sub(listener.initial);
    let is_long = changes as f64 >= listener.limit as f64 * FULL;
    let is_heavy = changes > 0 && listener.backlog_bytes as f64 >= MOST_BACKLOG_BYTES as f64 * FULL;
    let full = listener.policy == Policy::Block && (is_long || is_heavy);
    let lag = queue.oldest.filter(|lag| full && !queue.paused && lag.as_secs() >= 1)?;
    let message = format!(
        "{} is full and blocks the informer: the cache and every listener are {} behind.",
        listener.label(),
        time(lag)
    );
    Some(Finding::new(
        "listener-blocking",
        Stage::Listener,
        &listener.name,
        message,
        "Give it the buffer or coalesce policy, or make it faster.",
    ))
}
