//! One informer's figures, from survey to survey.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use kinformer_go_informers::Timestamp;

use kinformer_go_informers::survey::{Fifo, Holding, InformerState};
use serde::{Deserialize, Serialize};

use super::listener::FollowedListener;
use super::news::{Arrivals, News, Witness};
use super::reflector::FollowedReflector;
use super::samples::{NewSamples, SampleWindow};
use super::trail::{Ages, Trail};
use super::weights::Weighing;
use crate::inspect::api::InformerSnapshot;
use crate::intake::ReflectorStats;
use crate::object::{ResourceType, Scope};
use crate::queue::{QueueKind, QueueStats};
use crate::store::{IndexStats, StoreStats};
use crate::support::meter::Gauge;
use crate::support::time_profile::TimeProfile;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FollowedInformer {
    pub id: u64,
    pub weighing: Option<Weighing>,
    /// That of its reflector, at the last survey.
    pub version: String,
    pub feeds_a_queue: bool,
    #[serde(default)]
    synced_since: Option<Duration>,
    samples: SampleWindow,
    arrivals: Arrivals,
    queue: Trail,
    queue_trend: Gauge,
    reflector: FollowedReflector,
    listeners: HashMap<String, FollowedListener>,
}

/// When the things that wait in an informer were first seen.
pub(super) struct LineAges {
    pub is_unshared: bool,
    pub queue: Ages,
    /// By listener.
    pub backlogs: HashMap<String, Ages>,
}

impl FollowedInformer {
    pub fn new(id: u64, now: Duration) -> Self {
        Self {
            id,
            weighing: None,
            version: String::new(),
            feeds_a_queue: false,
            synced_since: None,
            samples: SampleWindow::default(),
            arrivals: Arrivals::default(),
            queue: Trail::default(),
            queue_trend: Gauge::new(now),
            reflector: FollowedReflector::default(),
            listeners: HashMap::new(),
        }
    }

    pub fn weighed_as(self, weighing: Option<Weighing>) -> Self {
        Self { weighing, ..self }
    }

    pub fn take(
        &mut self,
        state: &InformerState,
        witness: Witness,
        samples: &mut NewSamples<'_>,
        at: Timestamp,
    ) -> InformerSnapshot {
        let now = at.elapsed;
        self.version.clone_from(&state.version);
        self.feeds_a_queue = state.listeners.iter().any(|listener| listener.feeds.is_some());
        self.synced_since = state.synced.then(|| self.synced_since.unwrap_or(now));
        let news = self.arrivals.take(state, witness, now);
        // Its reflector and its loop count as one, since the loop mostly waits for the reflector.
        let profile = self.samples.take(state.id, samples, now);
        let goroutines = if state.is_shared { 2.0 } else { 1.0 };
        let profile =
            TimeProfile { busy_share: profile.busy_share.map(|share| (share * goroutines).min(1.0)), ..profile };
        self.queue.look(now, state.queue);
        self.queue_trend.set(now, state.deltas);
        let [events, popped] = self.queue.flows(now);
        let mut earlier = std::mem::take(&mut self.listeners);
        let mut listeners = Vec::new();
        for one in &state.listeners {
            let known = earlier.remove(&one.name).filter(|known| known.id == one.id);
            let mut listener = known.unwrap_or_else(|| FollowedListener::new(one.id, now));
            let stats = listener.take(one, state, &news, samples, at);
            self.listeners.insert(one.name.clone(), listener);
            listeners.push(stats);
        }

        let (kind, type_name) = match state.fifo {
            Some(Fifo::Real) => (QueueKind::Ordered, "RealFIFO"),
            Some(Fifo::Delta) => (QueueKind::Keyed, "DeltaFIFO"),
            None => (QueueKind::Ordered, "none"),
        };
        InformerSnapshot {
            name: state.name.clone(),
            scope: scope(&state.holding),
            synced: state.synced,
            synced_for: self.synced_since.map(|since| now.saturating_sub(since)),
            holds_secrets: state.holding.may_be_secret(),
            reflector: ReflectorStats {
                events,
                version: state.version.clone(),
                lists_in_vain: state.lists_in_vain,
                ..self.reflector.take(&state.name, state.reflector, state.failure.as_ref(), now)
            },
            queue: QueueStats {
                kind,
                type_name: Some(type_name.to_owned()),
                depth: state.deltas,
                trend: self.queue_trend.history(now),
                oldest: self.queue.oldest(now),
                popped,
                ..QueueStats::default()
            },
            store: self.store(state),
            listeners,
            held_as: Some(state.holding.go_type.clone()),
            scope_in_words: scope_in_words(&state.holding),
            has_unknown_selectors: !state.holding.has_everything(),
            is_unshared: !state.is_shared,
            transforms: state.has_a_transform,
            more_listeners: state.more_listeners,
            started_by: state.started_by.clone(),
            is_a_lone_reflector: state.fifo.is_none(),
            profile: Some(Arc::new(profile)),
            ..InformerSnapshot::default()
        }
    }

