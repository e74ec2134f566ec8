//! `requeue-spin`: a key comes straight back, with no event and no error.

use super::board::Board;
use super::rule::{Check, FOR_RATES, Rank, Rule, Symptom};
use crate::controller::ControllerStats;
use crate::inspect::api::words::{plural, rate};
use crate::inspect::api::{Capability, Finding, Stage};

const ID: &str = "requeue-spin";
pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "For 4 s, a key is reconciled several times a second with no pause, no event and no error. A Go key is exempt for 20 s after it was seen on a real timer",
    needs: &[Capability::Workqueues, Capability::Keys, Capability::Rates],
    needs_time: FOR_RATES,
    rank: |_, _| Rank::Root,
    explains: &[
        Symptom("workers-saturated", |link| link.is_same_controller()),
        Symptom("keys-starved", |link| link.is_same_controller()),
        Symptom("client-throttled", |link| link.cause.calls_the_server),
        Symptom("cpu-throttled", |_| true),
    ],
    lesson: Some("workqueue"),
    checks: &[Check::Controller(check)],
};

const ADVICE: &str = "The reconcile most likely puts its own key back, with Add or with a tiny timer. In Go, a delay of `10` is 10 ns: write `10 * time.Second`. Return without a requeue when there is nothing to do. A ticker that adds the key faster than it is reconciled looks the same.";
const OR_FROM_OUTSIDE: &str = "Either a ticker or a channel source adds the key faster than it is reconciled, or the reconcile puts its own key back, with Add or with a tiny timer. In Go, a delay of `10` is 10 ns: write `10 * time.Second`.";

fn check(_: &Board, controller: &ControllerStats) -> Option<Finding> {
    let busy_share = controller.profile.as_ref().and_then(|profile| profile.busy_share);
    let has_pauses = busy_share.is_some_and(|share| share * (controller.workers.unwrap_or(1) as f64) < 0.92);
    let spin = controller.signs.spin.as_ref().filter(|spin| !(spin.may_be_a_ticker && has_pauses))?;
    let others = if spin.keys > 1 { format!(" and {}", plural(spin.keys - 1, "more key")) } else { String::new() };
    let pace =
        controller.reconciles.per_second.map(|pace| format!(" It runs {} in all.", rate(pace))).unwrap_or_default();
    let message = format!(
        "{} reconciles {}{others} again as soon as it is done, with no event from an informer and no error.{pace}",
        controller.label(),
        spin.key
    );
    let calls_the_server = controller.profile.as_deref().is_some_and(super::time_spent::calls_the_server);
    let advice = if spin.may_be_a_ticker { OR_FROM_OUTSIDE } else { ADVICE };
    Some(Finding { calls_the_server, ..Finding::new(ID, Stage::Reconciler, &controller.name, message, advice) })
}
