//! The keys in client-go's delaying queue. They are in a heap that only a local variable of `waitingLoop` points at.

use std::time::SystemTime;

use kinformer_go_runtime::{Place, Reading, Value};

use crate::census::Actor;
use crate::layout::DELAYING_QUEUE;
use crate::workqueue::Workqueue;

#[derive(Clone)]
pub(crate) struct DelayedKeys {
    /// Any place of the type of the heap's elements, `*waitFor`.
    element: Place,
    /// The slice. While it is empty it looks like other memory, so it is known only once it has had a key.
    heap: Option<u64>,
}

impl DelayedKeys {
    /// `waiting_loop` is the goroutine, and `queue` the address of the queue that it adds to.
    pub fn of(reading: &Reading<'_>, waiting_loop: &Actor, queue: u64) -> Option<Self> {
        let candidates = waiting_loop.pointers(reading).flat_map(|at| {
            reading.program.structs_named(DELAYING_QUEUE).map(move |ty| Value { reading, ty: ty.clone(), at })
        });
        let mut own = candidates.filter(|value| Workqueue::within(value).is_some_and(|inner| inner.0.at == queue));
        let element = own.find_map(|delaying| delaying.get("waitingForAddCh")?.element_at(0))?;
        Some(Self { element: element.place(), heap: None })
    }

    pub fn look_for_the_heap(&mut self, reading: &Reading<'_>, waiting_loop: &Actor) {
        let is_the_heap = |at: &u64| length(reading, *at) > Some(0) && self.entry(reading, *at, 0).is_some();
        self.heap = self.heap.or_else(|| waiting_loop.pointers(reading).find(is_the_heap));
    }

    pub fn count(&self, reading: &Reading<'_>) -> Option<usize> {
        self.heap.map_or(Some(0), |heap| length(reading, heap))
    }

    /// Each key with the end of its delay. None if the heap was being changed.
    pub fn all<'r>(&self, reading: &'r Reading<'r>) -> Option<Vec<(Value<'r>, SystemTime)>> {
        (0..self.count(reading)?).map(|position| self.entry(reading, self.heap?, position)).collect()
    }

    /// Each entry knows its own position.
    fn entry<'r>(&self, reading: &'r Reading<'r>, heap: u64, position: usize) -> Option<(Value<'r>, SystemTime)> {
        let at = reading.word(heap, 0)?.checked_add(8 * position as u64)?;
        let entry = Value { at, ..reading.value(&self.element) };
        (entry.get("index")?.count()? == position).then_some(())?;
        Some((entry.get("data")?, entry.get("readyAt")?.date()?))
    }
}

fn length(reading: &Reading<'_>, slice: u64) -> Option<usize> {
    const LONGEST: u64 = 1 << 24;
    let (length, capacity) = (reading.word(slice, 1)?, reading.word(slice, 2)?);
    (length <= capacity && capacity <= LONGEST).then_some(length as usize)
}
