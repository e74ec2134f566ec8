//! The reflector's decisions, with no I/O: an outcome and the time go in, and the next request comes out.

use std::time::Duration;

use crate::cluster::{Failure, FailureKind, Fingerprint, KnownHistory, Request};
use crate::intake::{Reason, SHORT_WATCH};

const PAGE: u32 = 500;
const FIRST_BACKOFF: Duration = Duration::from_millis(800);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
const HEALTHY_AFTER: Duration = Duration::from_secs(120);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);
/// A type that is gone does not come back within a second.
const NOT_SERVED_BACKOFF: Duration = Duration::from_secs(5);
/// A relist this soon after a list backs off, so that a server which expires every watch is not hammered.
const RELIST_PAUSE: Duration = Duration::from_secs(2);
const STREAM_SILENCE: Duration = Duration::from_secs(10);
/// How long past the time at which the server should have ended a watch the reflector still waits.
const GRACE: Duration = Duration::from_secs(5);

/// How the whole collection is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ListMode {
    /// A LIST, parsed as it arrives. Servers answer it sooner.
    #[default]
    List,
    /// A watch that starts with every object, and a LIST where that fails. It takes less of the server's memory.
    Stream,
}

/// What to do next.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Plan {
    pub wait: Duration,
    pub request: Request,
    pub reason: Reason,
}

pub(crate) struct Machine {
    mode: ListMode,
    watch_timeout: Duration,
    rng: fastrand::Rng,
    /// The last version that went into the queue.
    version: Option<String>,
    /// The server cannot list from `version`.
    version_refused: bool,
    listed_at: Option<Duration>,
    phase: MachineState,
    failures: u32,
    last_retry: Duration,
    /// How many lists in a row timed out. Each doubles the patience, so that a slow server syncs in the end.
    silent_lists: u32,
    /// The last list was cut off, so the next is read in small pages.
    list_was_cut: bool,
    /// The last list had no version to watch from.
    lacks_versions: bool,
    doubt: Doubt,
}

/// Whether the server may have been restored from a backup while we did not hear it. The next watch has to check.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Doubt {
    None,
    /// A watch ended badly, but the server was out of reach for a moment at most.
    Slight,
    /// It was out of reach, or we were not listening, for long enough that a restore fits in.
    Serious,
}

enum MachineState {
    Streaming,
    Listing { continued: bool, newest: bool },
    Watching { since: Duration, heard: bool },
}

impl Machine {
    pub fn new(mode: ListMode, watch_timeout: Duration) -> Self {
        Self {
            mode,
            watch_timeout,
            rng: fastrand::Rng::new(),
            version: None,
            version_refused: false,
            listed_at: None,
            phase: MachineState::Streaming,
            failures: 0,
            last_retry: Duration::ZERO,
            silent_lists: 0,
            list_was_cut: false,
            lacks_versions: false,
            doubt: Doubt::None,
        }
    }

    pub fn start(&mut self) -> Plan {
        self.read_all(Duration::ZERO, Reason::Start)
    }

    fn is_watching(&self) -> bool {
        matches!(self.phase, MachineState::Watching { .. })
    }

    /// When to give up on a request that was made at `asked` and last sent something at `heard`.
    pub fn deadline(&self, request: &Request, asked: Duration, heard: Duration) -> Duration {
        let grace = GRACE.min(self.watch_timeout);
        match request {
            Request::Stream { .. } if !self.is_watching() => heard + STREAM_SILENCE,
            Request::Stream { timeout, .. } | Request::Watch { timeout, .. } => heard.max(asked + *timeout) + grace,
            Request::List { .. } | Request::PatientList => {
                heard + (self.watch_timeout + grace) * (1 << self.silent_lists.min(4))
            }
        }
    }

    /// A page came, and names another.
    pub fn continued(&mut self, page: String) -> Plan {
        self.phase = MachineState::Listing { continued: true, newest: false };
        let request = Request::List { version: None, limit: Some(PAGE), page: Some(page) };
        Plan { wait: Duration::ZERO, request, reason: Reason::NextPage }
    }

    /// A complete list went into the queue. A streaming one carries on as the watch.
    pub fn listed(&mut self, now: Duration, version: String) {
        self.lacks_versions = version.is_empty();
        self.version = Some(version).filter(|version| !version.is_empty());
        self.list_was_cut = false;
        self.doubt = Doubt::None;
        self.version_refused = false;
        self.silent_lists = 0;
        self.listed_at = Some(now);
        self.phase = MachineState::Watching { since: now, heard: false };
    }

    /// An event or a bookmark went into the queue.
    pub fn advanced(&mut self, version: &str) {
        if !version.is_empty() && !self.lacks_versions {
            version.clone_into(self.version.get_or_insert_default());
        }
        if let MachineState::Watching { heard, .. } = &mut self.phase {
            *heard = true;
        }
    }

    /// The server has accepted a watch, and passed any check that came with it.
    pub fn accepted(&mut self) {
        self.doubt = Doubt::None;
    }

    /// What the next watch has to check, for the intake to fill in.
    pub fn history_to_check(&self) -> Option<KnownHistory> {
        let fingerprint = (self.doubt == Doubt::Serious).then(Fingerprint::default);
        (self.doubt > Doubt::None).then_some(KnownHistory { landmarks: Vec::new(), fingerprint })
    }

    /// We have not been listening for seconds, as when a laptop sleeps.
    pub fn was_absent(&mut self) {
        self.doubt = Doubt::Serious;
    }

