//! Seeing which keys the workers take. Most reconciles begin and end between two surveys.

use std::time::{Duration, Instant, SystemTime};

use kinformer_go_runtime::Program;

use crate::failures;
use crate::key_text::key_text;
use crate::survey::{Take, WorkqueueState};
use crate::workers::QueueParts;
use crate::workqueue::Workqueue;

/// The looks a second at a queue that has had keys in the last half minute, and at one that has not.
const LIVELY_RATE: f64 = 100.0;
const QUIET_RATE: f64 = 4.0;
const LIVELY: Duration = Duration::from_secs(30);
/// With more keys in work, or more that fail, only the surveys see them.
const MOST_KEYS: usize = 16;
const MOST_TAKES: usize = 256;
const STEPS: u64 = 100_000;

/// What has been seen of one queue since the last survey.
#[derive(Default)]
pub(crate) struct Taken {
    pub takes: Vec<Take>,
    pub turns: Option<u32>,
}

pub(super) struct TakeWatch {
    parts: QueueParts,
    /// At the last look, each with the time at which it was taken if the queue keeps that. None before the first.
    in_work: Option<Vec<(String, Option<SystemTime>)>>,
    taken: Taken,
    /// At the last look.
    turn: Option<u64>,
    adds: Option<u64>,
    last_work: Option<Instant>,
}

impl TakeWatch {
    /// The watch of a queue after a survey.
    pub fn after(earlier: Option<Self>, parts: QueueParts, surveyed: &WorkqueueState) -> Self {
        let has_keys = [surveyed.in_work, surveyed.waiting].iter().any(|keys| *keys > Some(0));
        let Some(earlier) = earlier else {
            return Self {
                parts,
                in_work: None,
                taken: Taken::default(),
                turn: None,
                adds: surveyed.adds,
                last_work: has_keys.then(Instant::now),
            };
        };
        let last_work = (has_keys || earlier.adds != surveyed.adds).then(Instant::now).or(earlier.last_work);
        Self { parts, adds: surveyed.adds, last_work, ..earlier }
    }

    pub fn queue(&self) -> u64 {
        self.parts.queue.at
    }

    pub fn rate(&self, now: Instant) -> f64 {
        if self.last_work.is_some_and(|then| now < then + LIVELY) { LIVELY_RATE } else { QUIET_RATE }
    }

    pub fn harvest(&mut self) -> Taken {
        std::mem::take(&mut self.taken)
    }

    /// Returns about how many reads it took.
    pub fn look(&mut self, program: &Program) -> u64 {
        let reading = program.reading(STEPS);
        let queue = Workqueue(reading.value(&self.parts.queue));
        if let Some(turn) = self.adds.is_none().then(|| queue.turn()).flatten() {
            let has_turned = self.turn.replace(turn).is_some_and(|earlier| earlier != turn);
            *self.taken.turns.get_or_insert(0) += u32::from(has_turned);
            self.last_work = has_turned.then(Instant::now).or(self.last_work);
        }
        let set = queue.in_work().filter(|set| set.length().is_some_and(|keys| keys <= MOST_KEYS));
        let Some(keys) = set.and_then(|set| set.entries()) else { return 2 };
        let mut times = (!keys.is_empty()).then(|| queue.taken(MOST_KEYS)).flatten();
        // A key whose time is still missing from the metrics is taken at this very moment, and shows at the next look.
        let timed =
            |key: String| times.as_mut().map_or(Some(None), |times| times.remove(&key).map(Some)).map(|at| (key, at));
        let in_work: Vec<_> = keys.iter().filter_map(|(key, _)| key_text(key)).filter_map(timed).collect();
        let earlier = self.in_work.replace(in_work.clone());
        let mut new =
            in_work.into_iter().filter(|one| earlier.as_ref().is_some_and(|earlier| !earlier.contains(one))).peekable();
        let limiter = self.parts.limiter.as_ref().filter(|_| new.peek().is_some());
        let failing =
            limiter.and_then(|limiter| failures::by_key(&reading.value(limiter), MOST_KEYS)).unwrap_or_default();
        let take = |(key, at): (String, Option<SystemTime>)| Take {
            follows_a_failure: failing.contains_key(&key),
            key,
            at: at.unwrap_or_else(SystemTime::now),
        };
        self.taken.takes.extend(new.map(take).take(MOST_TAKES - self.taken.takes.len()));
        if keys.is_empty() {
            return 2;
        }
        self.last_work = Some(Instant::now());
        7 + 2 * keys.len() as u64
    }
}
