//! What controllers and their managers say about themselves.

use super::signs::QueueSigns;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::wakes::{WakeCause, WakeCount};
use crate::informer::{InHand, labelled};
use crate::support::display_in_lower_case;
use crate::support::meter::{Flow, Percentiles};
use crate::support::time_profile::TimeProfile;

/// The state of one controller. What a source cannot know is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ControllerStats {
    /// Its name.
    pub name: String,
    /// For a model, its definition.
    pub model: Option<String>,
    /// What wakes it, the primary type first.
    pub triggers: Vec<TriggerStats>,
    /// How many keys wait.
    pub depth: Option<usize>,
    /// The depth at the end of each of the last seconds.
    pub trend: Vec<u64>,
    /// How long the first key has waited.
    pub oldest: Option<Duration>,
    /// The keys that are passed over for those of a higher priority.
    pub starved: Option<StarvedKeys>,
    /// How many keys are in backoff, or otherwise delayed.
    pub delayed: Option<usize>,
    /// How many of those wait for a retry after a failure. The others wait for a timer.
    pub backing_off: Option<usize>,
    /// How many workers it has.
    pub workers: Option<usize>,
    /// How many keys are in work.
    pub in_work: Option<usize>,
    /// In a Go program's memory, the share of the last looks at which a key was in work.
    pub busy: Option<f64>,
    /// The one that has been in work longest.
    pub longest: Option<InHand>,
    /// The adds of a key that was not waiting, as client-go counts them.
    pub adds: Flow,
    /// The adds of a key that was waiting already.
    pub folded: Option<u64>,
    /// The adds with a backoff or a delay, as client-go counts them.
    pub retries: Flow,
    /// The reconciles that ended, in any way.
    pub reconciles: Flow,
    /// Those that failed or panicked.
    pub errors: Flow,
    /// Those that failed with the server's 409 Conflict.
    pub conflicts: Flow,
    /// In a Go program's memory, the failures in a row of all keys together, as its rate limiter counts them.
    pub open_failures: Option<u64>,
    /// The key that has failed most often in a row.
    pub failing: Option<FailingKey>,
    /// Up to 10 keys that are failing, that one first.
    pub failing_keys: Vec<FailingKey>,
    /// What has woken its keys in the last minute, the most frequent cause first.
    pub wakes: Option<Vec<WakeCount>>,
    /// Whether those causes are inferred, and not recorded.
    pub infers_wakes: bool,
    /// Where its workers' time has gone lately, if their stacks are sampled.
    #[serde(skip)]
    pub profile: Option<Arc<TimeProfile>>,
    /// How long a key takes by those samples.
    pub time_per_key: Option<Duration>,
    /// How long keys waited.
    pub wait: Option<Percentiles>,
    /// How long reconciles took.
    pub work: Option<Percentiles>,
    #[serde(skip)]
    pub(crate) signs: QueueSigns,
}

impl ControllerStats {
    /// Its name, marked if it is a model.
    pub fn label(&self) -> String {
        labelled(&self.name, self.model.is_some())
    }

    /// The informer of its primary type, if the source tells.
    pub fn primary(&self) -> Option<&str> {
        let first = self.triggers.first().filter(|first| first.role.is_some() || self.triggers.len() == 1);
        first.map(|primary| primary.informer.as_str())
    }
}

/// One type that wakes a controller.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TriggerStats {
    /// The informer's name.
    pub informer: String,
    /// The name of the controller's listener there.
    pub listener: String,
    /// How its events become keys.
    pub role: Option<TriggerRole>,
    /// The events that it heard.
    pub events: Option<u64>,
    /// Those that the predicate dropped.
    pub dropped: Option<u64>,
    /// The keys that the others put on the workqueue.
    pub keys: Option<u64>,
}

/// Keys of the lowest priority, of which none has been taken for seconds while other keys were.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct StarvedKeys {
    /// How many there are.
    pub keys: usize,
    /// Their priority.
    pub priority: i64,
    /// For how long they have been seen to stand still.
    pub waited: Duration,
    /// How many reconciles ended in that time.
    pub passed_by: u64,
}

/// A key whose last reconcile failed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct FailingKey {
    /// The key.
    pub key: String,
    /// How often in a row.
    pub failures: u32,
    /// The last error, in words. A Go workqueue keeps none, so there it is empty.
    pub error: String,
    /// The time until it is tried again, if it waits for that.
    pub next_try: Option<Duration>,
}

/// The state of a manager.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ManagerStats {
    /// The phases that it has begun, in order.
    pub phases: Vec<Phase>,
    /// The controllers that are enabled.
    pub enabled: Vec<String>,
    /// Those that are not.
    pub disabled: Vec<String>,
    /// With leader election, the Lease's name.
    pub lease: Option<String>,
    /// With leader election, who holds the lease, as last seen.
    pub leader: Option<String>,
    /// With leader election, whether that is this one.
    pub leading: Option<bool>,
}

/// How a type's events become a controller's keys.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TriggerRole {
    /// Each object's own key.
    Primary,
    /// The key of its owner.
    Owned,
    /// Whatever a function gives.
    Watched,
}

/// The phases of a manager, in their order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "`Manager` describes them")]
pub enum PhaseKind {
    #[default]
    Register,
    Elect,
    Build,
    Informers,
    Sync,
    Start,
    Run,
    Stop,
    Stopped,
}

impl TriggerRole {
    /// What a change of such a type is to the keys that it wakes.
    pub fn cause(self) -> WakeCause {
        match self {
            Self::Primary => WakeCause::OwnChange,
            Self::Owned => WakeCause::OwnedObject,
            Self::Watched => WakeCause::MapFunction,
        }
    }
}

display_in_lower_case!(TriggerRole, PhaseKind);

/// One phase of a manager.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Phase {
    /// Which it is.
    pub name: PhaseKind,
    /// When it began.
    pub at: Duration,
}
