//! `client-throttled`: a Go program's requests wait in its own rate limiter.

use std::time::Duration;

use super::measures::is_steady;
use super::rule::{Check, FOR_RATES, Link, Rank, Rule, Symptom, Topic};
use crate::inspect::api::words::{plural, time};
use crate::inspect::api::{Capability, Finding, ProcessStats, Stage};
use crate::support::stack::{GoStack, Wait};

const ID: &str = "client-throttled";

pub(super) static RULE: Rule = Rule {
    id: ID,
    manual: (
        Topic::Controllers,
        "For 3 s, a Go program's requests wait 500 ms in its own rate limiter; or, in its stacks, one has \
            waited there at every look for 4 s. A large burst is enough",
    ),
    needs: &[Capability::RateLimiter, Capability::Rates],
    needs_time: FOR_RATES,
    rank: |_, _| Rank::Root,
    explains: &[
        Symptom("workers-saturated", may_wait_for_requests),
        Symptom("reconcile-stuck", may_wait_for_requests),
        Symptom("keys-starved", may_wait_for_requests),
    ],
    checks: &[Check::Program(|case| Vec::from_iter(check(case.process)))],
    ..Rule::PLAIN
};

const LONG_WAIT: Duration = Duration::from_millis(500);

const ADVICE: &str = "Raise QPS and Burst in its rest.Config (--kube-api-qps and --kube-api-burst in Kubernetes' own \
    programs), or make fewer requests by reading from the caches.";

fn check(process: &ProcessStats) -> Option<Finding> {
    let goes_on = is_steady(&process.requests);
    let message = match process.limiter_wait.filter(|wait| wait.mean >= LONG_WAIT && goes_on) {
        Some(wait) => format!("Its requests wait {} each in the client's own rate limiter.", time(wait.mean)),
        None => format!(
            "Its requests have been waiting in the client's own rate limiter for seconds, {} at present.",
            plural(process.limited_goroutines?, "goroutine")
        ),
    };
    Some(Finding::new(ID, Stage::Server, "API server", message, ADVICE))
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
