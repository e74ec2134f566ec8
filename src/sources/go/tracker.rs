//! From a reader's replies to snapshots with findings. It does no I/O, and has no clock but that of the replies.

use std::collections::HashMap;
use std::time::{Duration, UNIX_EPOCH};

use kinformer_go_informers::answers::CacheWeight;
use kinformer_go_informers::survey::Survey;
use kinformer_go_informers::{ReadError, Reply, Timestamp};

use super::errors;
use super::informer::FollowedInformer;
use super::workqueue::FollowedWorkqueue;
use crate::controller::ControllerStats;
use crate::inspect::analysis::activity::Activity;
use crate::inspect::analysis::findings::{self, Board, Case, ProgramCase};
use crate::inspect::analysis::load::Load;
use crate::inspect::api::Capability::*;
use crate::inspect::api::words::plural;
use crate::inspect::api::{InspectError, ProcessStats, Snapshot, Support};
use crate::sources::capabilities::{NEED_THE_CLUSTER, of_any_go_program};
use crate::sources::limiter::Limiter;

const NO_INFORMER: &str = "The program runs no informer now. One that waits to be elected leader starts them later.";

#[derive(Default)]
pub(super) struct Tracker {
    /// By name.
    pub informers: HashMap<String, FollowedInformer>,
    workqueues: HashMap<String, FollowedWorkqueue>,
    limiter: Limiter,
    board: Board,
}

impl Tracker {
    /// Notes what a cache weighs, for the next snapshot.
    pub fn take_weight(&mut self, informer: &str, weight: CacheWeight) {
        if let Some(informer) = self.informers.get_mut(informer) {
            informer.weight = Some(weight);
        }
    }

    /// `reply` is to a survey. `measured` is what the program's metrics say, if they are read.
    pub fn take_survey(&mut self, reply: Reply, measured: Snapshot) -> Result<Snapshot, InspectError> {
        let at = reply.at;
        let mut process = measured.process.unwrap_or_default();
        let mut snapshot = Snapshot {
            now: at.elapsed,
            date: at.date.duration_since(UNIX_EPOCH).unwrap_or_default(),
            ..Snapshot::default()
        };
        match reply.content::<Box<Survey>>() {
            Ok(survey) => self.follow(&survey, at, &mut snapshot, &mut process),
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
        snapshot.notes = [process.unread.clone(), measured.notes].concat();
        snapshot.capabilities = of_any_go_program(&process)
            .with(
                &[Rates, Informers, AddedIndexes, Workqueues, Failures, Priorities, Keys, Stacks, RateLimiter, Heap],
                Support::Full,
            )
            .without(&[Events, ChangedFields, Comparison], NEED_THE_CLUSTER);
        self.judge(&snapshot, &process);
        snapshot.process = Some(process);
        findings::post(&self.board, &mut snapshot);
        Ok(snapshot)
    }

    /// After a gap, nothing says what has come and gone, so rates, ages and findings begin again.
    fn start_afresh(&mut self, now: Duration) {
        let mut informers = std::mem::take(self).informers;
        for informer in informers.values_mut() {
            let weight = informer.weight.take();
            *informer = FollowedInformer::new(informer.id, now);
            informer.weight = weight;
        }
        self.informers = informers;
    }

    fn follow(&mut self, survey: &Survey, at: Timestamp, snapshot: &mut Snapshot, process: &mut ProcessStats) {
        let mut earlier = std::mem::take(&mut self.informers);
        for state in &survey.informers {
            let known = earlier.remove(&state.name).filter(|known| known.id == state.id);
            let mut informer = known.unwrap_or_else(|| FollowedInformer::new(state.id, at.elapsed));
            snapshot.informers.push(informer.take(state, at));
            self.informers.insert(state.name.clone(), informer);
        }
        self.informers.extend(earlier.into_iter().filter(|(name, _)| survey.skipped.contains(name)));

        let mut earlier = std::mem::take(&mut self.workqueues);
        let mut workers = Vec::new();
        for state in &survey.workqueues {
            let known = earlier.remove(&state.name).filter(|known| known.id == state.id);
            let mut queue = known.unwrap_or_else(|| FollowedWorkqueue::new(state.id, at.elapsed));
            let (stats, busy) = queue.take(state, &survey.informers, at);
            snapshot.controllers.push(stats);
            workers.extend(busy);
            self.workqueues.insert(state.name.clone(), queue);
        }

        let unread = match survey.unreadable {
            0 => survey.informers.is_empty().then(|| NO_INFORMER.to_owned()),
            some => Some(format!(
                "{} cannot be read, so neither figures nor findings cover all of them.",
                plural(some, "informer")
            )),
        };
        let program = survey.program.clone();
        *process = ProcessStats {
            pid: Some(program.pid),
            executable: Some(program.name),
            go_version: program.go_version,
            client_go_version: program.client_go_version,
            resident_bytes: program.resident_bytes,
            goroutines: Some(survey.goroutines as u64),
            listeners: Some(survey.informers.iter().map(|informer| informer.listeners.len()).sum()),
            workers: Some(workers),
            // The informers themselves say more than their metrics.
            informers: Vec::new(),
            limited_goroutines: self.limiter.look(at.elapsed, survey.rate_limited),
            unread: Vec::from_iter(unread),
            ..std::mem::take(process)
        };
    }

    fn judge(&mut self, snapshot: &Snapshot, process: &ProcessStats) {
        let board = &self.board;
        // Its events are not seen, and its stages are not timed.
        let (activity, load) = (Activity::default(), Load::default());
        let mut holding = Vec::new();
        for informer in &snapshot.informers {
            let stacks = self.informers.get(&informer.name).map(|followed| &followed.stacks);
            holding.extend(findings::of_informer(&Case {
                stacks,
                ..Case::new(snapshot.now, informer, board, &activity, &load)
            }));
        }
        let workers_of = |name: &str| self.workqueues.get(name)?.stacks.most_sampled();
        holding.extend(findings::of_controllers(board, &snapshot.controllers, workers_of));
        let (profiles, slow_calls) = &Default::default();
        holding.extend(findings::of_program(&ProgramCase { snapshot, process, board, profiles, slow_calls }));
        self.board.review(snapshot.now, holding);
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
