//! What happens in the demo's cluster. It is seeded, so every run tells the same story.

use std::sync::Mutex;
use std::time::Duration;

use kinformer::sim::{Refusal, Simulator};
use kinformer::{Clock, Object};
use serde_json::{Value, json};

use super::objects::{self, APPS, NODES, PodPhase, Workload};

const CONTROLLERS: &str = "kube-controller-manager";

pub struct World {
    server: Simulator,
    clock: Clock,
    rng: Mutex<fastrand::Rng>,
}

impl World {
    pub fn create(server: Simulator, clock: Clock) -> Result<Self, Refusal> {
        let world = Self { server, clock, rng: Mutex::new(fastrand::Rng::with_seed(2026)) };
        let server = &world.server;
        server.install(objects::widget_type());
        for (at, node) in NODES.into_iter().enumerate() {
            let status =
                json!({"conditions": [{"type": "Ready", "status": "True"}], "nodeInfo": {"kubeletVersion": "v1.34.3"}});
            let labels = json!({"topology.kubernetes.io/zone": format!("zone-{}", at / 2)});
            server.put_as("kubelet", "nodes", node, json!({"metadata": {"labels": labels}, "status": status}))?;
        }
        for (at, app) in APPS.iter().enumerate() {
            server.put("namespaces", app.namespace, json!({"status": {"phase": "Active"}}))?;
            server.put_as("helm", "services", &app.key(), app.service(at))?;
            let settings = json!({"metadata": {"labels": app.labels()}, "data": {"cache": "on", "timeout": "30s"}});
            server.put_as("helm", "configmaps", &format!("{}-settings", app.key()), settings)?;
            let set = world.release(app, 1)?;
            for _ in 0..app.replicas {
                let pod = world.create_pod(app, 1, &set)?;
                world.schedule(&pod);
                world.set_stage(&pod, app.name, PodPhase::Running, 0);
            }
            world.report(app, app.replicas, app.replicas);
        }
        server.put_as("helm", "secrets", "shop/api-token", json!({"type": "Opaque", "data": {"token": "ZGVtbw=="}}))?;
        for (at, colour) in ["red", "green", "blue", "green", "red", "green"].into_iter().enumerate() {
            let widget = json!({"spec": {"colour": colour, "size": 1 + at % 3}, "status": {"phase": "Ready"}});
            server.put_as("kubectl", "widgets", &format!("shop/widget-{at}"), widget)?;
        }
        Ok(world)
    }

    pub async fn live(self) {
        if let Err(refusal) =
            tokio::try_join!(self.roll_out(), self.run_jobs(), self.flap(), self.storms(), self.tinker())
        {
            tracing::error!("the demo stopped: {refusal}");
        }
    }

    fn below(&self, bound: usize) -> usize {
        self.rng.lock().map_or(0, |mut rng| rng.usize(..bound.max(1)))
    }

    fn suffix(&self, length: usize) -> String {
        const LETTERS: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
        (0..length).map(|_| char::from(LETTERS[self.below(LETTERS.len())])).collect()
    }

    async fn pause(&self, millis: u64) {
        self.clock.sleep(Duration::from_millis(millis)).await;
    }

    fn date(&self) -> String {
        humantime::format_rfc3339_seconds(self.clock.date()).to_string()
    }

    /// Changes an object, unless the user has deleted it meanwhile.
    fn patch(&self, manager: &str, resource: &str, key: &str, patch: Value) {
        if self.server.objects(resource).is_ok_and(|all| all.iter().any(|object| **object.key() == *key)) {
            let _ = self.server.put_as(manager, resource, key, patch);
        }
    }

    fn pods_of(&self, app: &Workload) -> Result<Vec<Object>, Refusal> {
        Ok(self.server.objects("pods")?.into_iter().filter(|pod| pod.label("app") == Some(app.name)).collect())
    }

    /// Points the deployment at a release, and returns the new replica set.
    fn release(&self, app: &Workload, release: u32) -> Result<Value, Refusal> {
        self.server.put_as("helm", "deployments", &app.key(), app.deployment(release))?;
        for old in self.server.objects("replicasets")?.iter().filter(|set| set.label("app") == Some(app.name)) {
            self.server.delete("replicasets", old.key())?;
        }
        self.server.put_as(
            CONTROLLERS,
            "replicasets",
            &format!("{}-{}", app.key(), self.suffix(6)),
            app.deployment(release),
        )
    }

    fn report(&self, app: &Workload, ready: usize, updated: usize) {
        let status = json!({"status": {"replicas": app.replicas, "readyReplicas": ready, "updatedReplicas": updated}});
        self.patch(CONTROLLERS, "deployments", &app.key(), status);
    }

