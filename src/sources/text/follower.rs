//! Making a snapshot of what the metrics, the profiles and the log have said so far.

use crate::inspect::api::waits::{Crash, Job, SyncWait, Waiter, Waits};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use super::metrics::Metrics;
use super::profile::Profile;
use super::traces::Traces;
use super::{handlers, workers};
use crate::support::time_profile::TimeProfile;

use crate::controller::ControllerStats;
use crate::inspect::analysis::findings::{self, Board, ProgramCase};
use crate::inspect::analysis::profiles::{Profiles, SUSTAINED};
use crate::inspect::api::Capability::*;
use crate::inspect::api::Support;
use crate::inspect::api::words::plural;
use crate::inspect::api::{Capabilities, ProcessStats, Snapshot};
use crate::sources::capabilities::{NEED_THE_CLUSTER, of_any_go_program};
use crate::support::clock::Clock;

const TURN_ON_PROFILES: &str = "In controller-runtime, set PprofBindAddress in the manager's options; elsewhere, import \
                                net/http/pprof. If it is on another port, name that with --pprof.";

#[derive(Default)]
pub(super) struct Follower {
    pub metrics: Metrics,
    /// The newest first.
    pub profiles: Vec<Profile>,
    pub traces: Traces,
    pub crash: Option<Crash>,
    pub limited_goroutines: Option<usize>,
    pub no_metrics: Option<String>,
    pub no_profile: Option<String>,
    /// About the profiles.
    pub notes: Vec<String>,
    pub board: Board,
}

impl Follower {
    /// What the metrics alone say.
    pub fn measured(&mut self, now: Duration) -> Snapshot {
        let process = ProcessStats { no_metrics: self.no_metrics.clone(), ..self.metrics.process() };
        let controllers = self.metrics.controllers(now);
        Snapshot { now, controllers, process: Some(process), notes: self.metrics.notes(), ..Snapshot::default() }
    }

    pub fn snapshot(&mut self, clock: &Clock, saved: bool) -> Snapshot {
        let now = if saved { Duration::from_nanos(1) } else { clock.now() };
        let Snapshot { controllers, process, mut notes, .. } = self.measured(now);
        let judged = if saved { &self.profiles[..] } else { &self.profiles[..self.profiles.len().min(SUSTAINED)] };
        let profiles = Profiles {
            samples: judged.len(),
            is_saved: saved,
            rate_limited: self.profiles.first().filter(|_| saved).map(|last| last.rate_limited),
            indexing: self.profiles.first().filter(|_| saved).and_then(|last| last.indexing.as_ref()),
            handlers: handlers::by_handler(judged),
            workers: workers::by_function(judged, &controllers),
        };
        let (mut of_workers, other_workers) =
            workers::share_out(&workers::by_function(&self.profiles, &controllers), self.profiles.len());
        let with_its_profile = |controller: &ControllerStats| {
            let looks = controller
                .workers
                .map(|workers| workers.saturating_mul(self.profiles.len()))
                .filter(|_| self.profiles.len() > 1);
            let profile = of_workers.remove(&controller.name).map(|profile| {
                let busy_share = looks.map(|looks| (profile.busy_samples() as f64 / looks.max(1) as f64).min(1.0));
                Arc::new(TimeProfile { busy_share, samples: profile.samples.max(looks.unwrap_or(0) as u64), ..profile })
            });
            ControllerStats { profile, ..controller.clone() }
        };
        let profiled: Vec<ControllerStats> = controllers.iter().map(with_its_profile).collect();
        let mut handlers = handlers::describe(&self.profiles);
        self.traces.describe(&mut handlers);
        let process = ProcessStats {
            no_profile: self
                .no_profile
                .as_ref()
                .map(|why| format!("There is no goroutine profile: {why}. {TURN_ON_PROFILES}")),
            listeners: self.profiles.first().map(|profile| profile.listeners),
            samples: self.profiles.len(),
            handlers: (!self.profiles.is_empty() || !handlers.is_empty()).then_some(handlers),
            workers: (!self.profiles.is_empty()).then(|| workers::describe(&profiles.workers)),
            limited_goroutines: self.limited_goroutines,
            waits: Waits { crash: self.crash.clone(), ..waits(judged, saved) },
            other_workers,
            ..process.unwrap_or_default()
        };
        notes.extend(self.notes.iter().cloned());
        notes.extend(self.profiles.first().and_then(many_listeners));
        notes.extend(self.profiles.first().filter(|_| saved).and_then(workers_at_a_lock));
        let mut snapshot = Snapshot {
            now,
            date: clock.date().duration_since(UNIX_EPOCH).unwrap_or_default(),
            capabilities: self.capabilities(&process, &controllers, saved),
            controllers: profiled,
            notes,
            ..Snapshot::default()
        };
        let case = ProgramCase {
            snapshot: &snapshot,
            process: &process,
            board: &self.board,
            profiles: &profiles,
            slow_calls: &self.traces.slow_calls,
        };
        let mut holding = findings::of_program(&case);
        holding.extend(findings::of_controllers(&self.board, &snapshot.controllers));
        self.board.review(now, holding);
        snapshot.process = Some(process);
        findings::post(&self.board, &mut snapshot);
        snapshot
    }

