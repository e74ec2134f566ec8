//! `key-keeps-failing`: the reconcile of one key has failed many times in a row.

use super::board::Board;
use super::rule::{Check, Rule};
use crate::controller::ControllerStats;
use crate::inspect::api::words::{plural, time};
use crate::inspect::api::{Capability, Finding, Stage};

const ID: &str = "key-keeps-failing";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "One key has failed 10 times in a row",
    needs: &[Capability::Keys],
    checks: &[Check::Controller(check)],
    ..Rule::PLAIN
};

/// With backoff from 5 ms, the tenth try comes after two and a half seconds.
const KEEPS_FAILING: u32 = 10;

/// For a count of failures that is read from a Go program's rate limiter.
pub(super) const WITHOUT_AN_ERROR: &str = "If the log has no errors, look for `Requeue: true` where RequeueAfter is \
    meant, for a worker that does not call Forget after a success, and for a handler that calls AddRateLimited.";

fn check(_: &Board, controller: &ControllerStats) -> Option<Finding> {
    if controller.signs.may_count_adds_as_failures {
        return None;
    }
    let key = controller.failing.as_ref().filter(|key| key.failures >= KEEPS_FAILING)?;
    let times = plural(key.failures, "time");
    let next = key.next_try.map(|wait| format!(" Its next try is in {}.", time(wait))).unwrap_or_default();
    let mut message = match key.error.as_str() {
        "" => {
            format!("{} has failed on {}, or asked for a retry, {times} in a row.{next}", controller.label(), key.key)
        }
        error => format!("{} has failed on {} {times} in a row: {error}", controller.label(), key.key),
    };
    let others = controller.failing_keys.iter().filter(|other| other.key != key.key && other.failures >= KEEPS_FAILING);
    let others: Vec<String> =
        others.map(|other| format!("{} ({})", other.key, plural(other.failures, "time"))).collect();
    if !others.is_empty() {
        message = format!("{}. These keep failing too: {}.", message.trim_end_matches('.'), others.join(", "));
    }
    let advice = "The delay between retries doubles, up to 1,000 s. If a retry cannot help, report the error in the object's status, and return no error.";
    let advice = if key.error.is_empty() { format!("{advice} {WITHOUT_AN_ERROR}") } else { advice.to_owned() };
    Some(Finding::new(ID, Stage::Reconciler, &controller.name, message, &advice))
}
