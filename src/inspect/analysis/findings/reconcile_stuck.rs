//! `reconcile-stuck`: a reconcile has taken seconds, and far longer than usual.

use std::time::Duration;

use super::board::Board;
use super::case::ProgramCase;
use super::measures::time_a_key;
use super::rule::{Check, FOR_RATES, Rank, Rule};
use super::time_spent::{mostly_computes, steps_after, steps_in_words};
use crate::controller::ControllerStats;
use crate::controller::signs::Excuse;
use crate::inspect::analysis::profiles::{Busy, ProfiledWorkers, time_profile};
use crate::inspect::api::waits::Waiter;
use crate::inspect::api::words::{self, plural, time};
use crate::inspect::api::{Capability, Finding, Snapshot, Stage};
use crate::support::stack::Wait;
use crate::support::time_profile::{CallPath, TimeKind};

const ID: &str = "reconcile-stuck";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "One reconcile has taken 4 s, and three times the median. A worker that sleeps or polls gets 10 \
        minutes, unless keys wait for it. In a dump, a worker has waited a minute",
    needs: &[Capability::Workqueues],
    needs_time: FOR_RATES,
    rank,
    checks: &[Check::Controller(check), Check::Program(check_dumps)],
    ..Rule::PLAIN
};

const STUCK: Duration = Duration::from_secs(4);
const LONGEST_DELIBERATE_WAIT: Duration = Duration::from_secs(600);
const IT_IS_LOCKED: &str = "It waits for a lock. Look for a second Lock of the same mutex, a path that returns \
    without Unlock, or another goroutine that keeps the lock.";
const IT_POLLS: &str = "A worker that sleeps or polls takes no other key. Return with RequeueAfter or AddAfter instead of waiting, or add workers.";

const ADVICE: &str = "The key and its worker are blocked until the reconcile returns. Give every call a timeout, and requeue the key instead of waiting.";

const IT_COMPUTES: &str = "The key and its worker are blocked until the reconcile returns. The worker is on the CPU, so look for a loop that does not end, or an input that is far too large.";

pub(super) fn check(_: &Board, controller: &ControllerStats) -> Option<Finding> {
    // Some reconcilers are slow by nature.
    let usual = controller.work.map(|work| work.p50).or_else(|| time_a_key(controller)).unwrap_or_default() * 3;
    let work = controller.longest.as_ref().filter(|work| work.elapsed >= STUCK.max(usual))?;
    let holds_up_others = controller.depth > Some(0) && controller.in_work >= controller.workers;
    match controller.signs.excuse {
        _ if controller.signs.spin.is_some() => return None,
        Some(Excuse::DeliberateWait) if holds_up_others || work.elapsed >= LONGEST_DELIBERATE_WAIT => {}
        Some(_) => return None,
        None => {}
    }
    let key = work.key.as_deref().unwrap_or("one key");
    let profile = controller.profile.as_deref();
    // The profile is of the whole controller, and must not be read as that of this one reconcile.
    let (others, lead) = match controller.workers {
        Some(1) => (String::new(), "Where the time goes"),
        Some(workers) if holds_up_others => {
            (format!(" None of its {workers} workers is free."), "Where the time of all its workers goes")
        }
        _ => (String::new(), "Where the time of all its workers goes"),
    };
    let (name, length, steps) = (controller.label(), time(work.elapsed), steps_after(lead, profile));
    let message = format!("{name} has been reconciling {key} for {length}.{others}{steps}");
    let waits_for_a_lock = |path: &CallPath| path.kind == TimeKind::Waiting(Wait::Mutex);
    let advice = match () {
        () if controller.signs.excuse.is_some() => IT_POLLS,
        () if profile.is_some_and(mostly_computes) => IT_COMPUTES,
        () if profile.is_some_and(|profile| profile.share_where(waits_for_a_lock) > 0.9) => IT_IS_LOCKED,
        () => ADVICE,
    };
    Some(Finding::new(ID, Stage::Reconciler, &controller.name, message, advice))
}

/// A handler or a worker that only waits for a lock is most likely held up by whatever else is stuck.
pub(super) fn rank(finding: &Finding, snapshot: &Snapshot) -> Rank {
    let process = snapshot.process.iter();
    let locks = process.clone().flat_map(|process| &process.waits.locks);
    let locked = Waiter::total(locks.filter(|waiter| waiter.is_subject_of(finding)));
    let workers = process
        .flat_map(|process| process.workers.iter().flatten())
        .filter(|one| finding.stage == Stage::Reconciler && one.controller == finding.controller);
    if locked > 0 && locked >= workers.count() { Rank::Doubtful } else { Rank::Fault }
}

/// A dump says for how many minutes a goroutine has waited. A controller that its metrics show as stuck is left out.
fn check_dumps(case: &ProgramCase<'_>) -> Vec<Finding> {
    let is_named =
        |name: &str| case.snapshot.controllers.iter().any(|one| one.name == name && check(case.board, one).is_some());
    let unnamed = case.profiles.workers.iter().filter(|(_, workers)| !workers.controller.is_some_and(is_named));
    unnamed.filter_map(|(function, workers)| stuck_in_a_dump(function, workers)).collect()
}

fn stuck_in_a_dump(function: &str, workers: &ProfiledWorkers<'_>) -> Option<Finding> {
    let is_stuck = |busy: &Busy| busy.minutes.is_some() || busy.never_wakes;
    let (age, _) = workers.seen.iter().find(|(_, busy)| is_stuck(busy))?;
    let stuck = || workers.seen.iter().filter(|(other, busy)| other == age && is_stuck(busy)).map(|(_, busy)| *busy);
    let length = match stuck().filter_map(|busy| busy.minutes).max() {
        Some(minutes) if stuck().any(|busy| busy.never_wakes) => {
            format!("for up to {}, with a wait that cannot end", plural(minutes, "minute"))
        }
        Some(minutes) => format!("for up to {}", plural(minutes, "minute")),
        None => "in a wait that cannot end".to_owned(),
    };
    let message = format!(
        "{} had held {} {length}{}.{}",
        words::function(function),
        plural(stuck().count(), "worker"),
        if *age > 0 { ", in a sample before the last" } else { "" },
        steps_in_words(Some(&time_profile(stuck(), 1, None)))
    );
    let finding = Finding::new(ID, Stage::Reconciler, function, message, ADVICE);
    Some(Finding { controller: workers.controller.map(str::to_owned), ..finding })
}
