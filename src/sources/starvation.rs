//! Noticing that a priority queue's lowest keys stand still while others are worked on.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::controller::seen::StarvedKeys;
use kinformer_go_informers::survey::LowestPriority;

const LEAST_WAIT: Duration = Duration::from_secs(4);
const LEAST_PASSED_BY: u64 = 3;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Standstill {
    lowest: LowestPriority,
    since: Duration,
    done_before: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Starvation(Option<Standstill>);

impl Starvation {
    /// `done` counts the reconciles so far. Those that were in work when the keys came to stand have passed nobody.
    pub fn look(
        &mut self,
        now: Duration,
        lowest: Option<LowestPriority>,
        done: u64,
        workers: usize,
    ) -> Option<StarvedKeys> {
        let before = self.0.take();
        let lowest = lowest?;
        let is_same = |still: &Standstill| (still.lowest.priority, still.lowest.mark) == (lowest.priority, lowest.mark);
        let still =
            *self.0.insert(before.filter(is_same).unwrap_or(Standstill { lowest, since: now, done_before: done }));
        let waited = now.saturating_sub(still.since);
        let passed_by = done.saturating_sub(still.done_before);
        let holds = waited >= LEAST_WAIT && passed_by >= LEAST_PASSED_BY + workers as u64;
        holds.then_some(StarvedKeys { keys: lowest.keys, priority: lowest.priority, waited, passed_by })
    }
}
