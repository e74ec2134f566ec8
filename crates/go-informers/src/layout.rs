//! The structs that are looked for, and the check that a program's versions of them can be read.

use std::sync::Arc;

use kinformer_go_runtime::{Memory, Program, Unreadable};

use crate::error::ReadError;

pub(crate) const SHARED: &str = "cache.sharedIndexInformer";
pub(crate) const CONTROLLER: &str = "cache.controller";
pub(crate) const REFLECTOR: &str = "cache.Reflector";
pub(crate) const LISTENER: &str = "cache.processorListener";
pub(crate) const OPTIONS: &str = "cache.InformerOptions";
pub(crate) const OLD_QUEUE: &str = "workqueue.Type";
pub(crate) const QUEUE: &str = "workqueue.Typed";
pub(crate) const DELAYING_QUEUE: &str = "workqueue.delayingType";
pub(crate) const LIMITING_QUEUE: &str = "workqueue.rateLimitingType";
pub(crate) const PRIORITY_QUEUE: &str = "priorityqueue.priorityqueue";
/// This and the next two are controller-runtime's.
pub(crate) const RECONCILER: &str = "controller.Controller";
pub(crate) const CACHES: &str = "internal.Informers";
pub(crate) const EVENT_HANDLER: &str = "internal.EventHandler";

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

/// The program in this memory, if it has a client-go which can be read. `name` is that of its executable.
pub(crate) fn open(memory: Arc<dyn Memory>, name: &str) -> Result<Program, ReadError> {
    let program = Program::new(memory, &STRUCTS.map(|(name, _)| name)).map_err(|why| match why {
        Unreadable::NotGo => ReadError::NotGo { program: name.to_owned() },
        Unreadable::UnknownGo(go) => ReadError::UnknownGo { program: name.to_owned(), go },
    })?;
    if let Some(other) = program.build.architecture.as_deref().filter(|name| !["amd64", "arm64"].contains(name)) {
        return Err(unknown(&program, name, &format!("it is built for {other}, and only amd64 and arm64 are read")));
    }
    if program.structs_named("runtime.g").next().is_none() {
        return Err(unknown(&program, name, "its Go runtime has no goroutine struct"));
    }
    if program.structs_named(CONTROLLER).next().is_none() && program.structs_named(REFLECTOR).next().is_none() {
        return Err(ReadError::NoInformers { program: name.to_owned() });
    }
    for (wanted, fields) in STRUCTS {
        // Another package can have a struct of the same name, so one that fits is enough.
        let all: Vec<_> = program.structs_named(wanted).collect();
        let lacks = |field: &&&str| !all.is_empty() && !all.iter().any(|ty| ty.has_field(field));
        if let Some(field) = fields.iter().find(lacks) {
            return Err(unknown(&program, name, &format!("its {wanted} has no field {field}")));
        }
    }
    Ok(program)
}

pub(crate) fn client_go_version(program: &Program) -> Option<String> {
    program.build.version_of("k8s.io/client-go").map(str::to_owned)
}

pub(crate) fn unknown(program: &Program, name: &str, problem: &str) -> ReadError {
    ReadError::UnknownLayout {
        program: name.to_owned(),
        go: program.build.go.clone(),
        client_go: client_go_version(program),
        problem: problem.to_owned(),
    }
}
