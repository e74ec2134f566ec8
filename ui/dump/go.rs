//! An informer in a Go program's memory, in both forms of `dump`. What cannot be known is null, or left out.

use kinformer::inspect::{Flow, GoDetails, GoStack, InformerSnapshot, ListenerStats};
use serde_json::{Value, json};

use crate::term::phrases::{self, known_rate};
use crate::term::text::{bytes, count, plural, time};

/// The fields of an informer's JSON that client-go keeps nothing for.
const UNKNOWN: [&str; 8] = [
    "/jsonBytes",
    "/heldBytes",
    "/reflector/events",
    "/reflector/relists",
    "/reflector/resumes",
    "/reflector/skipped",
    "/reflector/history",
    "/queue/popped",
];
const UNKNOWN_OF_A_LISTENER: [&str; 7] =
    ["/policy", "/backlogBytes", "/received", "/handled", "/coalesced", "/panics", "/resync/count"];

fn rate(flow: &Flow) -> Value {
    (!flow.history.is_empty()).then_some(flow.per_second).into()
}

fn blank(json: &mut Value, paths: &[&str]) {
    for path in paths {
        json.pointer_mut(path).map(Value::take);
    }
}

/// Turns the JSON of any informer into that of one in a Go program.
pub(super) fn amend(json: &mut Value, informer: &InformerSnapshot, go: &GoDetails) {
    blank(json, &UNKNOWN);
    if !informer.sees_cluster {
        blank(json, &["/events", "/updates"]);
    }
    json["apiVersion"] = json!(go.api_version);
    json["reflector"]["eventsPerSecond"] = rate(&informer.reflector.events);
    json["go"] = json!({"type": go.go_type, "scope": go.scope, "shared": go.is_shared, "heapBytes": go.heap_bytes});
    for (at, index) in informer.store.indexes.iter().enumerate() {
        let is_added = go.added_indexes.contains(&index.name);
        json["indexes"][at]["added"] = json!(is_added);
        json["indexes"][at]["covered"] = json!((is_added || go.heap_bytes.is_some()).then_some(index.covered));
    }
    for (at, (listener, more)) in informer.listeners.iter().zip(&go.listeners).enumerate() {
        let json = &mut json["listeners"][at];
        blank(json, &UNKNOWN_OF_A_LISTENER);
        json["inPerSecond"] = rate(&listener.received);
        json["outPerSecond"] = rate(&listener.handled);
        json["oldestIsOlder"] = json!(more.is_older);
        json["stack"] = json!(more.stack);
    }
}

/// The lines about an informer, up to its indexes.
pub(super) fn summary(informer: &InformerSnapshot, go: &GoDetails) -> Vec<String> {
    let InformerSnapshot { name, reflector, queue, store, .. } = informer;
    let state = match () {
        () if !informer.synced => "not synced",
        () if informer.is_live() => "live",
        () => "STALE",
    };
    let heap =
        go.heap_bytes.map_or_else(|| "not weighed yet".to_owned(), |size| format!("about {} of heap", bytes(size)));
    vec![
        format!("{name}: {}, {state}", plural(store.objects, "object")),
        format!("  type       {}", phrases::go_type(informer, go)),
        format!("  scope      {}", go.scope.as_deref().unwrap_or("unknown")),
        format!("  reflector  {}; at version {:?}", phrases::state(reflector), reflector.version),
        format!("  queue      {}; depth {}", phrases::go_queue_kind(queue.kind), count(queue.depth)),
        format!("  cache      {heap}"),
    ]
}

pub(super) fn listener(listener: &ListenerStats, go: &GoDetails) -> Vec<String> {
    let mut parts = vec![format!("backlog {}", count(listener.backlog))];
    if listener.backlog > 0 {
        parts.extend(phrases::go_oldest(listener, go).map(|age| format!("oldest {age}")));
        parts.push(format!("in {}, out {}", known_rate(&listener.received), known_rate(&listener.handled)));
    }
    let next = listener.resync.next.map(|next| format!(", next in {}", time(next))).unwrap_or_default();
    parts.extend(listener.resync.period.map(|period| format!("resync every {}{next}", time(period))));
    let stack = go.listener(&listener.name).and_then(|more| more.stack.as_ref());
    parts.extend(stack.map(phrases::go_doing));
    let frames = stack.into_iter().flat_map(|stack: &GoStack| &stack.frames).map(|frame| format!("{:15}{frame}", ""));
    [format!("  listener   {}: {}", listener.name, parts.join("; "))].into_iter().chain(frames).collect()
}
