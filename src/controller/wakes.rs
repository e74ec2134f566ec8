//! What has put each key on a controller's workqueue lately.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::object::Key;
use crate::support::meter::Meter;

const WAKES_A_KEY: usize = 6;
/// Between this many keys and twice as many are remembered.
const MOST_KEYS: usize = 2048;

/// Why a key was put on a workqueue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "`words` describes each")]
pub enum WakeCause {
    OwnChange,
    OwnedObject,
    MapFunction,
    FirstList,
    Resync,
    Timer,
    Retry,
    Outside,
    Unknown,
}

/// How often one cause has woken a controller's keys in the last minute.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WakeCount {
    /// The cause.
    pub cause: WakeCause,
    /// The informer whose event it was.
    pub informer: Option<String>,
    /// How often.
    pub wakes: u64,
}

/// One time that a key was put on a workqueue. Several can lead to one reconcile.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Wake {
    pub at: Duration,
    pub cause: WakeCause,
    pub informer: Option<Arc<str>>,
    /// The name of the map function.
    pub function: Option<Arc<str>>,
    pub event: Option<WakingEvent>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct WakingEvent {
    /// Such as `update`.
    pub label: Cow<'static, str>,
    pub object: Key,
    pub version: Option<u64>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct WakeLog {
    /// Oldest first. When `recent` is full, it takes the place of `older`.
    recent: HashMap<Key, Vec<Wake>>,
    older: HashMap<Key, Vec<Wake>>,
    counts: Vec<(WakeCause, Option<Arc<str>>, Meter)>,
}

impl WakeCause {
    /// Such as "its own timer", which is said of a key.
    pub fn words(self) -> &'static str {
        match self {
            Self::OwnChange => "a change to the object",
            Self::OwnedObject => "an owned object",
            Self::MapFunction => "a map function",
            Self::FirstList => "the first list",
            Self::Resync => "a resync",
            Self::Timer => "its own timer",
            Self::Retry => "a retry",
            Self::Outside => "a trigger from outside the cluster",
            Self::Unknown => "unknown",
        }
    }
}

impl Wake {
    /// One that no informer has a part in.
    pub fn new(at: Duration, cause: WakeCause) -> Self {
        Self { at, cause, informer: None, function: None, event: None }
    }
}

impl WakeLog {
    pub fn add(&mut self, key: Key, wake: Wake) {
        self.count(&wake, 1);
        if self.recent.len() >= MOST_KEYS && !self.recent.contains_key(&key) {
            self.older = std::mem::take(&mut self.recent);
        }
        let wakes = self.recent.entry(key).or_insert_with_key(|key| self.older.remove(key).unwrap_or_default());
        wakes.insert(wakes.partition_point(|other| other.at <= wake.at), wake);
        wakes.drain(..wakes.len().saturating_sub(WAKES_A_KEY));
    }

    /// Counts wakes without entering them for a key.
    pub fn count(&mut self, wake: &Wake, times: u64) {
        let known =
            self.counts.iter().position(|(cause, informer, _)| (*cause, informer) == (wake.cause, &wake.informer));
        let at = known.unwrap_or_else(|| {
            self.counts.push((wake.cause, wake.informer.clone(), Meter::new(wake.at)));
            self.counts.len() - 1
        });
        self.counts[at].2.add(wake.at, times);
    }

    /// Oldest first.
    pub fn of(&self, key: &str) -> &[Wake] {
        self.recent.get(key).or_else(|| self.older.get(key)).map_or(&[], Vec::as_slice)
    }

    /// In the order of their names.
    pub fn keys(&self) -> Vec<Key> {
        let mut keys: Vec<Key> = self.recent.keys().chain(self.older.keys()).cloned().collect();
        keys.sort_unstable();
        keys
    }

    /// The most frequent first.
    pub fn summary(&mut self, now: Duration) -> Vec<WakeCount> {
        let count = |(cause, informer, meter): &mut (WakeCause, Option<Arc<str>>, Meter)| WakeCount {
            cause: *cause,
            informer: informer.as_deref().map(str::to_owned),
            wakes: meter.in_the_last_minute(now),
        };
        let mut all: Vec<WakeCount> = self.counts.iter_mut().map(count).filter(|count| count.wakes > 0).collect();
        all.sort_by_key(|count| (std::cmp::Reverse(count.wakes), count.cause));
        all
    }
}
