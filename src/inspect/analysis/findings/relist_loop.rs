//! `relist-loop`: a type is listed again and again.

use super::{Case, recent};
use crate::inspect::api::words::{bytes, plural};
use crate::inspect::api::{Finding, Stage};
use crate::intake::{Action, ReflectorState};

pub(super) fn check(case: &Case<'_>) -> Option<Finding> {
    let name = &case.informer.name;
    let reflector = &case.informer.reflector;
    let lately = recent(&reflector.relists.history, 10);
    let minute = recent(&reflector.relists.history, 60);
    let goes_on = lately > 0 || reflector.state != ReflectorState::Watching;
    let holds = lately >= 2 || (goes_on && (minute >= 3 || case.is_up("relist-loop", name)));
    let reason = &reflector.history.iter().rfind(|attempt| attempt.is(Action::Relist)).filter(|_| holds)?.reason;
    let size = bytes(case.informer.store.json_bytes);
    let message = format!(
        "{name} was listed again {} in the last minute ({reason}), at {size} and an update per object each time.",
        plural(minute, "time")
    );
    let advice = "The version expires before the watch can use it. Shrink the list with a selector or metadata only, and look at etcd's compaction.";
    Some(Finding::new("relist-loop", Stage::Reflector, name, message, advice))
}
