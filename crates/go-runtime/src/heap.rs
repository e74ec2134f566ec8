//! What Go's garbage collector knows of the heap.
//!
//! Its two structs, `runtime.gcController` and `runtime.memstats`, have no pointers, so the executable has no description
//! of them. They are found among the variables by the equations that hold between their fields.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::bytes::words;
use crate::program::Program;

/// The linker puts small variables first, so both structs are within this many bytes.
const SEARCHED: u64 = 2 << 20;
/// A search can fail while a collection changes the fields.
const MOST_SEARCHES: usize = 8;
/// With GOGC=100, the heap is not collected below this size.
const HEAP_MINIMUM: u64 = 4 << 20;

const PACER_WORDS: usize = 20;
/// `memstats` remembers so many pauses. The words are `last_gc_unix`, a sum, their lengths, their ends, and `numgc`.
const PAUSES: usize = 256;
const STATS_WORDS: usize = 2 + 2 * PAUSES + 1;

/// The size of Go's heap.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Heap {
    /// The bytes in use now, with the garbage that has come since the last collection.
    pub allocated: u64,
    pub last: Option<Collection>,
    /// It is worked out from the goal that it has set, so it is unknown where GOMEMLIMIT may have set that goal.
    pub before_the_last: Option<Collection>,
}

/// One run of the garbage collector.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Collection {
    pub ended: SystemTime,
    /// The bytes that it has found to be in use.
    pub live: u64,
}

/// Where a program has the two structs.
#[derive(Default)]
pub struct Collector {
    /// With the position of the goal in it.
    pacer: Option<(u64, usize)>,
    stats: Option<u64>,
    searches: usize,
}

/// The fields of `gcControllerState` in `runtime/mgcpacer.go`.
struct Pacer {
    /// GOGC. None if it is off.
    percent: Option<u64>,
    memory_limit: u64,
    minimum: u64,
    last_goal: u64,
    allocated: u64,
    /// The stacks and the variables, which count towards the goal as the live heap does.
    roots: u64,
    marked: u64,
}

impl Collector {
    /// None if the structs cannot be found, and for a moment at the end of each collection.
    pub fn heap(&mut self, program: &Program) -> Option<Heap> {
        let read = |at: u64, length: usize| -> Option<Vec<u64>> {
            Some(words(&program.memory.read(at..at + 8 * length as u64)?).collect())
        };
        let pacer = self.pacer.and_then(|(at, goal)| Pacer::of(&read(at, PACER_WORDS)?, goal));
        // Before the first collection, `memstats` has only zeros.
        if self.pacer.is_none() || (self.stats.is_none() && pacer.as_ref().is_some_and(|pacer| pacer.marked > 0)) {
            self.search(program);
        }
        let pacer = pacer?;
        let [last, earlier] = self.stats.and_then(|at| last_ends(&read(at, STATS_WORDS)?)).unwrap_or_default();
        let collection = |ended: u64, live: Option<u64>| {
            Some(Collection { ended: UNIX_EPOCH + Duration::from_nanos(ended), live: live.filter(|_| ended > 0)? })
        };
        Some(Heap {
            allocated: pacer.allocated,
            last: collection(last, Some(pacer.marked)),
            before_the_last: collection(earlier, pacer.earlier_marked()),
        })
    }

    fn search(&mut self, program: &Program) {
        self.searches += 1;
        let area = &program.module.noptrbss;
        let bytes = (self.searches <= MOST_SEARCHES)
            .then(|| program.memory.read(area.start..area.end.min(area.start + SEARCHED)));
        let all: Vec<u64> = words(&bytes.flatten().unwrap_or_default()).collect();
        let places = |length: usize| all.windows(length).zip((area.start..).step_by(8));
        self.pacer = self.pacer.or_else(|| {
            let goal = goal_position(&program.build.go)?;
            places(PACER_WORDS).find_map(|(words, at)| Pacer::of(words, goal).map(|_| (at, goal)))
        });

        self.stats = places(STATS_WORDS).find_map(|(words, at)| last_ends(words).map(|_| at));
    }
}

impl Pacer {
    /// If these words agree with each other as they do after `gcControllerState.commit`.
    fn of(words: &[u64], goal_at: usize) -> Option<Self> {
        let (percent, memory_limit, minimum) = (words[0] as i32, words[1], words[2]);
        let [goal, _, _, last_goal, allocated, _, _, stacks, _, globals, marked, ..] = words[goal_at..] else {
            return None;
        };
        let is_its_minimum = percent != 0 && minimum == HEAP_MINIMUM.wrapping_mul(percent as u64) / 100;
        let (percent, roots) = (u64::try_from(percent).ok(), stacks.checked_add(globals).filter(|_| is_its_minimum)?);
        let expected = match percent {
            Some(percent) => marked.checked_add(marked.checked_add(roots)?.checked_mul(percent)? / 100)?.max(minimum),
            None => u64::MAX,
        };
        let is_possible = goal == expected && allocated.max(marked) < 1 << 48;
        is_possible.then_some(Self { percent, memory_limit, minimum, last_goal, allocated, roots, marked })
    }

    /// What the collection before the last has found to be in use.
    fn earlier_marked(&self) -> Option<u64> {
        let percent =
            self.percent.filter(|_| self.last_goal > self.minimum && self.last_goal < self.memory_limit / 2)?;
        Some(self.last_goal.checked_mul(100)?.checked_sub(self.roots * percent)? / (100 + percent))
            .filter(|live| *live < 1 << 48)
    }
}

/// How many words `gcPercentHeapGoal` is behind the start of its struct. The words cannot tell: in a small heap, the last
/// goal equals this one, and in Go 1.20 it is where later versions have this one.
fn goal_position(go_version: &str) -> Option<usize> {
    let (_, rest) = go_version.split_once("go1.")?;
    match rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok()? {
        ..20 => None,
        20 => Some(6),
        21.. => Some(9),
    }
}

/// When the last two collections have ended, in nanoseconds since 1970, if these words are those of `memstats`.
fn last_ends(words: &[u64]) -> Option<[u64; 2]> {
    let number = words[STATS_WORDS - 1] as u32 as usize;
    let end = |ago: usize| words[2 + PAUSES + (number + PAUSES - ago) % PAUSES];
    let is_a_date = |nanos: u64| (1 << 60..1 << 63).contains(&nanos);
    let has_an_earlier_one = if number == 1 { end(2) == 0 } else { is_a_date(end(2)) };
    (number > 0 && is_a_date(words[0]) && words[0] == end(1) && has_an_earlier_one).then(|| [end(1), end(2)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_of_go_gives_the_layout_or_leaves_the_heap_unknown() {
        let versions = ["", "go1.19.13", "go1.20", "go1.20.14 X:boringcrypto", "go1.21rc2", "devel go1.28-0a1b2c3"];
        assert_eq!(versions.map(goal_position), [None, None, Some(6), Some(6), Some(9), Some(9)]);
    }
}
