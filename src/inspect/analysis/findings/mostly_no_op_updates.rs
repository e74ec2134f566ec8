//! `mostly-no-op-updates`: most updates change at most a timestamp.

use super::case::{Case, evidence};
use super::rule::{Check, FOR_RATES, Rank, Rule};
use crate::inspect::analysis::activity::NoOps;
use crate::inspect::api::words::percent;
use crate::inspect::api::{Capability, Finding, Stage};

const ID: &str = "mostly-no-op-updates";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "Of 10 or more updates a second, 80% change only a timestamp. Leases are exempt",
    needs: &[Capability::ChangedFields],
    needs_time: FOR_RATES,
    rank: |_, _| Rank::Vague,
    lesson: Some("write-loop"),
    checks: &[Check::Writes(check)],
    ..Rule::PLAIN
};

fn check(case: &Case<'_>) -> Option<Finding> {
    // To be stamped is what a Lease is for.
    let NoOps { least_per_second: least, share, example: sample } =
        case.activity.no_ops().filter(|_| case.informer.scope.resource.kind != "Lease")?;
    let name = &case.informer.name;
    let ease = if case.is_up(ID, &case.informer.name) { 0.6 } else { 1.0 };
    let message =
        format!("{} of the updates to {name} change at most a timestamp{}.", percent(share), evidence(case, sample));
    let advice = "Every listener has to handle each update. Filter on the generation, or make the writer update the timestamp less often.";
    (least as f64 >= 10.0 * ease && share >= 0.8 * ease).then(|| Finding::new(ID, Stage::Server, name, message, advice))
}
