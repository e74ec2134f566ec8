//! `hot-key`: one object has most of a type's updates.

use super::case::{Case, evidence};
use super::rule::{Check, FOR_RATES, Rank, Rule};
use crate::inspect::analysis::activity::HotKey;
use crate::inspect::api::words::{percent, rate};
use crate::inspect::api::{Capability, Finding, Stage};

const ID: &str = "hot-key";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "For 3 s, one object gets 5 updates a second and half of all updates, or 10 and a quarter. Rollouts \
        are exempt",
    needs: &[Capability::Events],
    needs_time: FOR_RATES,
    rank: |_, _| Rank::Vague,
    checks: &[Check::Writes(check)],
    ..Rule::PLAIN
};

fn check(case: &Case<'_>) -> Option<Finding> {
    let HotKey { last_update: sample, per_second: speed, share } = case.activity.hot_key()?;
    let ease = if case.is_up(ID, &sample.key) { 0.6 } else { 1.0 };
    // With several writers, the last one need not be to blame.
    let writers = case.activity.writers_of(&sample.key);
    // In a rollout, it reports each pod in the status of their owner.
    if writers.first() == Some(&"kube-controller-manager") {
        return None;
    }
    let evidence = match &writers[..] {
        [_, _, ..] if case.bodies => format!(", written by {}", writers.join(", ")),
        _ => evidence(case, sample),
    };
    let message = format!("{} changes {}, {} of all updates{evidence}.", sample.key, rate(speed), percent(share));
    let advice = "Every listener has to handle each update. Make its writers write only when something has changed.";
    let stands_out = |least_rate: f64, least_share: f64| speed >= least_rate * ease && share >= least_share * ease;
    (stands_out(5.0, 0.5) || stands_out(10.0, 0.25))
        .then(|| Finding::new(ID, Stage::Server, &sample.key, message, advice))
}
