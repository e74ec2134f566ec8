//! `dump -o json`. Its field names are a contract: add to them, and change none.

use std::time::Duration;

use kinformer::inspect::{
    Cell, ControllerStats, Finding, Flow, GoInformer, IndexStats, InformerSnapshot, ListenerStats, Lookup,
    ProcessStats, StarvedKeys,
};
use serde_json::{Map, Value, json};

use super::{Lists, Report, Rows, size};
use crate::session::{coverage, overview};

fn whole_ms(time: Option<Duration>) -> Value {
    time.map(|time| time.as_millis() as u64).into()
}

fn ms(time: Option<Duration>) -> Value {
    time.map(|time| time.as_micros() as f64 / 1000.0).into()
}

fn total(flow: &Option<Flow>) -> Option<u64> {
    flow.as_ref().map(|flow| flow.total)
}

pub(super) fn render(report: &Report<'_>) -> Value {
    let informers = report.snapshot.informers.iter().zip(&report.lists);
    json!({
        "schema": 1,
        "source": report.about.kind.to_string(),
        "informers": report.snapshot.process.as_ref().filter(|process| !process.is_from_memory).map_or_else(|| informers.map(|(one, lists)| informer(one, lists)).collect(), go_informers),
        "process": report.snapshot.process.as_ref().map(process),
        "controllers": report.snapshot.controllers.iter().map(|one| controller(one, report.snapshot.process.is_some())).collect::<Vec<_>>(),
        "findings": report.snapshot.findings.iter().map(finding).collect::<Vec<_>>(),
        "clearedFindings": report.snapshot.cleared.iter().map(finding).collect::<Vec<_>>(),
        "writers": table(&report.writers.as_ref().map(|page| page.rows.clone()), &["manager", "updates", "share"]),
        "forbidden": overview::forbidden(report.about, &report.snapshot),
        "notes": report.snapshot.notes,
        "unjudged": coverage::unjudged(report.about, &report.snapshot),
    })
}

fn go_informers(process: &ProcessStats) -> Value {
    let informer = |one: &GoInformer| {
        json!({"resource": one.resource, "synced": null, "error": null, "objects": null, "queue": {"depth": one.queued},
            "indexes": null, "listeners": null})
    };
    if process.informers.is_empty() { Value::Null } else { process.informers.iter().map(informer).collect() }
}

fn process(process: &ProcessStats) -> Value {
    let handlers = process.handlers.iter().map(|one| {
        json!({"function": one.function, "busy": one.busy, "waitsOn": one.waits_on, "stack": one.stack,
            "backlog": one.backlog})
    });
    let knows_handlers = !process.is_from_memory && (process.listeners.is_some() || !process.handlers.is_empty());
    json!({
        "pid": process.pid,
        "goVersion": process.go_version,
        "clientGoVersion": process.client_go_version,
        "workers": (process.is_from_memory || process.samples > 0).then_some(&process.workers),
        "requests": total(&process.requests),
        "requestErrors": total(&process.request_errors),
        "throttled": total(&process.throttled),
        "writes": total(&process.writes),
        "conflicts": total(&process.conflicts),
        "limiterWaitMs": ms(process.limiter_wait.map(|wait| wait.mean)),
        "leading": process.leading,
        "residentBytes": process.resident_bytes,
        "heapBytes": process.heap_bytes,
        "goroutines": process.goroutines,
        "listeners": process.listeners,
        "samples": process.samples,
        "handlers": knows_handlers.then(|| handlers.collect::<Vec<_>>()),
        "noMetrics": process.no_metrics,
        "noProfile": process.no_profile,
    })
}

fn controller(controller: &ControllerStats, is_go: bool) -> Value {
    let rate = |flow: &Option<Flow>| flow.as_ref().filter(|flow| !flow.history.is_empty()).map(|flow| flow.per_second);
    let trigger = |one: &kinformer::inspect::TriggerStats| match is_go {
        true => {
            json!({"informer": one.informer, "listener": one.listener, "role": null, "events": null, "dropped": null, "keys": null})
        }
        false => json!(one),
    };
    json!({
        "name": controller.name,
        "model": controller.model,
        "depth": controller.depth,
        "oldestMs": whole_ms(controller.oldest),
        "starved": controller.starved.as_ref().map(starved),
        "inWork": controller.in_work,
        "delayed": controller.delayed,
        "workers": controller.workers,
        "adds": total(&controller.adds),
        "folded": controller.folded,
        "retries": total(&controller.retries),
        "reconciles": total(&controller.reconciles),
        "reconcilesPerSecond": rate(&controller.reconciles),
        "errors": total(&controller.errors),
        "failing": controller.failing,
        "waitP50Ms": ms(controller.wait.map(|time| time.p50)),
        "waitP99Ms": ms(controller.wait.map(|time| time.p99)),
        "workP50Ms": ms(controller.work.map(|time| time.p50)),
        "workP99Ms": ms(controller.work.map(|time| time.p99)),
        "triggers": (!controller.triggers.is_empty()).then(|| controller.triggers.iter().map(trigger).collect::<Vec<_>>()),
    })
}

