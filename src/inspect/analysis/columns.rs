//! The columns of a table of objects.

use std::time::SystemTime;

use crate::inspect::api::{Cell, Tone};
use crate::object::{FieldPath, Object, Scope, raw};
use crate::support::error::clip;

pub(crate) struct Column {
    pub title: String,
    value: Value,
}

enum Value {
    Namespace,
    Name,
    Version,
    Age,
    Size,
    Path(FieldPath),
    /// A path whose values are shown as they are, even if they look like a count.
    Verbatim(FieldPath),
    Body(fn(&Body<'_>) -> Cell),
}

/// An object's JSON, split once into its top-level members.
struct Body<'a> {
    members: Vec<(raw::Text<'a>, &'a str)>,
    terminating: bool,
}

impl Body<'_> {
    fn raw(&self, name: &str) -> &str {
        self.members.iter().find(|(key, _)| &**key == name).map_or("", |(_, value)| value)
    }

    fn all(&self, member: &str, path: &str) -> Vec<String> {
        path.parse::<FieldPath>().map(|path| path.values_in(self.raw(member))).unwrap_or_default()
    }

    fn first(&self, member: &str, path: &str) -> Option<String> {
        self.all(member, path).into_iter().next()
    }

    fn sum(&self, member: &str, path: &str) -> u64 {
        self.all(member, path).iter().filter_map(|number| number.parse::<u64>().ok()).fold(0, u64::saturating_add)
    }
}

fn fraction(have: u64, want: u64) -> Cell {
    let text = format!("{have}/{want}");
    if have < want { Cell::Status(text, Tone::Warning) } else { Cell::Text(text) }
}

fn pod_ready(body: &Body<'_>) -> Cell {
    let ready = body.all("status", "containerStatuses[?(@.ready==true)].name").len();
    Cell::Text(format!("{ready}/{}", body.all("spec", "containers[*].name").len()))
}

fn pod_status(body: &Body<'_>) -> Cell {
    let initializing = body.all("status", "initContainerStatuses[*].state.*.reason");
    let initializing = initializing.iter().find(|reason| !["Completed", "PodInitializing"].contains(&reason.as_str()));
    let phase = body.first("status", "phase");
    let mut reasons = body.all("status", "containerStatuses[*].state.*.reason");
    reasons.retain(|reason| reason != "Completed" || phase.as_deref() != Some("Running"));
    let status = (body.terminating.then(|| "Terminating".to_owned()))
        .or(initializing.map(|reason| format!("Init:{reason}")))
        .or(reasons.into_iter().next())
        .or_else(|| body.first("status", "reason"))
        .or(phase)
        .unwrap_or_default();
    let tone = match status.as_str() {
        "Running" => Tone::Good,
        "Completed" | "Succeeded" => Tone::Quiet,
        "Pending" | "ContainerCreating" | "PodInitializing" | "Terminating" => Tone::Warning,
        _ => Tone::Bad,
    };
    Cell::Status(status, tone)
}

fn replicas_ready(body: &Body<'_>) -> Cell {
    fraction(body.sum("status", "readyReplicas"), body.sum("spec", "replicas"))
}

fn node_status(body: &Body<'_>) -> Cell {
    match body.first("status", "conditions[?(@.type=='Ready')].status").as_deref() {
        Some("True") => Cell::Status("Ready".to_owned(), Tone::Good),
        _ => Cell::Status("NotReady".to_owned(), Tone::Bad),
    }
}

fn data_keys(body: &Body<'_>) -> Cell {
    Cell::Count((raw::members(body.raw("data")).len() + raw::members(body.raw("binaryData")).len()) as u64)
}

