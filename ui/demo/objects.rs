//! What the demo's objects look like.

use kinformer::ResourceType;
use serde_json::{Value, json};

pub struct Workload {
    pub namespace: &'static str,
    pub name: &'static str,
    pub tier: &'static str,
    pub replicas: usize,
}

const fn app(namespace: &'static str, name: &'static str, tier: &'static str, replicas: usize) -> Workload {
    Workload { namespace, name, tier, replicas }
}

pub static APPS: [Workload; 9] = [
    app("shop", "web", "frontend", 14),
    app("shop", "api", "backend", 9),
    app("shop", "cart", "backend", 4),
    app("shop", "search", "backend", 3),
    app("shop", "redis", "data", 2),
    app("payments", "gateway", "frontend", 5),
    app("payments", "ledger", "data", 3),
    app("monitoring", "prometheus", "infra", 2),
    app("kube-system", "coredns", "infra", 2),
];

pub const NODES: [&str; 5] = ["node-a1", "node-a2", "node-b1", "node-b2", "node-c1"];

pub fn widget_type() -> ResourceType {
    let mut widgets = ResourceType::new("example.com/v1", "Widget", "widgets", true);
    let columns = [("Colour", ".spec.colour"), ("Size", ".spec.size"), ("Phase", ".status.phase")];
    widgets.columns = columns.map(|(title, path)| (title.to_owned(), path.to_owned())).to_vec();
    widgets
}

fn pod_spec(name: &str, release: u32) -> Value {
    json!({
        "containers": [{
            "name": name,
            "image": format!("example.com/{name}:1.{release}.0"),
            "ports": [{"name": "http", "containerPort": 8080, "protocol": "TCP"}],
            "env": [{"name": "LOG_LEVEL", "value": "info"}, {"name": "TRACING", "value": "on"}],
            "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "256Mi"}},
            "readinessProbe": {"httpGet": {"path": "/ready", "port": "http"}, "periodSeconds": 10},
        }],
        "restartPolicy": "Always", "dnsPolicy": "ClusterFirst", "serviceAccountName": "default",
    })
}

impl Workload {
    pub fn key(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    pub fn labels(&self) -> Value {
        json!({"app": self.name, "tier": self.tier, "app.kubernetes.io/part-of": self.namespace})
    }

    pub fn deployment(&self, release: u32) -> Value {
        json!({"metadata": {"labels": self.labels()}, "spec": {
            "replicas": self.replicas, "selector": {"matchLabels": {"app": self.name}},
            "template": {"metadata": {"labels": self.labels()}, "spec": pod_spec(self.name, release)},
        }})
    }

    pub fn service(&self, number: usize) -> Value {
        json!({"metadata": {"labels": self.labels()}, "spec": {
            "type": if self.tier == "frontend" { "LoadBalancer" } else { "ClusterIP" },
            "clusterIP": format!("10.96.0.{}", 10 + 7 * number), "selector": {"app": self.name},
            "ports": [{"name": "http", "port": 80, "targetPort": 8080}],
        }})
    }
}

pub fn job(name: &str) -> Value {
    json!({"metadata": {"labels": {"app": name}}, "spec": {"completions": 1, "template": {"spec": pod_spec(name, 0)}}})
}

pub fn pod(name: &str, release: u32, labels: Value, owner: &Value) -> Value {
    let reference = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": true,
        "name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"]});
    json!({"metadata": {"labels": labels, "ownerReferences": [reference]}, "spec": pod_spec(name, release),
        "status": {"phase": "Pending"}})
}

#[derive(Clone, Copy, PartialEq)]
pub enum PodPhase {
    Creating,
    Running,
    Crashing,
    Completed,
}

pub fn pod_status(container: &str, stage: PodPhase, restarts: u32, date: &str) -> Value {
    let (phase, state) = match stage {
        PodPhase::Creating => ("Pending", json!({"waiting": {"reason": "ContainerCreating"}})),
        PodPhase::Running => ("Running", json!({"running": {"startedAt": date}})),
        PodPhase::Crashing => ("Running", json!({"waiting": {"reason": "CrashLoopBackOff"}})),
        PodPhase::Completed => ("Succeeded", json!({"terminated": {"reason": "Completed", "exitCode": 0}})),
    };
    let ready = stage == PodPhase::Running;
    json!({"status": {
        "phase": phase,
        "conditions": [
            {"type": "PodScheduled", "status": "True"},
            {"type": "Ready", "status": if ready { "True" } else { "False" }},
        ],
        "containerStatuses": [{"name": container, "ready": ready, "restartCount": restarts, "state": state}],
    }})
}