    fn create_pod(&self, app: &Workload, release: u32, set: &Value) -> Result<String, Refusal> {
        let set_name = set["metadata"]["name"].as_str().unwrap_or_default();
        let mut labels = app.labels();
        labels["pod-template-hash"] = set_name.rsplit('-').next().into();
        labels["version"] = format!("1.{release}.0").into();
        let key = format!("{}/{set_name}-{}", app.namespace, self.suffix(5));
        self.server.put_as(CONTROLLERS, "pods", &key, objects::pod(app.name, release, labels, set)).map(|_| key)
    }

    fn schedule(&self, pod: &str) {
        self.patch("kube-scheduler", "pods", pod, json!({"spec": {"nodeName": NODES[self.below(NODES.len())]}}));
    }

    fn set_stage(&self, pod: &str, container: &str, stage: PodPhase, restarts: u32) {
        self.patch("kubelet", "pods", pod, objects::pod_status(container, stage, restarts, &self.date()));
    }

    async fn start_pod(&self, pod: &str, container: &str) {
        self.pause(150).await;
        self.schedule(pod);
        for (wait, stage) in [(250, PodPhase::Creating), (700, PodPhase::Running)] {
            self.pause(wait).await;
            self.set_stage(pod, container, stage, 0);
        }
    }

    async fn roll_out(&self) -> Result<(), Refusal> {
        for (release, app) in (2..).zip([2, 0, 5, 1].into_iter().cycle().map(|at| &APPS[at])) {
            self.pause(1000).await;
            let old = self.pods_of(app)?;
            let set = self.release(app, release)?;
            for done in 0..old.len().max(app.replicas) {
                self.report(app, app.replicas - 1, done.min(app.replicas));
                if done < app.replicas {
                    self.start_pod(&self.create_pod(app, release, &set)?, app.name).await;
                }
                old.get(done).map(|pod| self.server.delete("pods", pod.key()));
            }
            self.report(app, app.replicas, app.replicas);
            self.pause(4000).await;
        }
        Ok(())
    }

    async fn run_jobs(&self) -> Result<(), Refusal> {
        let mut finished = std::collections::VecDeque::new();
        for name in ["report", "backup", "reindex"].into_iter().cycle() {
            let key = format!("batch/{name}-{}", self.suffix(4));
            let job = self.server.put_as(CONTROLLERS, "jobs", &key, objects::job(name))?;
            let pod = format!("{key}-{}", self.suffix(5));
            self.server.put_as(CONTROLLERS, "pods", &pod, objects::pod(name, 0, json!({"app": name}), &job))?;
            self.start_pod(&pod, name).await;
            self.pause(2000).await;
            self.set_stage(&pod, name, PodPhase::Completed, 0);
            self.patch(CONTROLLERS, "jobs", &key, json!({"status": {"succeeded": 1, "completionTime": self.date()}}));
            finished.push_front((key, pod));
            for (job, pod) in finished.split_off(finished.len().min(3)) {
                let _ = (self.server.delete("jobs", &job), self.server.delete("pods", &pod));
            }
            self.pause(1500).await;
        }
        Ok(())
    }

    /// One of search's pods keeps crashing.
    async fn flap(&self) -> Result<(), Refusal> {
        let app = &APPS[3];
        for (turn, stage) in (0..).zip([PodPhase::Crashing, PodPhase::Running].into_iter().cycle()) {
            self.pause(900).await;
            self.pods_of(app)?.iter().take(1).for_each(|pod| self.set_stage(pod.key(), app.name, stage, turn / 2 + 1));
            self.report(app, app.replicas - usize::from(stage == PodPhase::Crashing), app.replicas);
        }
        Ok(())
    }

    /// Twice a minute, an agent stamps the status of pod after pod for seven seconds.
    async fn storms(&self) -> Result<(), Refusal> {
        self.pause(2000).await;
        loop {
            for _ in 0..140 {
                let pods = self.server.objects("pods")?;
                for pod in (0..3).filter_map(|_| pods.get(self.below(pods.len()))) {
                    let stamp = format!("probed {}", humantime::format_rfc3339_millis(self.clock.date()));
                    self.patch("mesh-agent", "pods", pod.key(), json!({"status": {"message": stamp}}));
                }
                self.pause(50).await;
            }
            self.pause(25_000).await;
        }
    }

    /// Somebody edits a widget or a setting now and then.
    async fn tinker(&self) -> Result<(), Refusal> {
        loop {
            self.pause(2500).await;
            let key = format!("shop/widget-{}", self.below(6));
            self.patch("kubectl", "widgets", &key, json!({"spec": {"size": 1 + self.below(9)}}));
            for phase in ["Resizing", "Ready"] {
                self.patch("widget-operator", "widgets", &key, json!({"status": {"phase": phase}}));
                self.pause(800).await;
            }
            let key = format!("{}-settings", APPS[self.below(APPS.len())].key());
            self.patch(
                "kubectl",
                "configmaps",
                &key,
                json!({"data": {"timeout": format!("{}s", 10 + self.below(50))}}),
            );
        }
    }
}
