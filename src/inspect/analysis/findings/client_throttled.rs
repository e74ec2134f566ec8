//! `client-throttled`: a Go program's requests wait in its own rate limiter.

use std::time::Duration;

use super::is_steady;
use crate::controller::ControllerStats;
use crate::inspect::api::words::{plural, time};
use crate::inspect::api::{Finding, ProcessStats, Stage};

pub(super) const ID: &str = "client-throttled";
const LONG_WAIT: Duration = Duration::from_millis(500);

const ADVICE: &str = "Raise QPS and Burst in its rest.Config (--kube-api-qps and --kube-api-burst in Kubernetes' own \
    programs), or make fewer requests by reading from the caches.";

pub(super) fn check(process: &ProcessStats, _: &[ControllerStats]) -> Option<Finding> {
    let goes_on = process.requests.as_ref().is_some_and(is_steady);
    let message = match process.limiter_wait.filter(|wait| wait.mean >= LONG_WAIT && goes_on) {
        Some(wait) => format!("Its requests wait {} each in the client's own rate limiter.", time(wait.mean)),
        None => format!(
            "Its requests have been waiting in the client's own rate limiter for seconds, {} at present.",
            plural(process.limited_goroutines?, "goroutine")
        ),
    };
    Some(Finding::new(ID, Stage::Server, "API server", message, ADVICE))
}
