//! `reconcile-stuck`: a reconcile has taken seconds, and far longer than usual.

use std::time::Duration;

use super::board::Board;
use super::case::ProgramCase;
use super::measures::time_a_key;
use super::rule::{Check, FOR_RATES, Rule, Topic};
use super::time_spent::{mostly_computes, steps_in_words};
use crate::controller::ControllerStats;
use crate::inspect::analysis::profiles::{ProfiledWorkers, time_profile};
use crate::inspect::api::words::{self, plural, time};
use crate::inspect::api::{Capability, Finding, Stage};

const ID: &str = "reconcile-stuck";

pub(super) static RULE: Rule = Rule {
    id: ID,
    manual: (
        Topic::Controllers,
        "One reconcile has taken 4 s, and three times the median. Or a dump shows a worker that has waited for \
            a minute",
    ),
    needs: &[Capability::Workqueues],
    needs_time: FOR_RATES,
    checks: &[Check::Controller(check), Check::Program(check_dumps)],
    ..Rule::PLAIN
};

const STUCK: Duration = Duration::from_secs(4);

const ADVICE: &str =
    "That key and its worker are lost until it returns. Give every call a timeout, and requeue in place of waiting.";

const IT_COMPUTES: &str = "That key and its worker are lost until it returns. The workers compute, and do not wait, so look for a loop that does not end, or an input that is far too large.";

pub(super) fn check(_: &Board, controller: &ControllerStats) -> Option<Finding> {
    // Some reconcilers are slow by nature.
    let usual = controller.work.map(|work| work.p50).or_else(|| time_a_key(controller)).unwrap_or_default() * 3;
    let work = controller.longest.as_ref().filter(|work| work.elapsed >= STUCK.max(usual))?;
    let key = work.key.as_deref().unwrap_or("one key");
    let profile = controller.profile.as_deref();
    let message = format!(
        "{} has been reconciling {key} for {}.{}",
        controller.label(),
        time(work.elapsed),
        steps_in_words(profile)
    );
    let advice = if profile.is_some_and(mostly_computes) { IT_COMPUTES } else { ADVICE };
    Some(Finding::new(ID, Stage::Reconciler, &controller.name, message, advice))
}

/// A dump says for how many minutes a goroutine has waited. A controller that its metrics show as stuck is left out.
fn check_dumps(case: &ProgramCase<'_>) -> Vec<Finding> {
    let is_named =
        |name: &str| case.snapshot.controllers.iter().any(|one| one.name == name && check(case.board, one).is_some());
    let unnamed = case.profiles.workers.iter().filter(|(_, workers)| !workers.controller.is_some_and(is_named));
    unnamed.filter_map(|(function, workers)| stuck_in_a_dump(function, workers)).collect()
}

fn stuck_in_a_dump(function: &str, workers: &ProfiledWorkers<'_>) -> Option<Finding> {
    let (age, _) = workers.seen.iter().find(|(_, busy)| busy.minutes.is_some())?;
    let stuck =
        || workers.seen.iter().filter(|(other, busy)| other == age && busy.minutes.is_some()).map(|(_, busy)| *busy);
    let longest = stuck().max_by_key(|busy| busy.minutes)?;
    let steps = steps_in_words(Some(&time_profile(stuck(), 1, None)));
    let message = format!(
        "{} had held {} for up to {}{}.{}",
        words::function(function),
        plural(stuck().count(), "worker"),
        plural(longest.minutes?, "minute"),
        if *age > 0 { ", in a sample before the last" } else { "" },
        steps
    );
    let finding = Finding::new(ID, Stage::Reconciler, function, message, ADVICE);
    Some(Finding { controller: workers.controller.map(str::to_owned), ..finding })
}
