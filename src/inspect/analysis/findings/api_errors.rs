//! `api-errors`: a Go program's requests to the API server keep failing.

use super::is_steady;
use crate::controller::ControllerStats;
use crate::inspect::api::words::rate;
use crate::inspect::api::{Finding, ProcessStats, Stage};

pub(super) fn check(process: &ProcessStats, _: &[ControllerStats]) -> Option<Finding> {
    let errors = process.request_errors.as_ref().filter(|errors| is_steady(errors))?;
    let throttled = process.throttled.as_ref().map_or(0.0, |flow| flow.per_second);
    let message = format!(
        "Its requests to the API server fail at {}, of which {} get 429 Too Many Requests.",
        rate(errors.per_second),
        rate(throttled)
    );
    let advice = "Look at its log for the errors, and at its rights.";
    Some(Finding::new("api-errors", Stage::Server, "API server", message, advice))
}
