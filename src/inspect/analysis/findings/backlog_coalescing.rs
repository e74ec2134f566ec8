//! `backlog-coalescing`: a listener has passed its limit, and merges events.

use super::case::Case;
use super::rule::{Check, Rule};
use crate::informer::{ListenerStats, MOST_BACKLOG_BYTES};
use crate::inspect::api::words::{bytes, count, plural};
use crate::inspect::api::{Capability, Finding, Stage};

const ID: &str = "backlog-coalescing";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "A listener with the policy `buffer` has passed its limit",
    needs: &[Capability::Policies],
    lesson: Some("slow-handler"),
    checks: &[Check::Listener(check)],
    ..Rule::PLAIN
};

fn check(_: &Case<'_>, listener: &ListenerStats) -> Option<Finding> {
    let (limit, coalesced) = listener.limit.zip(listener.coalesced)?;
    let message = || {
        format!(
            "{} passed its limit of {} or {}, and now gets only the latest state of each key: {} merged so far.",
            listener.label(),
            count(limit),
            bytes(MOST_BACKLOG_BYTES),
            plural(coalesced, "event"),
        )
    };
    let advice = "No final state is lost. If the handler needs every step, make it faster; client-go would grow without limit here.";
    listener.overflowed.then(|| Finding::new(ID, Stage::Listener, &listener.name, message(), advice))
}
