//! The rules about a type, and the stages before its listeners.

use std::time::Duration;

use super::{Case, Finding, recent};
use crate::FailureKind;
use crate::inspect::ReflectorState;
use crate::inspect::activity::Sample;
use crate::inspect::words::{bytes, count, percent, plural, rate, time};

pub(super) const RULES: [fn(&Case<'_>) -> Option<Finding>; 9] =
    [failing, silent, relist_loop, slow_index, slow_transform, recreated, hot_key, no_ops, managed_fields];

/// An index or transform that takes less than this is busy only because much is arriving.
const SLOW: Duration = Duration::from_micros(500);
/// How long something that happened once stays a finding.
const NEWS: Duration = Duration::from_secs(60);

fn failing(case: &Case<'_>) -> Option<Finding> {
    use FailureKind::{Expired, Forbidden, NotServed, Rejected, Silent, TooLarge, Unauthorized};
    let reflector = &case.informer.reflector;
    let error = reflector.error.as_ref().filter(|error| ![Silent, Expired, TooLarge].contains(&error.kind))?;
    // A refusal will not go away by itself; anything else gets a few tries.
    let tries = reflector
        .history
        .iter()
        .rev()
        .take_while(|attempt| attempt.reason != "listed" && attempt.reason != "watch closed");
    let tries: u64 = tries.filter(|attempt| case.now < attempt.at + NEWS).map(|attempt| attempt.times).sum();
    let holds = tries >= 2 || [Forbidden, NotServed, Rejected, Unauthorized].contains(&error.kind);
    let advice = match error.kind {
        Forbidden => "Grant list and watch on this type, or narrow the scope to a namespace that is allowed.",
        _ => "The cache is not current until this ends. The reflector keeps trying.",
    };
    holds.then(|| Finding::new("watch-failing", "reflector", &case.informer.name, error.to_string(), advice))
}

fn silent(case: &Case<'_>) -> Option<Finding> {
    let last = case.informer.reflector.history.last().filter(|last| last.reason == FailureKind::Silent.label())?;
    let ago = case.now.saturating_sub(last.at);
    let message = format!(
        "A request for {} went silent past its deadline, and was made again {} ago. The cache was stale meanwhile.",
        case.informer.name,
        time(ago)
    );
    let advice = "Something between here and the server drops connections without a word. A shorter watch timeout notices sooner.";
    let holds = ago < NEWS / 2 || case.informer.reflector.error.is_some();
    holds.then(|| Finding::new("silent-watch", "reflector", &case.informer.name, message, advice))
}

fn relist_loop(case: &Case<'_>) -> Option<Finding> {
    let (name, reflector) = (&case.informer.name, &case.informer.reflector);
    let (lately, minute) = (recent(&reflector.relists.history, 10), recent(&reflector.relists.history, 60));
    let goes_on = lately > 0 || reflector.state != ReflectorState::Watching;
    let holds = lately >= 2 || (goes_on && (minute >= 3 || case.is_up("relist-loop", name)));
    let reason = &reflector.history.iter().rfind(|attempt| attempt.action == "relist").filter(|_| holds)?.reason;
    let size = bytes(case.informer.store.json_bytes);
    let message = format!(
        "{name} was listed again {} in the last minute ({reason}), at {size} and an update per object each time.",
        plural(minute, "time")
    );
    let advice = "The version expires before the watch can use it. Shrink the list with a selector or metadata only, and look at etcd's compaction.";
    Some(Finding::new("relist-loop", "reflector", name, message, advice))
}

fn slow_index(case: &Case<'_>) -> Option<Finding> {
    let queue = &case.informer.queue;
    let lag = queue.oldest.filter(|lag| lag.as_millis() >= 500 && !queue.paused && case.informer.synced)?;
    let filled = case.informer.store.indexes.iter().filter(|index| index.filling.is_none());
    let costs: Vec<_> = filled.filter_map(|index| Some((&index.name, case.load.cost(&index.name)?))).collect();
    let busy: f64 = costs.iter().map(|(_, cost)| cost.busy).sum();
    let (name, cost) =
        costs.iter().max_by_key(|(_, cost)| cost.each).filter(|(_, cost)| busy > 0.5 && cost.each >= SLOW)?;
    let message = format!(
        "The index {name} takes {} an object: {} deltas wait in the queue, and the cache lags by {}.",
        time(cost.each),
        count(queue.depth),
        time(lag)
    );
    let advice = "An index function runs before the cache changes, so every reader and listener waits for it. Read only the object, and do no I/O.";
    Some(Finding::new("slow-index", "index", name, message, advice))
}

fn slow_transform(case: &Case<'_>) -> Option<Finding> {
    let informer = case.informer;
    let cost = case
        .load
        .cost("")
        .filter(|cost| informer.transforms && informer.synced && cost.busy > 0.8 && cost.each >= SLOW)?;
    let message = format!(
        "The transform takes {} an object, and {} of the reflector's time: past {}, events wait unread and the cache lags.",
        time(cost.each),
        percent(cost.busy.min(1.0)),
        rate(1.0 / cost.each.as_secs_f64()),
    );
    let advice = "A transform runs before the queue, so the lag shows in no queue. Let it only drop fields.";
    let is_listing = informer.reflector.state == ReflectorState::Listing;
    (!is_listing).then(|| Finding::new("slow-transform", "transform", &informer.name, message, advice))
}

fn recreated(case: &Case<'_>) -> Option<Finding> {
    let events = &case.informer.events;
    let (key, _) = events.last_recreated.as_ref().filter(|(_, at)| case.now < *at + NEWS)?;
    let message = format!(
        "{key} was deleted and created again unseen: its UID changed in one update, and handlers saw no delete ({} so far).",
        plural(events.recreated, "object")
    );
    let advice =
        "client-go does the same. In an update handler, compare the UIDs, and take a change as a delete and an add.";
    Some(Finding::new("object-recreated", "reflector", &case.informer.name, message, advice))
}

/// Such as ": status.time, written by kubelet".
fn evidence(case: &Case<'_>, sample: &Sample) -> String {
    let by = sample.changes.manager.as_ref().map(|manager| format!(", written by {manager}")).unwrap_or_default();
    let generation =
        sample.generation_changed.map(|_| format!(", generation {}", sample.generation())).unwrap_or_default();
    if case.bodies { format!(": {}{generation}{by}", sample.changes.summary()) } else { generation }
}

fn hot_key(case: &Case<'_>) -> Option<Finding> {
    let (sample, speed, share) = case.activity.hot_key()?;
    let ease = if case.is_up("hot-key", &sample.key) { 0.6 } else { 1.0 };
    let message =
        format!("{} changes {}, {} of all updates{}.", sample.key, rate(speed), percent(share), evidence(case, sample));
    let advice =
        "Have its writer write only on a real change. If two managers take turns, they are fighting over the field.";
    let stands_out = |least_rate: f64, least_share: f64| speed >= least_rate * ease && share >= least_share * ease;
    (stands_out(5.0, 0.5) || stands_out(10.0, 0.25))
        .then(|| Finding::new("hot-key", "server", &sample.key, message, advice))
}

fn no_ops(case: &Case<'_>) -> Option<Finding> {
    const ID: &str = "mostly-no-op-updates";
    // To be stamped is what a Lease is for.
    let (least, share, sample) = case.activity.no_ops().filter(|_| case.informer.scope.resource.kind != "Lease")?;
    let (name, ease) = (&case.informer.name, if case.is_up(ID, &case.informer.name) { 0.6 } else { 1.0 });
    let message =
        format!("{} of the updates to {name} change at most a timestamp{}.", percent(share), evidence(case, sample));
    let advice = "Every listener pays for each. Filter on the generation, or have the writer stamp less often.";
    (least as f64 >= 10.0 * ease && share >= 0.8 * ease).then(|| Finding::new(ID, "server", name, message, advice))
}

fn managed_fields(case: &Case<'_>) -> Option<Finding> {
    let (name, json) = (&case.informer.name, case.informer.store.json_bytes);
    let managed = (json as f64 * case.managed_share) as u64;
    let message = format!(
        "managedFields are {} of the JSON of {name}: about {} of {}.",
        percent(case.managed_share),
        bytes(managed),
        bytes(json)
    );
    let advice =
        "Few handlers read them. Strip them with a transform (--strip-managed-fields), or cache metadata only.";
    (case.managed_share >= 0.25).then(|| Finding::new("managed-fields-bloat", "cache", name, message, advice))
}
