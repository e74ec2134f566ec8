//! What an informer's entrance says about itself.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::attempt::{Action, Attempt, Reason};
use crate::cluster::WatchError;
use crate::object::Object;
use crate::support::meter::{Flow, Meter};

const HISTORY: usize = 50;
/// A watch that is being renewed still counts as watching for this long.
const RENEWAL: Duration = Duration::from_secs(2);

/// What a reflector is doing. Only [`Watching`](Self::Watching) keeps a cache current.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ReflectorState {
    /// Reading the whole collection.
    Listing,
    /// Waiting for the server to accept a watch.
    Connecting,
    /// Receiving changes.
    Watching,
    /// Not reading, because the queue is full.
    HeldBack,
    /// Waiting to try again.
    BackingOff,
    /// Not started, or stopped.
    #[default]
    #[serde(other)]
    Stopped,
}

/// The state of a reflector.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ReflectorStats {
    /// What it is doing.
    pub state: ReflectorState,
    /// The failure that it has not yet recovered from.
    pub error: Option<WatchError>,
    /// While backing off, the time until the next try.
    pub retry_in: Option<Duration>,
    /// How long ago the server last sent something that was not an error.
    pub heard: Option<Duration>,
    /// The objects that the list under way has brought.
    pub listed: Option<usize>,
    /// The size of that list, if the server said.
    pub expected: Option<usize>,
    /// The version that a watch would resume from.
    pub version: String,
    /// Watch events, without bookmarks.
    pub events: Flow,
    /// Complete lists after the first.
    pub relists: Flow,
    /// Watches after the first that followed a list.
    pub resumes: Option<u64>,
    /// Objects that were left out.
    pub skipped: Option<u64>,
    /// Why the last of them was.
    pub last_skipped: Option<String>,
    /// The real time spent on parsing, transforming and compressing.
    pub busy: Option<Duration>,
    /// Recent lists and watches, oldest first.
    pub history: Option<Vec<Attempt>>,
    /// Where there is no history, for how long it has been seen to try in vain to get a watch.
    pub without_watch: Option<Duration>,
    /// How many complete lists it was seen to make in that time.
    pub lists_in_vain: u32,
}

pub(crate) struct Status {
    /// The fields that do not depend on the time of asking.
    stats: ReflectorStats,
    /// The list under way.
    pub arriving: Vec<Object>,
    pub(super) heard_at: Option<Duration>,
    retry_at: Option<Duration>,
    /// Since when a healthy watch is being renewed.
    renewing_since: Option<Duration>,
    events: Meter,
    relists: Meter,
    history: VecDeque<Attempt>,
    resumes: u64,
    skipped: u64,
    busy: Duration,
}

impl Status {
    pub fn new(now: Duration) -> Self {
        Self {
            stats: ReflectorStats::default(),
            arriving: Vec::new(),
            heard_at: None,
            retry_at: None,
            renewing_since: None,
            events: Meter::new(now),
            relists: Meter::new(now),
            history: VecDeque::new(),
            resumes: 0,
            skipped: 0,
            busy: Duration::ZERO,
        }
    }

    pub fn error(&self) -> Option<WatchError> {
        self.stats.error.clone()
    }

    pub fn stop(&mut self) {
        self.end(None);
        self.stats.state = ReflectorState::Stopped;
        self.retry_at = None;
    }

    /// Returns the state before.
    pub(super) fn enter(&mut self, state: ReflectorState) -> ReflectorState {
        std::mem::replace(&mut self.stats.state, state)
    }

    pub(super) fn begin(&mut self, now: Duration, action: Action, reason: Reason) {
        if reason == Reason::Start {
            self.stats.error = None;
        }
        self.stats.state = match action {
            Action::List | Action::Relist => ReflectorState::Listing,
            Action::Watch | Action::Resume => ReflectorState::Connecting,
        };
        self.retry_at = None;
        self.renewing_since = (action == Action::Resume && self.stats.error.is_none()).then_some(now);
        self.resumes += u64::from(action == Action::Resume);

        let repeated = self.history.pop_back_if(|last| (last.action, last.reason) == (action, reason));
        let times = repeated.map_or(1, |last| last.times + 1);
        if self.history.len() == HISTORY {
            self.history.pop_front();
        }

        self.history.push_back(Attempt { at: now, action, reason, times });
    }

    pub(super) fn now_watching(&mut self) {
        self.stats.state = ReflectorState::Watching;
        self.stats.error = None;
        self.renewing_since = None;
    }

    /// An event or a bookmark came.
    pub(super) fn advanced(&mut self, now: Duration, version: &str, is_event: bool) {
        self.events.add(now, is_event.into());
        version.clone_into(&mut self.stats.version);
    }

    pub(super) fn skipped(&mut self, why: &WatchError) {
        self.skipped += 1;
        self.stats.last_skipped = Some(why.to_string());
    }

    pub(super) fn worked(&mut self, time: Duration) {
        self.busy += time;
    }

    /// A page ended, and the server may have said how many objects remain.
    pub(super) fn expect_more(&mut self, remaining: Option<u64>) {
        self.stats.expected = remaining.map(|more| self.arriving.len().saturating_add(more as usize));
    }

    /// Returns the list's objects.
    pub(super) fn complete_list(&mut self, now: Duration, version: &str, is_relist: bool) -> Vec<Object> {
        self.relists.add(now, is_relist.into());
        version.clone_into(&mut self.stats.version);
        self.stats.expected = None;
        self.stats.error = None;
        std::mem::take(&mut self.arriving)
    }

    /// An answer ended. It returns what had come of an unfinished list.
    pub(super) fn end(&mut self, error: Option<WatchError>) -> Vec<Object> {
        if error.is_some() {
            self.stats.error = error;
        }
        self.stats.expected = None;
        self.renewing_since = None;
        std::mem::take(&mut self.arriving)
    }

    pub(super) fn back_off(&mut self, until: Option<Duration>) {
        self.stats.state = ReflectorState::BackingOff;
        self.retry_at = until;
    }

    pub fn stats(&mut self, now: Duration) -> ReflectorStats {
        let renewing = self.renewing_since.is_some_and(|since| now < since + RENEWAL);
        ReflectorStats {
            state: if renewing { ReflectorState::Watching } else { self.stats.state },
            retry_in: self.retry_at.map(|at| at.saturating_sub(now)),
            heard: self.heard_at.map(|at| now.saturating_sub(at)),
            listed: Some(self.arriving.len()),
            resumes: Some(self.resumes),
            skipped: Some(self.skipped),
            busy: Some(self.busy),
            events: self.events.flow(now),
            relists: self.relists.flow(now),
            history: Some(self.history.iter().cloned().collect()),
            ..self.stats.clone()
        }
    }
}
