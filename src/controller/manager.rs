//! Running controllers, in phases.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use parking_lot::Mutex;

use super::descriptor::Descriptor;
use super::election::{Candidate, LeaderElection};
use super::error::ManagerError;
use super::probes::Probes;
use super::state::Registry;
use super::stats::{ManagerStats, Phase, PhaseKind};
use super::workers::Running;
use crate::informer::{Factory, Listener};
use crate::support::debug_as_handle;
use crate::support::error::error_chain;

const MOST_WORKERS: usize = 10_000;

/// Runs controllers on one factory's informers, and shuts the factory down at the end.
///
/// Its phases: register; win the leader election, if asked to; build the enabled controllers; start the informers;
/// wait for their sync; start each controller's workers, with jitter; run; stop.
#[must_use]
pub struct Manager {
    factory: Factory,
    descriptors: Vec<Descriptor>,
    controllers: String,
    gates: String,
    election: Option<LeaderElection>,
    probe_address: Option<String>,
    sync_timeout: Duration,
    stop_timeout: Duration,
    jitter: Duration,
    stats: Arc<Mutex<ManagerStats>>,
}

impl Manager {
    /// A manager with no controllers yet.
    pub fn new(factory: &Factory) -> Self {
        let manager = Self {
            factory: factory.clone(),
            descriptors: Vec::new(),
            controllers: "*".to_owned(),
            gates: String::new(),
            election: None,
            probe_address: None,
            sync_timeout: Duration::from_secs(120),
            stop_timeout: Duration::from_secs(30),
            jitter: Duration::from_millis(100),
            stats: Arc::default(),
        };
        manager.enter(PhaseKind::Register);
        manager
    }

    /// Adds a controller.
    pub fn register(mut self, descriptor: Descriptor) -> Self {
        self.descriptors.push(descriptor);
        self
    }

    /// Which controllers run: `name` enables one, `-name` disables one, and `*`, the default, covers the rest.
    pub fn controllers(self, list: impl Into<String>) -> Self {
        Self { controllers: list.into(), ..self }
    }

    /// Feature gates, as in `Fast=true,Old=false`. Each is off unless it is named.
    pub fn feature_gates(self, list: impl Into<String>) -> Self {
        Self { gates: list.into(), ..self }
    }

    /// Runs controllers only while it holds this lease.
    pub fn leader_election(self, election: LeaderElection) -> Self {
        Self { election: Some(election), ..self }
    }

    /// Serves `/healthz` and `/readyz` on this address, such as `0.0.0.0:8081`, for as long as it runs.
    ///
    /// It is ready while its controllers run with every cache synced, and while it waits to be elected. It is alive unless
    /// its informers were shut down under its controllers, so an outage of the API server does not get it restarted.
    pub fn health_probes(self, address: impl Into<String>) -> Self {
        Self { probe_address: Some(address.into()), ..self }
    }

    /// How long the caches get to sync: 2 minutes by default.
    pub fn sync_timeout(self, sync_timeout: Duration) -> Self {
        Self { sync_timeout, ..self }
    }

    /// How long reconciles get to finish at the end: 30 s by default. If the lease is lost, they are aborted at once.
    pub fn stop_timeout(self, stop_timeout: Duration) -> Self {
        Self { stop_timeout, ..self }
    }

    /// The longest pause before each controller's start: 100 ms by default.
    pub fn start_jitter(self, jitter: Duration) -> Self {
        Self { jitter, ..self }
    }

