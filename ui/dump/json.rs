//! `dump -o json`. Its field names are a contract: add to them, and change none.

use std::time::Duration;

use kinformer::inspect::{
    AGREES, Attempt, Capability, Cell, ControllerStats, EventCounts, FailingKey, Finding, FunctionShare, GoHandler,
    GoInformer, GoReflector, GoStack, GoWorker, IndexStats, InformerSnapshot, ListenerStats, Lookup, MemoryGrowth,
    MemoryPart, MemoryPoint, ProcessStats, ProfileFrame, ProgramMemory, StarvedKeys, Step, TimeProfile, TriggerRole,
    TriggerStats, WakeCause, WakeCount, lesson_for, not_judged,
};
use serde_json::{Map, Value, json};

use super::{Dump, KnownRows, Lists, size};
use crate::session::overview;

fn whole_ms(time: Option<Duration>) -> Value {
    time.map(|time| time.as_millis() as u64).into()
}

fn ms(time: Option<Duration>) -> Value {
    time.map(|time| time.as_micros() as f64 / 1000.0).into()
}

pub(super) fn render(dump: &Dump<'_>) -> Value {
    let snapshot = &dump.snapshot;
    let informers = match &snapshot.process {
        Some(process) if snapshot.capabilities.lacks(Capability::Informers) => informers_in_metrics(process),
        _ => snapshot.informers.iter().zip(&dump.lists).map(|(one, lists)| informer(one, lists)).collect(),
    };
    json!({
        "schema": 1,
        "source": dump.about.kind.to_string(),
        "informers": informers,
        "process": snapshot.process.as_ref().map(process),
        "controllers": snapshot.controllers.iter().map(|one| controller(one, dump.keys.get(&one.name))).collect::<Vec<_>>(),
        "findings": snapshot.findings.iter().map(finding).collect::<Vec<_>>(),
        "clearedFindings": snapshot.cleared.iter().map(finding).collect::<Vec<_>>(),
        "writers": table(&dump.writers.as_ref().map(|page| page.rows.clone()), &["manager", "updates", "share"]),
        "forbidden": overview::forbidden(dump.about, &dump.snapshot),
        "ending": snapshot.ending,
        "notes": snapshot.notes,
        "unjudged": not_judged(snapshot),
    })
}

fn informers_in_metrics(process: &ProcessStats) -> Value {
    let informer = |one: &GoInformer| {
        json!({"resource": one.resource, "synced": null, "error": null, "objects": null, "queue": {"depth": one.queued},
            "indexes": null, "listeners": null})
    };
    if process.informers.is_empty() { Value::Null } else { process.informers.iter().map(informer).collect() }
}

fn process(process: &ProcessStats) -> Value {
    let handlers = process.handlers.as_ref().map(|all| Value::from_iter(all.iter().map(handler)));
    let reflector = |one: &GoReflector| {
        json!({"resource": one.resource, "store": one.store, "state": one.reflector.state,
            "resourceVersion": one.reflector.version, "error": one.reflector.error.as_ref().map(ToString::to_string)})
    };
    let worker = |one: &GoWorker| json!({"controller": one.controller, "stack": stack(&one.stack)});
    json!({
        "pid": process.pid,
        "goVersion": process.go_version,
        "clientGoVersion": process.client_go_version,
        "workers": process.workers.as_ref().map(|all| Value::from_iter(all.iter().map(worker))),
        "requests": process.requests.total,
        "requestErrors": process.request_errors.total,
        "throttled": process.throttled.total,
        "writes": process.writes.total,
        "conflicts": process.conflicts.total,
        "limiterWaitMs": ms(process.limiter_wait.map(|wait| wait.mean)),
        "leading": process.leading,
        "residentBytes": process.resident_bytes,
        "heapBytes": process.heap_bytes,
        "memory": process.memory.as_ref().map(memory),
        "goroutines": process.goroutines,
        "listeners": process.listeners,
        "samples": process.samples,
        "handlers": handlers,
        "otherWorkers": Value::from_iter(process.other_workers.iter().map(handler)),
        "standstill": process.standstill,
        "cpuLimit": process.cpu_limit,
        "cpuThrottledShare": process.cpu_throttled,
        "reflectors": process.reflectors.as_ref().map(|all| Value::from_iter(all.iter().map(reflector))),
        "noMetrics": process.no_metrics,
        "noProfile": process.no_profile,
    })
}

