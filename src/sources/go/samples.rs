//! From the samples of each survey to the profile of the last half minute.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use kinformer_go_informers::survey::{SampledStack, Samples, Survey, Tally};
use kinformer_go_informers::{Call, Scheduling};
use serde::{Deserialize, Serialize};

use crate::sources::stacks;
use crate::support::meter::Flow;
use crate::support::time_profile::{CallPath, ProfileFrame, SampledPath, TimeProfile};

const WINDOW: Duration = Duration::from_secs(30);
/// Beyond this many different stacks in one profile, samples count as lost.
const MOST_STACKS: usize = 20_000;
const MOST_ADDRESSES: usize = 200_000;
/// A mean needs this many events, and an event that is timed by its samples needs this many of them.
const LEAST_EVENTS: u64 = 3;
const LEAST_SAMPLES: u64 = 3;

/// What the addresses in the samples stand for.
#[derive(Clone, Default)]
pub(super) struct Code {
    calls: HashMap<u64, Arc<[Call]>>,
    frames: HashSet<Arc<ProfileFrame>>,
}

/// The samples of one survey.
pub(super) struct NewSamples<'a> {
    code: &'a mut Code,
    by_subject: HashMap<u64, &'a Samples>,
    is_throttled: bool,
}

/// Those of one listener, workqueue or informer.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct SampleWindow {
    /// Oldest first.
    batches: VecDeque<Batch>,
    /// Of all batches together. In a window that was saved, they are added up again.
    #[serde(skip)]
    stacks: HashMap<Arc<SampledStack>, (Arc<CallPath>, Sum)>,
    first_survey: Option<Duration>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "SavedBatch", into = "SavedBatch")]
struct Batch {
    at: Duration,
    idle: Sum,
    lost: Sum,
    busy: Sum,
    starts: u64,
    stacks: Vec<(Arc<SampledStack>, Tally)>,
}

/// Without the names of its fields, as a program has tens of thousands.
type SavedBatch = (Duration, [u64; 7], Vec<(Arc<SampledStack>, Tally)>);

impl From<Batch> for SavedBatch {
    fn from(Batch { at, idle, lost, busy, starts, stacks }: Batch) -> Self {
        (at, [idle.samples, idle.micros, lost.samples, lost.micros, busy.samples, busy.micros, starts], stacks)
    }
}

impl From<SavedBatch> for Batch {
    fn from((at, numbers, stacks): SavedBatch) -> Self {
        let [idle, lost, busy] = [0, 2, 4].map(|at| Sum { samples: numbers[at], micros: numbers[at + 1] });
        Self { at, idle, lost, busy, starts: numbers[6], stacks }
    }
}

#[derive(Clone, Copy, Default)]
struct Sum {
    samples: u64,
    micros: u64,
}

impl Code {
    pub fn learn(&mut self, code: &[(u64, Arc<[Call]>)]) {
        let room = MOST_ADDRESSES.saturating_sub(self.calls.len());
        self.calls.extend(code.iter().take(room).cloned());
    }

    /// In the order of the addresses.
    pub fn all(&self) -> Vec<(u64, Arc<[Call]>)> {
        let mut all: Vec<_> = self.calls.clone().into_iter().collect();
        all.sort_unstable_by_key(|(address, _)| *address);
        all
    }

    /// `counts` says whether the samples are of a program that runs.
    pub fn take<'a>(&'a mut self, survey: &'a Survey, counts: bool, is_throttled: bool) -> NewSamples<'a> {
        self.learn(&survey.code);
        let by_subject =
            survey.samples.iter().filter(|_| counts).map(|(subject, samples)| (*subject, samples)).collect();
        NewSamples { code: self, by_subject, is_throttled }
    }

    fn path(&mut self, stack: &SampledStack) -> Option<CallPath> {
        let frames: Vec<&Arc<[Call]>> =
            stack.addresses.iter().map(|address| self.calls.get(address)).collect::<Option<_>>()?;
        let calls = || frames.iter().flat_map(|calls| calls.iter());
        let waits_on = (stack.scheduling == Scheduling::Waiting).then(|| stacks::wait_in(calls(), "")).flatten();
        let shared = |frame: ProfileFrame| {
            let frame = self.frames.get(&frame).cloned().unwrap_or_else(|| Arc::new(frame));
            self.frames.insert(frame.clone());
            frame
        };
        Some(CallPath {
            may_have_gone_on: stack.may_have_gone_on,
            ..stacks::call_path(calls(), stack.scheduling, waits_on, shared)
        })
    }
}

impl Sum {
    fn plus(self, tally: Tally) -> Self {
        Self { samples: self.samples + u64::from(tally.samples), micros: self.micros + u64::from(tally.micros) }
    }

    fn minus(self, tally: Tally) -> Self {
        Self { samples: self.samples - u64::from(tally.samples), micros: self.micros - u64::from(tally.micros) }
    }
}