    /// Runs until SIGINT or SIGTERM.
    pub async fn run(self) -> Result<(), ManagerError> {
        #[cfg(unix)]
        let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())
            .map_err(|error| ManagerError::Config(format!("cannot listen for signals: {error}")))?;
        let signalled = async {
            #[cfg(unix)]
            tokio::select! {
                _ = terminate.recv() => {}
                _ = tokio::signal::ctrl_c() => {}
            }
            #[cfg(not(unix))]
            let _ = tokio::signal::ctrl_c().await;
        };
        self.run_until(signalled).await
    }

    /// Runs until `stop` is ready, in whatever phase that is.
    pub async fn run_until(mut self, stop: impl Future<Output = ()>) -> Result<(), ManagerError> {
        let runs = super::selection::select(&self.descriptors, &self.controllers, &self.gates)?;
        let (enabled, disabled): (Vec<_>, Vec<_>) = self.descriptors.drain(..).zip(runs).partition(|(_, runs)| *runs);
        let names = |some: &[(Descriptor, bool)]| some.iter().map(|(one, _)| one.name.clone()).collect();
        self.stats.lock().enabled = names(&enabled);
        self.stats.lock().disabled = names(&disabled);
        let mut _probes = None;
        if let Some(address) = &self.probe_address {
            let serving = Probes { factory: self.factory.clone(), stats: self.stats.clone() }.serve(address).await;
            let unfit = |error| ManagerError::Config(format!("cannot serve the health probes on {address}: {error}"));
            _probes = Some(serving.map_err(unfit)?);
        }
        let registry = self.factory.extension::<Registry>();
        registry.managers.lock().push(self.stats.clone());

        let result = self.lead(enabled.into_iter().map(|(one, _)| one).collect(), &registry, stop).await;
        self.enter(PhaseKind::Stopped);
        result.and(self.factory.shutdown(self.stop_timeout).await.map_err(|error| ManagerError::Stuck(error.stuck)))
    }

    fn enter(&self, phase: PhaseKind) {
        tracing::info!("the manager's phase is now {phase}");
        self.stats.lock().phases.push(Phase { name: phase, at: self.factory.clock().now() });
    }

    async fn lead(
        &mut self,
        enabled: Vec<Descriptor>,
        registry: &Registry,
        stop: impl Future<Output = ()>,
    ) -> Result<(), ManagerError> {
        let mut stop = std::pin::pin!(stop);
        let mut running = Vec::new();
        let mut candidate =
            self.election.take().map(|election| Candidate::new(election, &self.factory, self.stats.clone()));
        if let Some(candidate) = &mut candidate {
            self.enter(PhaseKind::Elect);
            tokio::select! {
                won = candidate.win() => won?,
                () = &mut stop => return Ok(()),
            }
        }
        let mut lost = Box::pin(async {
            match &mut candidate {
                Some(candidate) => candidate.hold().await,
                None => std::future::pending().await,
            }
        });
        let mut result = tokio::select! {
            Err(error) = Self::start(self, enabled, registry, &mut running) => Err(error),
            error = &mut lost => Err(error),
            () = &mut stop => Ok(()),
        };

        self.enter(PhaseKind::Stop);
        let patience = self.stop_timeout;
        let mut stopped = Vec::new();
        if !matches!(result, Err(ManagerError::LeaseLost(_))) {
            // The lease is renewed while reconciles finish.
            tokio::select! {
                all = join_all(running.iter_mut().map(|one| one.stop(false, patience))) => stopped = all,
                error = &mut lost => result = Err(error),
            }
        }
        drop(lost);
        if stopped.is_empty() {
            stopped = join_all(running.iter_mut().map(|one| one.stop(true, patience))).await;
        }
        let stuck: Vec<String> = running
            .iter()
            .zip(stopped)
            .filter(|(_, stopped)| !stopped)
            .map(|(one, _)| one.state.name.clone())
            .collect();
        if !stuck.is_empty() {
            tracing::warn!("stopping, with this result: {result:?}");
            return Err(ManagerError::Stuck(stuck));
        }
        if let Some(candidate) = candidate.filter(|_| !matches!(result, Err(ManagerError::LeaseLost(_)))) {
            candidate.resign().await;
        }
        result
    }

    async fn start(
        &mut self,
        enabled: Vec<Descriptor>,
        registry: &Registry,
        running: &mut Vec<Running>,
    ) -> Result<(), ManagerError> {
        let clock = self.factory.clock().clone();
        self.enter(PhaseKind::Build);
        for Descriptor { name, build, .. } in enabled {
            let unfit = |problem| ManagerError::Config(format!("the controller \"{name}\" {problem}"));
            let controller =
                build(&self.factory).map_err(|error| unfit(format!("cannot be built: {}", error_chain(&*error))))?;
            if !(1..=MOST_WORKERS).contains(&controller.builder.workers) {
                return Err(unfit(format!(
                    "has {} workers, and needs 1 to {MOST_WORKERS}",
                    controller.builder.workers
                )));
            }
            let one = Running::listen(&name, &name, controller, &clock);
            registry.enter(&one.state, &self.factory);
            running.push(one);
        }
        self.enter(PhaseKind::Informers);
        self.factory.start();
        self.enter(PhaseKind::Sync);
        let deadline = clock.now().saturating_add(self.sync_timeout);
        self.factory.wait_for_sync(self.sync_timeout).await.all()?;
        while let Some(late) = running.iter().find(|one| !one.listeners.iter().all(Listener::has_synced)) {
            if clock.now() > deadline {
                let name = &late.state.name;
                return Err(ManagerError::Config(format!(
                    "the controller \"{name}\" has a mapper that is stuck, or another factory's informer"
                )));
            }
            clock.sleep(Duration::from_millis(10)).await;
        }
        self.enter(PhaseKind::Start);
        for one in running {
            clock.sleep(self.jitter.mul_f64(fastrand::f64())).await;
            one.start();
        }
        self.enter(PhaseKind::Run);
        Ok(())
    }
}

debug_as_handle!(Descriptor, name: |own| &own.name);
debug_as_handle!(Manager, descriptors: |own| &own.descriptors);
