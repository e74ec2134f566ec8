//! One informer per type and scope, started and stopped together.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use futures::future::join_all;
use kube::Resource;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::task::JoinSet;

use super::pipeline::unique_name;
use super::{Informer, Options, Pipeline};
use crate::cluster::Cluster;
use crate::reflector::ListWatch;
use crate::{Clock, ResourceType, WatchError};

/// Makes informers on first use, and shares them. Clones are handles; when the last is dropped, all informers stop.
#[derive(Clone)]
pub struct Factory(Arc<Inner>);

struct Inner {
    client: kube::Client,
    options: Options,
    environment: Environment,
    pipelines: Mutex<Vec<Arc<Pipeline>>>,
    /// Tasks that serve the whole factory, and end with it.
    tasks: Mutex<JoinSet<()>>,
    /// What later stages keep per factory, one value of each type.
    extensions: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
}

/// What all informers of a factory share.
pub(crate) struct Environment {
    pub source: Arc<dyn ListWatch>,
    pub clock: Clock,
    pub runtime: Handle,
    /// The bytes of recent changes that each informer keeps. None, until somebody looks.
    pub journal_budget: Arc<AtomicUsize>,
}

/// Sets up a [`Factory`].
#[must_use]
pub struct FactoryBuilder {
    pub(crate) source: Arc<dyn ListWatch>,
    client: kube::Client,
    options: Options,
    clock: Clock,
}

/// Which informers synced in time.
#[derive(Clone, Debug)]
#[must_use = "an informer may not have synced"]
pub struct SyncReport(Vec<(String, Result<(), SyncError>)>);

/// An informer that has not synced. It keeps trying.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{name} did not sync: {}", cause.as_ref().map_or_else(|| (*idle).to_owned(), ToString::to_string))]
#[non_exhaustive]
pub struct SyncError {
    /// The informer's name.
    pub name: String,
    /// Its last failure, if it had one.
    pub cause: Option<WatchError>,
    idle: &'static str,
}

/// Handlers that did not finish in time. An async one was aborted; a blocking one's thread was abandoned.
#[derive(Clone, Debug, thiserror::Error)]
#[error("still running at shutdown: {}", stuck.join(", "))]
#[non_exhaustive]
pub struct ShutdownError {
    /// Each as `LISTENER on INFORMER`.
    pub stuck: Vec<String>,
}

impl FactoryBuilder {
    /// The default options of its informers.
    pub fn options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// The clock that all its timers and rates read.
    pub fn clock(self, clock: Clock) -> Self {
        Self { clock, ..self }
    }

    /// Makes the factory. Its tasks will run on the tokio runtime in which this is called.
    pub fn build(self) -> Factory {
        let Self { source, client, options, clock } = self;
        let environment = Environment { source, clock, runtime: Handle::current(), journal_budget: Arc::default() };
        Factory(Arc::new(Inner {
            client,
            options,
            environment,
            pipelines: Mutex::default(),
            tasks: Mutex::default(),
            extensions: Mutex::default(),
        }))
    }
}

impl Factory {
    /// A factory with the default [`Options`], on the current tokio runtime.
    ///
    /// Take the client from a [`Connector`](crate::Connector), or set `default_retry = false` in its `kube::Config`:
    /// otherwise kube retries throttled requests unseen, until the reflector's deadline.
    pub fn new(client: kube::Client) -> Self {
        Self::builder(client).build()
    }

    /// A factory with other options, or another clock.
    pub fn builder(client: kube::Client) -> FactoryBuilder {
        FactoryBuilder {
            source: Arc::new(Cluster(client.clone())),
            client,
            options: Options::new(),
            clock: Clock::new(),
        }
    }

    /// Its client.
    pub fn client(&self) -> kube::Client {
        self.0.client.clone()
    }

    /// Its clock.
    pub fn clock(&self) -> &Clock {
        &self.0.environment.clock
    }

    /// Its default options, as a start for one type's own.
    pub fn options(&self) -> Options {
        self.0.options.clone()
    }

    /// The informer of a Rust type. `PartialObjectMeta<K>` gets one that holds only metadata.
    pub fn informer<K: Resource<DynamicType = (), Scope: 'static> + 'static>(&self) -> Informer<K> {
        self.informer_with(self.options())
    }

    /// The informer of a Rust type, with options of its own.
    pub fn informer_with<K: Resource<DynamicType = (), Scope: 'static> + 'static>(
        &self,
        options: Options,
    ) -> Informer<K> {
        let options = if K::metadata_api() { options.metadata_only(true) } else { options };
        self.dynamic(ResourceType::of::<K>(), options).cast()
    }

