//! Findings: small rules over the statistics, each of which says in words what is wrong.
//!
//! A rule is a file with a function `check`, and a line in one of the lists below.

mod api_errors;
mod backlog_coalescing;
mod board;
mod cache_behind_server;
mod cache_heavy;
mod causes;
mod client_throttled;
mod handler_panicked;
mod handler_stuck;
mod hot_key;
mod key_keeps_failing;
mod keys_starved;
mod listener_blocking;
mod listener_falling_behind;
mod managed_fields_bloat;
mod mostly_no_op_updates;
mod object_recreated;
mod reconcile_stuck;
mod reconciles_failing;
mod relist_loop;
mod resync_too_slow;
mod silent_watch;
mod slow_index;
mod slow_transform;
mod watch_failing;
mod workers_saturated;
mod write_conflicts;
mod write_loop;
mod writers_fighting;

use std::time::Duration;

use super::activity::{Activity, Sample};
use super::load::Load;
use crate::controller::ControllerStats;
use crate::informer::ListenerStats;
use crate::inspect::api::{Finding, InformerSnapshot, ProcessStats, Snapshot};
use crate::intake::ReflectorState;
use crate::support::meter::Flow;

pub(crate) use board::Board;
pub(crate) use cache_behind_server::{Lag, check as of_lag};
pub(crate) use reconcile_stuck::ADVICE as STUCK_RECONCILE_ADVICE;

type ListenerRule = fn(&Case<'_>, &ListenerStats) -> Option<Finding>;
type InformerRule = fn(&Case<'_>) -> Option<Finding>;
type ControllerRule = fn(&Board, &ControllerStats) -> Option<Finding>;
type ProcessRule = fn(&ProcessStats, &[ControllerStats]) -> Option<Finding>;

// In each list, the most urgent rule comes first.
const OF_A_LISTENER: &[ListenerRule] = &[
    handler_stuck::check,
    listener_falling_behind::check,
    listener_blocking::check,
    backlog_coalescing::check,
    handler_panicked::check,
    resync_too_slow::check,
];
const OF_AN_INFORMER: &[InformerRule] = &[
    watch_failing::check,
    silent_watch::check,
    relist_loop::check,
    slow_index::check,
    slow_transform::check,
    object_recreated::check,
    managed_fields_bloat::check,
];
/// These are about what is written to the server, whoever watches it.
const OF_THE_WRITES: &[InformerRule] =
    &[writers_fighting::check, write_loop::check, hot_key::check, mostly_no_op_updates::check];
const OF_A_CONTROLLER: &[ControllerRule] = &[
    reconcile_stuck::check,
    keys_starved::check,
    workers_saturated::check,
    reconciles_failing::check,
    key_keeps_failing::check,
    write_conflicts::check_controller,
];
const OF_A_PROCESS: &[ProcessRule] = &[api_errors::check, client_throttled::check, write_conflicts::check];

/// An index or transform that takes less than this is busy only because much is arriving.
const SLOW: Duration = Duration::from_micros(500);
/// How long something that happened once stays a finding.
const NEWS: Duration = Duration::from_secs(60);

/// All that a rule about one informer may read.
pub(crate) struct Case<'a> {
    pub now: Duration,
    pub informer: &'a InformerSnapshot,
    pub activity: &'a Activity,
    pub load: &'a Load,
    pub managed_share: f64,
    /// Whether paths and managers may be named, and whether values may.
    pub bodies: bool,
    pub shows_values: bool,
    pub board: &'a Board,
    /// The program whose informer it is, where the activity comes from our own watch of the cluster.
    pub program: Option<&'a Snapshot>,
}

impl Case<'_> {
    /// What the rules find about this informer now.
    pub fn findings(&self) -> Vec<Finding> {
        let mut found = self.of_listeners();
        // What went wrong with a watch no longer matters once it has been stopped.
        if self.informer.reflector.state != ReflectorState::Stopped {
            found.extend(self.by(OF_AN_INFORMER));
            found.extend(self.of_the_writes());
        }
        found
    }

    pub fn of_the_writes(&self) -> Vec<Finding> {
        self.by(OF_THE_WRITES)
    }

    fn by(&self, rules: &[InformerRule]) -> Vec<Finding> {
        rules.iter().filter_map(|rule| rule(self)).map(|finding| self.placed(finding)).collect()
    }

    fn placed(&self, finding: Finding) -> Finding {
        Finding { resource: self.informer.name.clone(), ..finding }
    }

    /// The program's controllers that this informer wakes.
    fn controllers(&self) -> impl Iterator<Item = &ControllerStats> {
        let all = self.program.iter().flat_map(|program| &program.controllers);
        all.filter(|one| one.triggers.iter().any(|trigger| trigger.informer == self.informer.name))
    }

    /// Unless it chooses a name, a Go program writes under that of its executable.
    fn is_the_program(&self, manager: &str) -> bool {
        let process = self.program.and_then(|program| program.process.as_ref());
        process.is_some_and(|process| process.executable.as_deref() == Some(manager))
    }

    fn of_listeners(&self) -> Vec<Finding> {
        let listeners = &self.informer.listeners;
        let found = OF_A_LISTENER.iter().flat_map(|rule| listeners.iter().filter_map(move |one| rule(self, one)));
        found.map(|finding| self.placed(finding)).collect()
    }

    /// Whether this finding is up already. It takes less to keep one than to raise it.
    fn is_up(&self, id: &str, subject: &str) -> bool {
        self.board.is_up(id, &self.informer.name, subject)
    }
}

