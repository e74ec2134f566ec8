//! `client-throttled`: a Go program's requests wait in its own rate limiter.

use std::time::Duration;

use super::is_steady;
use crate::inspect::api::words::time;
use crate::inspect::api::{Finding, ProcessStats, Stage};

const LONG_WAIT: Duration = Duration::from_millis(500);

pub(super) fn check(process: &ProcessStats) -> Option<Finding> {
    let wait = process.limiter_wait.filter(|wait| wait.mean >= LONG_WAIT)?;
    process.requests.as_ref().filter(|requests| is_steady(requests))?;
    let message = format!("Its requests wait {} each in the client's own rate limiter.", time(wait.mean));
    let advice = "Read from the caches, or raise QPS and Burst in its rest.Config.";
    Some(Finding::new("client-throttled", Stage::Server, "API server", message, advice))
}
