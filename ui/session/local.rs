//! The informers that this process runs: making, replacing and stopping them.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use kinformer::inspect::{Command, Inspector, Past, Source};
use kinformer::record::Replay;
use kinformer::{Factory, Informer, ResourceType, Scope};
use parking_lot::Mutex;

use super::SourceInfo;
use super::gaps::Gaps;
use super::notices::NamespaceCheck;
use super::origin::Origin;
use super::rights;
use super::setup::Setup;
use super::source_info::RecordingFile;
use super::wanted::Wanted;

/// Models and `tail` stop at once, so this is only a bound.
pub(super) const STOP_PATIENCE: Duration = Duration::from_millis(300);

pub struct Local {
    pub factory: Factory,
    pub origin: Origin,
    pub setup: Setup,
    pub past: Option<Past>,
    pub(super) inspector: Arc<Inspector>,
    pub(super) replay: Option<Replay>,
    /// One, or several with commas between them; none for all.
    pub(super) namespace: Option<String>,
    pub(super) namespace_checks: Vec<NamespaceCheck>,
    pub(super) gaps: Gaps,
    /// The types that `--all-types` must not bring back.
    pub(super) unwatched: Mutex<HashSet<String>>,
    /// Held while the set of informers changes.
    pub(super) changing: tokio::sync::Mutex<()>,
}

/// Where a type is to be watched.
pub(super) struct Places {
    namespace: Option<String>,
    forbidden: Vec<String>,
    pub is_all_forbidden: bool,
}

impl Local {
    pub(super) async fn new(origin: Origin, about: &SourceInfo, setup: Setup) -> Result<Self> {
        let flags = &setup.flags;
        let (factory, replay, namespace) = match &origin {
            Origin::Recording(recording) => {
                let replay = recording.play();
                let names: BTreeSet<&str> = recording.scopes().flat_map(Scope::namespaces).collect();
                let namespaces = (!names.is_empty()).then(|| Vec::from_iter(names).join(", "));
                (replay.factory().clone(), Some(replay), namespaces)
            }
            Origin::Server(server) => {
                let builder = Factory::builder(server.client.clone()).clock(server.clock.clone());
                let builder = match about.recorder.get() {
                    Some(RecordingFile::OfInformers(recorder)) => recorder.tap(builder),
                    _ => builder,
                };
                let namespace = match flags.namespace.clone().filter(|name| !name.is_empty()) {
                    _ if flags.all_namespaces => None,
                    None if server.simulator.is_none() => Some(server.client.default_namespace().to_owned()),
                    named => named,
                };
                (builder.build(), None, namespace)
            }
        };
        // Unless they are to be shown, Secret values never enter these caches.
        let inspector = Arc::new(Inspector::new(&factory).showing_secrets());
        let past = setup.past_budget().map(|budget| inspector.keep_past(budget)).transpose()?;
        let names = namespace.iter().flat_map(|names| names.split(','));
        let check = |name: &str| Some(NamespaceCheck::start(origin.cluster_client()?.clone(), name.to_owned()));
        let namespace_checks = futures::future::join_all(names.filter_map(check)).await;
        Ok(Self {
            factory,
            origin,
            setup,
            past,
            inspector,
            replay,
            namespace,
            namespace_checks,
            gaps: about.gaps.clone(),
            unwatched: Mutex::default(),
            changing: tokio::sync::Mutex::default(),
        })
    }

    /// For the header.
    pub(super) fn scope(&self) -> String {
        let flags = &self.setup.flags;
        let mut scope = Vec::from_iter(flags.all_types.then(|| "all types".to_owned()));
        scope.push(match &self.namespace {
            Some(names) if names.contains(',') => format!("namespaces {names}"),
            Some(name) => format!("namespace {name}"),
            None => "all namespaces".to_owned(),
        });
        scope.extend(flags.selector.iter().map(ToString::to_string));
        scope.extend(flags.field_selector.iter().map(ToString::to_string));
        scope.extend(flags.metadata_only.then(|| "metadata only".to_owned()));
        scope.extend((!self.setup.configured_types().is_empty()).then(|| "with config".to_owned()));
        scope.join(" · ")
    }

    pub(super) fn informer_of(&self, resource: &ResourceType) -> Option<Informer> {
        let is_it = |informer: &Informer| {
            let own = &informer.scope().resource;
            let is_its_version = own.version == resource.version || self.setup.is_among_all(informer.scope());
            own.group == resource.group && own.plural == resource.plural && is_its_version
        };
        self.factory.informers().into_iter().find(is_it)
    }

