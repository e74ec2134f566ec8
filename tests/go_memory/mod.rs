//! Reading Go programs' memory. Every process that is read here was started here.

mod commands;
mod hostile;
mod keys;
mod pods;
mod profiles;
mod stock;
mod truth;

use std::path::PathBuf;
use std::sync::Arc;

use kinformer::inspect::{Cell, Document, List, Query, Snapshot, Source};
use kinformer::sources::Attach;
use serde_json::{Value, json};

use crate::attach::http;
use crate::support::apiserver::*;
use crate::support::*;

const MAPS: usize = 12;
/// What the Secret holds, as it is and in base64.
const SECRET: [&str; 2] = ["hunter2hunter2", "aHVudGVyMmh1bnRlcjI="];

/// A namespace with something for each of the judge's informers.
struct Court {
    server: Arc<ApiServer>,
    /// Such as `TRIAL=wakes`.
    variables: Vec<String>,
    /// The judge, after any program that runs it.
    program: Vec<PathBuf>,
    namespace: String,
    address: String,
    metrics: String,
}

impl Court {
    fn new(toolchain: &str, build_mode: &str, name: &str) -> Option<Self> {
        Some(Self::on(ApiServer::shared()?, vec![tools::judge(toolchain, build_mode)?], name))
    }

    fn on_arm64(name: &str) -> Option<Self> {
        Some(Self::on(ApiServer::shared()?, tools::arm64_judge()?.into(), name))
    }

    fn on(server: Arc<ApiServer>, program: Vec<PathBuf>, name: &str) -> Self {
        let key = |object: &str| format!("{name}/{object}");
        let mut all = vec![namespace(name), deployment(&key("web"))];
        for at in 0..MAPS {
            let team = ["red", "blue", ""][at % 3];
            let labels = if team.is_empty() { json!({}) } else { json!({"team": team}) };
            let rest = json!({"metadata": {"labels": labels}, "data": {"n": "é\n"}, "binaryData": {"b": "/wA="}});
            all.push(object("v1", "ConfigMap", &key(&format!("map-{at:02}")), rest));
        }
        for at in 0..5 {
            all.push(object("v1", "ServiceAccount", &key(&format!("account-{at}")), json!({})));
            all.push(object(
                "v1",
                "ResourceQuota",
                &key(&format!("quota-{at}")),
                json!({"spec": {"hard": {"pods": "1k"}}}),
            ));
        }
        all.push(object("v1", "Secret", &key("password"), json!({"stringData": {"password": SECRET[0]}})));
        server.apply(all);
        let [address, metrics] = [(); 2].map(|()| format!("127.0.0.1:{}", free_port()));
        Self { server, variables: Vec::new(), program, namespace: name.to_owned(), address, metrics }
    }

    fn command_line(&self) -> Vec<String> {
        let Self { server, variables, program, namespace, address, metrics } = self;
        let kubeconfig = server.kubeconfig();
        let program = program.iter().map(|path| path.display().to_string());
        [format!("KUBECONFIG={}", kubeconfig.display())]
            .into_iter()
            .chain(variables.clone())
            .chain(program)
            .chain([namespace, address, metrics].map(String::clone))
            .collect()
    }

    /// The judge runs this in place of its usual informers.
    fn trial(self, trial: &str) -> Judge {
        Self { variables: vec![format!("TRIAL={trial}")], ..self }.start()
    }

    fn start(self) -> Judge {
        let folder = scratch();
        let daemon = Daemon::spawn("env".as_ref(), &self.command_line(), folder.path());
        until("the judge", || std::net::TcpStream::connect(&self.address).ok());
        Judge { pid: daemon.pid(), court: self, daemon, _folder: folder }
    }
}

struct Judge {
    court: Court,
    pid: u32,
    daemon: Daemon,
    _folder: tempfile::TempDir,
}

impl Judge {
    fn ask(&self, path: &str) -> Value {
        let answer = http(&self.court.address, &format!("GET {path} HTTP/1.0\r\n\r\n"));
        serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap()
    }

    /// With these arguments, as JSON.
    fn dump(&self, args: &str) -> Value {
        self.court.server.run(&format!("dump -o json --pid {} {args}", self.pid)).json()
    }

    async fn attach(&self) -> Arc<dyn Source> {
        Attach::process(self.pid).connect().await.unwrap()
    }
}

/// It has quantities that are not in canonical form, a port by name and one by number, and times.
fn deployment(key: &str) -> Value {
    let resources = json!({"limits": {"cpu": "1.5", "memory": "1.5Gi", "ephemeral-storage": "12e6"},
        "requests": {"cpu": "0.1", "memory": "1024Ki", "ephemeral-storage": "1000"}});
    let container = json!({"name": "main", "image": "example.com/web:1", "resources": resources,
        "env": [{"name": "EMPTY"}, {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
        "livenessProbe": {"httpGet": {"port": "http"}}, "readinessProbe": {"tcpSocket": {"port": 8080}},
        "securityContext": {"runAsUser": 0, "privileged": false}});
    let template = json!({"metadata": {"labels": {"app": "web"}},
        "spec": {"containers": [container], "volumes": [{"name": "scratch", "emptyDir": {}}]}});
    let spec = json!({"replicas": 0, "selector": {"matchLabels": {"app": "web"}}, "template": template});
    object("apps/v1", "Deployment", key, json!({"spec": spec}))
}

/// The first snapshot of which this holds.
async fn when(source: &dyn Source, what: &str, holds: impl Fn(&Snapshot) -> Option<bool>) -> Snapshot {
    let deadline = std::time::Instant::now() + PATIENCE;
    loop {
        let snapshot = source.snapshot().await.unwrap();
        if holds(&snapshot) == Some(true) {
            return snapshot;
        }
        assert!(std::time::Instant::now() < deadline, "never saw {what} in {}", json!(snapshot));
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
}

/// Each row's first cells, in words.
async fn rows(source: &dyn Source, informer: &str, list: List, cells: usize) -> Vec<String> {
    let page = source.page(Query::new(informer, list, 1000)).await.unwrap();
    let word = |cell: &Cell| match cell {
        Cell::Text(text) | Cell::Status(text, _) => text.clone(),
        Cell::Count(count) => count.to_string(),
        other => format!("{other:?}"),
    };
    page.rows.iter().map(|row| row.cells.iter().take(cells).map(word).collect::<Vec<_>>().join(" ")).collect()
}

async fn cached(source: &dyn Source, informer: &str, key: &str) -> Value {
    let yaml = source.document(informer.to_owned(), Document::Object(key.to_owned())).await.unwrap();
    serde_yaml::from_str(&yaml).unwrap()
}

fn served(server: &ApiServer, what: &str) -> Value {
    serde_json::from_str(&server.kubectl(&format!("get {what} -o json --show-managed-fields"))).unwrap()
}
