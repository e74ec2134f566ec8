//! `client-throttled`: a Go program's requests wait in its own rate limiter.

use super::case::ProgramCase;
use crate::controller::ControllerStats;
use std::time::Duration;

use super::measures::is_steady;
use super::rule::{Check, FOR_RATES, Link, Rank, Rule, Symptom};
use crate::inspect::api::words::{plural, time};
use crate::inspect::api::{Capability, Finding, Snapshot, Stage};
use crate::support::stack::{GoStack, Wait};
use crate::support::time_profile::TimeKind;

const ID: &str = "client-throttled";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "For 3 s, requests wait 500 ms in the client's rate limiter, while keys or events wait",
    needs: &[Capability::RateLimiter, Capability::Rates],
    needs_time: FOR_RATES,
    rank: |_, _| Rank::Root,
    explains: &[
        Symptom("workers-saturated", may_wait_for_requests),
        Symptom("reconcile-stuck", may_wait_for_requests),
        Symptom("keys-starved", may_wait_for_requests),
    ],
    checks: &[Check::Program(|case| Vec::from_iter(check(case)))],
    ..Rule::PLAIN
};

const LONG_WAIT: Duration = Duration::from_millis(500);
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
    let is_held_up = |one: &ControllerStats| {
        one.depth > Some(0) || one.longest.as_ref().is_some_and(|work| work.elapsed >= LONG_RECONCILE)
    };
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
