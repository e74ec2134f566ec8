//! Leader election on a Lease, by client-go's rules, so that either can follow the other.
//!
//! kube-lease-manager does not fit: its leader stays one while renewals fail, past the end of its lease.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{Api, PostParams};
use parking_lot::Mutex;

use super::error::ManagerError;
use super::stats::ManagerStats;
use crate::informer::Factory;
use crate::support::clock::Clock;

/// A server that has just started refuses everything until it has read its roles. A refusal that lasts this long is real.
const LASTING_REFUSAL: Duration = Duration::from_secs(30);

/// Which Lease the replicas of a program compete for. They need the rights to get, create and update it; a
/// manager that is refused for 30 s on end gives up.
#[derive(Clone, Debug)]
#[must_use]
pub struct LeaderElection {
    namespace: String,
    name: String,
    identity: String,
    duration: Duration,
}

impl LeaderElection {
    /// A lease of 15 s, held under the host's name and a random ending.
    pub fn new(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "kinformer".to_owned());
        // Not from the seedable generator: two replicas must never share a name.
        let unique = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), std::process::id());
        Self {
            namespace: namespace.into(),
            name: name.into(),
            identity: format!("{host}_{unique:016x}"),
            duration: Duration::from_secs(15),
        }
    }

    /// The name under which this replica holds the lease. No other may have it.
    pub fn identity(self, identity: impl Into<String>) -> Self {
        Self { identity: identity.into(), ..self }
    }

    /// How long the others wait for a silent leader: whole seconds, from 1 to an hour. The leader gives up after two
    /// thirds of that without a renewal, and everybody tries every 2/15 of it.
    pub fn duration(self, duration: Duration) -> Self {
        Self { duration: Duration::from_secs(duration.as_secs().clamp(1, 3600)), ..self }
    }
}

pub(super) struct Candidate {
    election: LeaderElection,
    api: Api<Lease>,
    clock: Clock,
    stats: Arc<Mutex<ManagerStats>>,
    /// The lease's version, and when it was first seen. Clocks differ, so the times in a Lease are never read.
    seen: (Option<String>, Duration),
    /// When the request was sent that last won or renewed it.
    renewed: Duration,
}

impl Candidate {
    pub fn new(election: LeaderElection, factory: &Factory, stats: Arc<Mutex<ManagerStats>>) -> Self {
        stats.lock().lease = Some(election.name.clone());
        stats.lock().leading = Some(false);
        let api = Api::namespaced(factory.client(), &election.namespace);
        let clock = factory.clock().clone();
        Self { election, api, clock, stats, seen: (None, Duration::ZERO), renewed: Duration::ZERO }
    }

    fn pause(&self) -> Duration {
        self.election.duration * 2 / 15
    }

    /// Waits for the lease. A refusal that waiting does not cure is an error.
    pub async fn win(&mut self) -> Result<(), ManagerError> {
        let mut refused_since = None;
        loop {
            match self.clock.clone().timeout(self.election.duration / 3, self.claim()).await {
                Some(Ok(true)) => return Ok(()),
                Some(Err(kube::Error::Api(status))) if [400, 401, 403, 404, 422].contains(&status.code) => {
                    let LeaderElection { namespace, name, .. } = &self.election;
                    let message = format!("cannot use the Lease {namespace}/{name}: {}", status.message);
                    let is_malformed = [400, 422].contains(&status.code);
                    let now = self.clock.now();
                    if is_malformed || now >= *refused_since.get_or_insert(now) + LASTING_REFUSAL {
                        return Err(ManagerError::Config(message));
                    }
                    tracing::warn!("{message}");
                }
                Some(Err(error)) => {
                    refused_since = None;
                    tracing::warn!("cannot compete for the Lease {}: {error}", self.election.name);
                }
                Some(Ok(false)) | None => refused_since = None,
            }
            self.clock.sleep(self.pause().mul_f64(1.0 + fastrand::f64() / 5.0)).await;
        }
    }

    /// Renews the lease, and returns when it is lost.
    pub async fn hold(&mut self) -> ManagerError {
        let clock = self.clock.clone();
        let mut why = "the server did not answer".to_owned();
        loop {
            let deadline = self.renewed + self.election.duration * 2 / 3;
            clock.sleep_until((clock.now() + self.pause()).min(deadline)).await;
            let left = deadline.saturating_sub(clock.now());
            if left.is_zero() {
                break;
            }
            match clock.timeout(left.min(self.election.duration / 3), self.claim()).await {
                Some(Ok(false)) => {
                    why = format!("{} has it", self.stats.lock().leader.as_deref().unwrap_or_default());
                    break;
                }
                Some(Err(error)) => why = error.to_string(),
                Some(Ok(true)) | None => {}
            }
        }
        self.stats.lock().leading = Some(false);
        ManagerError::LeaseLost(why)
    }

    /// Takes or renews the lease, unless another holds it.
    async fn claim(&mut self) -> Result<bool, kube::Error> {
        let LeaderElection { name, identity, duration, .. } = &self.election;
        let asked = self.clock.now();
        let mut lease = self.api.get_opt(name).await?.unwrap_or_default();
        if self.seen.0 != lease.metadata.resource_version {
            self.seen = (lease.metadata.resource_version.clone(), self.clock.now());
        }
        let spec = lease.spec.get_or_insert_default();
        let holder = spec.holder_identity.replace(identity.clone()).filter(|holder| !holder.is_empty());
        let lasts = Duration::from_secs(
            spec.lease_duration_seconds.replace(duration.as_secs() as i32).unwrap_or(0).max(0) as u64,
        );
        spec.renew_time = self.clock.date().try_into().ok().map(MicroTime);
        if holder.as_ref() != Some(identity) {
            if holder.is_some() && self.clock.now() < self.seen.1 + lasts {
                self.stats.lock().leader = holder;
                return Ok(false);
            }
            spec.acquire_time = spec.renew_time.clone();
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        lease.metadata.name = Some(name.clone());
        match lease.metadata.resource_version {
            Some(_) => self.api.replace(name, &PostParams::default(), &lease).await?,
            None => self.api.create(&PostParams::default(), &lease).await?,
        };
        let mut stats = self.stats.lock();
        self.renewed = asked;
        stats.leader = Some(identity.clone());
        stats.leading = Some(true);
        Ok(true)
    }

    /// Gives the lease up, so that the next leader need not wait for it to run out.
    pub async fn resign(&self) {
        let LeaderElection { name, identity, duration, .. } = &self.election;
        let resign = async {
            let mut lease = self.api.get(name).await.ok()?;
            lease.spec.as_mut()?.holder_identity.take_if(|holder| holder == identity)?;
            self.api.replace(name, &PostParams::default(), &lease).await.ok()
        };
        self.clock.timeout(*duration / 3, resign).await;
        self.stats.lock().leading = Some(false);
    }
}
