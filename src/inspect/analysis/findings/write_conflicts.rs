//! `write-conflicts`: a marked share of a Go program's writes get 409, or of a Rust controller's reconciles.

use super::board::Board;
use super::measures::{Counted, key_wait};
use super::rule::{Check, Link, Rank, Rule, Symptom};
use crate::controller::ControllerStats;
use crate::inspect::api::words::{count, percent};
use crate::inspect::api::{Capability, Finding, ProcessStats, Stage};
use crate::support::time_profile::TimeProfile;

const ID: &str = "write-conflicts";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "20 writes got 409, and they are 45% of all, or 15% if reconciles fail or keys pile up",
    needs: &[Capability::Conflicts],
    rank: |_, _| Rank::Doubtful,
    explains: &[
        Symptom("reconciles-failing", are_most_of_its_errors),
        Symptom("workers-saturated", waste_its_time),
        Symptom("keys-starved", waste_its_time),
    ],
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
/// With this share of its reconciles lost to conflicts, a controller would have much less to do without them.
const WASTEFUL_SHARE: f64 = 1.0 / 3.0;
/// With this many recent reconciles, the earlier ones no longer count towards that share.
const ENOUGH_RECONCILES: u64 = 10;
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

/// Whether the controller's time goes into requests, and many of its reconciles are in vain. One that is slow in its own
/// code works on stale objects, and there the conflicts are the effect.
fn waste_its_time(link: &Link<'_>) -> bool {
    let Some(controller) = link.controller().filter(|_| are_most_of_its_errors(link)) else { return false };
    let span = Counted::enough_of(&controller.reconciles, ENOUGH_RECONCILES);
    let failed = span.sum(&controller.errors).zip(span.sum(&controller.reconciles));
    let is_in_requests = |profile: &TimeProfile| profile.share_where(|path| path.api_call.is_some()) > 0.5;
    failed.is_some_and(|(errors, all)| errors as f64 >= WASTEFUL_SHARE * all as f64)
        && controller.profile.as_deref().is_some_and(is_in_requests)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::super::causes::arrange;
    use super::*;
    use crate::inspect::api::Snapshot;
    use crate::support::meter::Flow;
    use crate::support::time_profile::{CallPath, SampledPath, TimeKind};

    /// The first finding of a saturated controller, of whose 100 reconciles some have ended in a conflict.
    fn first(conflicts: u64, api_call: Option<&str>) -> String {
        let flow = |total| Flow { total: Some(total), ..Flow::default() };
        let api_call = api_call.map(str::to_owned);
        let path =
            CallPath { frames: Vec::new(), place: None, kind: TimeKind::OtherWait, api_call, may_have_gone_on: false };
        let paths = vec![SampledPath { path: Arc::new(path), samples: 100, seconds: 1.0 }];
        let controller = ControllerStats {
            name: "shop".to_owned(),
            reconciles: flow(100),
            errors: flow(conflicts),
            profile: Some(Arc::new(TimeProfile { paths, ..TimeProfile::default() })),
            ..ControllerStats::default()
        };
        let saturated = Finding::new("workers-saturated", Stage::Workqueue, "shop", String::new(), "");
        let mut snapshot = Snapshot {
            findings: vec![
                Finding { controller: Some(controller.name.clone()), ..saturated },
                Finding::new(ID, Stage::Server, "API server", String::new(), ""),
            ],
            controllers: vec![controller],
            process: Some(ProcessStats { conflicts: flow(conflicts), ..ProcessStats::default() }),
            ..Snapshot::default()
        };
        arrange(&mut snapshot);
        snapshot.findings.remove(0).id
    }

    #[test]
    fn conflicts_are_why_workers_fall_behind_only_if_they_waste_much_of_their_time() {
        assert_eq!(first(50, Some("Update")), ID);
        assert_eq!([first(20, Some("Update")), first(50, None)], ["workers-saturated"; 2]);
    }
}
