//! `key-keeps-failing`: the reconcile of one key has failed many times in a row.

use super::board::Board;
use crate::controller::ControllerStats;
use crate::inspect::api::words::plural;
use crate::inspect::api::{Finding, Stage};

/// With backoff from 5 ms, the tenth try comes after two and a half seconds.
const KEEPS_FAILING: u32 = 10;

pub(super) fn check(_: &Board, controller: &ControllerStats) -> Option<Finding> {
    let key = controller.failing.as_ref().filter(|key| key.failures >= KEEPS_FAILING)?;
    let message = format!(
        "{} has failed on {} {} in a row: {}",
        controller.label(),
        key.key,
        plural(key.failures, "time"),
        key.error
    );
    let advice =
        "Its backoff grows to 1,000 s. If trying again cannot help, say so in the object's status and return done.";
    Some(Finding::new("key-keeps-failing", Stage::Reconciler, &controller.name, message, advice))
}
