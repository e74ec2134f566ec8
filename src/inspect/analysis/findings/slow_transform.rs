//! `slow-transform`: a transform takes nearly all of the reflector's time.

use super::case::Case;
use super::measures::SLOW;
use super::rule::{Check, Rule, Symptom};
use super::time_spent::own_code_beneath;
use crate::inspect::api::words::{percent, rate, time};
use crate::inspect::api::{Capability, Finding, Stage};
use crate::intake::ReflectorState;

const ID: &str = "slow-transform";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "A transform takes 0.5 ms for each object, and most of the reflector's time. Or a Go informer spends \
        60% of its time there",
    needs: &[Capability::Informers],
    explains: &[Symptom("cache-behind-server", |link| link.is_same_type())],
    checks: &[Check::Informer(check), Check::Informer(check_samples)],
    ..Rule::PLAIN
};

const ADVICE: &str =
    "A transform runs before the queue, so no queue shows this lag. Let the transform only drop fields.";

fn check_samples(case: &Case<'_>) -> Option<Finding> {
    let callers =
        ["FIFO).addToItems", "FIFO).queueAction", "cache.processDeltas", "cache.(*sharedIndexInformer).HandleDeltas"];
    let (share, function, steps) =
        own_code_beneath(case.informer, &callers).filter(|_| case.informer.transforms && !case.informer.is_unshared)?;
    let message = format!(
        "The transform {function} takes {} of the time of {}, whose events wait unread meanwhile.{steps}",
        percent(share),
        case.informer.name
    );
    Some(Finding::new(ID, Stage::Transform, &case.informer.name, message, ADVICE))
}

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

    let is_listing = informer.reflector.state == ReflectorState::Listing;
    (!is_listing).then(|| Finding::new(ID, Stage::Transform, &informer.name, message, ADVICE))
}
