//! The workqueues that a goroutine can reach from the frames of the user's functions.
//!
//! A plain queue has no goroutine of its own, so while all its workers are busy, only this finds it. The sizes of the
//! structs on the way are unknown, so a result can also be a neighbour on the heap, and is no more than a candidate.

use std::collections::HashSet;

use kinformer_go_runtime::{Goroutine, Place, Reading};

use crate::census::Actor;
use crate::layout::{QUEUES, struct_at};
use crate::workqueue::Workqueue;
use crate::wrappers::{FIELDS, queues_in_fields};

/// How many pointers are followed from a frame, and from each struct that a frame points at.
const MOST_FROM_FRAMES: usize = 48;
const MOST_FROM_A_STRUCT: usize = 12;

/// `seen` has the addresses that have been searched already, and gets those that are searched now.
pub(crate) fn of(reading: &Reading<'_>, actor: &Actor, seen: &mut HashSet<u64>) -> Vec<Place> {
    let goroutine = &actor.goroutine;
    let is_a_pointer = |word: &u64| word.is_multiple_of(8) && goroutine.is_near(*word);
    let mut is_new = |word: &u64| is_a_pointer(word) && seen.insert(*word);
    let mut structs: Vec<u64> = actor.own_words(reading).filter(&mut is_new).take(MOST_FROM_FRAMES).collect();
    for holder in structs.clone() {
        let fields = (0..FIELDS).map_while(|position| reading.word(holder, position));
        structs.extend(fields.filter(is_a_pointer).take(MOST_FROM_A_STRUCT).filter(&mut is_new));
    }
    structs.into_iter().flat_map(|at| at_or_in(reading, goroutine, at)).collect()
}

/// The queue that is at this address, and those behind the interfaces in the struct there.
fn at_or_in(reading: &Reading<'_>, goroutine: &Goroutine, at: u64) -> Vec<Place> {
    let words: Vec<u64> = (0..FIELDS).map_while(|position| reading.word(at, position)).collect();
    // An interface is a table outside the heap, and a pointer into it. That much can be told without a read.
    let may_be_one = |pair: &[u64]| pair[0] != 0 && !goroutine.is_near(pair[0]) && goroutine.is_near(pair[1]);
    let interfaces = words.windows(2).zip((at..).step_by(8)).filter(|(pair, _)| may_be_one(pair));
    let mut outer = Vec::new();
    for held in interfaces.filter_map(|(_, at)| reading.interface_at(at)?.1.target()) {
        let is_a_wrapper = held.ty.name.to_lowercase().contains("queue");
        outer.extend(queues_in_fields(&held, usize::from(is_a_wrapper)));
        outer.push(held);
    }
    outer.extend(QUEUES.iter().find_map(|(name, required)| struct_at(reading, name, required, at)));
    outer.iter().filter_map(|outer| Some(Workqueue::within(outer)?.0.place())).collect()
}
