//! `slow-transform`: a transform takes nearly all of the reflector's time.

use super::case::Case;
use super::measures::SLOW;
use super::rule::{Check, Rule, Topic};
use crate::inspect::api::words::{percent, rate, time};
use crate::inspect::api::{Capability, Finding, Stage};
use crate::intake::ReflectorState;

const ID: &str = "slow-transform";

pub(super) static RULE: Rule = Rule {
    id: ID,
    manual: (Topic::Caches, "A transform takes 0.5 ms an object and most of the reflector's time"),
    needs: &[Capability::Timings],
    checks: &[Check::Informer(check)],
    ..Rule::PLAIN
};

fn check(case: &Case<'_>) -> Option<Finding> {
    let informer = case.informer;
    let cost = case
        .load
        .of_encoding()
        .filter(|cost| informer.transforms && informer.synced && cost.busy > 0.8 && cost.each >= SLOW)?;
    let message = format!(
        "The transform takes {} an object, and {} of the reflector's time: past {}, events wait unread and the cache lags.",
        time(cost.each),
        percent(cost.busy.min(1.0)),
        rate(1.0 / cost.each.as_secs_f64()),
    );
    let advice = "A transform runs before the queue, so the lag shows in no queue. Let it only drop fields.";
    let is_listing = informer.reflector.state == ReflectorState::Listing;
    (!is_listing).then(|| Finding::new(ID, Stage::Transform, &informer.name, message, advice))
}
