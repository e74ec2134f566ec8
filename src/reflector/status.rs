//! What a reflector says about itself.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::WatchError;
use crate::Object;
use crate::meter::{Flow, Meter};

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

/// One list or watch in a reflector's history. Repeats of it are counted, not listed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Attempt {
    /// When the last of them began.
    pub at: Duration,
    /// `list`, `relist`, `watch` or `resume`.
    pub action: String,
    /// Why it was made.
    pub reason: String,
    /// How many there were in a row.
    pub times: u64,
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
    pub listed: usize,
    /// The size of that list, if the server said.
    pub expected: Option<usize>,
    /// The version that a watch would resume from.
    pub version: String,
    /// Watch events, without bookmarks.
    pub events: Flow,
    /// Complete lists after the first.
    pub relists: Flow,
    /// Watches after the first that followed a list.
    pub resumes: u64,
    /// Objects that were left out.
    pub skipped: u64,
    /// Why the last of them was.
    pub last_skipped: Option<String>,
    /// The real time spent on parsing, transforming and compressing.
    pub busy: Duration,
    /// Recent lists and watches, oldest first.
    pub history: Vec<Attempt>,
}

pub(crate) struct Status {
    /// The fields that do not depend on the time of asking.
    pub(super) stats: ReflectorStats,
    /// The list under way.
    pub arriving: Vec<Object>,
    pub(super) heard_at: Option<Duration>,
    pub(super) retry_at: Duration,
    pub(super) renewing_since: Option<Duration>,
    pub(super) events: Meter,
    pub(super) relists: Meter,
    history: VecDeque<Attempt>,
}

impl Status {
    pub fn new(now: Duration) -> Self {
        Self {
            stats: ReflectorStats::default(),
            arriving: Vec::new(),
            heard_at: None,
            retry_at: now,
            renewing_since: None,
            events: Meter::new(now),
            relists: Meter::new(now),
            history: VecDeque::new(),
        }
    }

    pub fn error(&self) -> Option<WatchError> {
        self.stats.error.clone()
    }

    pub fn stop(&mut self) {
        (self.stats.state, self.renewing_since, self.arriving) = (ReflectorState::Stopped, None, Vec::new());
    }

    pub(super) fn note(&mut self, at: Duration, action: &str, reason: &str) {
        let repeated = self.history.pop_back_if(|last| last.action == action && last.reason == reason);
        let times = repeated.map_or(1, |last| last.times + 1);
        if self.history.len() == HISTORY {
            self.history.pop_front();
        }
        self.history.push_back(Attempt { at, action: action.to_owned(), reason: reason.to_owned(), times });
    }

    pub fn stats(&mut self, now: Duration) -> ReflectorStats {
        let renewing = self.renewing_since.is_some_and(|since| now < since + RENEWAL);
        ReflectorStats {
            state: if renewing { ReflectorState::Watching } else { self.stats.state },
            retry_in: (self.stats.state == ReflectorState::BackingOff).then(|| self.retry_at.saturating_sub(now)),
            heard: self.heard_at.map(|at| now.saturating_sub(at)),
            listed: self.arriving.len(),
            events: self.events.flow(now),
            relists: self.relists.flow(now),
            history: self.history.iter().cloned().collect(),
            ..self.stats.clone()
        }
    }
}
