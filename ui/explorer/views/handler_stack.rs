//! What the Listeners view shows of a handler whose stack can be read.

use kinformer::inspect::{InformerSnapshot, ListenerStats};

use super::steps;
use crate::explorer::draw::canvas::{Line, fact};
use crate::term::phrases;
use crate::term::text::{count, time};
use crate::term::theme::Role;

/// The name of the row for an informer's own goroutines.
pub const THE_INFORMER: &str = "(the informer itself)";

pub const WHAT: &str = "Each handler has a listener, with a backlog that client-go neither bounds nor reports. The \
    backlog here is exact. IN, OUT and OLDEST come from reading the backlog again and again. So the rates are unknown (?) for a handler that keeps up, and > marks an event that was waiting before kinformer attached. BUSY and the steps come from samples \
    of its stack, and Enter shows them as a flame graph.";

/// Always `height` lines, so that the backlog under them stays in its place.
pub fn details(listener: &ListenerStats, informer: &InformerSnapshot, height: usize, room: u16) -> Vec<Line> {
    let mut lines = vec![match listener.name.as_str() {
        THE_INFORMER => fact("runs", Role::Text, "the transform and the index functions, before any handler"),
        _ => fact("now", Role::Text, doing(listener)),
    }];
    if informer.is_unshared {
        lines.push(fact("backlog", Role::Muted, "not shared: the handler holds up the delta queue itself"));
    } else if listener.initial > 0 {
        lines.push(fact("backlog", Role::Text, format!("{} of it is the first list", count(listener.initial))));
    }
    let each = listener.time_per_event.map(|each| (each, "an event"));
    lines.extend(steps::lines(listener.profile.as_deref(), each, height.saturating_sub(lines.len()), room));
    lines.resize(height, Vec::new());
    lines
}

fn doing(listener: &ListenerStats) -> String {
    let Some(work) = &listener.in_hand else { return "idle".to_owned() };
    let length =
        if work.elapsed.as_secs() > 0 { format!(" for at least {}", time(work.elapsed)) } else { String::new() };
    let doing = listener.stack.as_ref().map_or_else(|| "at work".to_owned(), phrases::doing);
    match &work.key {
        Some(key) => format!("{doing}, with {key} in hand{length}"),
        None if length.is_empty() => doing,
        None => format!("{doing}, with one event in hand{length}"),
    }
}

/// The informer's own goroutines as a listener of the delta queue, if they have been seen at work.
pub fn the_informer(informer: &InformerSnapshot) -> Option<ListenerStats> {
    let mut own = ListenerStats::default();
    own.profile = Some(informer.profile.clone().filter(|profile| !profile.paths.is_empty())?);
    THE_INFORMER.clone_into(&mut own.name);
    (own.backlog, own.oldest, own.synced) = (informer.queue.depth, informer.queue.oldest, informer.synced);
    (own.received, own.handled) = (informer.reflector.events.clone(), informer.queue.popped.clone());
    own.trend.clone_from(&informer.queue.trend);
    Some(own)
}