impl SampleWindow {
    /// Takes in the samples of this subject, and gives its profile.
    pub fn take(&mut self, subject: u64, new: &mut NewSamples<'_>, now: Duration) -> TimeProfile {
        if self.stacks.is_empty() {
            self.add_up(new.code);
        }
        while let Some(old) = self.batches.pop_front_if(|batch| batch.at + WINDOW <= now) {
            for (stack, tally) in old.stacks {
                self.stacks.entry(stack).and_modify(|(_, sum)| *sum = sum.minus(tally));
            }
            self.stacks.retain(|_, (_, sum)| sum.samples > 0);
        }
        if let Some(samples) = new.by_subject.get(&subject) {
            self.add(samples, new.code, now);
        }
        let path = |(path, sum): &(Arc<CallPath>, Sum)| SampledPath {
            path: path.clone(),
            samples: sum.samples,
            seconds: sum.micros as f64 / 1e6,
        };
        let mut stacks: Vec<_> = self.stacks.iter().collect();
        stacks.sort_unstable_by_key(|(stack, _)| (&stack.addresses, stack.scheduling as u8, stack.may_have_gone_on));
        TimeProfile {
            samples: self.sum(|batch| batch.idle.samples + batch.lost.samples + batch.busy.samples),
            lost: self.sum(|batch| batch.lost.samples),
            busy_share: self.busy_share_in(Duration::ZERO..=now),
            length: Some(now.saturating_sub(*self.first_survey.get_or_insert(now)).min(WINDOW)),
            is_throttled: new.is_throttled,
            paths: stacks.into_iter().map(|(_, known)| path(known)).collect(),
        }
    }

    fn add_up(&mut self, code: &mut Code) {
        for (stack, tally) in self.batches.iter().flat_map(|batch| &batch.stacks) {
            let known = self.stacks.remove(stack).or_else(|| Some((Arc::new(code.path(stack)?), Sum::default())));
            self.stacks.extend(known.map(|(path, sum)| (stack.clone(), (path, sum.plus(*tally)))));
        }
    }

    fn add(&mut self, samples: &Samples, code: &mut Code, at: Duration) {
        let [idle, lost] = [samples.idle, samples.lost].map(|tally| Sum::default().plus(tally));
        let mut batch =
            Batch { at, idle, lost, busy: Sum::default(), starts: samples.starts.into(), stacks: Vec::new() };
        for (stack, tally) in samples.busy.iter().filter(|(_, tally)| tally.samples > 0) {
            let known = self.stacks.remove_entry(stack).or_else(|| {
                let path = code.path(stack).filter(|_| self.stacks.len() < MOST_STACKS)?;
                Some((Arc::new(stack.clone()), (Arc::new(path), Sum::default())))
            });
            let Some((stack, (path, sum))) = known else {
                batch.lost = batch.lost.plus(*tally);
                continue;
            };
            self.stacks.insert(stack.clone(), (path, sum.plus(*tally)));
            batch.busy = batch.busy.plus(*tally);
            batch.stacks.push((stack, *tally));
        }
        self.batches.push_back(batch);
    }

    fn sum(&self, part: impl Fn(&Batch) -> u64) -> u64 {
        self.batches.iter().map(part).sum()
    }

    /// A stack that cannot be read is one that keeps moving, so a lost sample counts as busy.
    fn busy_share_in(&self, times: RangeInclusive<Duration>) -> Option<f64> {
        let busy = self.sum(|batch| if times.contains(&batch.at) { batch.busy.micros + batch.lost.micros } else { 0 });
        let all = busy + self.sum(|batch| if times.contains(&batch.at) { batch.idle.micros } else { 0 });
        (all > 0).then(|| busy as f64 / all as f64)
    }

    /// The busy time of so many goroutines, for each event that they have finished.
    pub fn time_for_each(&self, done: &Flow, goroutines: usize, now: Duration) -> Option<Duration> {
        let newest_first: Vec<u64> = done.history.iter().rev().take(WINDOW.as_secs() as usize).copied().collect();
        // From the first second in which one ended to the last, so that no event counts in part.
        let last = newest_first.iter().position(|ended| *ended > 0)?;
        let first = newest_first.iter().rposition(|ended| *ended > 0)?;
        let events = newest_first[last..first].iter().sum::<u64>();
        let [start, end] = [first, last].map(|ago| Duration::from_secs(now.as_secs().saturating_sub(ago as u64)));
        let (length, share) = (end - start, self.busy_share_in(start..=end)?);
        let is_enough = events >= LEAST_EVENTS && self.sum(|batch| batch.busy.samples) >= LEAST_EVENTS * LEAST_SAMPLES;
        Duration::try_from_secs_f64(length.as_secs_f64() * share * goroutines as f64 / events as f64)
            .ok()
            .filter(|_| is_enough)
    }

    /// For one goroutine that rests between its events, the mean length of its stretches of work. Both the stretches and
    /// the rests have to be long enough not to be missed.
    pub fn time_between_rests(&self) -> Option<Duration> {
        let starts = self.sum(|batch| batch.starts);
        let fewest = self.sum(|batch| batch.busy.samples).min(self.sum(|batch| batch.idle.samples));
        (starts >= LEAST_EVENTS && fewest >= starts * LEAST_SAMPLES)
            .then(|| Duration::from_micros(self.sum(|batch| batch.busy.micros) / starts))
    }
}