    pub fn watch(&mut self, now: Duration, wait: Duration, reason: Reason) -> Plan {
        self.phase = MachineState::Watching { since: now + wait, heard: false };
        let version = self.version.clone().unwrap_or_default();

        let request = Request::Watch { version, timeout: self.timeout(), history: self.history_to_check() };
        Plan { wait, request, reason }
    }

    /// The request ended without a complete list, or the watch ended. No failure means a clean close.
    pub fn ended(&mut self, now: Duration, failure: Option<&Failure>) -> Plan {
        use FailureKind::{Cut, Silent, TooLarge};
        let kind = failure.map(|failure| failure.kind);
        let reason = kind.map_or(Reason::WatchClosed, Reason::Failed);
        let bad_version = kind.is_some_and(FailureKind::refuses_version);
        match self.phase {
            MachineState::Streaming => {
                self.version_refused |= bad_version;
                self.list(failure.and_then(retry_after).unwrap_or_default(), Reason::StreamFailed)
            }
            MachineState::Listing { .. } if kind == Some(Cut) || self.list_was_cut => {
                self.list_was_cut = true;
                self.silent_lists += u32::from(kind == Some(Silent));
                self.phase = MachineState::Listing { continued: false, newest: true };
                Plan { wait: self.back_off(now, failure), request: Request::PatientList, reason }
            }
            // In one piece, because a second token would expire as the first did.
            MachineState::Listing { continued: true, .. } if bad_version => {
                self.phase = MachineState::Listing { continued: false, newest: true };
                let request = Request::List { version: None, limit: None, page: None };
                Plan { wait: Duration::ZERO, request, reason: Reason::TokenExpired }
            }
            MachineState::Listing { newest: false, .. } if bad_version => {
                self.version_refused = true;
                self.list(Duration::ZERO, reason)
            }
            MachineState::Listing { .. } => {
                self.silent_lists += u32::from(kind == Some(Silent));
                let wait = self.back_off(now, failure);
                self.read_all(wait, reason)
            }
            MachineState::Watching { .. } if self.lacks_versions || kind.is_some_and(FailureKind::calls_for_relist) => {
                self.version_refused = kind == Some(TooLarge);
                let too_soon = self.listed_at.is_some_and(|at| now < at + RELIST_PAUSE);
                let wait = if too_soon { self.back_off(now, failure) } else { Duration::ZERO };
                self.read_all(wait, reason)
            }
            MachineState::Watching { since, heard } => {
                let routine = matches!(kind, None | Some(Cut | Silent)) && (heard || now >= since + SHORT_WATCH);
                let wait = if routine { Duration::ZERO } else { self.back_off(now, failure) };
                // An end that is read late, as behind a paused queue, says nothing of the time since.
                let is_late = now > since + self.watch_timeout + GRACE;
                let was_out_of_reach = kind.is_some_and(|kind| !matches!(kind, Cut | FailureKind::Throttled));
                self.doubt = self.doubt.max(match () {
                    () if is_late || was_out_of_reach => Doubt::Serious,
                    () if kind.is_some() || !heard => Doubt::Slight,
                    () => Doubt::None,
                });
                self.watch(now, wait, reason)
            }
        }
    }

    fn read_all(&mut self, wait: Duration, reason: Reason) -> Plan {
        if self.mode == ListMode::List {
            return self.list(wait, reason);
        }
        self.phase = MachineState::Streaming;
        let version = self.version.clone().filter(|_| !self.version_refused);
        Plan { wait, request: Request::Stream { version, timeout: self.timeout() }, reason }
    }

    fn list(&mut self, wait: Duration, reason: Reason) -> Plan {
        let (version, limit) = match &self.version {
            _ if self.version_refused => (None, Some(PAGE)),
            None => (Some("0".to_owned()), Some(PAGE)),
            // With a limit, the server would take the version as exact, and read it from etcd.
            Some(version) => (Some(version.clone()), None),
        };
        self.phase = MachineState::Listing { continued: false, newest: version.is_none() };
        Plan { wait, request: Request::List { version, limit, page: None }, reason }
    }

    /// Whole seconds, spread so that watches which began together do not end together.
    fn timeout(&mut self) -> Duration {
        let most = self.watch_timeout.as_secs().max(1);
        Duration::from_secs(self.rng.u64(most - most / 4..=most))
    }

    fn back_off(&mut self, now: Duration, failure: Option<&Failure>) -> Duration {
        if now >= self.last_retry + HEALTHY_AFTER {
            self.failures = 0;
        }
        let gone = failure.is_some_and(|failure| failure.kind == FailureKind::NotServed);
        let base =
            (FIRST_BACKOFF * (1 << self.failures.min(6))).max(if gone { NOT_SERVED_BACKOFF } else { FIRST_BACKOFF });
        let jittered = base.min(LONGEST_BACKOFF).mul_f64(1.0 + self.rng.f64() / 4.0);
        let wait = jittered.max(failure.and_then(retry_after).unwrap_or_default());
        self.failures += 1;
        self.last_retry = now + wait;
        wait
    }
}

fn retry_after(failure: &Failure) -> Option<Duration> {
    // A too-large version comes with one, but the next request asks for no version.
    failure.retry_after.filter(|_| failure.kind != FailureKind::TooLarge).map(|wait| wait.min(LONGEST_RETRY_AFTER))
}
