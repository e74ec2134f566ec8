//! `object-recreated`: a delete and an add were heard as one update.

use super::Case;
use super::NEWS;
use crate::inspect::api::words::plural;
use crate::inspect::api::{Finding, Stage};

pub(super) fn check(case: &Case<'_>) -> Option<Finding> {
    let events = &case.informer.events;
    let (key, _) = events.last_recreated.as_ref().filter(|(_, at)| case.now < *at + NEWS)?;
    let message = format!(
        "{key} was deleted and created again unseen: its UID changed in one update, and handlers saw no delete ({} so far).",
        plural(events.recreated, "object")
    );
    let advice =
        "client-go does the same. In an update handler, compare the UIDs, and take a change as a delete and an add.";
    Some(Finding::new("object-recreated", Stage::Reflector, &case.informer.name, message, advice))
}
