//! Whose code a listener calls. A handler is a tree of wrappers, with the user's functions at its leaves.

use crate::layout::{EVENT_HANDLER, OPTIONS};
use crate::names::{is_closure, is_own, short};
use crate::survey::{EventFilter, KeyMapping};
use crate::workqueue::Workqueue;
use crate::wrappers;
use kinformer_go_runtime::{Kind, Place, Value};

/// Where a wrapper keeps what it wraps. Most events are updates, so that function names the handler best.
const WRAPPED: [&str; 5] = ["Handler", "handler", "UpdateFunc", "AddFunc", "DeleteFunc"];
const DEPTH: usize = 8;
const MOST_FIELDS_OF_A_WRAPPER: usize = 3;
/// Its position among the methods of `ResourceEventHandler`.
const ON_UPDATE: u64 = 2;
/// How many words of a closure are searched. Its length is not recorded, so the first that fits is taken.
const CAPTURES: u64 = 12;

#[derive(Default)]
pub(crate) struct Handler {
    /// A function or a type, with its package's name. controller-runtime's handlers go by their controllers' names.
    pub name: Option<String>,
    /// The file and the line of the function that handles an update.
    pub position: Option<String>,
    pub feed: Option<Feed>,
}

/// The workqueue that a handler adds to.
#[derive(Clone)]
pub(crate) struct Feed {
    pub queue: Place,
    pub mapping: KeyMapping,
    pub filter: EventFilter,
}

pub(crate) fn describe(handler: &Value<'_>) -> Option<Handler> {
    unwrap(handler, DEPTH)
}

fn unwrap(held: &Value<'_>, depth: usize) -> Option<Handler> {
    let depth = depth.checked_sub(1)?;
    let handler = held.target()?;
    let ty = &handler.ty;
    if ty.kind == Kind::Func {
        return of_a_function(&handler, depth);
    } else if ty.base_name() == EVENT_HANDLER {
        let queue = Workqueue::within(&handler.get("queue")?)?.0.place();
        let mapping = handler.get("handler").and_then(|inner| mapping(&inner, DEPTH)).unwrap_or(KeyMapping::Unknown);
        let filter = filter(&handler).unwrap_or(EventFilter::Unknown);
        return Some(Handler { feed: Some(Feed { queue, mapping, filter }), ..Handler::default() });
    }
    let feed = || feed_of_the_user(wrappers::queues_in_fields(&handler, 2).into_iter().next());
    let own = || Handler {
        name: Some(ty.base_name().to_owned()),
        position: held.method(ON_UPDATE).and_then(|code| held.reading.program.definition(code)?.position()),
        feed: feed(),
    };
    let inner = wrapped_in(&handler).iter().find_map(|inner| unwrap(inner, depth));
    Some(inner.map_or_else(own, |inner| Handler { feed: inner.feed.or_else(feed), ..inner }))
}

/// What a handler's struct may pass its events on to.
fn wrapped_in<'r>(handler: &Value<'r>) -> Vec<Value<'r>> {
    let ty = &handler.ty;
    if !is_own(&format!("{}/", ty.package)) {
        return WRAPPED.iter().filter_map(|field| handler.get(field)).collect();
    }
    let members = || ty.fields.iter().filter_map(|field| handler.member(field));
    let mut inner: Vec<_> =
        members().filter(|member| member.ty.name.starts_with("cache.ResourceEventHandler")).collect();
    // A controller that is its own handler has functions in its fields too, but then much else.
    let is_the_users =
        |member: &Value<'_>| member.ty.kind == Kind::Func && member.function().is_some_and(|name| is_own(&name));
    inner.extend(members().filter(|_| ty.fields.len() <= MOST_FIELDS_OF_A_WRAPPER).filter(is_the_users));
    inner
}

fn of_a_function(function: &Value<'_>, depth: usize) -> Option<Handler> {
    let definition = function.reading.program.definition(function.code()?)?;
    let name = &definition.function;
    if let Some(handler) = name.contains("(*EventHandler).").then(|| event_handler_in(function)).flatten() {
        return Some(handler);
    }
    let feed = feed_of_the_user(wrappers::queue_of_function(function));
    if let Some(inner) = is_closure(name).then(|| passed_on_to(function, depth)).flatten() {
        return Some(Handler { feed: inner.feed.or(feed), ..inner });
    }
    let position = definition.position();
    // A closure has only a number for a name.
    let suffix = position.as_ref().filter(|_| is_closure(name)).map(|position| format!(" ({position})"));
    Some(Handler { name: Some(short(name).to_owned() + &suffix.unwrap_or_default()), position, feed })
}

/// What the user's own code does with an event cannot be read, but which queue it holds can.
fn feed_of_the_user(queue: Option<Value<'_>>) -> Option<Feed> {
    Some(Feed {
        queue: Workqueue::within(&queue?)?.0.place(),
        mapping: KeyMapping::Unknown,
        filter: EventFilter::Unknown,
    })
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

/// A closure is a wrapper if the first thing that it captures is a handler, or one of the user's functions.
fn passed_on_to(closure: &Value<'_>, depth: usize) -> Option<Handler> {
    let reading = closure.reading;
    // A function that captures nothing is not on the heap.
    let at = closure.word(0).filter(|at| reading.program.may_be_heap(*at))? + 8;
    let handler = reading.interface_at(at).filter(|(name, _)| name == "cache.ResourceEventHandler");
    let function =
        Some(Value { at, ..closure.clone() }).filter(|captured| captured.function().is_some_and(|name| is_own(&name)));
    unwrap(&handler.map(|(_, handler)| handler).or(function)?, depth)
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
