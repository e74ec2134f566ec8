//! Which parts of a program matter now. The Overview and `dump` show those, and fold the idle ones into a line.

use std::time::Duration;

use kinformer::inspect::{ControllerStats, InformerSnapshot, ListenerStats, Snapshot, TimeProfile};

use crate::term::phrases;

/// What is busy for less of the time than this counts as idle.
pub const LEAST_BUSY_SHARE: f64 = 0.02;
/// Events and keys that wait for less than this are only passing through.
const LEAST_WAIT: Duration = Duration::from_secs(1);
const RECENT_SECONDS: usize = 30;

fn is_busy(profile: Option<&TimeProfile>) -> bool {
    profile.and_then(|profile| profile.busy_share) >= Some(LEAST_BUSY_SHARE)
}

pub fn controller_matters(snapshot: &Snapshot, controller: &ControllerStats) -> bool {
    let keys = [controller.depth, controller.in_work, controller.backing_off];
    phrases::is_troubled(snapshot, controller)
        || keys.iter().any(|keys| *keys > Some(0))
        || is_busy(controller.profile.as_deref())
        || controller.adds.history.iter().rev().take(RECENT_SECONDS).any(|added| *added > 0)
}

pub fn listener_matters(snapshot: &Snapshot, informer: &InformerSnapshot, listener: &ListenerStats) -> bool {
    let has_waited = listener.oldest_is_older || listener.oldest.is_none_or(|oldest| oldest >= LEAST_WAIT);
    snapshot.findings.iter().any(|finding| finding.resource == informer.name && finding.subject == listener.name)
        || (listener.backlog > 0 && has_waited)
        || listener.in_hand.as_ref().is_some_and(|work| work.elapsed >= LEAST_WAIT)
        || is_busy(listener.profile.as_deref())
}

/// Whether it is out of date by itself, and not only because its whole program has stopped.
pub fn is_behind(informer: &InformerSnapshot) -> bool {
    !informer.synced || !(informer.is_live() || informer.is_disconnected || informer.is_halted)
}

/// Its listeners do not count.
pub fn cache_matters(snapshot: &Snapshot, informer: &InformerSnapshot) -> bool {
    is_behind(informer)
        || is_busy(informer.profile.as_deref())
        || snapshot.findings.iter().any(|finding| finding.resource == informer.name)
}
