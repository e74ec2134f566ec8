//! `relist-loop`: a type is listed again and again.

use super::case::Case;
use super::measures::recent;
use super::rule::{Check, Rule, Symptom};
use super::watch_failing::FAILING;
use crate::cluster::FailureKind;
use crate::inspect::api::words::{bytes, plural, time};
use crate::inspect::api::{Capability, Finding, InformerSnapshot, Stage};
use crate::intake::{Action, ReflectorState, ReflectorStats};

const ID: &str = "relist-loop";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "There were 2 relists in 10 s, or 3 in a minute. Or a Go reflector has listed for 4 s without a \
        lasting watch",
    needs: &[Capability::Informers],
    explains: &[
        Symptom("cache-behind-server", |link| link.is_same_type()),
        Symptom("watch-failing", |link| link.is_same_type()),
    ],
    lesson: Some("dropped-watch"),
    checks: &[Check::Informer(check), Check::Informer(check_go)],
    ..Rule::PLAIN
};

const ADVICE: &str = "The version expires before the watch can use it. Shrink the list with a selector or metadata only, and look at etcd's compaction.";
const ENDS_AT_ONCE: &str = "Each watch ends at once, as when its version has expired or a proxy closes it. The program's log has the reason, from verbosity 4.";

/// Whether the trouble of a Go reflector that has no watch is not that its requests fail.
pub(super) fn lists_in_vain(reflector: &ReflectorStats) -> bool {
    reflector.error.as_ref().map_or(reflector.lists_in_vain > 0, |error| error.kind == FailureKind::Expired)
}

fn check_go(case: &Case<'_>) -> Option<Finding> {
    let InformerSnapshot { name, reflector, store, .. } = case.informer;
    let length = reflector.without_watch.filter(|length| *length >= FAILING && lists_in_vain(reflector))?;
    // The first list after an outage is followed by a watch.
    (reflector.state == ReflectorState::BackingOff || case.is_up(ID, name)).then_some(())?;
    let lists = match reflector.lists_in_vain {
        0 => String::new(),
        lists => format!(", and has made {} of {} meanwhile", plural(lists, "list"), plural(store.objects, "object")),
    };
    let (why, advice) = if reflector.error.is_some() {
        (" Its last watch got 410: the version has expired.", ADVICE)
    } else {
        ("", ENDS_AT_ONCE)
    };
    let message = format!(
        "The reflector of {name} has had no lasting watch for at least {}{lists}.{why} The cache changes only when it lists again.",
        time(length)
    );
    Some(Finding::new(ID, Stage::Reflector, name, message, advice))
}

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

    Some(Finding::new(ID, Stage::Reflector, name, message, ADVICE))
}
