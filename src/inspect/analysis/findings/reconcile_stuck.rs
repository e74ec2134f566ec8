//! `reconcile-stuck`: a reconcile has taken seconds, and far longer than usual.

use std::time::Duration;

use super::board::Board;
use crate::controller::ControllerStats;
use crate::inspect::api::words::time;
use crate::inspect::api::{Finding, Stage};

const STUCK: Duration = Duration::from_secs(4);

pub(super) fn check(_: &Board, controller: &ControllerStats) -> Option<Finding> {
    // Some reconcilers are slow by nature.
    let usual = controller.work.map_or(Duration::ZERO, |work| work.p50 * 3);
    let work = controller.longest.as_ref().filter(|work| work.elapsed >= STUCK.max(usual))?;
    let key = if work.key.is_empty() { "one key" } else { &work.key };
    let message = format!("{} has been reconciling {key} for {}.", controller.label(), time(work.elapsed));
    let advice = "That key and its worker are lost until it returns. Give every call a timeout, and requeue in place of waiting.";
    Some(Finding::new("reconcile-stuck", Stage::Reconciler, &controller.name, message, advice))
}