    /// What has reached this listener's handler between the last two surveys.
    pub fn news_of(&self, listener: &str) -> News {
        self.listeners.get(listener).map(|listener| listener.news.clone()).unwrap_or_default()
    }

    /// The time in which its process does not run is no handler's and no watch's.
    pub fn restart_timers(&mut self) {
        self.reflector = FollowedReflector::default();
        self.listeners.values_mut().for_each(|listener| listener.busy_since = None);
    }

    pub fn ages(&self, is_unshared: bool) -> LineAges {
        let backlogs = self.listeners.iter().map(|(name, listener)| (name.clone(), listener.backlog.ages.clone()));
        LineAges { is_unshared, queue: self.queue.ages.clone(), backlogs: backlogs.collect() }
    }

    fn store(&self, state: &InformerState) -> StoreStats {
        let weight = self.weighing.as_ref().map(|weighing| &weighing.weight);
        let index = |(name, buckets): &(String, usize)| {
            let share = weight.and_then(|weight| weight.coverage.get(name));
            let covered = share.map(|share| (share * state.objects as f64).round() as usize);
            IndexStats { name: name.clone(), buckets: *buckets, covered, ..IndexStats::default() }
        };
        StoreStats {
            objects: state.objects,
            heap_bytes: weight.map(|weight| weight.heap_bytes),
            smallest_hashes: weight.map(|weight| weight.smallest_hashes.clone()).unwrap_or_default(),
            indexes: state.indexes.iter().map(index).collect(),
            ..StoreStats::default()
        }
    }
}

/// A `Scope` has no way to say that a name is unknown, so those are empty.
fn scope(holding: &Holding) -> Scope {
    let (group, version) = holding.group_and_version.clone().unwrap_or_default();
    let [kind, plural] = [&holding.kind, &holding.plural].map(|name| name.as_deref().unwrap_or_default());
    let namespaced = holding.is_namespaced != Some(false);
    let namespace = holding.selection.as_ref().and_then(|selection| selection.namespace.clone());
    Scope {
        resource: ResourceType { group, version, ..ResourceType::new("", kind, plural, namespaced) },
        namespace: namespace.filter(|name| namespaced && !name.is_empty()),
        metadata_only: holding.metadata_only,
        ..Scope::default()
    }
}

fn scope_in_words(holding: &Holding) -> Option<String> {
    let selection = holding.selection.as_ref()?;
    let place = match (selection.namespace.as_deref(), holding.is_namespaced) {
        (_, Some(false)) => "the whole cluster".to_owned(),
        (Some(""), None) => "no particular namespace".to_owned(),
        (Some(""), Some(true)) => "all namespaces".to_owned(),
        (named, _) => format!("namespace {}", named?),
    };
    Some(place + if selection.may_have_selectors { ", selectors unknown" } else { "" })
}
