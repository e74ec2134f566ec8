//! `api-errors`: a Go program's requests to the API server keep failing.

use super::measures::is_steady;
use super::rule::{Check, FOR_RATES, Rule};

use crate::inspect::api::words::rate;
use crate::inspect::api::{Capability, Finding, ProcessStats, Stage};

const ID: &str = "api-errors";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "For 3 s, a Go program's requests fail",
    needs: &[Capability::Requests, Capability::Rates],
    needs_time: FOR_RATES,
    checks: &[Check::Program(|case| Vec::from_iter(check(case.process)))],
    ..Rule::PLAIN
};

fn check(process: &ProcessStats) -> Option<Finding> {
    let errors = process.request_errors.per_second.filter(|_| is_steady(&process.request_errors))?;
    let throttled = process.throttled.per_second?;
    let message = format!(
        "Its requests to the API server fail at {}, of which {} get 429 Too Many Requests.",
        rate(errors),
        rate(throttled)
    );
    let advice = "Read the errors in the program's log, and check its RBAC rules.";
    Some(Finding::new(ID, Stage::Server, "API server", message, advice))
}
