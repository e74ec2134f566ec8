//! Answering the questions about what waits: deltas, notifications and keys.

use std::time::SystemTime;

use kinformer_go_runtime::{Place, Program};

use crate::answers::{Item, Slice};
use crate::backlog::Backlog;
use crate::deltas::Deltas;
use crate::error::ReadError;
use crate::reader::Span;
use crate::survey::KeyState;
use crate::tries::with_tries;
use crate::workers::QueueParts;

const STEPS: u64 = 20_000_000;

/// `controller` is the informer's `cache.controller`.
pub(crate) fn deltas(program: &Program, controller: &Place, span: Span) -> Result<Slice<Item>, ReadError> {
    with_tries(|| {
        let reading = program.reading(STEPS);
        // A reflector that has no informer has no queue either.
        let queue = reading.value(controller).get("config.Queue");
        let all = queue.map_or(Some(Vec::new()), |queue| Deltas::of(&queue)?.all())?;
        Some(span.of(all.len(), |at| Item { place: all[at].0, content: Deltas::item(&all[at].1) }))
    })
}

pub(crate) fn backlog(program: &Program, listener: &Place, span: Span) -> Result<Slice<Item>, ReadError> {
    with_tries(|| {
        let reading = program.reading(STEPS);
        let backlog = Backlog::of(&reading.value(listener))?;
        Some(span.of(backlog.length, |place| Item { place, content: backlog.item(place) }))
    })
}

pub(crate) fn workqueue(
    program: &Program,
    queue: &QueueParts,
    span: Span,
    date: SystemTime,
) -> Result<Slice<KeyState>, ReadError> {
    with_tries(|| {
        let reading = program.reading(STEPS);
        let keys = queue.keys(&reading, queue.failures(&reading).as_ref(), date)?;
        Some(span.of(keys.len(), |at| keys[at].clone()))
    })
}