    /// The informer of any type. It is the same one that the Rust type gets for that scope.
    pub fn dynamic(&self, resource: ResourceType, options: Options) -> Informer {
        let scope = options.scope_of(resource);
        let mut pipelines = self.0.pipelines.lock();
        if let Some(pipeline) = pipelines.iter().find(|pipeline| pipeline.scope.is_same(&scope)) {
            return Informer::new(pipeline.clone());
        }
        let taken = |name: &str| pipelines.iter().any(|pipeline| pipeline.name == name);
        let plural = &scope.resource.plural;
        let name = if taken(plural) { unique_name(&scope.resource.to_string(), taken) } else { plural.clone() };
        let pipeline = Arc::new(Pipeline::new(name, scope, options, &self.0.environment));
        pipelines.push(pipeline.clone());
        Informer::new(pipeline)
    }

    /// Its informers, in the order in which they were made.
    pub fn informers(&self) -> Vec<Informer> {
        self.pipelines().into_iter().map(Informer::new).collect()
    }

    /// Starts the informers that are not running yet. Call it again for those that are made later.
    pub fn start(&self) {
        self.pipelines().iter().for_each(Pipeline::start);
    }

    /// Waits until every informer has its first list in the cache, or `patience` has passed.
    pub async fn wait_for_sync(&self, patience: Duration) -> SyncReport {
        let wait = async |pipeline: Arc<Pipeline>| {
            let mut synced = pipeline.synced.subscribe();
            let synced =
                pipeline.stopped.run_until_cancelled(async { synced.wait_for(|synced| *synced).await.is_ok() });
            let idle = match self.clock().timeout(patience, synced).await {
                Some(Some(_)) => return (pipeline.name.clone(), Ok(())),
                Some(None) => "it was stopped",
                None if pipeline.is_started() => "its list did not arrive in time",
                None => "it was never started",
            };
            let cause = pipeline.status.lock().error();
            (pipeline.name.clone(), Err(SyncError { name: pipeline.name.clone(), cause, idle }))
        };
        SyncReport(join_all(self.pipelines().into_iter().map(wait)).await)
    }

    /// Stops one informer and forgets it. Its cache is freed with the last handle or lister.
    pub async fn stop<K>(&self, informer: &Informer<K>, patience: Duration) -> Result<(), ShutdownError> {
        self.0.pipelines.lock().retain(|pipeline| !Arc::ptr_eq(pipeline, &informer.pipeline));
        ShutdownError::unless_empty(informer.pipeline.stop_and_join(patience).await)
    }

    /// Stops every informer, and joins its tasks and threads. Backlogs are dropped; handlers get `patience`, in real
    /// time, to finish the event in hand.
    pub async fn shutdown(&self, patience: Duration) -> Result<(), ShutdownError> {
        let mut tasks = std::mem::take(&mut *self.0.tasks.lock());
        tasks.shutdown().await;
        let pipelines = std::mem::take(&mut *self.0.pipelines.lock());
        let stuck = join_all(pipelines.iter().map(|pipeline| pipeline.stop_and_join(patience))).await;
        ShutdownError::unless_empty(stuck.concat())
    }

    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let mut tasks = self.0.tasks.lock();
        while tasks.try_join_next().is_some() {}
        tasks.spawn_on(task, &self.0.environment.runtime);
    }

    pub(crate) fn extension<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let mut all = self.0.extensions.lock();
        all.iter().find_map(|one| one.clone().downcast().ok()).unwrap_or_else(|| {
            let new = Arc::new(T::default());
            all.push(new.clone());
            new
        })
    }

    pub(crate) fn pipelines(&self) -> Vec<Arc<Pipeline>> {
        self.0.pipelines.lock().clone()
    }

    pub(crate) fn environment(&self) -> &Environment {
        &self.0.environment
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.pipelines.get_mut().iter().flat_map(|pipeline| pipeline.stop()).for_each(|(_, task)| task.abort());
    }
}

impl SyncReport {
    /// Each informer's name and result.
    pub fn results(&self) -> &[(String, Result<(), SyncError>)] {
        &self.0
    }

    /// The first failure, for a program that needs every type.
    pub fn all(self) -> Result<(), SyncError> {
        self.0.into_iter().try_for_each(|(_, result)| result)
    }
}

impl ShutdownError {
    fn unless_empty(stuck: Vec<String>) -> Result<(), Self> {
        if stuck.is_empty() { Ok(()) } else { Err(Self { stuck }) }
    }
}
