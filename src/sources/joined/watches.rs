//! Keeping an informer of our own for each type that the target caches, or that was named.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::cluster::Discovery;
use crate::informer::{Factory, Informer};
use crate::inspect::api::{InformerSnapshot, Snapshot};
use crate::object::{ResourceType, Transform};

/// A type that the server does not have is looked for again after this.
const REDISCOVERY: Duration = Duration::from_secs(10);
/// A program that restarts has no informers for a moment, and ours should not lose their history over that.
const GRACE: Duration = Duration::from_secs(30);
const STOP_PATIENCE: Duration = Duration::from_secs(1);

/// The cluster's side.
#[derive(Clone, Debug)]
pub(crate) struct Beside {
    pub factory: Factory,
    /// None for those that the target caches.
    pub types: Vec<ResourceType>,
}

/// Which of our informers goes with which entry of the snapshot.
#[derive(Default)]
pub(super) struct Links {
    /// By the name of the target's informer.
    pub ours: BTreeMap<String, Informer>,
    /// The named types that the target does not cache, by the names of their own entries.
    pub alone: BTreeMap<String, Informer>,
    pub notes: Vec<String>,
}

impl Links {
    pub fn of(&self, name: &str) -> Option<&Informer> {
        self.ours.get(name).or(self.alone.get(name))
    }
}

pub(super) struct Watches {
    beside: Beside,
    served: Vec<ResourceType>,
    discovered_at: Option<Duration>,
    /// When each of our informers was last needed, by its name.
    needed_at: BTreeMap<String, Duration>,
}

impl Watches {
    pub fn new(beside: Beside) -> Self {
        Self { served: beside.types.clone(), beside, discovered_at: None, needed_at: BTreeMap::new() }
    }

    pub async fn follow(&mut self, target: &Snapshot) -> Links {
        let follows_all = self.beside.types.is_empty();
        if follows_all && target.informers.iter().any(|informer| self.type_of(informer).is_none()) {
            self.discover(target.now).await;
        }
        let mut links = Links::default();
        let typed: Vec<_> = target.informers.iter().map(|informer| (informer, self.type_of(informer))).collect();
        for (informer, resource) in &typed {
            let Some(resource) = resource else {
                let note = format!("No type of the cluster fits {}, so its writers are not judged.", informer.name);
                links.notes.extend(follows_all.then_some(note));
                continue;
            };
            if self.is_in_another_namespace(informer, resource) {
                continue;
            }
            let mut same = typed.iter().filter(|(_, other)| other.is_some_and(|other| other.is_same(resource)));
            let metadata_only = follows_all && same.all(|(informer, _)| informer.scope.metadata_only);
            links.ours.insert(
                informer.name.clone(),
                self.watch(resource, informer.scope.namespace.as_deref(), metadata_only),
            );
        }
        for resource in &self.beside.types {
            if !links.ours.values().any(|ours| ours.scope().resource.is_same(resource)) {
                let ours = self.watch(resource, None, false);
                links.alone.insert(format!("{} (cluster)", ours.name()), ours);
            }
        }
        self.beside.factory.start();
        self.stop_the_unneeded(&links, target.now).await;
        links
    }

    async fn discover(&mut self, now: Duration) {
        if self.discovered_at.is_some_and(|at| (at..at + REDISCOVERY).contains(&now)) {
            return;
        }
        self.discovered_at = Some(now);
        match Discovery::fetch(self.beside.factory.client()).await {
            Ok(discovery) => self.served = discovery.types().await,
            Err(error) => tracing::warn!("{error}"),
        }
    }

    /// A Go type has a kind and often a group, while its plural is a guess. Without a group, it has to be the only one.
    fn type_of(&self, informer: &InformerSnapshot) -> Option<&ResourceType> {
        let own = &informer.scope.resource;
        let has_group = informer.api_version().is_some();
        let has_the_name = |served: &ResourceType| {
            if own.kind.is_empty() { served.plural == own.plural } else { served.kind == own.kind }
        };
        let mut fitting =
            self.served.iter().filter(|served| has_the_name(served) && (!has_group || served.group == own.group));
        let first = fitting.next()?;
        fitting.all(|other| other.is_same(first)).then_some(first)
    }

    /// Whether the user has named namespaces and the informer holds another, so that they share no object.
    fn is_in_another_namespace(&self, informer: &InformerSnapshot, resource: &ResourceType) -> bool {
        let named = self.beside.factory.options().scope_of(resource.clone());
        informer.scope.namespace.as_ref().is_some_and(|held| !held.split(',').any(|held| named.covers(held)))
    }

    fn watch(&self, resource: &ResourceType, namespace: Option<&str>, metadata_only: bool) -> Informer {
        let mut options = self.beside.factory.options().metadata_only(metadata_only);
        if let Some(held) = namespace {
            let named = options.scope_of(resource.clone());
            let shared: Vec<&str> = held.split(',').filter(|held| named.covers(held)).collect();
            options = options.namespace(shared.join(","));
        }
        self.beside.factory.dynamic(resource.clone(), options.transform(Transform::hide_secret_values()))
    }

    async fn stop_the_unneeded(&mut self, links: &Links, now: Duration) {
        for ours in links.ours.values().chain(links.alone.values()) {
            self.needed_at.insert(ours.name().to_owned(), now);
        }
        let unneeded: Vec<_> = self.needed_at.extract_if(.., |_, at| now.saturating_sub(*at) > GRACE).collect();
        for informer in unneeded.iter().filter_map(|(name, _)| self.beside.factory.informer_named(name)) {
            if let Err(error) = self.beside.factory.stop(&informer, STOP_PATIENCE).await {
                tracing::warn!("{error}");
            }
        }
    }
}
