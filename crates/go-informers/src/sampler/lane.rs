//! One goroutine that is sampled: how often, and what each look at it counts as.

use std::time::{Duration, Instant};

use foldhash::HashSet;
use kinformer_go_runtime::{Certainty, Frame, Goroutine, Scheduling, Stack};

use super::Target;
use super::doubts::Doubtful;
use crate::census::Actor;
use crate::names;
use crate::survey::SampledStack;

/// The looks a second at a goroutine that is busy, and at one that has been so now and then.
const BUSY_RATE: f64 = 100.0;
const RECENT_RATE: f64 = 10.0;
/// It counts as busy from this share of about this time on.
const BUSY_SHARE: f64 = 0.03;
const MEMORY: Duration = Duration::from_secs(3);
const RECENT: Duration = Duration::from_secs(10);
/// How many doubtful samples wait for the scheduler to show where they were.
const MOST_DOUBTFUL: usize = 8;
const MOST_ADDRESSES: usize = 256;

pub(crate) struct Lane {
    /// The id of its listener, workqueue or informer.
    pub(super) subject: u64,
    /// As it was last seen.
    goroutine: Goroutine,
    is_idle: bool,
    is_a_reflector: bool,
    busy_share: f64,
    last_busy: Option<Instant>,
    /// The samples since the last sure one, each with the time that it stands for.
    doubtful: Vec<(Doubtful, Duration)>,
    last_preemption: Option<SampledStack>,
}

pub(super) enum Seen {
    Idle,
    Lost,
    Busy(SampledStack),
}

impl Lane {
    pub fn new(subject: u64, actor: &Actor) -> Self {
        Self::of(subject, actor, actor.is_idle())
    }

    pub fn of_a_reflector(subject: u64, actor: &Actor) -> Self {
        let is_idle = actor.goroutine.scheduling() != Scheduling::Running && names::awaits_the_server(actor.calls());
        Self { is_a_reflector: true, ..Self::of(subject, actor, is_idle) }
    }

    fn of(subject: u64, actor: &Actor, is_idle: bool) -> Self {
        Self {
            subject,
            goroutine: actor.goroutine.clone(),
            is_idle,
            is_a_reflector: false,
            busy_share: if is_idle { 0.0 } else { 3.0 * BUSY_SHARE },
            last_busy: (!is_idle).then(Instant::now),
            doubtful: Vec::new(),
            last_preemption: None,
        }
    }

    /// Its subject, and its goroutine's id.
    pub fn identity(&self) -> (u64, u64) {
        (self.subject, self.goroutine.id)
    }

    /// A survey can see that it is busy before a sample does.
    pub(super) fn surveyed_as(self, now: &Self) -> Self {
        Self { busy_share: self.busy_share.max(now.busy_share), last_busy: now.last_busy.or(self.last_busy), ..self }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.is_idle
    }

    /// Beyond the rate that every goroutine gets.
    pub(super) fn rate(&self, now: Instant) -> f64 {
        match self.last_busy {
            _ if self.busy_share >= BUSY_SHARE => BUSY_RATE,
            Some(then) if now < then + RECENT => RECENT_RATE,
            _ => 0.0,
        }
    }

    /// Takes a sample that stands for `time`, and returns about how many reads that took.
    pub(super) fn look(
        &mut self,
        target: &mut Target,
        now: Instant,
        time: Duration,
        count: &mut impl FnMut(Seen, Duration),
    ) -> u64 {
        let Some(goroutine) = target.goroutines.again(&target.program.reading(64), &self.goroutine) else { return 1 };
        // A goroutine can wait elsewhere with the same registers. If so, the next survey sees it busy.
        let is_as_before = self.is_idle && goroutine == self.goroutine && self.rate(now) < BUSY_RATE;
        let reads = match goroutine.scheduling() {
            _ if is_as_before => 1,
            Scheduling::Running => 4 + goroutine.stack_bytes() / 4096,
            _ => 5,
        };
        if is_as_before {
            count(Seen::Idle, time);
        } else if let Some((goroutine, stack)) = target.goroutines.stack(&target.program, &goroutine) {
            self.goroutine = goroutine;
            self.take(target, &stack, time, count);
        } else {
            self.is_idle = false;
            count(Seen::Lost, time);
        }
        let pull = time.div_duration_f64(MEMORY).min(1.0);
        self.busy_share += pull * (f64::from(!self.is_idle) - self.busy_share);
        self.last_busy = if self.is_idle { self.last_busy } else { Some(now) };
        reads
    }

    fn take(&mut self, target: &mut Target, stack: &Stack, time: Duration, count: &mut impl FnMut(Seen, Duration)) {
        let scheduling = self.goroutine.scheduling();
        self.is_idle = scheduling != Scheduling::Running && self.awaits_work(target, stack);
        let addresses = without_repeats(&stack.frames);
        if let Certainty::MayBeStale { in_use, has_kept_its_calls } = stack.certainty {
            let in_use = without_repeats(&stack.frames[stack.frames.len().saturating_sub(in_use)..]).len();
            if has_kept_its_calls {
                target.experience.confirm(&addresses[addresses.len().saturating_sub(in_use)..]);
            }
            self.doubtful.push((Doubtful { addresses, in_use }, time));
            let too_many = self.doubtful.len().saturating_sub(MOST_DOUBTFUL);
            for (doubtful, time) in self.doubtful.drain(..too_many) {
                count(Seen::Busy(target.experience.settle(doubtful, self.last_preemption.as_ref())), time);
            }
            return;
        }
        let sampled = SampledStack { addresses, scheduling, may_have_gone_on: false };
        target.experience.learn(&sampled, stack.certainty);
        let is_a_preemption = stack.certainty == Certainty::AtLastPreemption;
        if is_a_preemption && stack.has_stood_still {
            self.last_preemption = Some(sampled.clone());
        }
        for (doubtful, time) in self.doubtful.drain(..) {
            let settled = if is_a_preemption && doubtful.may_be_at(&sampled) {
                sampled.clone()
            } else {
                target.experience.settle(doubtful, self.last_preemption.as_ref())
            };
            count(Seen::Busy(settled), time);
        }
        count(if self.is_idle { Seen::Idle } else { Seen::Busy(sampled) }, time);
    }

    fn awaits_work(&self, target: &Target, stack: &Stack) -> bool {
        const DEEPEST: usize = 12;
        let frames: Vec<_> =
            stack.frames.iter().take(DEEPEST).map_while(|frame| target.program.calls_at(frame.address)).collect();
        let calls = frames.iter().flat_map(|calls| calls.iter());
        if self.is_a_reflector { names::awaits_the_server(calls) } else { names::awaits_work(calls) }
    }
}

/// Innermost first. A recursion would make a new stack of each depth, so a call is kept only where it first occurs.
fn without_repeats(frames: &[Frame]) -> Vec<u64> {
    let mut known = HashSet::default();
    let outer = frames.iter().skip(1).rev().map(|frame| frame.address).filter(|address| known.insert(*address));
    let mut addresses: Vec<u64> =
        outer.take(MOST_ADDRESSES - 1).chain(frames.first().map(|frame| frame.address)).collect();
    addresses.reverse();
    addresses
}
