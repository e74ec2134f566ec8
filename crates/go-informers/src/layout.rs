//! The structs that are looked for, and the check that a program has them.

use std::sync::Arc;

use kinformer_go_runtime::{Memory, Program, Reading, Unreadable, Value};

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
/// This and the next three are controller-runtime's.
pub(crate) const RECONCILER: &str = "controller.Controller";
pub(crate) const CACHES: &str = "internal.Informers";
pub(crate) const EVENT_HANDLER: &str = "internal.EventHandler";
pub(crate) const KIND_SOURCE: &str = "internal.Kind";

const STRUCTS: [&str; 14] = [
    SHARED,
    CONTROLLER,
    REFLECTOR,
    LISTENER,
    OPTIONS,
    OLD_QUEUE,
    QUEUE,
    DELAYING_QUEUE,
    LIMITING_QUEUE,
    PRIORITY_QUEUE,
    RECONCILER,
    CACHES,
    EVENT_HANDLER,
    KIND_SOURCE,
];

/// The structs of a workqueue and its wrappers, each with the interfaces that are always set in it.
pub(crate) const QUEUES: &[(&str, &[&str])] = &[
    (QUEUE, &["queue", "clock"]),
    (OLD_QUEUE, &["metrics", "clock"]),
    (PRIORITY_QUEUE, &["metrics", "rateLimiter"]),
    (DELAYING_QUEUE, &["clock", "heartbeat"]),
    (LIMITING_QUEUE, &["rateLimiter"]),
];

/// The struct of this name at an address, if one is there. The `required` interfaces have to be set in it.
pub(crate) fn struct_at<'r>(reading: &'r Reading<'r>, name: &str, required: &[&str], at: u64) -> Option<Value<'r>> {
    let mut values = reading.program.structs_named(name).map(|ty| Value { reading, ty: ty.clone(), at });
    values.find(|value| value.is_genuine(required))
}

/// The program in this memory, if it has client-go. `name` is that of its executable.
pub(crate) fn open(memory: Arc<dyn Memory>, name: &str) -> Result<Program, ReadError> {
    let program = Program::new(memory, &STRUCTS).map_err(|why| match why {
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
