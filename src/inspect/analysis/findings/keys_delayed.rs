//! `keys-delayed`: keys wait in the rate limiter past idle workers, and do not fail.

use super::board::Board;
use super::rule::{Check, FOR_RATES, Link, Rule, Symptom};
use crate::controller::ControllerStats;
use crate::inspect::api::words::{plural, time};
use crate::inspect::api::{Capability, Finding, Stage};

const ID: &str = "keys-delayed";
pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "Keys wait a second in the rate limiter while workers are idle, and have not failed",
    needs: &[Capability::Workqueues, Capability::Keys, Capability::Rates],
    needs_time: FOR_RATES,
    explains: &[Symptom("key-keeps-failing", has_counted_adds), Symptom("reconciles-failing", has_counted_adds)],
    lesson: Some("workqueue"),
    checks: &[Check::Controller(check)],
    ..Rule::PLAIN
};

const USE_ADD: &str = "A handler, or other code outside the workers, enqueues with AddRateLimited. Use Add there, and keep AddRateLimited for retries.";
const EITHER: &str = "If a handler enqueues with AddRateLimited, use Add there. If these keys have failed once, as in an outage, this ends by itself. The default limiter lets 10 keys a second through.";

/// Otherwise the failures are real, and have caused the delays.
fn has_counted_adds(link: &Link<'_>) -> bool {
    let limited = link.controller().and_then(|controller| controller.signs.rate_limited.as_ref());
    link.is_same_controller() && limited.is_none_or(|keys| keys.come_from_elsewhere)
}

fn check(_: &Board, controller: &ControllerStats) -> Option<Finding> {
    let limited = controller.signs.rate_limited.as_ref()?;
    let (evidence, advice) = match limited.come_from_elsewhere {
        true => ("Keys go in much faster than reconciles end, so they have not failed.", USE_ADD),
        false => ("The keys that come out are reconciled without an error.", EITHER),
    };
    let message = format!(
        "{} has {} in its rate limiter for up to {} more, while its workers are idle. {evidence}",
        controller.label(),
        plural(limited.keys, "key"),
        time(limited.longest)
    );
    Some(Finding::new(ID, Stage::Workqueue, &controller.name, message, advice))
}
