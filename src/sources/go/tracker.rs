//! From a reader's replies to snapshots with findings. It does no I/O, and has no clock but that of the replies.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use kinformer_go_informers::answers::CacheWeight;
use kinformer_go_informers::survey::{LoneReflector, Survey};
use kinformer_go_informers::{Call, Halt, ReadError, Reply, Timestamp};
use serde::{Deserialize, Serialize};

use super::errors;
use super::gaps::Gaps;
use super::growth::GrowthWatch;
use super::informer::FollowedInformer;
use super::keys::FollowedKeys;
use super::news::Witness;
use super::reflector::FollowedReflector;
use super::samples::Code;
use super::throttling::Throttling;
use super::waits;
use super::weights::{Weighing, Weights};
use super::workqueue::FollowedWorkqueue;
use crate::controller::ControllerStats;
use crate::inspect::analysis::activity::Activity;
use crate::inspect::analysis::findings::{self, Board, Case, ProgramCase};
use crate::inspect::analysis::load::Load;
use crate::inspect::api::Capability::*;
use crate::inspect::api::words::plural;
use crate::inspect::api::{GoReflector, InformerSnapshot, InspectError, ProcessStats, Snapshot, Standstill, Support};
use crate::sources::capabilities::{NEED_THE_CLUSTER, of_any_go_program};
use crate::sources::cluster_view::HeardChanges;
use crate::sources::flight::{Entry, Follower};
use crate::sources::limiter::Limiter;

const NO_INFORMER: &str = "The program runs no informer now. One that waits to be elected leader starts them later.";
const NO_MEMORY: &str = "The kernel does not say how much memory the process has.";
const STANDBY: &str = "This is a standby, which waits to be elected leader. Its controllers start then.";

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Tracker {
    /// By name.
    pub(super) informers: HashMap<String, FollowedInformer>,
    workqueues: HashMap<String, FollowedWorkqueue>,
    /// Those without an informer, by their ids.
    reflectors: HashMap<u64, FollowedReflector>,
    limiter: Limiter,
    pid: Option<u32>,
    /// A recording has it beside the saved tracker.
    #[serde(skip)]
    code: Code,
    throttling: Throttling,
    growth: GrowthWatch,
    /// The time of the last survey.
    now: Duration,
    /// For the next survey.
    heard: HeardChanges,
    board: Board,
}

impl Follower for Tracker {
    fn restated(&self) -> Vec<Entry> {
        let weights = self.informers.iter().filter_map(|(name, informer)| {
            Some(Entry::Weight { informer: name.clone(), weight: informer.weighing.as_ref()?.weight.clone() })
        });
        let keys = self.workqueues.iter().filter_map(|(name, queue)| Some((name.clone(), queue.keys.states()?)));
        let known = Entry::Known { code: self.code.all(), keys: keys.filter(|(_, keys)| !keys.is_empty()).collect() };
        weights.chain([known]).collect()
    }

    fn follow(&mut self, reply: Reply, heard: HeardChanges, metrics: Snapshot) -> Result<Snapshot, InspectError> {
        self.heard = heard;
        self.take_survey(reply, metrics)
    }
}

impl Tracker {
    /// Notes what a cache weighs, for the next snapshot.
    pub fn take_weight(&mut self, informer: &str, weight: CacheWeight) {
        if let Some(informer) = self.informers.get_mut(informer) {
            informer.weighing = Some(Weighing { weight, at: self.now, version: informer.version.clone() });
        }
    }

    /// Whether a reply can have this time, which never goes back.
    pub fn can_follow(&self, at: Timestamp) -> bool {
        (self.now..Duration::from_secs(u32::MAX.into())).contains(&at.elapsed)
    }

    /// Learns what some addresses stand for.
    pub fn take_code(&mut self, code: &[(u64, Arc<[Call]>)]) {
        self.code.learn(code);
    }

    pub(super) fn keys_of(&self, workqueue: &str) -> Option<&FollowedKeys> {
        Some(&self.workqueues.get(workqueue)?.keys)
    }