fn of_the_type(scope: &Scope) -> Vec<(&str, Option<Value>)> {
    let path = |path: &str| path.parse().ok().map(Value::Path);
    let body = |cell: fn(&Body<'_>) -> Cell| Some(Value::Body(cell));
    let images = || ("IMAGES", path("spec.template.spec.containers[*].image"));
    match (scope.resource.group.as_str(), scope.resource.plural.as_str()) {
        _ if scope.metadata_only => vec![("OWNER", path("metadata.ownerReferences[*].name"))],
        ("", "pods") => vec![
            ("READY", body(pod_ready)),
            ("STATUS", body(pod_status)),
            ("RESTARTS", body(|body| Cell::Count(body.sum("status", "containerStatuses[*].restartCount")))),
            ("NODE", path("spec.nodeName")),
        ],
        ("", "services") => {
            vec![
                ("TYPE", path("spec.type")),
                ("CLUSTER-IP", path("spec.clusterIP")),
                ("PORTS", "spec.ports[*].port".parse().ok().map(Value::Verbatim)),
            ]
        }
        ("", "configmaps") => vec![("DATA", body(data_keys))],
        ("", "secrets") => vec![("TYPE", path("type")), ("DATA", body(data_keys))],
        ("", "nodes") => vec![("STATUS", body(node_status)), ("KUBELET", path("status.nodeInfo.kubeletVersion"))],
        ("", "namespaces" | "persistentvolumeclaims" | "persistentvolumes") => vec![("STATUS", path("status.phase"))],
        ("", "events") => vec![("TYPE", path("type")), ("REASON", path("reason")), ("MESSAGE", path("message"))],
        ("apps", "deployments" | "statefulsets" | "replicasets") => vec![("READY", body(replicas_ready)), images()],
        ("apps", "daemonsets") => vec![
            ("READY", body(|b| fraction(b.sum("status", "numberReady"), b.sum("status", "desiredNumberScheduled")))),
            images(),
        ],
        ("batch", "jobs") => {
            vec![
                ("DONE", body(|b| fraction(b.sum("status", "succeeded"), b.sum("spec", "completions").max(1)))),
                images(),
            ]
        }
        ("batch", "cronjobs") => vec![("SCHEDULE", path("spec.schedule")), ("SUSPEND", path("spec.suspend"))],
        ("networking.k8s.io", "ingresses") => vec![("HOSTS", path("spec.rules[*].host"))],
        ("coordination.k8s.io", "leases") => vec![("HOLDER", path("spec.holderIdentity"))],
        _ => {
            let printed = scope.resource.columns.iter().filter(|(_, path)| path != ".metadata.creationTimestamp");
            printed.map(|(title, json_path)| (title.as_str(), path(json_path))).collect()
        }
    }
}

/// The columns of an informer's objects. Without `bodies`, only those that metadata fills.
pub(crate) fn columns(scope: &Scope, bodies: bool) -> Vec<Column> {
    let spans_namespaces = scope.resource.namespaced && scope.namespace.is_none();
    let mut all = vec![("NAMESPACE", spans_namespaces.then_some(Value::Namespace)), ("NAME", Some(Value::Name))];
    all.extend(of_the_type(scope).into_iter().filter(|_| bodies));
    all.extend([("AGE", Some(Value::Age)), ("VERSION", Some(Value::Version)), ("SIZE", Some(Value::Size))]);
    all.into_iter().filter_map(|(title, value)| Some(Column { title: title.to_uppercase(), value: value? })).collect()
}

/// One object's cells. It is decompressed only if a column needs that.
pub(crate) fn cells(columns: &[Column], object: &Object, now: SystemTime) -> Vec<Cell> {
    let needs_body =
        columns.iter().any(|column| matches!(column.value, Value::Path(_) | Value::Verbatim(_) | Value::Body(_)));
    let json = if needs_body { object.json() } else { String::new() };
    let body = Body { members: raw::members(&json), terminating: object.is_terminating() };
    let text_at = |path: &FieldPath| clip(&path.values_in(&json).join(","));
    let number_or_text = |text: String| text.parse().map_or(Cell::Text(text), Cell::Count);
    let cell = |column: &Column| match &column.value {
        Value::Namespace => Cell::text(object.namespace().unwrap_or_default()),
        Value::Name => Cell::text(object.name()),
        Value::Version => Cell::Status(object.resource_version().to_owned(), Tone::Quiet),
        Value::Age => {
            object.created().map_or(Cell::text(""), |at| Cell::Age(now.duration_since(at).unwrap_or_default()))
        }
        Value::Size => Cell::Bytes(object.json_len() as u64),
        Value::Path(path) => number_or_text(text_at(path)),
        Value::Verbatim(path) => Cell::Text(text_at(path)),
        Value::Body(cell) => cell(&body),
    };
    columns.iter().map(cell).collect()
}

/// The same cells, with the age as of now.
pub(crate) fn aged(cells: &[Cell], object: &Object, now: SystemTime) -> Vec<Cell> {
    let age = object.created().and_then(|at| now.duration_since(at).ok()).unwrap_or_default();
    cells.iter().map(|cell| if let Cell::Age(_) = cell { Cell::Age(age) } else { cell.clone() }).collect()
}

/// Orders cells as people expect: `9` before `10`, in texts too.
pub(crate) fn compare(a: &Cell, b: &Cell) -> std::cmp::Ordering {
    fn parts(cell: &Cell) -> Option<(u128, &str)> {
        let (Cell::Text(text) | Cell::Status(text, _)) = cell else { return None };
        Some((text.split('/').next().and_then(|number| number.parse().ok()).unwrap_or(u128::MAX), text))
    }
    match (parts(a), parts(b)) {
        (Some(a), Some(b)) => a.cmp(&b),
        _ => a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal),
    }
}
