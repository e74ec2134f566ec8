//! Whose code a listener calls. A handler is a tree of wrappers, with the user's functions at its leaves.

use crate::layout::{EVENT_HANDLER, OPTIONS};
use crate::names::{is_closure, is_own, short};
use crate::workqueue::Workqueue;
use kinformer_go_runtime::{Kind, Value};

/// Where a wrapper keeps what it wraps. Most events are updates, so that function names the handler best.
const WRAPPED: [&str; 5] = ["Handler", "handler", "UpdateFunc", "AddFunc", "DeleteFunc"];
const DEPTH: usize = 8;
/// How many words of a closure are searched. Its length is not recorded, so the first that fits is taken.
const CAPTURES: u64 = 12;

pub(crate) enum Handler {
    /// A function or a type, with its package's name.
    Named(String),
    Feeds(Feed),
}

/// One of controller-runtime's handlers.
#[derive(Clone, Copy)]
pub(crate) struct Feed {
    /// The address of its workqueue.
    pub queue: u64,
    /// Whether it adds each object's own key, as `For` does.
    pub is_primary: bool,
}

pub(crate) fn describe(handler: &Value<'_>) -> Option<Handler> {
    unwrap(handler, DEPTH)
}

fn unwrap(handler: &Value<'_>, depth: usize) -> Option<Handler> {
    let depth = depth.checked_sub(1)?;
    let handler = handler.target()?;
    let ty = &handler.ty;
    if ty.kind == Kind::Func {
        let function = handler.function()?;
        let receiver = function.contains("(*EventHandler).").then(|| event_handler_in(&handler));
        let function = passed_on_to(&handler, &function).unwrap_or(function);
        return receiver.flatten().or_else(|| Some(Handler::Named(short(&function).to_owned())));
    }
    if ty.base_name() == EVENT_HANDLER {
        let queue = Workqueue::within(&handler.get("queue")?)?.0.at;
        let inner = handler.get("handler").and_then(|inner| inner.target());
        let is_primary = inner.is_some_and(|inner| inner.ty.base_name().ends_with("EnqueueRequestForObject"));
        return Some(Handler::Feeds(Feed { queue, is_primary }));
    }
    let inner = || WRAPPED.iter().find_map(|field| unwrap(&handler.get(field)?, depth));
    let is_wrapper = !is_own(&format!("{}/", ty.package));
    is_wrapper.then(inner).flatten().or_else(|| Some(Handler::Named(ty.base_name().to_owned())))
}

/// A closure has only a number for a name. If what it captures is one of the user's functions, that says more.
fn passed_on_to(closure: &Value<'_>, name: &str) -> Option<String> {
    let captured = Value { at: closure.word(0)?.checked_add(8)?, ..closure.clone() };
    captured.function().filter(|function| is_closure(name) && is_own(function) && !is_closure(function))
}

/// Older versions of controller-runtime register their handler's methods one by one.
fn event_handler_in(method: &Value<'_>) -> Option<Handler> {
    let reading = method.reading;
    let closure = method.word(0)?;
    let captures = (1..3).filter_map(|position| reading.word(closure, position));
    let mut candidates = captures.flat_map(|at| {
        reading.program.structs_named(EVENT_HANDLER).map(move |ty| Value { reading, ty: ty.clone(), at })
    });
    unwrap(&candidates.find(|value| value.is_genuine(&["handler", "queue"]))?, 1)
}

/// An informer that is not shared keeps its store and its handler only in the closure that processes deltas.
pub(crate) fn captured_store<'r>(process: &Value<'r>) -> Option<Value<'r>> {
    captures(process).find_map(|at| process.reading.interface_at(at)?.1.get("cacheStorage")?.target())
}

pub(crate) fn captured_handler<'r>(process: &Value<'r>) -> Option<Value<'r>> {
    let reading = process.reading;
    captures(process).find_map(|at| {
        let direct = reading.interface_at(at).filter(|(name, _)| name == "cache.ResourceEventHandler");
        direct.map(|(_, handler)| handler).or_else(|| {
            let ty = reading.program.structs_named(OPTIONS).next()?.clone();
            let options = Value { reading, ty, at: reading.word(at, 0)? };
            options.is_genuine(&["ListerWatcher", "Handler"]).then(|| options.get("Handler"))?
        })
    })
}

fn captures(function: &Value<'_>) -> impl Iterator<Item = u64> + use<> {
    let closure = function.word(0).unwrap_or(0);
    (1..=CAPTURES).map(move |position| closure.saturating_add(8 * position))
}