    /// `reply` is to a survey. `measured` is what the program's metrics say, if they are read.
    pub fn take_survey(&mut self, reply: Reply, measured: Snapshot) -> Result<Snapshot, InspectError> {
        let at = reply.at;
        self.now = at.elapsed;
        let mut process = measured.process.unwrap_or_default();
        let mut snapshot = Snapshot {
            now: at.elapsed,
            date: at.date.duration_since(UNIX_EPOCH).unwrap_or_default(),
            ..Snapshot::default()
        };
        let mut gaps = Gaps::default();
        match reply.content::<Box<Survey>>() {
            Ok(survey) => {
                self.follow(&survey, at, &mut snapshot, &mut process);
                gaps = Gaps::of(&survey);
            }
            Err(ReadError::NotStarted(candidates)) => {
                self.informers.clear();
                self.workqueues.clear();
                process.unread.push(errors::waiting_for(&candidates));
            }
            Err(error) => {
                if matches!(error, ReadError::Disconnected(_)) {
                    self.start_afresh(at.elapsed);
                }
                return Err(error.into());
            }
        }
        join(&mut snapshot.controllers, measured.controllers);
        snapshot.notes = [process.unread.clone(), snapshot.notes, measured.notes].concat();
        snapshot.capabilities = of_any_go_program(&process)
            .with(
                &[
                    Rates,
                    Informers,
                    AddedIndexes,
                    Workqueues,
                    Failures,
                    Priorities,
                    Keys,
                    Stacks,
                    RateLimiter,
                    Heap,
                    ProcessState,
                ],
                Support::Full,
            )
            .except(Informers, gaps.informers)
            .except(Workqueues, gaps.workqueues)
            .except(Keys, gaps.keys)
            .with_if(process.memory.is_some() || process.pid.is_none(), &[MemoryGrowth], NO_MEMORY)
            .without(&[Events, ChangedFields, Comparison, ContentComparison], NEED_THE_CLUSTER);
        self.judge(&snapshot, &process);
        snapshot.notes.extend(self.board.populations.doubts(snapshot.now));
        snapshot.process = Some(process);
        findings::post(&self.board, &mut snapshot);
        Ok(snapshot)
    }

    /// After a gap, nothing says what has come and gone, so rates, ages and findings begin again.
    fn start_afresh(&mut self, now: Duration) {
        let Self { mut informers, growth, pid, .. } = std::mem::take(self);
        for informer in informers.values_mut() {
            *informer = FollowedInformer::new(informer.id, now).weighed_as(informer.weighing.take());
        }
        (self.informers, self.growth, self.pid, self.now) = (informers, growth, pid, now);
    }

    fn follow(&mut self, survey: &Survey, at: Timestamp, snapshot: &mut Snapshot, process: &mut ProcessStats) {
        let program = survey.program.clone();
        // A command can start its controller again, with other code at the same addresses.
        if self.pid.replace(program.pid).is_some_and(|earlier| earlier != program.pid) {
            (self.code, self.growth) = Default::default();
            self.informers.clear();
            self.workqueues.clear();
        }
        process.standstill = program.halt.map(standstill);
        process.cpu_limit = program.cpu_limit.map(|limit| limit.millicores as f64 / 1000.0);
        process.cpu_throttled = self.throttling.look(program.cpu_limit, at.elapsed);
        let is_halted = program.halt.is_some();
        if is_halted {
            self.informers.values_mut().for_each(FollowedInformer::restart_timers);
            self.limiter = Limiter::default();
        }
        let samples = &mut self.code.take(survey, !is_halted, process.is_at_its_cpu_limit());
        let mut earlier = std::mem::take(&mut self.informers);
        for state in &survey.informers {
            let known = earlier.remove(&state.name).filter(|known| known.id == state.id);
            let mut informer = known.unwrap_or_else(|| FollowedInformer::new(state.id, at.elapsed));
            let witness = self.heard.remove(&state.name).map_or(Witness::Cache(survey.length), Witness::Cluster);
            snapshot.informers.push(InformerSnapshot { is_halted, ..informer.take(state, witness, samples, at) });
            self.informers.insert(state.name.clone(), informer);
        }
        self.informers.extend(earlier.into_iter().filter(|(name, _)| survey.skipped.contains(name)));

        let mut earlier = std::mem::take(&mut self.workqueues);
        let mut workers = Vec::new();
        for state in &survey.workqueues {
            let known = earlier.remove(&state.name).filter(|known| known.id == state.id);
            let mut queue = known.unwrap_or_else(|| FollowedWorkqueue::new(state.id, at.elapsed));
            let (stats, busy) = queue.take(state, (&survey.informers, &self.informers), samples, at);
            snapshot.controllers.push(stats);
            workers.extend(busy);
            self.workqueues.insert(state.name.clone(), queue);
        }

        let unread = match survey.unreadable {
            0 => (survey.informers.is_empty() && survey.reflectors.is_empty() && !survey.awaits_election)
                .then(|| NO_INFORMER.to_owned()),
            some => Some(format!(
                "{} cannot be read, so neither figures nor findings cover all of them.",
                plural(some, "informer")
            )),
        };
        let weighed = survey.informers.iter().filter(|one| self.informers[&one.name].weighing.is_some()).count();
        let weighed = if survey.informers.is_empty() { 1.0 } else { weighed as f64 / survey.informers.len() as f64 };
        let (memory, notes) =
            self.growth.take(survey, Weights::of(survey, &self.informers, at.elapsed), weighed, at).unzip();
        snapshot.notes.extend(notes.into_iter().flatten());
        snapshot.notes.extend(survey.awaits_election.then(|| STANDBY.to_owned()));
        *process = ProcessStats {
            leading: survey.awaits_election.then_some(false).or(process.leading),
            waits: waits::of(survey),
            reflectors: Some(self.follow_reflectors(&survey.reflectors, at.elapsed)),
            pid: Some(program.pid),
            executable: Some(program.name),
            go_version: program.go_version,
            client_go_version: program.client_go_version,
            resident_bytes: program.resident_bytes,
            memory,
            goroutines: Some(survey.goroutines as u64),
            listeners: Some(
                survey.informers.iter().map(|informer| informer.listeners.len() + informer.more_listeners).sum(),
            ),
            workers: Some(workers),
            // The informers themselves say more than their metrics.
            informers: Vec::new(),
            limited_goroutines: self.limiter.look(at.elapsed, survey.rate_limited),
            unread: Vec::from_iter(unread),
            ..std::mem::take(process)
        };
    }

