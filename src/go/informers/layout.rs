//! The structs that are looked for, and the check that a program's versions of them can be read.

use crate::go::runtime::Program;
use crate::inspect::api::InspectError;
use crate::inspect::api::InspectErrorKind::Unsupported;

pub(super) const SHARED: &str = "cache.sharedIndexInformer";
pub(super) const CONTROLLER: &str = "cache.controller";
pub(super) const REFLECTOR: &str = "cache.Reflector";
pub(super) const LISTENER: &str = "cache.processorListener";
pub(super) const OPTIONS: &str = "cache.InformerOptions";
pub(super) const OLD_QUEUE: &str = "workqueue.Type";
pub(super) const QUEUE: &str = "workqueue.Typed";
pub(super) const DELAYING_QUEUE: &str = "workqueue.delayingType";
pub(super) const LIMITING_QUEUE: &str = "workqueue.rateLimitingType";
pub(super) const PRIORITY_QUEUE: &str = "priorityqueue.priorityqueue";
/// This and the next two are controller-runtime's.
pub(super) const RECONCILER: &str = "controller.Controller";
pub(super) const CACHES: &str = "internal.Informers";
pub(super) const EVENT_HANDLER: &str = "internal.EventHandler";

/// Each struct, with the fields without which it cannot be read.
const STRUCTS: [(&str, &[&str]); 17] = [
    (SHARED, &["indexer", "controller", "processor"]),
    (CONTROLLER, &["config", "reflector", "clock"]),
    (REFLECTOR, &["lastSyncResourceVersion", "store"]),
    (LISTENER, &["nextCh", "handler", "pendingNotifications", "resyncPeriod", "nextResync", "syncTracker"]),
    ("cache.threadSafeMap", &["items", "index"]),
    ("cache.storeIndex", &["indexers", "indices"]),
    ("cache.DeltaFIFO", &["items", "queue", "populated", "initialPopulationCount", "closed"]),
    ("cache.RealFIFO", &["items", "populated", "initialPopulationCount", "closed"]),
    (OLD_QUEUE, &["queue", "dirty", "processing"]),
    (QUEUE, &["queue", "dirty", "processing"]),
    (PRIORITY_QUEUE, &["items", "locked"]),
    (OPTIONS, &[]),
    (DELAYING_QUEUE, &[]),
    (LIMITING_QUEUE, &[]),
    (RECONCILER, &[]),
    (CACHES, &[]),
    (EVENT_HANDLER, &[]),
];

/// Opens a process that has a client-go which can be read.
pub(crate) fn open(pid: u32) -> Result<Program, InspectError> {
    let program = Program::open(pid, &STRUCTS.map(|(name, _)| name))?;
    if program.structs_named("runtime.g").next().is_none() {
        return Err(unknown(&program, "its Go runtime has no goroutine struct"));
    }
    if program.structs_named(CONTROLLER).next().is_none() && program.structs_named(REFLECTOR).next().is_none() {
        let name = &program.name;
        return Err(Unsupported.error(format!(
            "{name} is a Go program, but has no client-go informers. If it only starts the controller, as `go run` \
             does, give that one's PID"
        )));
    }
    for (name, fields) in STRUCTS {
        // Another package can have a struct of the same name, so one that fits is enough.
        let all: Vec<_> = program.structs_named(name).collect();
        let lacks = |field: &&&str| !all.is_empty() && !all.iter().any(|ty| ty.has_field(field));
        if let Some(field) = fields.iter().find(lacks) {
            return Err(unknown(&program, &format!("its {name} has no field {field}")));
        }
    }
    Ok(program)
}

pub(super) fn unknown(program: &Program, what: &str) -> InspectError {
    let client_go = program.build.version_of("k8s.io/client-go").unwrap_or("of an unknown version");
    Unsupported.error(format!(
        "the layout of {} ({}, client-go {client_go}) is not known: {what}. Go 1.22 to 1.27 and client-go 0.29 to 0.37 \
         are. Give its metrics address as the TARGET instead",
        program.name, program.build.go
    ))
}
