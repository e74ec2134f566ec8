//! `key-never-done`: keys stay in work, though no worker has them.

use super::board::Board;
use super::rule::{Check, LONGEST_RULE_TIME, Rule};
use crate::controller::ControllerStats;
use crate::inspect::api::words::{count, plural, some_of};
use crate::inspect::api::{Capability, Finding, Stage};

const ID: &str = "key-never-done";
pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "For 8 s, a key has been in work while no worker has it",
    needs: &[Capability::Workqueues, Capability::Keys, Capability::Rates],
    needs_time: LONGEST_RULE_TIME,
    lesson: Some("workqueue"),
    checks: &[Check::Controller(check)],
    ..Rule::PLAIN
};

const ADVICE: &str = "Some path through the worker leaves out Done, so the queue never hands these keys out again. Put `defer queue.Done(key)` straight after Get. If the workers hand keys to other goroutines, check whether those are stuck.";

fn check(_: &Board, controller: &ControllerStats) -> Option<Finding> {
    let lost = controller.signs.never_done.as_ref()?;
    let due = if lost.due_again > 0 {
        format!(" New events wait for {} of them.", count(lost.due_again))
    } else {
        String::new()
    };
    let message = format!(
        "{} has {} in work, while its {} moved on: {}.{due}",
        controller.label(),
        plural(lost.keys.len(), "key"),
        plural(lost.workers, "worker"),
        some_of(&lost.keys)
    );
    Some(Finding::new(ID, Stage::Workqueue, &controller.name, message, ADVICE))
}
