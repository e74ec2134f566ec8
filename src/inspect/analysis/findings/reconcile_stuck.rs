//! `reconcile-stuck`: a reconcile has taken seconds, and far longer than usual.

use std::time::Duration;

use super::board::Board;
use super::workers_saturated::time_a_key;
use crate::controller::ControllerStats;
use crate::inspect::api::words::time;
use crate::inspect::api::{Finding, Stage};

pub(super) const ID: &str = "reconcile-stuck";
const STUCK: Duration = Duration::from_secs(4);

pub(crate) const ADVICE: &str =
    "That key and its worker are lost until it returns. Give every call a timeout, and requeue in place of waiting.";

pub(super) fn check(_: &Board, controller: &ControllerStats) -> Option<Finding> {
    // Some reconcilers are slow by nature.
    let usual = controller.work.map(|work| work.p50).or_else(|| time_a_key(controller)).unwrap_or_default() * 3;
    let work = controller.longest.as_ref().filter(|work| work.elapsed >= STUCK.max(usual))?;
    let key = if work.key.is_empty() { "one key" } else { &work.key };
    let message = format!("{} has been reconciling {key} for {}.", controller.label(), time(work.elapsed));
    Some(Finding::new(ID, Stage::Reconciler, &controller.name, message, ADVICE))
}
