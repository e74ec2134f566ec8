//! Sampling the stacks of handlers, workers and informers between surveys, on a thread of its own.
//!
//! A busy goroutine is looked at 100 times a second, and an idle one less often. Whether one is looked at in a pass is
//! drawn at random, and its sample then stands for as much more time as that was unlikely. So the shares are unbiased,
//! and no periodic work falls in step with the looks.

mod doubts;
mod lane;
mod takes;

use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use kinformer_go_runtime::{Call, Goroutines, Program};
use parking_lot::Mutex;

use crate::survey::{SampledStack, Samples, Tally, WorkqueueState};
use crate::workers::QueueParts;
use doubts::Experience;
use lane::Seen;
use takes::TakeWatch;

pub(crate) use lane::Lane;
pub(crate) use takes::Taken;

/// The most looks a second at all goroutines of one controller together.
const MOST_LOOKS_A_SUBJECT: f64 = 300.0;
const LEAST_PASSES: f64 = 20.0;
/// The looks a second that the idle goroutines share, and the least that each gets.
const IDLE_LOOKS: f64 = 400.0;
const LEAST_IDLE_RATE: f64 = 2.0;
/// The reads of the program's memory that it may make in a second. Beyond that, all looks get rarer.
const BUDGET: f64 = 4000.0;
/// Nobody takes the samples any more if there has been no survey for this long.
const LONGEST_SILENCE: Duration = Duration::from_secs(10);
const MOST_REMEMBERED: usize = 50_000;

pub(crate) struct Sampler {
    state: Arc<Mutex<State>>,
    is_started: bool,
    /// The addresses that a survey has explained.
    explained: HashSet<u64>,
}

/// What has been seen since the last survey.
pub(crate) struct Harvest {
    pub samples: Vec<(u64, Samples)>,
    pub code: Vec<(u64, Arc<[Call]>)>,
    /// By the queue's address.
    pub takes: HashMap<u64, Taken>,
}

/// What a look at one goroutine needs.
struct Target {
    program: Arc<Program>,
    goroutines: Arc<Goroutines>,
    experience: Experience,
}

struct State {
    target: Target,
    lanes: Vec<Lane>,
    queues: Vec<TakeWatch>,
    /// By subject.
    tallies: HashMap<u64, (Samples, HashMap<SampledStack, Tally>)>,
    last_survey: Instant,
    last_pass: Instant,
    /// In a pass, over about the last second.
    mean_reads: f64,
}

impl Sampler {
    pub fn new(program: Arc<Program>, goroutines: Arc<Goroutines>) -> Self {
        let target = Target { program, goroutines, experience: Experience::default() };
        let now = Instant::now();
        let state = State {
            target,
            lanes: Vec::new(),
            queues: Vec::new(),
            tallies: HashMap::default(),
            last_survey: now,
            last_pass: now,
            mean_reads: 0.0,
        };
        Self { state: Arc::new(Mutex::new(state)), is_started: false, explained: HashSet::default() }
    }

    /// Sets what is sampled from now on.
    pub fn follow<'a>(&mut self, lanes: Vec<Lane>, queues: impl Iterator<Item = (QueueParts, &'a WorkqueueState)>) {
        let mut state = self.state.lock();
        let mut earlier: HashMap<_, _> = state.lanes.drain(..).map(|lane| (lane.identity(), lane)).collect();
        state.lanes = lanes
            .into_iter()
            .map(|lane| match earlier.remove(&lane.identity()) {
                Some(known) => known.surveyed_as(&lane),
                None => lane,
            })
            .collect();
        let mut earlier: HashMap<_, _> = state.queues.drain(..).map(|watch| (watch.queue(), watch)).collect();
        state.queues =
            queues.map(|(parts, surveyed)| TakeWatch::after(earlier.remove(&surveyed.id), parts, surveyed)).collect();
        state.last_survey = Instant::now();
        if !self.is_started && !state.lanes.is_empty() {
            state.last_pass = Instant::now();
            let shared = Arc::downgrade(&self.state);
            self.is_started =
                thread::Builder::new().name("go-samples".to_owned()).spawn(move || keep_sampling(&shared)).is_ok();
        }
    }

    pub fn harvest(&mut self) -> Harvest {
        let mut state = self.state.lock();
        let takes = state.queues.iter_mut().map(|watch| (watch.queue(), watch.harvest())).collect();
        let tallies = std::mem::take(&mut state.tallies).into_iter();
        let program = state.target.program.clone();
        drop(state);
        let with_its_stacks = |(subject, (samples, busy)): (u64, (Samples, HashMap<_, _>))| {
            (subject, Samples { busy: busy.into_iter().collect(), ..samples })
        };
        let samples: Vec<(u64, Samples)> = tallies.map(with_its_stacks).collect();
        if self.explained.len() > MOST_REMEMBERED {
            self.explained.clear();
        }
        let addresses = samples.iter().flat_map(|(_, samples)| &samples.busy).flat_map(|(stack, _)| &stack.addresses);
        let new = addresses.copied().filter(|address| self.explained.insert(*address));
        let code = new.filter_map(|address| Some((address, program.read_calls(address)?))).collect();
        Harvest { samples, code, takes }
    }
}