fn memory(memory: &ProgramMemory) -> Value {
    let parts = |bytes: [u64; 5]| json!({"caches": bytes[0], "indexes": bytes[1], "backlogs": bytes[2], "workqueues": bytes[3], "stacks": bytes[4]});
    let point = |point: &MemoryPoint| {
        json!({"atMs": whole_ms(Some(point.at)), "residentBytes": point.resident, "parts": point.weights.map(parts),
            "restBytes": point.of(MemoryPart::Rest)})
    };
    let growth = |growth: &MemoryGrowth| {
        json!({"bytes": growth.bytes, "withinMs": whole_ms(Some(growth.within)), "part": growth.part, "holder": growth.holder,
            "parts": parts(growth.of_the_parts), "starter": growth.starter, "timeLeftMs": whole_ms(growth.time_left)})
    };
    json!({
        "limitBytes": memory.limit,
        "liveHeapBytes": memory.live_heap,
        "history": Value::from_iter(memory.history.iter().map(point)),
        "growth": memory.growth.as_ref().map(growth),
    })
}

fn handler(handler: &GoHandler) -> Value {
    let stack = handler.stack.as_ref().map(stack).unwrap_or_default();
    json!({"function": handler.function, "busy": handler.busy, "waitsOn": stack["waitsOn"], "stack": stack["frames"],
        "backlog": handler.backlog, "profile": handler.profile.as_deref().map(profile)})
}

fn stack(stack: &GoStack) -> Value {
    json!({
        "waitsOn": stack.waits_on.map(|wait| wait.to_string()),
        "place": stack.place.as_ref().map(ToString::to_string),
        "apiCall": stack.api_call,
        "frames": stack.frames.iter().map(ToString::to_string).collect::<Vec<_>>(),
    })
}

fn controller(controller: &ControllerStats, keys: Option<&Value>) -> Value {
    json!({
        "name": controller.name,
        "model": controller.model,
        "depth": controller.depth,
        "oldestMs": whole_ms(controller.oldest),
        "starved": controller.starved.as_ref().map(starved),
        "inWork": controller.in_work,
        "delayed": controller.delayed,
        "backingOff": controller.backing_off,
        "workers": controller.workers,
        "adds": controller.adds.total,
        "folded": controller.folded,
        "retries": controller.retries.total,
        "reconciles": controller.reconciles.total,
        "reconcilesPerSecond": controller.reconciles.per_second.filter(|_| !controller.reconciles.history.is_empty()),
        "errors": controller.errors.total,
        "failing": controller.failing.as_ref().map(failing),
        "waitP50Ms": ms(controller.wait.map(|time| time.p50)),
        "waitP99Ms": ms(controller.wait.map(|time| time.p99)),
        "workP50Ms": ms(controller.work.map(|time| time.p50)),
        "workP99Ms": ms(controller.work.map(|time| time.p99)),
        "workMeanMs": ms(controller.work.map(|time| time.mean).or(controller.time_per_key)),
        "triggers": triggers(controller),
        "profile": controller.profile.as_deref().map(profile),
        "keys": keys,
    })
}

/// Each listener that feeds it, and then each other cause that has woken a key in the last minute.
fn triggers(controller: &ControllerStats) -> Value {
    let mut counts: Vec<&WakeCount> = controller.wakes.iter().flatten().collect();
    let with = |mut trigger: Value, cause: Option<WakeCause>, wakes: Option<u64>| {
        (trigger["cause"], trigger["wakes"], trigger["inferred"]) =
            (json!(cause), json!(wakes), json!(controller.infers_wakes));
        trigger
    };
    let mut all = Vec::new();
    for trigger in &controller.triggers {
        let cause = trigger.role.map(TriggerRole::cause);
        let is_its_own =
            |count: &mut &WakeCount| Some(count.cause) == cause && count.informer.as_ref() == Some(&trigger.informer);
        let wakes = counts.extract_if(.., is_its_own).map(|count| count.wakes).sum();
        all.push(with(json!(trigger), cause, controller.wakes.as_ref().and(cause).map(|_| wakes)));
    }
    for count in counts {
        let mut other = json!(TriggerStats::default());
        (other["informer"], other["listener"]) = (json!(count.informer), Value::Null);
        all.push(with(other, Some(count.cause), Some(count.wakes)));
    }
    if all.is_empty() { Value::Null } else { all.into() }
}

