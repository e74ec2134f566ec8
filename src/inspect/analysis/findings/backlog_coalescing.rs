//! `backlog-coalescing`: a listener has passed its limit, and merges events.

use super::Case;
use crate::informer::{ListenerStats, MOST_BACKLOG_BYTES};
use crate::inspect::api::words::{bytes, count, plural};
use crate::inspect::api::{Finding, Stage};

pub(super) fn check(_: &Case<'_>, listener: &ListenerStats) -> Option<Finding> {
    let message = || {
        format!(
            "{} passed its limit of {} or {}, and hears only each key's latest state: {} merged so far.",
            listener.label(),
            count(listener.limit),
            bytes(MOST_BACKLOG_BYTES),
            plural(listener.coalesced, "event"),
        )
    };
    let advice = "No final state is lost. If the handler needs every step, make it faster; client-go would grow without limit here.";
    listener.overflowed.then(|| Finding::new("backlog-coalescing", Stage::Listener, &listener.name, message(), advice))
}
