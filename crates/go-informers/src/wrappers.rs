//! Finding a workqueue in what a closure or a goroutine holds.
//!
//! A queue is wrapped in one that delays keys, and that in one that counts failures. Nothing points from the inside
//! out, so the wrappers are found through whoever uses them. Neither a closure nor a stack says what type its words
//! have, but an interface names its own.

use kinformer_go_runtime::{Kind, Reading, Value};

use crate::workqueue::Workqueue;

/// How many words of a closure, and of a struct, are searched. Their lengths are not recorded.
const CAPTURES: u64 = 4;
pub(crate) const FIELDS: u64 = 96;
const MOST_CLOSURES: usize = 3;

/// A wrapper, and each one inside it down to the queue itself. Each embeds the next, or has it as its only workqueue.
pub(crate) fn layers<'r>(outer: &Value<'r>) -> impl Iterator<Item = Value<'r>> + use<'r> {
    const DEPTH: usize = 6;
    let inside = |layer: &Value<'r>| {
        let is_a_queue = |member: &Value<'_>| {
            member.ty.kind == Kind::Interface
                && member.ty.package.ends_with("/workqueue")
                && member.ty.name.contains("Interface")
        };
        let mut queues = layer.ty.fields.iter().filter_map(|field| layer.member(field)).filter(is_a_queue);
        let embedded = || layer.member(layer.ty.fields.iter().find(|field| field.is_embedded)?);
        queues.next().filter(|_| queues.next().is_none()).or_else(embedded)?.target()
    };
    std::iter::successors(outer.target(), inside).take(DEPTH)
}

/// The workqueues, with their wrappers, in the first fields of the struct at this address.
pub(crate) fn queues_in<'r>(reading: &'r Reading<'r>, at: u64) -> impl Iterator<Item = Value<'r>> {
    (0..FIELDS).filter_map(move |position| queue_at(reading, at.checked_add(8 * position)?))
}

/// The workqueues, with their wrappers, in the fields of a struct of a known type, and of the structs that it holds. The
/// nearest come first.
pub(crate) fn queues_in_fields<'r>(holder: &Value<'r>, depth: usize) -> Vec<Value<'r>> {
    let Some(depth) = depth.checked_sub(1) else { return Vec::new() };
    let members = holder.ty.fields.iter().filter_map(|field| holder.member(field)?.target());
    let (mut queues, others): (Vec<_>, Vec<_>) = members.partition(|member| Workqueue::within(member).is_some());
    queues.extend(others.iter().flat_map(|member| queues_in_fields(member, depth)));
    queues
}

fn queue_at<'r>(reading: &'r Reading<'r>, at: u64) -> Option<Value<'r>> {
    reading.interface_at(at).map(|(_, held)| held).filter(|held| Workqueue::within(held).is_some())
}

/// The nearest workqueue that a `func` value holds: itself, in another closure, or in a struct such as its receiver.
pub(crate) fn queue_of_function<'r>(function: &Value<'r>) -> Option<Value<'r>> {
    queue_of_closure(function.reading, function.word(0)?, MOST_CLOSURES)
}

fn queue_of_closure<'r>(reading: &'r Reading<'r>, closure: u64, depth: usize) -> Option<Value<'r>> {
    let program = reading.program;
    // A function that captures nothing is not on the heap.
    let depth = depth.checked_sub(1).filter(|_| program.may_be_heap(closure))?;
    let captures = (1..=CAPTURES)
        .map_while(|position| Some((closure.checked_add(8 * position)?, reading.word(closure, position)?)));
    // The address of code is the start of the next closure on the heap.
    captures.take_while(|(_, word)| !program.is_code(*word)).find_map(|(at, word)| match queue_at(reading, at) {
        Some(queue) => Some(queue),
        None if !program.may_be_heap(word) => None,
        None if program.is_code(reading.word(word, 0)?) => queue_of_closure(reading, word, depth),
        None => queues_in(reading, word).next(),
    })
}