fn profile(profile: &TimeProfile) -> Value {
    const MOST: usize = 50;
    let function = |one: &FunctionShare| {
        json!({"function": one.frame.function, "file": one.frame.file(), "line": one.frame.line, "share": one.share,
            "cpuShare": one.cpu_share, "runnableShare": one.runnable_share, "framework": one.frame.is_framework})
    };
    let step = |one: &Step| {
        let frame = one.frame.as_deref();
        json!({"function": frame.map(|frame| &frame.function), "file": frame.map(ProfileFrame::file),
            "line": frame.map(|frame| frame.line), "orAfter": one.may_have_gone_on, "share": one.share,
            "state": one.kind.to_string(), "apiCall": one.api_call})
    };
    json!({
        "samples": profile.samples,
        "busySamples": profile.busy_samples(),
        "lostSamples": profile.lost,
        "lengthMs": whole_ms(profile.length),
        "busyShare": profile.busy_share,
        "functions": Value::from_iter(profile.functions().iter().take(MOST).map(function)),
        "steps": Value::from_iter(profile.steps().iter().take(MOST).map(step)),
    })
}

fn failing(failing: &FailingKey) -> Value {
    json!({"key": failing.key, "failures": failing.failures, "error": Some(&failing.error).filter(|error| !error.is_empty())})
}

fn starved(starved: &StarvedKeys) -> Value {
    json!({"keys": starved.keys, "priority": starved.priority, "waitedMs": whole_ms(Some(starved.waited))})
}

fn finding(finding: &Finding) -> Value {
    let Finding { id, resource, subject, stage, message, advice, controller, caused_by, .. } = finding;
    let resource = Some(resource).filter(|resource| !resource.is_empty());
    json!({"id": id, "resource": resource, "subject": subject, "stage": stage, "message": message, "advice": advice,
        "controller": controller, "causedBy": caused_by, "lesson": lesson_for(id)})
}

/// Each row as an object, with these names for its first cells.
fn table(rows: &KnownRows, names: &[&str]) -> Value {
    let value = |cell: &Cell| match cell {
        Cell::Text(text) | Cell::Status(text, _) => json!(Some(text).filter(|text| !text.is_empty())),
        Cell::Count(number) | Cell::Bytes(number) => json!(number),
        Cell::Share(share) => json!(share),
        _ => Value::Null,
    };
    let row = |cells: &[Cell]| Value::from_iter(names.iter().copied().zip(cells.iter().map(value)));
    rows.as_ref().map(|rows| Value::from_iter(rows.iter().map(|one| row(&one.cells)))).into()
}

