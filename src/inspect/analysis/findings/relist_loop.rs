//! `relist-loop`: a type is listed again and again.

use super::case::Case;
use super::measures::recent;
use super::rule::{Check, Rule, Topic};
use crate::inspect::api::words::{bytes, plural};
use crate::inspect::api::{Capability, Finding, Stage};
use crate::intake::{Action, ReflectorState};

const ID: &str = "relist-loop";

pub(super) static RULE: Rule = Rule {
    id: ID,
    manual: (Topic::Caches, "There were 2 relists in 10 s, or 3 in a minute"),
    needs: &[Capability::WatchHistory],
    lesson: Some("dropped-watch"),
    checks: &[Check::Informer(check)],
    ..Rule::PLAIN
};

fn check(case: &Case<'_>) -> Option<Finding> {
    let name = &case.informer.name;
    let reflector = &case.informer.reflector;
    let lately = recent(&reflector.relists.history, 10);
    let minute = recent(&reflector.relists.history, 60);
    let goes_on = lately > 0 || reflector.state != ReflectorState::Watching;
    let holds = lately >= 2 || (goes_on && (minute >= 3 || case.is_up(ID, name)));
    let relist = reflector.history.as_ref()?.iter().rfind(|attempt| attempt.action == Action::Relist);
    let reason = relist.filter(|_| holds)?.reason.label();
    let size = bytes(case.informer.store.json_bytes?);
    let message = format!(
        "{name} was listed again {} in the last minute ({reason}), at {size} and an update per object each time.",
        plural(minute, "time")
    );
    let advice = "The version expires before the watch can use it. Shrink the list with a selector or metadata only, and look at etcd's compaction.";
    Some(Finding::new(ID, Stage::Reflector, name, message, advice))
}
