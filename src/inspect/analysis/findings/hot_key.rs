//! `hot-key`: one object has most of a type's updates.

use super::{Case, evidence};
use crate::inspect::analysis::activity::HotKey;
use crate::inspect::api::words::{percent, rate};
use crate::inspect::api::{Finding, Stage};

pub(super) fn check(case: &Case<'_>) -> Option<Finding> {
    let HotKey { last_update: sample, per_second: speed, share } = case.activity.hot_key()?;
    let ease = if case.is_up("hot-key", &sample.key) { 0.6 } else { 1.0 };
    let message =
        format!("{} changes {}, {} of all updates{}.", sample.key, rate(speed), percent(share), evidence(case, sample));
    let advice =
        "Have its writer write only on a real change. If two managers take turns, they are fighting over the field.";
    let stands_out = |least_rate: f64, least_share: f64| speed >= least_rate * ease && share >= least_share * ease;
    (stands_out(5.0, 0.5) || stands_out(10.0, 0.25))
        .then(|| Finding::new("hot-key", Stage::Server, &sample.key, message, advice))
}