fn informer(informer: &InformerSnapshot, lists: &Lists) -> Value {
    let InformerSnapshot { scope, reflector, queue, store, events, .. } = informer;
    let attempt =
        |a: &Attempt| json!({"atMs": whole_ms(Some(a.at)), "action": a.action, "reason": a.reason, "times": a.times});
    let mut json = json!({
        "resource": informer.name,
        "kind": Some(&scope.resource.kind).filter(|kind| !kind.is_empty()),
        "apiVersion": informer.api_version(),
        "namespace": scope.namespace,
        "metadataOnly": scope.metadata_only,
        "synced": informer.synced,
        "live": informer.is_live(),
        "error": super::error(informer),
        "objects": informer.synced.then_some(store.objects),
        "jsonBytes": informer.synced.then_some(store.json_bytes),
        "heldBytes": informer.synced.then_some(store.held_bytes),
        "reflector": {
            "state": reflector.state, "resourceVersion": reflector.version, "heardMs": whole_ms(reflector.heard),
            "events": reflector.events.total, "eventsPerSecond": reflector.events.per_second,
            "relists": reflector.relists.total, "resumes": reflector.resumes, "skipped": reflector.skipped,
            "history": reflector.history.as_ref().map(|all| Value::from_iter(all.iter().map(attempt))),
        },
        "queue": {"kind": queue.kind, "depth": queue.depth, "popped": queue.popped.total, "oldestMs": whole_ms(queue.oldest)},
        "events": events.as_ref().map(event_counts),
        "updates": informer.updates,
        "budget": informer.budget.map(|budget| json!({"meanMs": ms(Some(budget.mean)), "peakMs": ms(Some(budget.peak))})),
        "hotKeys": table(&lists.hot_keys, &["key", "updates", "share", "changed", "manager", "generation"]),
        "changedPaths": table(&lists.paths, &["path", "updates", "share"]),
        "managers": table(&lists.managers, &["manager", "updates", "share"]),
        "memory": table(&lists.memory, &["kind", "name", "bytes", "share"]),
        "verification": lists.verification.as_ref().and_then(|answer| answer.as_ref().ok()).map(|text| json!({"agrees": text.contains(AGREES), "text": text})),
        "indexes": store.indexes.iter().zip(&lists.buckets).map(|(one, buckets)| index(one, buckets)).collect::<Vec<_>>(),
        "listeners": informer.listeners.iter().map(listener).collect::<Vec<_>>(),
    });
    let answer = lists.matches.as_ref().and_then(|answer| answer.as_ref().ok());
    json["matches"] = answer.map(|page| Value::from_iter(page.rows.iter().map(|row| row.id.as_str()))).into();
    json["matchedBy"] = answer.and_then(|page| page.lookup.as_ref()).map(lookup).into();
    json["profile"] = informer.profile.as_deref().map(profile).into();
    json["matchNote"] = answer.and_then(|page| page.note.clone()).into();
    if let Some(held_as) = &informer.held_as {
        json["go"] = json!({"type": held_as, "scope": informer.scope_in_words, "shared": !informer.is_unshared,
            "heapBytes": store.heap_bytes,
            "listeners": informer.listeners.len() + informer.more_listeners, "startedBy": informer.started_by});
        for (at, index) in store.indexes.iter().enumerate() {
            json["indexes"][at]["added"] = json!(index.is_added);
        }
    }
    json
}

fn event_counts(events: &EventCounts) -> Value {
    json!({
        "adds": events.adds, "updates": events.updates, "relisted": events.relisted, "resynced": events.resynced,
        "deletes": events.deletes, "tombstones": events.tombstones,
    })
}

fn lookup(lookup: &Lookup) -> Value {
    json!({"indexes": lookup.indexes, "scans": lookup.scans, "scanned": lookup.scanned, "tookMs": ms(Some(lookup.took))})
}

fn index(index: &IndexStats, buckets: &KnownRows) -> Value {
    let buckets =
        buckets.as_ref().map(|all| all.iter().map(|row| (row.id.clone(), json!(size(row)))).collect::<Map<_, _>>());
    json!({"name": index.name, "buckets": buckets, "covered": index.covered, "failures": index.failures})
}

fn listener(listener: &ListenerStats) -> Value {
    let resync = &listener.resync;
    json!({
        "name": listener.name,
        "position": listener.position,
        "model": listener.model,
        "policy": listener.policy,
        "synced": listener.synced,
        "backlog": listener.backlog,
        "backlogBytes": listener.backlog_bytes,
        "oldestMs": whole_ms(listener.oldest),
        "oldestIsOlder": listener.oldest_is_older,
        "stack": listener.stack.as_ref().map(stack),
        "profile": listener.profile.as_deref().map(profile),
        "inHand": listener.in_hand.as_ref().map(|work| json!({"key": work.key, "forMs": whole_ms(Some(work.elapsed))})),
        "meanMs": ms(listener.handler_time.map(|time| time.mean).or(listener.time_per_event)),
        "received": listener.received.total,
        "handled": listener.handled.total,
        "coalesced": listener.coalesced,
        "filtered": listener.filtered,
        "panics": listener.panics.total,
        "inPerSecond": listener.received.per_second,
        "outPerSecond": listener.handled.per_second,
        "p50Ms": ms(listener.handler_time.map(|time| time.p50)),
        "p99Ms": ms(listener.handler_time.map(|time| time.p99)),
        "waitP99Ms": ms(listener.wait.map(|time| time.p99)),
        "resync": {
            "periodMs": whole_ms(Some(resync.period.unwrap_or_default())), "nextMs": whole_ms(resync.next),
            "count": resync.count, "lastSize": resync.last_size, "lastMs": ms(resync.last_took),
        },
    })
}