    fn capabilities(&self, process: &ProcessStats, controllers: &[ControllerStats], saved: bool) -> Capabilities {
        let has_profiles = self.no_profile.is_none();
        let sees_the_limiter = has_profiles || process.limiter_wait.is_some();
        let cluster = if saved { "These rules need the running program, and --cluster." } else { NEED_THE_CLUSTER };
        let failures = match controllers.iter().filter(|one| one.errors.total.is_none()).count() {
            0 => Support::Full,
            all if all == controllers.len() => {
                Support::Missing("Its metrics do not count errors: use --pid.".to_owned())
            }
            some => {
                Support::Partial(vec![format!("Its metrics do not count the errors of {}.", plural(some, "workqueue"))])
            }
        };
        of_any_go_program(process)
            .with(&[Failures], failures)
            .with_if(!saved, &[Rates], "A saved file has no rates or trends.")
            .with_if(has_profiles, &[Stacks], "These rules need a goroutine profile.")
            .with_if(
                sees_the_limiter,
                &[RateLimiter],
                "This rule needs a goroutine profile, or the rate limiter's metrics.",
            )
            .with_if(
                !controllers.is_empty(),
                &[Workqueues, Priorities],
                "These rules need the program's workqueue metrics.",
            )
            .without(
                &[Informers, Keys, Heap, MemoryGrowth],
                "These rules need the running program's caches, backlogs and keys: use --pid.",
            )
            .without(&[ProcessState], "These rules need the running process: use --pid.")
            .without(&[Events, ChangedFields, Comparison, ContentComparison], cluster)
    }
}

/// The waits that every one of these samples has. Of a running program, seconds of samples are needed.
fn waits(profiles: &[Profile], saved: bool) -> Waits {
    let Some(last) = profiles.first().filter(|_| saved || profiles.len() >= SUSTAINED) else { return Waits::default() };
    let lasting = |of: fn(&Profile) -> &Vec<Waiter>| {
        let is_in = move |profile: &Profile, waiter: &Waiter| {
            of(profile).iter().any(|other| other.stack.place == waiter.stack.place)
        };
        of(last).iter().filter(move |waiter| profiles.iter().all(|profile| is_in(profile, waiter))).cloned()
    };
    let syncs = lasting(|profile| &profile.syncs).filter(|_| !last.is_listing).map(|waiter| SyncWait {
        waiter,
        length: None,
        caches: Vec::new(),
    });
    Waits { locks: lasting(|profile| &profile.locks).collect(), syncs: syncs.collect(), crash: None }
}

/// They may be taking turns, so that is no finding.
fn workers_at_a_lock(profile: &Profile) -> Option<String> {
    let workers = || profile.locks.iter().filter(|waiter| matches!(waiter.job, Job::Worker(_)));
    let place = workers().next()?.stack.place.as_ref()?;
    let number = Waiter::total(workers());
    let is_undecided =
        |waiter: &Waiter| waiter.stack.parked_for.is_none() && waiter.stack.place.as_ref() == Some(place);
    profile.locks.iter().all(is_undecided).then(|| {
        format!(
            "{} waited for a lock at {}. A dump cannot tell a deadlock from a short wait, and --pid can.",
            plural(number, "worker"),
            place.position()
        )
    })
}

/// Stacks do not show whether their number grows, or which handler an idle listener has.
fn many_listeners(profile: &Profile) -> Option<String> {
    const MANY_AN_INFORMER: usize = 50;
    let (listeners, informers) = (plural(profile.listeners, "listener"), plural(profile.informers, "informer"));
    (profile.listeners / profile.informers.max(1) >= MANY_AN_INFORMER).then(|| {
        format!(
            "There are {listeners} on {informers}, so handlers may be leaking. --pid shows whether their number grows."
        )
    })
}

#[cfg(test)]
mod tests {
    use super::super::page::MetricsPage;
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_second_whose_page_is_still_on_its_way_does_not_count_as_zero() {
        let mut follower = Follower::default();
        let clock = Clock::new();
        for second in 0..5 {
            let page =
                format!("workqueue_depth{{name=\"a\"}} 0\nrest_client_requests_total{{code=\"429\"}} {second}0\n");
            follower.metrics.take(MetricsPage::parse(&page), clock.now());
            tokio::time::advance(Duration::from_secs(1)).await;
        }
        let snapshot = follower.snapshot(&clock, false);
        assert_eq!(snapshot.process.unwrap().request_errors.history, [10; 4]);
        assert_eq!(snapshot.findings[0].id, "api-errors");
    }
}
