//! `handler-panicked`: a handler has panicked in the last half minute.

use super::case::Case;
use super::measures::recent;
use super::rule::{Check, Rule};
use crate::informer::ListenerStats;
use crate::inspect::api::words::plural;
use crate::inspect::api::{Capability, Finding, Stage};

const ID: &str = "handler-panicked";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "There was a panic in the last 30 s",
    needs: &[Capability::Policies],
    lesson: Some("listeners"),
    checks: &[Check::Listener(check)],
    ..Rule::PLAIN
};

fn check(_: &Case<'_>, listener: &ListenerStats) -> Option<Finding> {
    let last = listener.last_panic.as_ref().filter(|_| recent(&listener.panics.history, 30) > 0)?;
    let message = format!(
        "{} has had {} in {}. Last, {last}",
        listener.label(),
        plural(listener.panics.total?, "panic"),
        plural(listener.handled.total?, "event")
    );
    let advice = "The handler has lost each of those events, and with client-go the process would have crashed. Fix the panic, or retry through a workqueue.";
    Some(Finding::new(ID, Stage::Handler, &listener.name, message, advice))
}
