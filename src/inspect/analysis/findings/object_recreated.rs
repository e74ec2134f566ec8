//! `object-recreated`: a delete and an add were heard as one update.

use super::case::Case;
use super::measures::NEWS;
use super::rule::{Check, Rule};
use crate::inspect::api::words::plural;
use crate::inspect::api::{Capability, Finding, Stage};

const ID: &str = "object-recreated";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "A UID changed within an update in the last minute",
    needs: &[Capability::WatchHistory],
    checks: &[Check::Informer(check)],
    ..Rule::PLAIN
};

fn check(case: &Case<'_>) -> Option<Finding> {
    let events = case.informer.events.as_ref()?;
    let (key, _) = events.last_recreated.as_ref().filter(|(_, at)| case.now < *at + NEWS)?;
    let message = format!(
        "{key} was deleted and created again while the watch was down: its UID changed in one update, and handlers saw no delete ({} so far).",
        plural(events.recreated, "object")
    );
    let advice = "client-go does the same. In an update handler, compare the UIDs, and treat a different UID as a delete and an add.";
    Some(Finding::new(ID, Stage::Reflector, &case.informer.name, message, advice))
}
