//! One source that is being looked at, and the informers that this process runs on it.

mod about;
pub mod attach;
pub mod coverage;
pub mod launch;
mod notices;
pub mod origin;
pub mod setup;
pub mod time;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::future::join_all;
use kinformer::inspect::{InspectError, Inspector, Snapshot, Source};
use kinformer::record::{Recorder, Replay};
use kinformer::{Factory, Informer, ResourceType};
use tokio::runtime::Handle;

use crate::cli::Speed;
use crate::term::{output, signals};
use crate::usage::Usage;
use notices::NamespaceCheck;
use origin::Origin;
use setup::Setup;
use time::Time;

pub use about::{About, SourceKind};

/// How often a recording is checked for a failure, where no screen shows one.
const RECORDING_CHECK: Duration = Duration::from_millis(100);
/// Models and `tail` stop at once, so this is only a bound.
const STOP_PATIENCE: Duration = Duration::from_millis(300);

pub struct Session {
    pub source: Arc<dyn Source>,
    pub about: About,
    /// Whatever reads the source's clock has to run here.
    pub runtime: Handle,
    local: Option<Local>,
}

/// The informers of this process.
pub struct Local {
    pub factory: Factory,
    pub origin: Origin,
    pub setup: Setup,
    replay: Option<Replay>,
    namespace: Option<String>,
    namespace_check: Option<NamespaceCheck>,
}

pub enum Switch {
    /// To one namespace, or to all.
    Namespace(Option<String>),
    Context(String),
    /// Of a replay.
    Start,
}

impl Session {
    /// Connects and makes the informers. They run after [`start`](Self::start).
    pub async fn open(setup: Setup) -> Result<Self> {
        let flags = &setup.flags;
        let is_virtual = flags.demo || flags.replay.is_some();
        if flags.speed.is_some() && !is_virtual {
            return Err(Usage("--speed needs --demo or --replay; a cluster keeps its own time".to_owned()).into());
        }
        let usual = Speed(if flags.replay.is_some() && !setup.explorer { f64::INFINITY } else { 1.0 });
        let time = is_virtual.then(|| Time::new(flags.speed.unwrap_or(usual))).transpose()?.map(Arc::new);
        let runtime = time.as_ref().map_or_else(Handle::current, |time| time.runtime.clone());
        let opening = runtime.spawn(async move {
            let (origin, about) = Origin::open(&setup.flags, true).await?;
            Self::at(origin, About { time, ..about }, setup).await
        });
        opening.await?
    }

    /// Checks the set-up against what the origin has.
    pub async fn at(origin: Origin, mut about: About, setup: Setup) -> Result<Self> {
        let types = match origin {
            Origin::Recording(_) if setup.types.is_empty() => origin.types().await,
            _ => {
                let resolve = async |name: String| {
                    let found = origin.resolve(&name, false).await;
                    if setup.config.types.contains(&name) {
                        found.with_context(|| setup.config.locate(&name))
                    } else {
                        found
                    }
                };
                join_all(setup.type_names().into_iter().map(resolve))
                    .await
                    .into_iter()
                    .collect::<Result<Vec<_>>>()?
                    .concat()
            }
        };
        // One file serves many clusters, so a setting for a type that is not here is no reason to stop.
        for name in setup.configured_types() {
            if !types.iter().any(|resource| resource.is_named(name))
                && let Err(error) = origin.resolve(name, false).await
            {
                about.warning.get_or_insert(format!("{}: {error}", setup.config.locate(name)));
            }
        }
        setup.check_types(&types)?;
        if let (Some(path), Origin::Server(server)) = (&setup.flags.record, &origin) {
            let recorder = Recorder::create(path, &about.place, server.clock.clone());
            let recorder = recorder.map_err(|error| Usage(error.to_string()))?;
            about.recorder = Some(recorder.clone());
            signals::before_a_forced_end(move || _ = recorder.finish());
        }
        Self::on(origin, about, setup, types).await
    }

