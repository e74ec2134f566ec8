//! What a listener says about itself. What a source does not know is `None`.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::backlog::Policy;
use crate::support::meter::{Flow, Percentiles};
use crate::support::stack::GoStack;
use crate::support::time_profile::TimeProfile;

/// The state of one listener.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ListenerStats {
    /// Its name.
    pub name: String,
    /// Its backlog policy.
    pub policy: Option<Policy>,
    /// For a Go handler, the file and the line of its function.
    pub position: Option<String>,
    /// The backlog at which the policy sets in.
    pub limit: Option<usize>,
    /// How many notifications wait.
    pub backlog: usize,
    /// How many of them are initial adds.
    pub initial: usize,
    /// The backlog without initial adds, at the end of each of the last seconds.
    pub trend: Vec<u64>,
    /// The age of the first one that waits.
    pub oldest: Option<Duration>,
    /// Whether that one was there before we began to look, and so is older than `oldest` says.
    pub oldest_is_older: bool,
    /// About how many bytes the waiting objects take.
    pub backlog_bytes: Option<usize>,
    /// Whether a `buffer` is past its limit, and keeps only the latest state of each key.
    pub overflowed: bool,
    /// How many events were merged away.
    pub coalesced: Option<u64>,
    /// The events that came. Initial adds are in the total, and not in the rate.
    pub received: Flow,
    /// The events that the handler finished, or panicked on.
    pub handled: Flow,
    /// How long the handler took.
    pub handler_time: Option<Percentiles>,
    /// How long real changes waited in the backlog.
    pub wait: Option<Percentiles>,
    /// The event that the handler is working on.
    pub in_hand: Option<InHand>,
    /// Where the handler is, if it is at work and its stack can be read.
    pub stack: Option<GoStack>,
    /// Where its time has gone lately, if its stacks are sampled.
    #[serde(skip)]
    pub profile: Option<Arc<TimeProfile>>,
    /// How long an event takes by those samples, where `handler_time` is not measured.
    pub time_per_event: Option<Duration>,
    /// The handler's panics.
    pub panics: Flow,
    /// The key and the message of the last one.
    pub last_panic: Option<String>,
    /// Whether the handler has finished every initial add.
    pub synced: bool,
    /// Whether it was paused.
    pub paused: bool,
    /// Its resync timer.
    pub resync: ResyncStats,
    /// For a model, its definition.
    pub model: Option<String>,
    /// For a model with a filter, how many events it dropped.
    pub filtered: Option<u64>,
}

impl ListenerStats {
    /// Its name, marked if it is a model.
    pub fn label(&self) -> String {
        labelled(&self.name, self.model.is_some())
    }
}

/// Work that has begun.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct InHand {
    /// The object's key.
    pub key: Option<String>,
    /// How long ago it began.
    pub elapsed: Duration,
}

/// One listener's resync timer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ResyncStats {
    /// The period; none if resync is off.
    pub period: Option<Duration>,
    /// The time until the next one.
    pub next: Option<Duration>,
    /// How many there were.
    pub count: Option<u64>,
    /// How many objects the last one replayed.
    pub last_size: Option<usize>,
    /// How long the last one that finished took, from falling due until the handler was through with it.
    pub last_took: Option<Duration>,
    /// The age of the oldest one that has not finished.
    pub running: Option<Duration>,
}

pub(crate) fn labelled(name: &str, is_model: bool) -> String {
    format!("{name}{}", if is_model { " (model)" } else { "" })
}
