//! The controllers that a lesson can run. They are real ones, and most of them have a common mistake.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kinformer::controller::{Controller, Descriptor, Error, LeaderElection, Manager, Outcome};
use kinformer::sim::Simulator;
use kinformer::{Factory, Key, Lister, Predicate};
use kube::ResourceExt;
use kube::api::{Api, PostParams};
use serde_json::json;
use tokio::time::sleep;

/// How long one that writes works before it does so.
const WORK: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub(super) enum Behaviour {
    /// It takes a second, and writes nothing.
    Idle,
    /// It sets this label of the followed pod, unless the cache shows that it is set.
    Keep { key: String, value: String },
    /// It writes the time into the followed pod's status.
    Stamp,
    /// When a pod's status message has changed, it writes twice, and reads from the cache before each write.
    Reread,
}

/// What a reconciler works with.
#[derive(Clone)]
pub(super) struct Surroundings {
    pub factory: Factory,
    pub server: Simulator,
    pub followed: Key,
}

impl Surroundings {
    fn pods(&self) -> kinformer::Informer<Pod> {
        self.factory.informer_with(self.factory.options().namespace("shop"))
    }

    /// A manager of one controller. Only the idle one shows an election.
    pub fn manager(&self, name: &str, reconciler: Behaviour, filter: Predicate) -> Manager {
        let mut manager = Manager::new(&self.factory).start_jitter(Duration::ZERO);
        if matches!(reconciler, Behaviour::Idle) {
            manager = manager.leader_election(LeaderElection::new("shop", "lesson").identity("this replica"));
        }
        let worker = Worker { name: name.to_owned(), reconciler, around: self.clone() };
        manager.register(Descriptor::new(name, move |_| {
            let worker = worker.clone();
            Ok(Controller::of(&worker.around.pods(), filter.clone())
                .reconcile(move |key| worker.clone().reconcile(key)))
        }))
    }

    /// Reads a pod from the cache, and sends all of it back with this label, as Go's `Get` and `Update` do.
    pub async fn update(&self, pod: &Key, label: &str, value: &str) -> Result<(), Error> {
        let cached = self.pods().lister().get(pod).ok_or_else(|| format!("the cache has no {pod}"))?;
        let mut changed = Pod::clone(&*cached.decode()?);
        changed.labels_mut().insert(label.to_owned(), value.to_owned());
        Api::namespaced(self.server.client(), "shop").replace(pod.name(), &PostParams::default(), &changed).await?;
        Ok(())
    }
}

#[derive(Clone)]
struct Worker {
    /// It writes under this name.
    name: String,
    reconciler: Behaviour,
    around: Surroundings,
}

impl Worker {
    async fn reconcile(self, pod: Key) -> Result<Outcome, Error> {
        let cache = self.around.pods().lister();
        let is_followed = pod == self.around.followed;
        match &self.reconciler {
            Behaviour::Idle => sleep(Duration::from_secs(1)).await,
            Behaviour::Keep { key, value } if is_followed => {
                sleep(WORK).await;
                if cache.get(&pod).is_some_and(|cached| cached.label(key) != Some(value)) {
                    self.patch(&pod, json!({"metadata": {"labels": {key: value}}}))?;
                }
            }
            Behaviour::Stamp if is_followed => {
                sleep(WORK).await;
                if cache.get(&pod).is_some() {
                    let now = jiff::Timestamp::try_from(self.around.factory.clock().date())?;
                    self.patch(&pod, json!({"status": {"lastChecked": now.to_string()}}))?;
                }
            }
            Behaviour::Reread => self.write_twice(&cache, &pod).await?,
            Behaviour::Keep { .. } | Behaviour::Stamp => {}
        }
        Ok(Outcome::Done)
    }

    fn patch(&self, pod: &Key, patch: serde_json::Value) -> Result<(), Error> {
        self.around.server.put_as(&self.name, "pods", pod, patch)?;
        Ok(())
    }

    async fn write_twice(&self, cache: &Lister<Pod>, pod: &Key) -> Result<(), Error> {
        let Some(cached) = cache.get(pod) else { return Ok(()) };
        let message = cached.decode()?.status.as_ref().and_then(|status| status.message.clone());
        let Some(work) = message.map(|message| message.replace(' ', "-")) else { return Ok(()) };
        if cached.label("begun") != Some(&work) {
            self.patch(pod, json!({"metadata": {"labels": {"begun": work}}}))?;
        }
        if cached.label("done") != Some(&work) {
            self.around.update(pod, "done", &work).await?;
        }
        Ok(())
    }
}