fn starved(starved: &StarvedKeys) -> Value {
    json!({"keys": starved.keys, "priority": starved.priority, "waitedMs": whole_ms(Some(starved.waited))})
}

fn finding(finding: &Finding) -> Value {
    let Finding { id, resource, subject, stage, message, advice, controller, caused_by, .. } = finding;
    let resource = Some(resource).filter(|resource| !resource.is_empty());
    json!({"id": id, "resource": resource, "subject": subject, "stage": stage, "message": message, "advice": advice,
        "controller": controller, "causedBy": caused_by, "lesson": crate::learn::lesson_for(id)})
}

/// Each row as an object, with these names for its first cells.
fn table(rows: &Rows, names: &[&str]) -> Value {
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
    let history = reflector.history.iter();
    let history = history
        .map(|a| json!({"atMs": whole_ms(Some(a.at)), "action": a.action, "reason": a.reason, "times": a.times}));
    let mut json = json!({
        "resource": informer.name,
        "kind": Some(&scope.resource.kind).filter(|kind| !kind.is_empty()),
        "apiVersion": scope.resource.api_version(),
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
            "history": history.collect::<Vec<_>>(),
        },
        "queue": {"kind": queue.kind, "depth": queue.depth, "popped": queue.popped.total, "oldestMs": whole_ms(queue.oldest)},
        "events": {
            "adds": events.adds, "updates": events.updates, "relisted": events.relisted, "resynced": events.resynced,
            "deletes": events.deletes, "tombstones": events.tombstones,
        },
        "updates": informer.updates,
        "budget": informer.budget.map(|budget| json!({"meanMs": ms(Some(budget.mean)), "peakMs": ms(Some(budget.peak))})),
        "hotKeys": table(&lists.hot_keys, &["key", "updates", "share", "changed", "manager", "generation"]),
        "changedPaths": table(&lists.paths, &["path", "updates", "share"]),
        "managers": table(&lists.managers, &["manager", "updates", "share"]),
        "memory": table(&lists.memory, &["kind", "name", "bytes", "share"]),
        "indexes": store.indexes.iter().zip(&lists.buckets).map(|(one, buckets)| index(one, buckets)).collect::<Vec<_>>(),
        "listeners": informer.listeners.iter().map(listener).collect::<Vec<_>>(),
    });
    let answer = lists.matches.as_ref().and_then(|answer| answer.as_ref().ok());
    json["matches"] = answer.map(|page| Value::from_iter(page.rows.iter().map(|row| row.id.as_str()))).into();
    json["matchedBy"] = answer.and_then(|page| page.lookup.as_ref()).map(lookup).into();
    json["matchNote"] = answer.and_then(|page| page.note.clone()).into();
    informer.go.iter().for_each(|go| super::go::amend(&mut json, informer, go));
    json
}

fn lookup(lookup: &Lookup) -> Value {
    json!({"indexes": lookup.indexes, "scans": lookup.scans, "scanned": lookup.scanned, "tookMs": ms(Some(lookup.took))})
}

fn index(index: &IndexStats, buckets: &Rows) -> Value {
    let buckets =
        buckets.as_ref().map(|all| all.iter().map(|row| (row.id.clone(), json!(size(row)))).collect::<Map<_, _>>());
    json!({"name": index.name, "buckets": buckets, "covered": index.covered, "failures": index.failures})
}

fn listener(listener: &ListenerStats) -> Value {
    let resync = &listener.resync;
    json!({
        "name": listener.name,
        "model": listener.model,
        "policy": listener.policy,
        "synced": listener.synced,
        "backlog": listener.backlog,
        "backlogBytes": listener.backlog_bytes,
        "oldestMs": whole_ms(listener.oldest),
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