    /// Watches a type in full, and returns its informer's name. One that holds only metadata makes way for it.
    pub(super) async fn watch(&self, resource: ResourceType) -> Result<String> {
        let _changing = self.changing.lock().await;
        if let Some(recording) = self.origin.recording() {
            return self.replay_scopes(recording.scopes().filter(|scope| scope.resource == resource)).await;
        }
        let known = self.informer_of(&resource);
        let is_in_full = |known: &&Informer| self.setup.flags.metadata_only || !known.scope().metadata_only;
        if let Some(same) = known.as_ref().filter(is_in_full) {
            return Ok(same.name().to_owned());
        }
        let places = self.places(&resource, Wanted::ByName).await;
        let mut commands = self.setup.commands(&resource, Wanted::ByName, self.factory.informers().is_empty());
        if let Some(lesser) = known {
            let had = super::setup::commands_for(&self.inspector.snapshot().await?, lesser.name());
            commands = had.iter().cloned().chain(commands.into_iter().filter(|new| !had.contains(new))).collect();
            self.factory.stop(&lesser, STOP_PATIENCE).await?;
        }
        self.gaps.0.lock().types.retain(|forbidden| *forbidden != resource.to_string());
        self.add(resource, Wanted::ByName, places, commands).await
    }

    async fn replay_scopes(&self, scopes: impl Iterator<Item = &Scope>) -> Result<String> {
        let replay = self.replay.as_ref().context("there is no recording")?;
        let mut name = String::new();
        for scope in scopes.collect::<Vec<_>>() {
            let before = self.factory.informers().len();
            let informer = replay.informer(scope, self.setup.options(&scope.resource, None, Wanted::ByName))?;
            if self.factory.informers().len() > before {
                self.equip(&informer, self.setup.commands(&scope.resource, Wanted::ByName, before == 0)).await?;
            }
            informer.name().clone_into(&mut name);
        }
        Ok(name)
    }

    /// The server is asked only where the answer changes what is watched.
    pub(super) async fn places(&self, resource: &ResourceType, wanted: Wanted) -> Places {
        let namespace = self.namespace.clone().filter(|_| resource.namespaced);
        let mut asked: Vec<String> = namespace.as_deref().unwrap_or_default().split(',').map(str::to_owned).collect();
        let forbidden = match self.origin.cluster_client().filter(|_| wanted == Wanted::AmongAll || asked.len() > 1) {
            Some(client) => rights::forbidden_among(client, resource, asked.clone(), &self.setup.flags).await,
            None => Vec::new(),
        };
        asked.retain(|place| !forbidden.contains(place));
        if asked.is_empty() {
            // An informer then fails with the server's own words.
            return Places { namespace, forbidden: Vec::new(), is_all_forbidden: true };
        }
        Places { namespace: Some(asked.join(",")), forbidden, is_all_forbidden: false }
    }

    pub(super) async fn add(
        &self,
        resource: ResourceType,
        wanted: Wanted,
        places: Places,
        commands: Vec<Command>,
    ) -> Result<String> {
        let name = resource.to_string();
        self.unwatched.lock().remove(&name);
        match places.forbidden.is_empty() {
            true => self.gaps.0.lock().namespaces.remove(&name),
            false => self.gaps.0.lock().namespaces.insert(name, places.forbidden),
        };
        let options = self.setup.options(&resource, places.namespace.as_deref(), wanted);
        let informer = self.factory.dynamic(resource, options);
        self.equip(&informer, commands).await?;
        Ok(informer.name().to_owned())
    }

    async fn equip(&self, informer: &Informer, commands: Vec<Command>) -> Result<()> {
        for command in commands {
            self.inspector.command(informer.name().to_owned(), command).await?;
        }
        (self.setup.on_informer)(&self.factory, informer);
        Ok(())
    }

    pub async fn unwatch(&self, name: &str) -> Result<()> {
        let _changing = self.changing.lock().await;
        let informer = self.factory.informers().into_iter().find(|informer| informer.name() == name);
        let informer = informer.with_context(|| format!("{name} is not being watched"))?;
        self.unwatched.lock().insert(informer.scope().resource.to_string());
        self.stop(&informer).await
    }

    pub(super) async fn stop(&self, informer: &Informer) -> Result<()> {
        self.gaps.0.lock().namespaces.remove(&informer.scope().resource.to_string());
        Ok(self.factory.stop(informer, STOP_PATIENCE).await?)
    }
}