fn keep_sampling(state: &Weak<Mutex<State>>) {
    while let Some(rest) = state.upgrade().map(|state| state.lock().pass()) {
        thread::sleep(rest.mul_f64(0.5 + fastrand::f64()));
    }
}

impl State {
    /// Returns the mean time until the next one.
    fn pass(&mut self) -> Duration {
        let now = Instant::now();
        let length = now - std::mem::replace(&mut self.last_pass, now);
        // After a long pause of our own, one sample would stand for all of it.
        if now > self.last_survey + LONGEST_SILENCE || length > Duration::from_secs(1) {
            return Duration::from_secs_f64(1.0 / LEAST_PASSES);
        }
        let rates = self.rates(now);
        let wanted = rates.iter().copied().chain(self.queues.iter().map(|watch| watch.rate(now)));
        let passes = wanted.fold(LEAST_PASSES, f64::max);
        let mut reads = 0;
        for (lane, rate) in self.lanes.iter_mut().zip(rates) {
            let chance = rate / passes;
            if fastrand::f64() < chance {
                let subject = lane.subject;
                let (samples, busy) = self.tallies.entry(subject).or_default();
                let mut count = |seen: Seen, time: Duration| match seen {
                    Seen::Idle => samples.idle.add(time),
                    Seen::Lost => samples.lost.add(time),
                    Seen::Busy(stack) => busy.entry(stack).or_default().add(time),
                };
                let was_idle = lane.is_idle();
                reads += lane.look(&mut self.target, now, length.div_f64(chance), &mut count);
                samples.starts += u32::from(was_idle && !lane.is_idle());
            }
        }
        for watch in self.queues.iter_mut().filter(|watch| fastrand::f64() < watch.rate(now) / passes) {
            reads += watch.look(&self.target.program);
        }
        // By the mean, so that the time until the next look does not depend on what this one has seen.
        self.mean_reads += (reads as f64 - self.mean_reads) * length.as_secs_f64().clamp(0.02, 1.0);
        Duration::from_secs_f64((self.mean_reads / BUDGET).clamp(1.0 / passes, 0.5))
    }

    /// The looks a second that each lane is to get.
    fn rates(&self, now: Instant) -> Vec<f64> {
        let least = (IDLE_LOOKS / self.lanes.len() as f64).clamp(LEAST_IDLE_RATE, LEAST_PASSES);
        let mut rates: Vec<f64> = self.lanes.iter().map(|lane| lane.rate(now).max(least)).collect();
        let mut start = 0;
        for group in self.lanes.chunk_by(|one, other| one.subject == other.subject) {
            let own = &mut rates[start..start + group.len()];
            let scale = (MOST_LOOKS_A_SUBJECT / own.iter().sum::<f64>()).min(1.0);
            own.iter_mut().for_each(|rate| *rate *= scale);
            start += group.len();
        }
        rates
    }
}

impl Tally {
    fn add(&mut self, time: Duration) {
        self.samples += 1;
        self.micros = self.micros.saturating_add(time.as_micros().try_into().unwrap_or(u32::MAX));
    }
}
