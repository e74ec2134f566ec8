//! `handlers-leaking`: the same handler is added again and again, and never removed.

use super::board::Board;
use super::memory_growing;
use super::rule::{Check, LONGEST_RULE_TIME, Rank, Rule, Symptom};
use crate::inspect::analysis::populations::Leak;
use crate::inspect::api::words::{count, time};
use crate::inspect::api::{Capability, Finding, Snapshot, Stage};

const ID: &str = "handlers-leaking";
pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "An informer has 10 listeners with one handler, and their number has grown steadily by 5",
    needs: &[Capability::Informers, Capability::Rates],
    needs_time: LONGEST_RULE_TIME,
    rank: |_, _| Rank::Root,
    explains: &[
        memory_growing::OF_A_LEAK,
        Symptom("listener-falling-behind", |link| {
            link.is_same_type() && link.effect.subject.starts_with(&link.cause.subject)
        }),
    ],
    lesson: Some("listeners"),
    checks: &[Check::Whole(check)],
};

const ADVICE: &str = "Add the handler once, at the start, or remove each one when it is no longer needed: in Go, with RemoveEventHandler. Every listener gets every event, and a new one gets the whole cache first.";

const FOR_A_CONTROLLER: &str = "Something adds the same watch again and again, most likely a reconcile that calls the controller's Watch. Add each watch once. Every listener gets every event, and a new one gets the whole cache first.";

fn check(board: &Board, snapshot: &Snapshot) -> Vec<Finding> {
    let finding = |Leak { resource, function, size, added, within }: Leak<'_>| {
        let listener = snapshot.informer(resource)?.listeners.iter().find(|one| one.name.starts_with(function))?;
        let position = listener
            .position
            .as_ref()
            .filter(|position| !function.contains(*position))
            .map(|position| format!(" ({position})"));
        // controller-runtime's listeners have the name of their controller.
        let (job, advice) = match snapshot.controllers.iter().any(|one| one.name == function) {
            true => ("feed the controller", FOR_A_CONTROLLER),
            false => ("call", ADVICE),
        };
        let message = format!(
            "{resource} has {} listeners that {job} {function}{}, and has gained {} in the last {}.",
            count(size),
            position.unwrap_or_default(),
            count(added),
            time(within)
        );
        Some(Finding::new(ID, Stage::Listener, function, message, advice).in_type(resource))
    };
    board.populations.leaking_listeners(snapshot.now).filter_map(finding).collect()
}
