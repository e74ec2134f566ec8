//! One informer per type and scope, started and stopped together.

use std::any::Any;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::future::join_all;
use kube::Resource;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio::task::JoinSet;

use super::Informer;
use super::environment::Environment;
use super::feed::{Feed, Reflectors};
use super::options::Options;
use super::pipeline::{Pipeline, unique_name};
use super::witness::Witness;
use crate::cluster::{Cluster, ListWatch, WatchError};
use crate::intake::EncodingPool;
use crate::object::{ResourceType, Scope};
use crate::support::clock::Clock;
use crate::support::debug_as_handle;

/// Makes informers on first use, and shares them. Clones are handles; when the last is dropped, all informers stop.
#[derive(Clone)]
pub struct Factory(Arc<Inner>);

struct Inner {
    /// A factory that plays a recording has none.
    client: Option<kube::Client>,
    options: Options,
    environment: Arc<Environment>,
    pipelines: Mutex<Vec<Arc<Pipeline>>>,
    /// Tasks that serve the whole factory, and end with it.
    tasks: Mutex<JoinSet<()>>,
    /// What later stages keep per factory, one value of each type.
    extensions: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
}

/// A handle that does not keep a factory running.
pub(crate) struct WeakFactory(Weak<Inner>);

impl WeakFactory {
    pub fn informers(&self) -> Option<Vec<Informer>> {
        Some(Factory(self.0.upgrade()?).informers())
    }
}

/// Sets up a [`Factory`].
#[must_use]
pub struct FactoryBuilder {
    reflectors: Reflectors,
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
        Factory::assemble(Box::new(self.reflectors), Some(self.client), self.options, self.clock)
    }

    /// Puts something between each reflector and the server.
    pub(crate) fn intercept(
        self,
        wrap: impl Fn(&Scope, Box<dyn ListWatch>) -> Box<dyn ListWatch> + Send + Sync + 'static,
    ) -> Self {
        let Reflectors(direct) = self.reflectors;
        Self { reflectors: Reflectors(Box::new(move |scope| wrap(scope, direct(scope)))), ..self }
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
        let cluster = Cluster(client.clone());
        FactoryBuilder {
            reflectors: Reflectors(Box::new(move |scope| cluster.collection(scope.clone()))),
            client,
            options: Options::new(),
            clock: Clock::new(),
        }
    }

    /// A factory with no server, whose informers get their frames from `feed`.
    pub(crate) fn fed_by(feed: impl Feed + 'static, clock: Clock) -> Self {
        Self::assemble(Box::new(feed), None, Options::new(), clock)
    }

    fn assemble(feed: Box<dyn Feed>, client: Option<kube::Client>, options: Options, clock: Clock) -> Self {
        let environment = Environment {
            feed,
            encoders: EncodingPool::default(),
            changed: Arc::default(),
            clock,
            runtime: Handle::current(),
            journal_budget: AtomicUsize::new(0),
            witness: Mutex::default(),
            made: AtomicUsize::new(0),
        };
        Self(Arc::new(Inner {
            client,
            options,
            environment: Arc::new(environment),
            pipelines: Mutex::default(),
            tasks: Mutex::default(),
            extensions: Mutex::default(),
        }))
    }

    /// Its client. A replay has no server, so there every request fails.
    pub fn client(&self) -> kube::Client {
        self.0.client.clone().unwrap_or_else(|| {
            let refuse = async |_| Err::<http::Response<kube::client::Body>, _>("a replay has no server");
            let _inside = self.runtime().enter();
            kube::Client::new(tower::service_fn(refuse), "default")
        })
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
        let pipeline = Arc::new(Pipeline::new(name, scope, options, self.0.environment.clone()));
        pipelines.push(pipeline.clone());
        pipeline.revision.advance();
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
        let stuck = stuck.concat();
        // A stage that is stuck still holds on to its thread.
        if stuck.is_empty() {
            let _ = tokio::time::timeout(patience, self.0.environment.encoders.join()).await;
        }
        ShutdownError::unless_empty(stuck)
    }

    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let mut tasks = self.0.tasks.lock();
        while tasks.try_join_next().is_some() {}
        tasks.spawn_on(task, &self.0.environment.runtime);
    }

    pub(crate) fn downgrade(&self) -> WeakFactory {
        WeakFactory(Arc::downgrade(&self.0))
    }

    pub(crate) fn extension<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let mut all = self.0.extensions.lock();
        all.iter().find_map(|one| one.clone().downcast().ok()).unwrap_or_else(|| {
            let new = Arc::new(T::default());
            all.push(new.clone());
            new
        })
    }

    fn pipelines(&self) -> Vec<Arc<Pipeline>> {
        self.0.pipelines.lock().clone()
    }

    pub(crate) fn informer_named(&self, name: &str) -> Option<Informer> {
        self.0.pipelines.lock().iter().find(|pipeline| pipeline.name == name).cloned().map(Informer::new)
    }

    pub(crate) fn runtime(&self) -> &Handle {
        &self.0.environment.runtime
    }

    /// Makes each informer keep this many bytes of its recent changes.
    pub(crate) fn keep_changes(&self, bytes: usize) {
        self.0.environment.journal_budget.store(bytes, std::sync::atomic::Ordering::Relaxed);
    }

    /// Has every later change told to `witness`. False means that another one is being told already.
    pub(crate) fn tell_changes_to(&self, witness: Weak<dyn Witness>) -> bool {
        let mut present = self.0.environment.witness.lock();
        let is_free = present.as_ref().is_none_or(|other| other.strong_count() == 0);
        if is_free {
            *present = Some(witness);
        }
        is_free
    }

    /// It is rung whenever an informer is made, changes or stops, and whenever a controller starts.
    pub(crate) fn changed(&self) -> &Arc<Notify> {
        &self.0.environment.changed
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        for pipeline in self.pipelines.get_mut() {
            pipeline.stop();
            pipeline.tasks.abort_all();
        }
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

debug_as_handle!(Factory);
debug_as_handle!(FactoryBuilder, options: |own| &own.options);
