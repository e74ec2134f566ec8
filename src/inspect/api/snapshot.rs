//! All that a source says about itself at one moment.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::capabilities::Capabilities;
use super::finding::Finding;
use super::updates::{Budget, UpdateMix};
use crate::controller::{ControllerStats, ManagerStats};
use crate::informer::{EventCounts, ListenerStats};
use crate::intake::{ReflectorState, ReflectorStats};
use crate::object::Scope;
use crate::queue::QueueStats;
use crate::store::StoreStats;
use crate::support::time_profile::TimeProfile;

/// The counters and rates of a source.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Snapshot {
    /// The reading of the source's clock. Every `at` in it is on that clock.
    pub now: Duration,
    /// The date of that reading, as the time since 1970.
    pub date: Duration,
    /// What the source can tell and do.
    #[serde(flatten)]
    pub capabilities: Capabilities,
    /// Its informers.
    pub informers: Vec<InformerSnapshot>,
    /// Its controllers.
    pub controllers: Vec<ControllerStats>,
    /// Their managers. A model has none.
    pub managers: Vec<ManagerStats>,
    /// For a Go program, what it shows beside informers and controllers.
    pub process: Option<super::ProcessStats>,
    /// What is wrong. A cause comes before what it explains, and the order of the rest is always the same.
    pub findings: Vec<Finding>,
    /// The last findings that have cleared, newest first, each as it last stood.
    pub cleared: Vec<Finding>,
    /// What was cut off, left out or not understood, in sentences.
    pub notes: Vec<String>,
    /// If this is the last that was seen of a program, what happened after it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ending: Option<String>,
}

/// The stages of one informer. What a source does not know is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct InformerSnapshot {
    /// Its name, by which queries and commands address it.
    pub name: String,
    /// What it lists and watches.
    pub scope: Scope,
    /// Whether its first list is in the cache.
    pub synced: bool,
    /// Whether it has a transform.
    pub transforms: bool,
    /// Whether its objects are Secrets, or have had Secrets inside.
    pub holds_secrets: bool,
    /// The reflector.
    pub reflector: ReflectorStats,
    /// The delta queue.
    pub queue: QueueStats,
    /// The cache.
    pub store: StoreStats,
    /// What the listeners were told.
    pub events: Option<EventCounts>,
    /// What the last minute's updates changed.
    pub updates: Option<UpdateMix>,
    /// How long a handler may take; none if nothing happened in the last minute.
    pub budget: Option<Budget>,
    /// The listeners.
    pub listeners: Vec<ListenerStats>,
    /// The type in which the program holds its objects, if it holds them decoded, such as `*v1.Pod`.
    pub held_as: Option<String>,
    /// Where `scope` could be read only in part, what is known of it in words.
    pub scope_in_words: Option<String>,
    /// Whether it may have selectors that `scope` lacks.
    pub has_unknown_selectors: bool,
    /// Whether its one handler is called straight from the delta queue.
    pub is_unshared: bool,
    /// If it is in another process, whether its type is watched in the cluster too. Its updates, events and budget are
    /// then the cluster's.
    pub sees_cluster: bool,
    /// Whether its process is stopped or frozen.
    pub is_halted: bool,
    /// Whether its source has gone, so that this is the last that was seen of it.
    pub is_disconnected: bool,
    /// How many listeners it has beyond `listeners`, which are those with the longest backlogs.
    pub more_listeners: usize,
    /// In a Go program, the function that has started it, or the workers that have.
    pub started_by: Option<String>,
    /// In a Go program, for how long it has been seen to be synced.
    #[serde(skip)]
    pub(crate) synced_for: Option<Duration>,
    /// Whether it is a Go reflector that writes straight to a store, and has no queue and no listeners.
    pub is_a_lone_reflector: bool,
    /// Where the time of its own goroutines has gone lately, if their stacks are sampled. They run its index functions
    /// and its transform.
    #[serde(skip)]
    pub profile: Option<Arc<TimeProfile>>,
}

impl Snapshot {
    /// Every profile, each with what it is of: `controller`, `listener` or `informer`, and a name.
    pub fn profiles(&self) -> Vec<(&'static str, String, &TimeProfile)> {
        let mut all: Vec<_> =
            self.controllers.iter().map(|one| ("controller", one.name.clone(), &one.profile)).collect();
        for informer in &self.informers {
            all.push(("informer", informer.name.clone(), &informer.profile));
            let name = |listener: &ListenerStats| format!("{} of {}", listener.name, informer.name);
            all.extend(informer.listeners.iter().map(|one| ("listener", name(one), &one.profile)));
        }
        if let Some(process) = &self.process {
            all.extend(process.handlers.iter().flatten().map(|one| ("listener", one.function.clone(), &one.profile)));
            all.extend(process.other_workers.iter().map(|one| ("controller", one.function.clone(), &one.profile)));
        }
        all.into_iter().filter_map(|(kind, name, profile)| Some((kind, name, profile.as_deref()?))).collect()
    }

    /// After its source has gone, nothing in it is live. The last rates stay, as evidence.
    pub fn disconnect(&mut self) {
        self.informers.iter_mut().for_each(|informer| informer.is_disconnected = true);
    }

    /// The informer of this name.
    pub fn informer(&self, name: &str) -> Option<&InformerSnapshot> {
        self.informers.iter().find(|informer| informer.name == name)
    }
}

impl InformerSnapshot {
    /// Whether the cache follows the server: it has synced, the watch is up, and the queue runs and is under 5 s behind.
    pub fn is_live(&self) -> bool {
        let flowing = !self.queue.paused && self.queue.oldest.is_none_or(|lag| lag < Duration::from_secs(5));
        self.synced
            && flowing
            && !self.is_halted
            && !self.is_disconnected
            && self.reflector.state == ReflectorState::Watching
    }

    /// The `apiVersion` of its objects.
    pub fn api_version(&self) -> Option<String> {
        let resource = &self.scope.resource;
        (!resource.version.is_empty()).then(|| resource.api_version())
    }

    /// The listener of this name.
    pub fn listener(&self, name: &str) -> Option<&ListenerStats> {
        self.listeners.iter().find(|listener| listener.name == name)
    }
}
