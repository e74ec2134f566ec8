//! The explorer on every type of a real server, while nothing happens.

use std::time::Duration;

use serde_json::{Value, json};

use crate::report::Report;
use crate::rig::{Rig, kibibytes};
use crate::screens::Timed;
use crate::support::apiserver::ApiServer;
use crate::support::tools;

/// The server has 57 of its own.
const CUSTOM_TYPES: usize = 293;

fn definition(number: usize) -> Value {
    let group = format!("group-{}.example.com", number % 20);
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("thing{number}s.{group}")},
        "spec": {"group": group, "scope": "Namespaced",
            "names": {"kind": format!("Thing{number}"), "plural": format!("thing{number}s")},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}]}})
}

/// Its TCP connections, which are those of its sockets that the kernel's table has.
fn connections(process: i32) -> f64 {
    let table = std::fs::read_to_string("/proc/net/tcp").expect("this is Linux");
    let inodes: Vec<String> =
        table.lines().filter_map(|row| Some(format!("socket:[{}]", row.split_whitespace().nth(9)?))).collect();
    let files = std::fs::read_dir(format!("/proc/{process}/fd")).expect("it runs");
    let targets = files.filter_map(|file| file.ok()?.path().read_link().ok());
    targets.filter(|target| inodes.contains(&target.display().to_string())).count() as f64
}

pub fn costs(rig: &Rig, report: &mut Report) {
    let is_full = rig.size.pods > 10_000;
    let server = ApiServer::start(&tools::etcd("3.5").expect("it needs etcd")).expect("it needs kube-apiserver");
    let custom = if is_full { CUSTOM_TYPES } else { 3 };
    server.send("create", (0..custom).map(definition));
    server.kubectl("wait --for condition=established crd --all --timeout 5m");
    let types = server.kubectl("api-resources --verbs list,watch -o name").lines().count();
    // Long enough for every watch to be renewed.
    let idle = Duration::from_secs(if is_full { 70 } else { 1 });
    let session = |_| {
        let mut explorer = Timed::spawn(&rig.tui(&server.kubeconfig(), "--all-types -A"));
        explorer.sees("", "· live");
        explorer.sees("", &format!("{types} types"));
        std::thread::sleep(idle / 4);
        let before = explorer.cpu();
        std::thread::sleep(idle);
        let share = (explorer.cpu() - before) / idle.as_secs_f64() * 100.0;
        let status = format!("/proc/{}/status", explorer.id());
        [kibibytes(&status, "Threads:"), connections(explorer.id()), kibibytes(&status, "VmHWM:") / 1024.0, share]
    };
    let runs: Vec<[f64; 4]> = (0..rig.size.pairs.min(3)).map(session).collect();
    let limits = [("Threads", "", 16.0), ("Connections", "", 16.0), ("Peak memory", "MiB", 60.0), ("CPU", "%", 1.0)];
    for (at, (measure, unit, limit)) in limits.into_iter().enumerate() {
        let ours: Vec<f64> = runs.iter().map(|run| run[at]).collect();
        report.within((&format!("{measure}, idle on {types} types"), unit), &ours, limit);
    }
}
