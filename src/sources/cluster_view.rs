//! What watching the cluster adds to a snapshot of a program. It is plain data, so that a recording can have it too.

use std::collections::BTreeMap;
use std::time::Duration;

use kinformer_go_informers::survey::ObjectChange;
use serde::{Deserialize, Serialize};

use crate::informer::{EventCounts, Factory};
use crate::inspect::analysis::findings;
use crate::inspect::api::Capability::{ChangedFields, Comparison, ContentComparison, Events, Informers};
use crate::inspect::api::{Budget, Finding, InformerSnapshot, Snapshot, UpdateMix};
use crate::object::{ResourceType, Scope};
use crate::support::meter::Flow;

const MOST_NAMES: usize = 5;

/// By the name of the program's informer, each change that the cluster has sent, with its age, oldest first.
pub(crate) type HeardChanges = BTreeMap<String, Vec<(Duration, ObjectChange)>>;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ClusterView {
    /// By the name of the program's informer, for those whose types are watched.
    pub types: BTreeMap<String, TypeView>,
    /// The named types that the program does not cache.
    pub alone: Vec<InformerSnapshot>,
    /// The namespaces that are watched, unless all are.
    pub namespaces: Option<String>,
    /// If the program's caches can be read, which contents are not compared in full.
    pub content_gaps: Option<Vec<String>>,
    /// Those that need the cluster's objects.
    pub findings: Vec<Finding>,
    pub cleared: Vec<Finding>,
    pub notes: Vec<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct TypeView {
    updates: Option<UpdateMix>,
    budget: Option<Budget>,
    counts: Option<EventCounts>,
    events: Flow,
}

impl TypeView {
    pub fn of(ours: &InformerSnapshot) -> Self {
        let events = Flow { total: None, ..ours.reflector.events.clone() };
        Self { updates: ours.updates.clone(), budget: ours.budget, counts: ours.events.clone(), events }
    }
}

impl ClusterView {
    pub(super) fn of(factory: &Factory) -> Self {
        Self {
            namespaces: factory.options().scope_of(ResourceType::new("", "", "", true)).namespace,
            ..Self::default()
        }
    }

    pub fn add_to(&self, snapshot: &mut Snapshot) {
        self.add_the_figures(snapshot);
        snapshot.notes.extend(self.notes.iter().cloned());
        snapshot.findings.extend(self.findings.iter().cloned());
        snapshot.cleared.extend(self.cleared.iter().cloned());
        findings::arrange(snapshot);
    }

    pub(super) fn add_the_figures(&self, snapshot: &mut Snapshot) {
        for informer in &mut snapshot.informers {
            let Some(TypeView { updates, budget, counts, events }) = self.types.get(&informer.name).cloned() else {
                continue;
            };
            (informer.sees_cluster, informer.updates, informer.budget, informer.events) =
                (true, updates, budget, counts);
            // A program that counts its events knows best how many have reached it.
            if informer.reflector.events.total.is_none() {
                informer.reflector.events = events;
            }
        }
        if !snapshot.capabilities.has(Events) {
            let gaps = self.gaps(snapshot);
            let with_events =
                snapshot.capabilities.clone().except(Events, gaps.clone()).except(ChangedFields, gaps.clone());
            snapshot.capabilities = match &self.content_gaps {
                Some(more) => {
                    with_events.except(ContentComparison, [&gaps[..], more].concat()).except(Comparison, gaps)
                }
                None => with_events,
            };
        }
        snapshot.informers.extend(self.alone.iter().cloned());
        findings::add_the_clusters_view(snapshot);
    }

    /// Which of the program's caches the watches leave out.
    fn gaps(&self, program: &Snapshot) -> Vec<String> {
        let knows_its_types = program.capabilities.has(Informers);
        let names: Vec<&str> =
            program.informers.iter().filter(|one| !one.sees_cluster).map(|one| one.name.as_str()).collect();
        let mut places = match names.split_at_checked(MOST_NAMES) {
            _ if !knows_its_types => vec!["in types that were not named".to_owned()],
            Some((first, more)) if !more.is_empty() => {
                vec![format!("in {} and {} more types", first.join(", "), more.len())]
            }
            _ => Vec::from_iter((!names.is_empty()).then(|| format!("in {}", names.join(", ")))),
        };
        if let Some(namespaces) = &self.namespaces {
            let watched = Scope { namespace: self.namespaces.clone(), ..Scope::default() };
            let is_within =
                |one: &InformerSnapshot| one.scope.namespace.as_ref().is_some_and(|held| watched.covers(held));
            let holds_others = !knows_its_types || !program.informers.iter().all(is_within);
            places.extend(holds_others.then(|| format!("outside the namespace {namespaces}")));
        }
        places.into_iter().map(|place| format!("--cluster sees no changes {place}.")).collect()
    }
}
