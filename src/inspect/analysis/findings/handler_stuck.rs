//! `handler-stuck`: a handler has been on one event for seconds.

use std::time::Duration;

use super::case::Case;
use super::handlers::OF_A_SLOW_HANDLER;

use super::rule::{Check, FOR_RATES, Rule};
use crate::informer::ListenerStats;
use crate::inspect::api::words::{count, time};
use crate::inspect::api::{Capability, Finding, Stage};

const ID: &str = "handler-stuck";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "One event has taken 4 s",
    needs: &[Capability::Informers, Capability::Rates],
    needs_time: FOR_RATES,
    rank: super::reconcile_stuck::rank,
    explains: OF_A_SLOW_HANDLER,
    lesson: Some("slow-handler"),

    checks: &[Check::Listener(check)],
};

const STUCK: Duration = Duration::from_secs(4);

pub(super) fn check(_: &Case<'_>, listener: &ListenerStats) -> Option<Finding> {
    let work = listener.in_hand.as_ref().filter(|work| work.elapsed >= STUCK)?;
    let key = work.key.as_deref().unwrap_or("one event");
    // A handler that is only sampled may have been on it for long before we looked.
    let least = if work.key.is_none() || listener.profile.is_some() { "at least " } else { "" };
    let message = format!(
        "{} has been on {key} for {least}{}, with {} waiting.",
        listener.label(),
        time(work.elapsed),
        count(listener.backlog)
    );
    let advice =
        "Look for a lock, a full channel or a call with no timeout. Put the key on a workqueue, and do the work there.";
    Some(Finding::new(ID, Stage::Handler, &listener.name, message, advice))
}