    async fn on(origin: Origin, mut about: About, setup: Setup, types: Vec<ResourceType>) -> Result<Self> {
        let flags = &setup.flags;
        let (factory, replay, namespace) = match &origin {
            Origin::Recording(recording) => {
                let replay = recording.play();
                let names: BTreeSet<&str> = recording.scopes().filter_map(|scope| scope.namespace.as_deref()).collect();
                let namespaces = (!names.is_empty()).then(|| Vec::from_iter(names).join(", "));
                (replay.factory().clone(), Some(replay), namespaces)
            }
            Origin::Server(server) => {
                let builder = Factory::builder(server.client.clone()).clock(server.clock.clone());
                let namespace = match flags.namespace.clone().filter(|name| !name.is_empty()) {
                    _ if flags.all_namespaces => None,
                    None if server.simulator.is_none() => Some(server.client.default_namespace().to_owned()),
                    named => named,
                };
                (
                    about.recorder.iter().fold(builder, |builder, recorder| recorder.tap(builder)).build(),
                    None,
                    namespace,
                )
            }
        };
        let mut scope =
            vec![namespace.as_ref().map_or_else(|| "all namespaces".to_owned(), |name| format!("namespace {name}"))];
        scope.extend(flags.selector.iter().map(ToString::to_string));
        scope.extend(flags.field_selector.iter().map(ToString::to_string));
        scope.extend(flags.metadata_only.then(|| "metadata only".to_owned()));
        scope.extend((!setup.configured_types().is_empty()).then(|| "with config".to_owned()));
        about.scope = scope.join(" · ");
        // Unless they are to be shown, Secret values never enter these caches.
        let source = Arc::new(Inspector::new(&factory).showing_secrets());
        let namespace_check = match (&origin, &namespace) {
            (Origin::Server(server), Some(name)) if server.simulator.is_none() => {
                Some(NamespaceCheck::start(server.client.clone(), name.clone()).await)
            }
            _ => None,
        };
        let local = Some(Local { factory, origin, setup, replay, namespace, namespace_check });
        let session = Self { source, about, runtime: Handle::current(), local };
        for resource in types {
            session.add(resource).await?;
        }
        Ok(session)
    }

    /// The source's snapshot, with what the cluster has said among its notes.
    pub async fn snapshot(&self) -> Result<Snapshot, InspectError> {
        let mut snapshot = self.source.snapshot().await?;
        snapshot.notes.extend(self.local.as_ref().and_then(|local| local.namespace_check.as_ref()?.note()));
        snapshot.notes.extend(self.about.notices.warnings());
        Ok(snapshot)
    }

    pub fn local(&self) -> Result<&Local> {
        self.local.as_ref().context("an attached process has its own types and scope")
    }

    /// Makes the type's informer, if there is none, and returns its name.
    async fn add(&self, resource: ResourceType) -> Result<String> {
        let Local { factory, origin, setup, replay, namespace, .. } = self.local()?;
        let known = factory.informers();
        if let Some(same) = known.iter().find(|known| known.scope().resource == resource) {
            return Ok(same.name().to_owned());
        }
        let options = setup.options(&resource, namespace.as_deref());
        let informers: Vec<Informer> = match (origin, replay) {
            (Origin::Recording(recording), Some(replay)) => {
                let scopes = recording.scopes().filter(|scope| scope.resource == resource);
                scopes.map(|scope| replay.informer(scope, options.clone())).collect::<Result<_, _>>()?
            }
            _ => vec![factory.dynamic(resource.clone(), options)],
        };
        for (at, informer) in informers.iter().enumerate() {
            for command in setup.commands(&resource, known.is_empty() && at == 0) {
                self.source.command(informer.name().to_owned(), command).await?;
            }
        }
        Ok(informers.last().map(|informer| informer.name().to_owned()).unwrap_or_default())
    }

    /// Starts the informers, and lets time run. A lesson does both when it is ready to.
    pub fn start(&self) {
        if self.about.scripted {
            return;
        }
        self.local.iter().for_each(|local| local.factory.start());
        self.about.time.iter().for_each(|time| time.set_paused(false));
    }

    /// Returns when a replay's last record has reached the caches; never for another source.
    pub async fn replayed(&self) {
        let Some((replay, length)) = self.local.as_ref().and_then(|local| local.replay.as_ref()).zip(self.about.length)
        else {
            return std::future::pending().await;
        };
        let clock = replay.factory().clock();
        clock.sleep_until(length).await;
        while replay.next_due().is_some() {
            clock.sleep(Duration::from_millis(100)).await;
        }
        clock.sleep(Duration::from_millis(1)).await;
    }