/// What the rules find about the listeners of an informer whose events are not seen, as in a Go program.
pub(crate) fn of_listeners(board: &Board, informer: &InformerSnapshot, now: Duration) -> Vec<Finding> {
    let activity = &Activity::default();
    let load = &Load::default();
    Case { now, informer, activity, load, managed_share: 0.0, bodies: false, shows_values: false, board, program: None }
        .of_listeners()
}

/// What the rules find about these controllers now.
pub(crate) fn of_controllers(board: &Board, controllers: &[ControllerStats]) -> Vec<Finding> {
    let mut found = Vec::new();
    for controller in controllers {
        for finding in OF_A_CONTROLLER.iter().filter_map(|rule| rule(board, controller)) {
            let resource = controller.primary().unwrap_or_default().to_owned();
            found.push(Finding { resource, controller: Some(controller.name.clone()), ..finding });
        }
    }
    found
}

/// What the rules find about a Go program as a whole.
pub(crate) fn of_process(
    process: &ProcessStats,
    informers: &[InformerSnapshot],
    controllers: &[ControllerStats],
) -> Vec<Finding> {
    let found = OF_A_PROCESS.iter().filter_map(|rule| rule(process, controllers));
    found.chain(cache_heavy::check(informers, process)).collect()
}

fn is_part_of_kubernetes(manager: &str) -> bool {
    ["kubelet", "kube-controller-manager", "kube-scheduler", "kube-apiserver", "k3s"].contains(&manager)
}

/// The stretch of time over which shares are worked out.
#[derive(Clone, Copy, PartialEq)]
enum Counted {
    OfLate,
    SinceTheStart,
}

impl Counted {
    const LATE_SECONDS: usize = 30;

    /// The last seconds if enough happened in them, and otherwise all time.
    fn enough_of(flow: &Flow, enough: u64) -> Self {
        if Self::OfLate.sum(flow) >= enough { Self::OfLate } else { Self::SinceTheStart }
    }

    fn sum(self, flow: &Flow) -> u64 {
        if self == Self::OfLate { recent(&flow.history, Self::LATE_SECONDS) } else { flow.total }
    }

    fn words(self) -> &'static str {
        if self == Self::OfLate { "of late" } else { "since its start" }
    }
}

/// The sum of the last `seconds` of a history.
fn recent(history: &[u64], seconds: usize) -> u64 {
    history.iter().rev().take(seconds).sum()
}

/// Whether it happened in each of the last three seconds.
fn is_steady(flow: &Flow) -> bool {
    flow.history.iter().rev().take(3).filter(|count| **count > 0).count() == 3
}

/// How a level has grown.
#[derive(Clone, Copy)]
struct Growth {
    per_second: f64,
    /// For how long.
    seconds: usize,
}

/// The growth of a level that rose in each third of the last 3, 9 or 30 seconds. One burst does not.
fn steady_growth(trend: &[u64]) -> Option<Growth> {
    let before = |seconds: usize| trend.iter().rev().nth(seconds).copied().unwrap_or(0);
    let rose = |step: &usize| (0..3).all(|third| before(third * step) > before((third + 1) * step));
    let seconds = 3 * [1, 3, 10].into_iter().find(rose)?;
    Some(Growth { per_second: (before(0) - before(seconds)) as f64 / seconds as f64, seconds })
}

/// Such as ": status.time, written by kubelet".
fn evidence(case: &Case<'_>, sample: &Sample) -> String {
    let by = sample.changes.manager.as_ref().map(|manager| format!(", written by {manager}")).unwrap_or_default();
    let generation =
        sample.generation_changed.map(|_| format!(", generation {}", sample.generation())).unwrap_or_default();
    if case.bodies { format!(": {}{generation}{by}", sample.changes.summary()) } else { generation }
}
