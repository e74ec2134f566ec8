//! `write-conflicts`: a marked share of a Go program's writes get 409, or of a Rust controller's reconciles.

use super::board::Board;
use super::measures::{Counted, key_wait};
use super::rule::{Check, Link, Rank, Rule, Symptom};
use crate::controller::ControllerStats;
use crate::inspect::api::words::{count, percent};
use crate::inspect::api::{Capability, Finding, ProcessStats, Stage};

const ID: &str = "write-conflicts";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "20 writes got 409, and they are 45% of all, or 15% if reconciles fail or keys pile up",
    needs: &[Capability::Conflicts],
    rank: |_, _| Rank::Doubtful,
    explains: &[Symptom("reconciles-failing", are_most_of_its_errors)],
    lesson: Some("own-write"),
    checks: &[
        Check::Controller(check_controller),
        Check::Program(|case| Vec::from_iter(check(case.process, &case.snapshot.controllers))),
    ],
    ..Rule::PLAIN
};

/// An ordinary operator with 20 objects gets about a dozen as it starts.
const LEAST_CONFLICTS: u64 = 20;
/// Of the updates and patches. Under steady edits an ordinary operator can reach it too, and come to no harm.
const MARKED_SHARE: f64 = 0.15;
/// From this share on, the conflicts are harm enough by themselves.
const HARMFUL_SHARE: f64 = 0.45;
/// With this many recent writes, the earlier ones no longer count.
const ENOUGH_WRITES: u64 = 200;

const ADVICE: &str = "Usually a reconcile reads its own write back from the cache, which is a moment behind. Go on with \
    the object that the write returned, write once in a reconcile, or send a patch.";

fn check(process: &ProcessStats, controllers: &[ControllerStats]) -> Option<Finding> {
    let span = Counted::enough_of(&process.writes, ENOUGH_WRITES);
    let writes = span.sum(&process.writes)?;
    let conflicts = span.sum(&process.conflicts)?;
    let updates = writes.saturating_sub(span.sum(&process.creates_and_deletes)?);
    let share = conflicts as f64 / updates.max(1) as f64;
    let least_share = if controllers.iter().any(|one| is_harmed(one, span)) { MARKED_SHARE } else { HARMFUL_SHARE };
    if conflicts < LEAST_CONFLICTS || share < least_share {
        return None;
    }
    let failed: u64 = controllers.iter().filter_map(|one| span.sum(&one.errors)).sum();
    let cost = match failed {
        0 => "Each costs a request, and a retry.".to_owned(),
        _ => format!("Each costs a request, and {} reconciles failed and were run again.", count(failed)),
    };
    let message = format!(
        "{} of {} updates and patches got 409 Conflict ({}). {cost}",
        count(conflicts),
        span.words(updates),
        percent(share)
    );
    Some(Finding::new(ID, Stage::Server, "API server", message, ADVICE))
}

/// Whether many of its reconciles fail, or its keys wait for seconds, or one fails again and again.
fn is_harmed(controller: &ControllerStats, span: Counted) -> bool {
    let failed = span.sum(&controller.errors).zip(span.sum(&controller.reconciles));

    failed.is_some_and(|(errors, all)| errors >= LEAST_CONFLICTS && errors as f64 >= MARKED_SHARE * all as f64)
        || key_wait(controller).is_some_and(|waited| waited.as_secs() >= 2)
        || controller.failing.as_ref().is_some_and(|key| key.failures >= 5)
}

/// A Rust controller's requests are not seen, but the errors of its reconciles are.
fn check_controller(_: &Board, controller: &ControllerStats) -> Option<Finding> {
    let span = Counted::enough_of(&controller.reconciles, ENOUGH_WRITES);
    let reconciles = span.sum(&controller.reconciles)?;
    let conflicts = span.sum(&controller.conflicts)?;
    let share = conflicts as f64 / reconciles as f64;
    if conflicts < LEAST_CONFLICTS || share < MARKED_SHARE {
        return None;
    }
    let message = format!(
        "{}: {} of {} reconciles failed with 409 Conflict ({}), and were run again.",
        controller.label(),
        count(conflicts),
        span.words(reconciles),
        percent(share)
    );
    Some(Finding::new(ID, Stage::Reconciler, &controller.name, message, ADVICE))
}

fn are_most_of_its_errors(link: &Link<'_>) -> bool {
    let Some(controller) = link.controller() else { return false };
    let of_the_process = link.snapshot.process.as_ref().and_then(|process| process.conflicts.total);
    let conflicts = of_the_process.or(controller.conflicts.total.filter(|_| link.is_same_controller()));
    conflicts.zip(controller.errors.total).is_some_and(|(conflicts, errors)| conflicts >= errors * 4 / 5)
}
