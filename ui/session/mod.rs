//! One source that is being looked at, and the informers that this process runs on it.

mod all_types;
pub mod attach;
mod family;
pub mod gaps;
pub mod health;
pub mod indexes;
pub mod janitor;
pub mod launch;
mod local;
mod notices;
pub mod origin;
pub mod overview;
pub mod pages;
mod playback;
pub mod pod;
mod recording;
mod rights;

pub mod setup;
mod source_info;
mod switch;
pub mod time;
pub mod timeline;
pub mod travel;
mod wanted;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::future::join_all;
use kinformer::ResourceType;
use kinformer::inspect::{Finding, InspectError, Snapshot, Source};
use kinformer::sources::{FlightRecorder, ProgramPast};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

use crate::cli::Speed;
use crate::usage::Usage;
use gaps::Gaps;
use local::{Local, STOP_PATIENCE};
use notices::NamespaceCheck;
use origin::Origin;
use playback::Playback;
use setup::Setup;
pub use switch::Switch;
use time::Time;
use travel::Visit;

pub use source_info::{SourceInfo, SourceKind};

pub struct Session {
    /// The present. What is on show comes from [`shown`](Self::shown).
    pub source: Arc<dyn Source>,
    pub about: SourceInfo,
    /// Whatever reads the source's clock has to run here.
    pub runtime: Handle,
    local: Option<Arc<Local>>,
    /// It keeps the past and the last state of an attached program.
    flight_recorder: Option<FlightRecorder>,
    /// The past of an attached or a recorded program, if one may travel in it.
    program_past: Option<ProgramPast>,
    playback: Option<Arc<Playback>>,
    /// How to attach to a pod again.
    pub again: Option<Arc<attach::InAPod>>,
    _adding_indexes: Option<AbortOnDropHandle<()>>,
    visit: Mutex<Visit>,
    /// The informers that had updates in the last snapshot.
    updated: Mutex<Vec<String>>,
    /// What follows the server's types.
    all_types: Mutex<Option<AbortOnDropHandle<()>>>,
}

impl Session {
    /// Connects and makes the informers. They run after [`start`](Self::start).
    pub async fn open(setup: Setup) -> Result<Self> {
        let flags = &setup.flags;
        let is_virtual = flags.demo || flags.replay.is_some();
        if flags.speed.is_some() && !is_virtual {
            return Err(Usage("--speed needs --demo or --replay; a real cluster runs in real time".to_owned()).into());
        }
        let usual = Speed(if flags.replay.is_some() && !setup.explorer { f64::INFINITY } else { 1.0 });
        let time = is_virtual.then(|| Time::new(flags.speed.unwrap_or(usual))).transpose()?.map(Arc::new);
        let runtime = time.as_ref().map_or_else(Handle::current, |time| time.runtime.clone());
        let opening = runtime.spawn(async move {
            let (origin, about) = Origin::open(&setup.flags, true).await?;
            Self::at(origin, SourceInfo { time, ..about }, setup).await
        });
        opening.await?
    }

    /// Checks the set-up against what the origin has.
    pub async fn at(origin: Origin, mut about: SourceInfo, setup: Setup) -> Result<Self> {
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
        let others = if setup.flags.all_types { origin.types().await } else { Vec::new() };
        setup.check_types(&[&types[..], &others].concat())?;
        if let (Some(path), Origin::Server(server)) = (&setup.flags.record, &origin) {
            recording::begin(&about, path, server).map_err(Usage::from)?;
        }
        Self::on(origin, about, setup, types).await
    }

    async fn on(origin: Origin, about: SourceInfo, setup: Setup, types: Vec<ResourceType>) -> Result<Self> {
        let mut about = SourceInfo { gaps: Gaps::default(), has_all_types: setup.flags.all_types, ..about };
        let local = Arc::new(Local::new(origin, &about, setup).await?);
        about.scope = local.scope();
        for resource in types {
            local.watch(resource).await?;
        }
        if let (Origin::Server(server), true) = (&local.origin, about.has_all_types) {
            all_types::follow(&local, &server.discovery, true).await?;
        }
        Ok(Self::new(local.inspector.clone(), about, Some(local)))
    }

    fn new(source: Arc<dyn Source>, about: SourceInfo, local: Option<Arc<Local>>) -> Self {
        let runtime = Handle::current();
        Self {
            source,
            about,
            runtime,
            local,
            flight_recorder: None,
            program_past: None,
            playback: None,
            again: None,
            _adding_indexes: None,
            visit: Mutex::default(),
            updated: Mutex::default(),
            all_types: Mutex::default(),
        }
    }

    /// The snapshot of what is on show, with what the cluster has said among its notes.
    pub async fn snapshot(&self) -> Result<Snapshot, InspectError> {
        let mut snapshot = self.shown().snapshot().await?;
        snapshot
            .notes
            .extend(self.local.iter().flat_map(|local| &local.namespace_checks).filter_map(NamespaceCheck::note));
        snapshot.notes.extend(self.about.gaps.notes());
        snapshot.notes.extend(self.about.notices.warnings());
        if self.about.has_all_types {
            let partial = snapshot.informers.iter().filter(|one| one.scope.metadata_only);
            let partial: Vec<&String> = partial.map(|one| &one.name).collect();
            // Metadata alone is mostly managedFields, and it is they that name the writers.
            let matters = |one: &Finding| one.id != "managed-fields-bloat" || !partial.contains(&&one.resource);
            snapshot.findings.retain(matters);
            snapshot.cleared.retain(matters);
            snapshot.informers.sort_by_key(|one| (one.scope.metadata_only, one.store.objects == 0));
        }
        *self.updated.lock() = overview::updated(&snapshot);
        Ok(snapshot)
    }

    pub fn local(&self) -> Result<&Local> {
        self.local.as_deref().context("you can see only the types and namespaces that this program caches")
    }

    /// Starts the informers, and lets time run unless a moment was asked for. A lesson does both when it is ready to.
    pub fn start(&self) {
        if self.about.scripted {
            return;
        }
        if let Some(local) = &self.local {
            local.factory.start();
            if self.about.has_all_types {
                let task = self.runtime.spawn(all_types::keep_up(Arc::downgrade(local)));
                *self.all_types.lock() = Some(AbortOnDropHandle::new(task));
            }
        }
        if !self.visit.lock().shows_timeline {
            self.about.time.iter().for_each(|time| time.set_paused(false));
        }
    }

    /// Returns when a replay's last record has reached the caches; never for another source.
    pub async fn replayed(&self) {
        if let Some(playback) = &self.playback {
            self.rest_at_the_end(playback).await;
        }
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

    /// How far a step of time goes: to a replay's next record, by about one survey of a recorded program, or else a tenth of a second.
    pub fn step(&self) -> Duration {
        let next = |local: &Local| {
            Some(
                local.replay.as_ref()?.next_due()?.checked_sub(local.factory.clock().now())? + Duration::from_millis(1),
            )
        };
        self.local.as_deref().and_then(next).unwrap_or(Duration::from_millis(if self.playback.is_some() {
            250
        } else {
            100
        }))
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
                last = local.watch(resource).await?;
            }
            local.factory.start();
        }
        Ok(last)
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
            Switch::Context(_) if self.about.recorder.get().is_some() => {
                bail!("a recording is of one cluster; end it first, with :record off")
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
        self.all_types.lock().take();
        if let Err(stuck) = local.factory.shutdown(STOP_PATIENCE).await {
            tracing::warn!("{stuck}");
        }
    }
}
