//! `keys-starved`: keys wait while others, of a higher priority, are worked on again and again.

use super::board::Board;
use super::measures::is_mostly_woken_by;
use super::rule::{Check, LONGEST_RULE_TIME, Rule, Symptom};
use super::time_spent::steps_in_words;
use crate::controller::ControllerStats;
use crate::controller::seen::WakeCause;
use crate::inspect::api::words::{plural, time};
use crate::inspect::api::{Capability, Finding, Stage};

const ID: &str = "keys-starved";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "No key of the lowest priority has been taken for 4 s, while others were",
    needs: &[Capability::Workqueues, Capability::Priorities, Capability::Rates],
    needs_time: LONGEST_RULE_TIME,
    explains: &[Symptom("workers-saturated", |link| {
        link.is_same_controller() && link.controller().is_some_and(is_by_a_few)
    })],
    checks: &[Check::Controller(check)],
    ..Rule::PLAIN
};

const WHY: &str = "The first list and resyncs get a low priority, so they wait for as long as other keys keep coming.";
const BY_TIMERS: &str = "The other keys come back by their own timers, and keep their high priority. Make the reconcile shorter or the timer (RequeueAfter) longer, or add workers.";
const BY_THEIR_OWN_CHANGES: &str = "If the same few keys come back, a reconcile wakes itself with its own write: --cluster names the field. Otherwise add workers.";
const BY_OTHER_CAUSES: &str = "Enter on a key in the Controllers view shows what triggers it. Drop the events that do not matter, or add workers.";

fn check(_: &Board, controller: &ControllerStats) -> Option<Finding> {
    let starved = controller.starved.as_ref()?;
    let message = format!(
        "{} has left {} at priority {} untouched for at least {}, and meanwhile ran {} for keys of a higher priority.",
        controller.label(),
        plural(starved.keys, "key"),
        starved.priority,
        time(starved.waited),
        plural(starved.passed_by, "reconcile"),
    );
    let cure = match () {
        () if is_mostly_woken_by(controller, WakeCause::Timer) => BY_TIMERS,
        () if controller.wakes.is_none() || is_mostly_woken_by(controller, WakeCause::OwnChange) => {
            BY_THEIR_OWN_CHANGES
        }
        () => BY_OTHER_CAUSES,
    };
    let message = message + &steps_in_words(controller.profile.as_deref());
    Some(Finding::new(ID, Stage::Workqueue, &controller.name, message, &format!("{WHY} {cure}")))
}

/// Whether so few keys are ahead of the starved ones that they must be the same ones each time. Keys on timers do not
/// count, since shorter reconciles would leave room between them.
pub(super) fn is_by_a_few(controller: &ControllerStats) -> bool {
    let ahead =
        controller.depth.zip(controller.starved.as_ref()).map(|(all, starved)| all.saturating_sub(starved.keys));
    !is_mostly_woken_by(controller, WakeCause::Timer)
        && ahead.is_some_and(|ahead| ahead <= controller.workers.unwrap_or(1) + 1)
}
