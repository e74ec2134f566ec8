//! `reconciles-failing`: most reconciles of a controller fail.

use super::board::Board;
use super::key_keeps_failing::WITHOUT_AN_ERROR;
use super::measures::Counted;
use super::rule::{Check, Rule, Symptom};
use crate::controller::ControllerStats;
use crate::inspect::api::words::count;
use crate::inspect::api::{Capability, Finding, Stage};

const ID: &str = "reconciles-failing";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "Of 10 or more reconciles, half failed in the last 30 s, or 80% since the start. Or, on a queue with no metrics, 10 keys are in backoff, after 4 failures each or while their retries fail",
    needs: &[Capability::Workqueues, Capability::Failures],
    explains: &[Symptom("key-keeps-failing", |link| link.is_same_controller())],
    checks: &[Check::Controller(check)],
    ..Rule::PLAIN
};

const LEAST_RECONCILES: u64 = 10;
/// Backoff makes failures rare, so with few recent reconciles, all since the start count. Those have a higher bar,
/// because a controller that has recovered looks the same.
const MOST_OF_RECENT: f64 = 0.5;
const MOST_OF_ALL: f64 = 0.8;

/// Without a count of reconciles: the keys in backoff, and their mean number of failures in a row.
const LEAST_KEYS: usize = 10;
const LEAST_IN_A_ROW: u64 = 4;

const ADVICE: &str = "The program's log has the errors. The delay between retries doubles, up to 1,000 s. If a retry cannot help, report the error in the object's status, and return no error.";

const FOR_MANY_KEYS: &str = "So many keys most likely have one cause, and the program's log has it. If that is \"not found\", check that the informer behind each lister was asked for before its factory's Start.";

fn check_without_counts(controller: &ControllerStats) -> Option<Finding> {
    let (keys, failures) = controller.backing_off.zip(controller.open_failures)?;
    let in_a_row = failures.checked_div(keys as u64).filter(|_| keys >= LEAST_KEYS)?;
    let evidence = match in_a_row {
        LEAST_IN_A_ROW.. => {
            Some(format!("which have failed or asked for a retry {in_a_row} times in a row on average"))
        }
        _ => controller.signs.retries_fail.then(|| "and nearly every retry fails or asks for another".to_owned()),
    };
    let message = format!("{} has {} keys in backoff, {}.", controller.label(), count(keys), evidence?);
    let advice = format!("{FOR_MANY_KEYS} {WITHOUT_AN_ERROR}");
    Some(Finding::new(ID, Stage::Reconciler, &controller.name, message, &advice))
}

fn check(_: &Board, controller: &ControllerStats) -> Option<Finding> {
    if controller.signs.may_count_adds_as_failures {
        return None;
    }
    let done = &controller.reconciles;
    // Its memory says that every key has succeeded since.
    if controller.open_failures == Some(0) {
        return None;
    }
    if done.total.is_none() {
        return check_without_counts(controller).filter(|_| !controller.signs.retries_succeed);
    }
    let (span, failed, outcome) = match controller.errors.total {
        Some(_) => {
            let span = Counted::enough_of(done, LEAST_RECONCILES);
            (span, span.sum(&controller.errors)?, "failed")
        }
        None => (Counted::SinceTheStart, controller.open_failures?, "failed or asked for a retry"),
    };
    let all = span.sum(done)?;
    // A reconcile is counted a moment after its failure. Beyond that, the rate limiter has counted something else.
    let has_counted_adds = controller.errors.total.is_none() && failed > all + controller.workers.unwrap_or(1) as u64;
    let has_recovered = span == Counted::SinceTheStart && controller.signs.retries_succeed;
    if has_counted_adds || has_recovered {
        return None;
    }
    let all = all.max(failed);
    let bar =
        if span == Counted::Recently || controller.open_failures.is_some() { MOST_OF_RECENT } else { MOST_OF_ALL };
    if all < LEAST_RECONCILES || failed as f64 <= bar * all as f64 {
        return None;
    }
    // Where one key has all the failures, `key-keeps-failing` says more.
    if controller.failing.as_ref().is_some_and(|key| u64::from(key.failures) >= failed) {
        return None;
    }
    let message = format!("{}: {} of {} reconciles {outcome}.", controller.label(), count(failed), span.words(all));
    let advice =
        if controller.errors.total.is_some() { ADVICE.to_owned() } else { format!("{ADVICE} {WITHOUT_AN_ERROR}") };
    Some(Finding::new(ID, Stage::Reconciler, &controller.name, message, &advice))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::meter::Flow;

    #[test]
    fn old_failures_are_no_finding_once_the_retries_succeed() {
        let flow = |total| Flow { total: Some(total), ..Flow::default() };
        let mut controller = ControllerStats { reconciles: flow(100), errors: flow(90), ..ControllerStats::default() };
        assert!(check(&Board::default(), &controller).is_some());
        controller.signs.retries_succeed = true;
        assert_eq!(check(&Board::default(), &controller), None);
    }
}
