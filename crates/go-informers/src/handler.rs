//! Whose code a listener calls. A handler is a tree of wrappers, with the user's functions at its leaves.

use crate::layout::{EVENT_HANDLER, OPTIONS};
use crate::names::{is_closure, is_own, short};
use crate::survey::{EventFilter, KeyMapping};
use crate::workqueue::Workqueue;
use crate::wrappers;
use kinformer_go_runtime::{Kind, Value};

/// Where a wrapper keeps what it wraps. Most events are updates, so that function names the handler best.
const WRAPPED: [&str; 5] = ["Handler", "handler", "UpdateFunc", "AddFunc", "DeleteFunc"];
const DEPTH: usize = 8;
/// How many words of a closure are searched. Its length is not recorded, so the first that fits is taken.
const CAPTURES: u64 = 12;

#[derive(Default)]
pub(crate) struct Handler {
    /// A function or a type, with its package's name. controller-runtime's handlers go by their controllers' names.
    pub name: Option<String>,
    pub feed: Option<Feed>,
}

/// The workqueue that a handler adds to.
#[derive(Clone)]
pub(crate) struct Feed {
    /// Its address.
    pub queue: u64,
    pub mapping: KeyMapping,
    pub filter: EventFilter,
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
        return receiver
            .flatten()
            .or_else(|| Some(of_the_user(short(&function), wrappers::queue_of_function(&handler))));
    }
    if ty.base_name() == EVENT_HANDLER {
        let queue = Workqueue::within(&handler.get("queue")?)?.0.at;
        let mapping = handler.get("handler").and_then(|inner| mapping(&inner, DEPTH)).unwrap_or(KeyMapping::Unknown);
        let filter = filter(&handler).unwrap_or(EventFilter::Unknown);
        return Some(Handler { name: None, feed: Some(Feed { queue, mapping, filter }) });
    }
    let inner = || WRAPPED.iter().find_map(|field| unwrap(&handler.get(field)?, depth));
    let is_wrapper = !is_own(&format!("{}/", ty.package));
    is_wrapper.then(inner).flatten().or_else(|| Some(of_the_user(ty.base_name(), queue_in_fields(&handler, 2))))
}

/// What the user's own code does with an event cannot be read, but which queue it holds can.
fn of_the_user(name: &str, queue: Option<Value<'_>>) -> Handler {
    let queue = queue.and_then(|outer| Workqueue::within(&outer));
    let feed =
        queue.map(|queue| Feed { queue: queue.0.at, mapping: KeyMapping::Unknown, filter: EventFilter::Unknown });
    Handler { name: Some(name.to_owned()), feed }
}

fn queue_in_fields<'r>(holder: &Value<'r>, depth: usize) -> Option<Value<'r>> {
    let depth = depth.checked_sub(1)?;
    let members = || holder.ty.fields.iter().filter_map(|field| holder.member(field)?.target());
    members()
        .find(|member| Workqueue::within(member).is_some())
        .or_else(|| members().find_map(|member| queue_in_fields(&member, depth)))
}

/// Of the handler that was given to controller-runtime.
fn mapping(handler: &Value<'_>, depth: usize) -> Option<KeyMapping> {
    let handler = handler.target()?;
    match handler.ty.base_name() {
        "handler.EnqueueRequestForObject" | "handler.TypedEnqueueRequestForObject" => Some(KeyMapping::Own),
        "handler.enqueueRequestForOwner" => Some(KeyMapping::Owner {
            kind: handler.get("groupKind.Kind")?.string()?,
            only_the_controller: handler.get("isController")?.boolean()?,
        }),
        "handler.enqueueRequestsFromMapFunc" => {
            Some(KeyMapping::Function(short(&handler.get("toRequests")?.function()?).to_owned()))
        }
        // `WithLowPriorityWhenUnchanged` wraps a handler in closures, each of which has captured it.
        "handler.TypedFuncs" => {
            let update = handler.get("UpdateFunc")?;
            update
                .function()
                .filter(|function| function.contains("WithLowPriorityWhenUnchanged") || !is_own(function))?;
            let (_, inner) = captures(&update).take(2).find_map(|at| handler.reading.interface_at(at))?;
            mapping(&inner, depth.checked_sub(1)?)
        }
        _ => None,
    }
}

/// All of a handler's predicates have to pass, so the strictest counts.
fn filter(handler: &Value<'_>) -> Option<EventFilter> {
    let predicates = handler.get("predicates")?;
    let of_one = |at: usize| {
        let predicate = predicates.element(at)?.target()?;
        Some(match predicate.ty.base_name().replace("Typed", "").as_str() {
            "predicate.ResourceVersionChangedPredicate" => EventFilter::VersionChanged,
            "predicate.GenerationChangedPredicate" => EventFilter::GenerationChanged,
            _ => EventFilter::Unknown,
        })
    };
    (0..predicates.length()?).try_fold(EventFilter::Everything, |strictest, at| Some(strictest.max(of_one(at)?)))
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