    fn follow_reflectors(&mut self, all: &[LoneReflector], now: Duration) -> Vec<GoReflector> {
        let mut earlier = std::mem::take(&mut self.reflectors);
        let follow = |one: &LoneReflector| {
            let mut followed = earlier.remove(&one.id).unwrap_or_default();
            let mut reflector = followed.take(&one.name, one.activity, one.failure.as_ref(), now);
            reflector.version.clone_from(&one.version);
            self.reflectors.insert(one.id, followed);
            GoReflector { resource: one.name.clone(), store: one.store.clone(), reflector }
        };
        all.iter().map(follow).collect()
    }

    fn judge(&mut self, snapshot: &Snapshot, process: &ProcessStats) {
        if let Some(finding) = findings::of_a_standstill(process) {
            return self.board.review(snapshot.now, [finding]);
        }
        snapshot.informers.iter().for_each(|informer| self.board.populations.count_listeners(snapshot.now, informer));
        self.board.populations.count_informers(
            snapshot.now,
            snapshot.informers.iter().map(|one| (&one.scope, one.started_by.as_deref())),
        );
        let board = &self.board;
        // Its events are not seen, and its stages are not timed.
        let (activity, load) = (Activity::default(), Load::default());
        let mut holding = Vec::new();
        for informer in &snapshot.informers {
            holding.extend(findings::of_informer(&Case::new(snapshot.now, informer, board, &activity, &load)));
        }
        holding.extend(findings::of_controllers(board, &snapshot.controllers));
        holding.extend(findings::of_the_whole(board, snapshot));
        let (profiles, slow_calls) = &Default::default();
        holding.extend(findings::of_program(&ProgramCase { snapshot, process, board, profiles, slow_calls }));
        self.board.review(snapshot.now, holding);
    }
}

fn standstill(halt: Halt) -> Standstill {
    match halt {
        Halt::Stopped => Standstill::Stopped,
        Halt::Traced => Standstill::Traced,
        Halt::Frozen => Standstill::Frozen,
    }
}

/// Fills in from the metrics what memory does not say.
fn join(controllers: &mut Vec<ControllerStats>, measured: Vec<ControllerStats>) {
    for other in measured {
        let Some(own) = controllers.iter_mut().find(|own| own.name == other.name) else {
            controllers.push(other);
            continue;
        };
        own.workers = own.workers.or(other.workers);
        for (own, other) in [(&mut own.adds, other.adds), (&mut own.reconciles, other.reconciles)] {
            if own.total.is_none() {
                *own = other;
            }
        }

        own.retries = other.retries;
        own.errors = other.errors;
        own.starved = own.starved.take().or(other.starved);
        own.wait = other.wait;
        own.work = other.work;
    }
}
