//! Answering the questions about what waits: deltas, notifications and keys.

use std::time::SystemTime;

use kinformer_go_runtime::{Place, Program};

use crate::answers::{Item, KeyStanding, QueuedKey, Slice};
use crate::backlog::Backlog;
use crate::deltas::Deltas;
use crate::error::ReadError;
use crate::reader::Span;
use crate::tries::with_tries;
use crate::workqueue::{Workqueue, key_text};

const STEPS: u64 = 20_000_000;
/// With more keys than this, their times are left out.
const MOST_TIMED: usize = 5000;

/// `controller` is the informer's `cache.controller`.
pub(crate) fn deltas(program: &Program, controller: &Place, span: Span) -> Result<Slice<Item>, ReadError> {
    with_tries(|| {
        let reading = program.reading(STEPS);
        let all = Deltas::of(&reading.value(controller).get("config.Queue")?)?.all()?;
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
    queue: &Place,
    span: Span,
    date: SystemTime,
) -> Result<Slice<QueuedKey>, ReadError> {
    with_tries(|| {
        let reading = program.reading(STEPS);
        let queue = Workqueue(reading.value(queue));
        let keys = queue.keys(date)?;
        let [taken, added] = [KeyStanding::InWork, KeyStanding::Waiting]
            .map(|standing| queue.times(standing, MOST_TIMED).unwrap_or_default());
        let added_again = queue.due_again(MOST_TIMED).unwrap_or_default();
        Some(span.of(keys.len(), |at| {
            let key = key_text(&keys[at].value);
            let is_in_work = keys[at].standing == KeyStanding::InWork;
            QueuedKey {
                standing: keys[at].standing,
                since: key.as_ref().and_then(|key| if is_in_work { &taken } else { &added }.get(key).copied()),
                is_due_again: is_in_work && key.as_ref().is_some_and(|key| added_again.contains(key)),
                priority: keys[at].priority,
                key,
            }
        }))
    })
}
