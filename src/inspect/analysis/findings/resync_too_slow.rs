//! `resync-too-slow`: a handler needs longer than its period for one resync.

use std::time::Duration;

use super::case::Case;
use super::handler_stuck;
use super::rule::{Check, Rule};
use crate::informer::ListenerStats;
use crate::inspect::api::words::{plural, time};
use crate::inspect::api::{Capability, Finding, Stage};

const ID: &str = "resync-too-slow";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "At the handler's pace, a resync takes longer than its period",
    needs: &[Capability::Timings],
    lesson: Some("resync"),
    checks: &[Check::Listener(check)],
    ..Rule::PLAIN
};

fn check(case: &Case<'_>, listener: &ListenerStats) -> Option<Finding> {
    let (period, running) = listener.resync.period.zip(listener.resync.running)?;
    // From the handler's pace, so that a long period need not pass first.
    let objects = listener.resync.last_size?;
    let needs = listener.handler_time?.mean.mul_f64(objects as f64);
    let is_slow = needs > period && running >= period.min(Duration::from_secs(3)) && !listener.paused;
    let message = format!(
        "A resync of {} takes {} about {}, and comes every {}.",
        plural(objects, "object"),
        listener.label(),
        time(needs),
        time(period)
    );
    let advice =
        format!("Make the period longer than {}, or skip updates whose version has not changed.", time(needs * 2));
    (is_slow && handler_stuck::check(case, listener).is_none())
        .then(|| Finding::new(ID, Stage::Resync, &listener.name, message, &advice))
}
