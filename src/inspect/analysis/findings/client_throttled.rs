//! `client-throttled`: a Go program's requests wait in its own rate limiter.

use std::time::Duration;

use super::case::ProgramCase;
use super::measures::{is_steady, key_wait};
use super::rule::{Check, FOR_RATES, Link, Rank, Rule, Symptom};
use super::write_conflicts;
use crate::controller::ControllerStats;
use crate::inspect::api::words::{plural, time};
use crate::inspect::api::{Capability, Finding, ProcessStats, Snapshot, Stage};
use crate::support::stack::{GoStack, Wait};
use crate::support::time_profile::TimeKind;

const ID: &str = "client-throttled";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "For 4 s, requests have waited in the client's rate limiter, while events wait or keys wait a second",
    needs: &[Capability::RateLimiter, Capability::Rates],
    needs_time: FOR_RATES,
    rank,
    explains: &[
        Symptom("workers-saturated", may_wait_for_requests),
        Symptom("reconcile-stuck", may_wait_for_requests),
        Symptom("keys-starved", may_wait_for_requests),
    ],
    checks: &[Check::Program(|case| Vec::from_iter(check(case)))],
    ..Rule::PLAIN
};

const LONG_WAIT: Duration = Duration::from_millis(500);
const LONG_KEY_WAIT: Duration = Duration::from_secs(1);
const LONG_RECONCILE: Duration = Duration::from_secs(4);
const LEAST_IN_A_DUMP: usize = 3;

const ADVICE: &str = "After a burst, such as a large rollout, this ends by itself. Otherwise raise QPS and Burst in its rest.Config (--kube-api-qps and --kube-api-burst in Kubernetes' own \
    programs), or make fewer requests by reading from the caches.";

fn check(case: &ProgramCase<'_>) -> Option<Finding> {
    let process = case.process;
    if let Some(waiting) = case.profiles.rate_limited.filter(|waiting| *waiting >= LEAST_IN_A_DUMP) {
        let message = format!(
            "{} were waiting in the client's own rate limiter. A dump cannot say whether that was only a burst.",
            plural(waiting, "goroutine")
        );
        return Some(Finding::new(ID, Stage::Server, "API server", message, ADVICE));
    }
    let snapshot = case.snapshot;
    let has_a_backlog = snapshot.informers.iter().flat_map(|one| &one.listeners).any(|listener| listener.backlog > 0);
    (snapshot.controllers.is_empty() || snapshot.controllers.iter().any(is_held_up) || has_a_backlog).then_some(())?;
    let goes_on = is_steady(&process.requests);
    let message = match process.limiter_wait.filter(|wait| wait.mean >= LONG_WAIT && goes_on) {
        Some(wait) => format!("Its requests wait {} each in the client's own rate limiter.", time(wait.mean)),
        None => format!(
            "Its requests have been waiting in the client's own rate limiter for seconds, {} at present.",
            plural(process.limited_goroutines?, "goroutine")
        ),
    };
    Some(Finding::new(ID, Stage::Server, "API server", message + &longest_wait(snapshot).unwrap_or_default(), ADVICE))
}

/// A program that is just at its limit has a key or two in line at times, and comes to no harm.
fn is_held_up(controller: &ControllerStats) -> bool {
    let keys_wait = controller.depth > Some(0) && key_wait(controller).is_none_or(|wait| wait >= LONG_KEY_WAIT);
    keys_wait || controller.longest.as_ref().is_some_and(|work| work.elapsed >= LONG_RECONCILE)
}

/// An object goes stale while its update waits long in the limiter, so then the limiter comes before the conflicts. After
/// a short wait the conflicts have a cause of their own, and their retries use up the limit.
fn rank(_: &Finding, snapshot: &Snapshot) -> Rank {
    let has_conflicts = snapshot.findings.iter().any(|other| other.id == write_conflicts::RULE.id);
    let waits_briefly = snapshot.process.as_ref().and_then(request_wait).is_some_and(|wait| wait < LONG_WAIT);
    if has_conflicts && waits_briefly { Rank::Doubtful } else { Rank::Root }
}

/// How long a request waits in the limiter: as measured, or else the time that those who wait take to get through.
fn request_wait(process: &ProcessStats) -> Option<Duration> {
    process.limiter_wait.map(|wait| wait.mean).or_else(|| {
        Duration::try_from_secs_f64(process.limited_goroutines.unwrap_or(0) as f64 / process.requests.per_second?).ok()
    })
}

/// A sentence on the step of a controller that spends most time in the rate limiter.
fn longest_wait(snapshot: &Snapshot) -> Option<String> {
    let of_one = |controller: &ControllerStats| {
        let profile = controller.profile.as_deref()?;
        let step = profile.steps().into_iter().find(|step| step.kind == TimeKind::ApiRateLimiter)?;
        let seconds = step.share * profile.paths.iter().map(|one| one.seconds).sum::<f64>();
        let words = format!(" {} waits there in {} ({}).", controller.label(), step.function(), step.position()?);
        Some((seconds, words))
    };
    snapshot.controllers.iter().filter_map(of_one).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, words)| words)
}

/// A busy controller may, unless its workers are seen elsewhere. A worker can also wait for goroutines that make its
/// requests.
fn may_wait_for_requests(link: &Link<'_>) -> bool {
    let workers = link.snapshot.process.iter().flat_map(|process| process.workers.iter().flatten());
    let own = workers.filter(|one| one.controller.is_some() && one.controller == link.effect.controller);
    let mut stacks = own.map(|one| &one.stack).peekable();
    let is_elsewhere =
        |stack: &GoStack| stack.api_call.is_none() && stack.waits_on.is_some_and(|wait| wait != Wait::WaitGroup);
    stacks.peek().is_none() || !stacks.all(is_elsewhere)
}

#[cfg(test)]
mod tests {
    use super::super::{Board, judge};
    use super::*;
    use crate::support::meter::Flow;

    /// The findings of a program that makes 20 requests a second, of which some wait in the limiter.
    fn found(waiting_requests: usize, key_wait_ms: u64, conflicts: u64) -> Vec<String> {
        let flow = |total| Flow { total: Some(total), per_second: Some(total as f64 / 5.0), ..Flow::default() };
        let process = ProcessStats {
            requests: flow(100),
            writes: flow(100),
            creates_and_deletes: flow(0),
            conflicts: flow(conflicts),
            limited_goroutines: Some(waiting_requests),
            ..ProcessStats::default()
        };
        let oldest = Some(Duration::from_millis(key_wait_ms));
        let controllers = vec![ControllerStats { depth: Some(2), oldest, ..ControllerStats::default() }];
        let mut snapshot = Snapshot { controllers, process: Some(process.clone()), ..Snapshot::default() };
        let (mut board, (profiles, slow_calls)) = (Board::default(), &Default::default());
        let case = ProgramCase { snapshot: &snapshot, process: &process, board: &board, profiles, slow_calls };
        board.review(Duration::ZERO, judge::of_program(&case));
        judge::post(&board, &mut snapshot);
        snapshot.findings.into_iter().map(|finding| finding.id).collect()
    }

    #[test]
    fn a_limit_that_holds_no_key_up_is_no_finding() {
        assert_eq!(found(1, 100, 0), [""; 0]);
        assert_eq!(found(1, 1500, 0), [ID]);
    }

    #[test]
    fn conflicts_come_first_unless_the_wait_is_long_enough_to_cause_them() {
        assert_eq!(found(1, 2500, 30), ["write-conflicts", ID]);
        assert_eq!(found(40, 2500, 30), [ID, "write-conflicts"]);
    }
}