    /// How far a step of time goes: to a replay's next record, or else a tenth of a second.
    pub fn step(&self) -> Duration {
        let next = |local: &Local| {
            Some(
                local.replay.as_ref()?.next_due()?.checked_sub(local.factory.clock().now())? + Duration::from_millis(1),
            )
        };
        self.local.as_ref().and_then(next).unwrap_or(Duration::from_millis(100))
    }

    /// The names that `watch` takes.
    pub async fn type_names(&self) -> Vec<String> {
        let Some(local) = &self.local else { return Vec::new() };
        local.origin.types().await.iter().map(ToString::to_string).collect()
    }

    /// Starts an informer for each of the types, and returns the last one's name.
    pub async fn watch(&self, names: &str) -> Result<String> {
        let local = self.local()?;
        let mut last = String::new();
        for name in names.replace(',', " ").split_whitespace().collect::<Vec<_>>() {
            for resource in local.origin.resolve(name, true).await? {
                last = self.add(resource).await?;
            }
            local.factory.start();
        }
        Ok(last)
    }

    pub async fn unwatch(&self, name: &str) -> Result<()> {
        let factory = &self.local()?.factory;
        let informer = factory.informers().into_iter().find(|informer| informer.name() == name);
        Ok(factory.stop(&informer.with_context(|| format!("{name} is not being watched"))?, STOP_PATIENCE).await?)
    }

    /// The same types, indexes and models somewhere else, and the types that are not served there. This session goes on.
    pub async fn switch(&self, to: Switch) -> Result<(Self, Vec<String>)> {
        let local = self.local()?;
        let mut setup = local.setup.as_it_stands(&self.source.snapshot().await?);
        let (origin, about) = match to {
            Switch::Start if local.replay.is_some() => (local.origin.clone(), self.about.clone()),
            Switch::Start => bail!("only a replay can start again"),
            _ if local.replay.is_some() => bail!("a replay has the scope that was recorded"),
            _ if self.about.kind == SourceKind::Lesson => bail!("a lesson has its own scope"),
            Switch::Namespace(name) => {
                setup.flags.all_namespaces = name.is_none();
                setup.flags.namespace = name;
                (local.origin.clone(), self.about.clone())
            }
            Switch::Context(_) if self.about.kind != SourceKind::Cluster => {
                bail!("the {} has no contexts", self.about.kind)
            }
            Switch::Context(_) if self.about.recorder.is_some() => {
                bail!("a recording is of one cluster; quit to end it first")
            }
            Switch::Context(name) => {
                setup.flags.context = Some(name);
                setup.flags.namespace = None;
                Origin::open(&setup.flags, false).await?
            }
        };
        let mut types = Vec::new();
        let mut missing = Vec::new();
        for (name, found) in
            setup.types.iter().zip(join_all(setup.types.iter().map(|name| origin.resolve(name, true))).await)
        {
            found.map_or_else(|_| missing.push(name.clone()), |found| types.extend(found));
        }
        Ok((Self::on(origin, about, setup, types).await?, missing))
    }

    /// Stops the informers.
    pub async fn stop(&self) {
        let Some(local) = &self.local else { return };
        if let Err(stuck) = local.factory.shutdown(STOP_PATIENCE).await {
            tracing::warn!("{stuck}");
        }
    }

    /// Ends the recording, if there is one. The process is about to exit, so the caches need not be freed.
    pub async fn finish(&self) -> Result<()> {
        let Some(recorder) = self.about.recorder.clone() else { return Ok(()) };
        Ok(self.runtime.spawn_blocking(move || recorder.finish()).await??)
    }

    /// Says on standard error, as soon as it happens, that the recording has failed. Call it on a real clock.
    pub fn complain_if_recording_fails(&self) {
        let Some(recorder) = self.about.recorder.clone() else { return };
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(RECORDING_CHECK).await;
                if let Some(failure) = recorder.failure() {
                    return output::complain(&format!("{failure}; going on without it"));
                }
            }
        });
    }
}
