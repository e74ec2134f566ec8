//! What the rules may read.

use std::collections::BTreeMap;
use std::time::Duration;

use super::board::Board;
use crate::controller::ControllerStats;
use crate::inspect::analysis::activity::{Activity, Sample};
use crate::inspect::analysis::load::Load;
use crate::inspect::analysis::profiles::{Profiles, SlowCallLog};

use crate::inspect::api::{InformerSnapshot, ProcessStats, Snapshot};
use crate::object::Key;

/// All that a rule about one informer may read.
pub(crate) struct Case<'a> {
    pub now: Duration,
    pub informer: &'a InformerSnapshot,
    pub board: &'a Board,
    pub activity: &'a Activity,
    pub load: &'a Load,
    /// The share of the cache's JSON that is managedFields.
    pub managed_share: Option<f64>,
    /// Whether paths and managers may be named, and whether values may.
    pub bodies: bool,
    pub shows_values: bool,
    /// The program whose informer it is, where the activity comes from our own watch of the cluster.
    pub program: Option<&'a Snapshot>,
}

impl<'a> Case<'a> {
    pub fn new(
        now: Duration,
        informer: &'a InformerSnapshot,
        board: &'a Board,
        activity: &'a Activity,
        load: &'a Load,
    ) -> Self {
        Self {
            now,
            informer,
            board,
            activity,
            load,
            managed_share: None,
            bodies: false,
            shows_values: false,
            program: None,
        }
    }

    /// The program's controllers that this informer wakes.
    pub(super) fn controllers(&self) -> impl Iterator<Item = &ControllerStats> {
        let all = self.program.iter().flat_map(|program| &program.controllers);
        all.filter(|one| one.triggers.iter().any(|trigger| trigger.informer == self.informer.name))
    }

    /// Unless it chooses a name, a Go program writes under that of its executable.
    pub(super) fn is_the_program(&self, manager: &str) -> bool {
        let process = self.program.and_then(|program| program.process.as_ref());
        process.is_some_and(|process| process.executable.as_deref() == Some(manager))
    }

    /// Whether this finding is up already. It takes less to keep one than to raise it.
    pub(super) fn is_up(&self, id: &str, subject: &str) -> bool {
        self.board.is_up(id, &self.informer.name, subject)
    }
}

/// Such as ": status.time, written by kubelet".
pub(super) fn evidence(case: &Case<'_>, sample: &Sample) -> String {
    let by = sample.changes.manager.as_ref().map(|manager| format!(", written by {manager}")).unwrap_or_default();
    let generation =
        sample.generation_changed.map(|_| format!(", generation {}", sample.generation())).unwrap_or_default();
    if case.bodies { format!(": {}{generation}{by}", sample.changes.summary()) } else { generation }
}

/// All that a rule about a Go program as a whole may read.
pub(crate) struct ProgramCase<'a> {
    pub snapshot: &'a Snapshot,
    pub process: &'a ProcessStats,
    pub board: &'a Board,
    pub profiles: &'a Profiles<'a>,
    pub slow_calls: &'a SlowCallLog,
}

/// How the caches of a Go program differ from what the server has sent to us. The maps are by informer.
#[derive(Default)]
pub(crate) struct Differences {
    pub lags: BTreeMap<String, Lag>,
    pub mutations: BTreeMap<String, Vec<Mutation>>,
    /// If the cluster has none of the cached objects that were compared, their number, and the type of the first.
    pub strangers: Option<(usize, String)>,
}

/// A cached object that differs from the server's at the same version.
#[derive(Clone)]
pub(crate) struct Mutation {
    pub key: String,
    pub version: String,
    pub paths: Vec<String>,
}

/// A change that has reached us, and not the program. A version is `None` where there is no such object.
#[derive(Clone)]
pub(crate) struct Lag {
    pub key: Key,
    pub served: Option<u64>,
    pub cached: Option<u64>,
    pub length: Duration,
}
