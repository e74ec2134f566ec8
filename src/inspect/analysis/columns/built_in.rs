//! The columns of built-in types: the most telling of those in `kubectl get -o wide`, with the same cells.

use std::collections::BTreeSet;

use super::{Compute, Parts, Value, number, pods, text, workloads};
use crate::inspect::api::Tone;

const NONE: &str = "<none>";
const MOST_HOSTS: usize = 3;

/// None for a type that has no columns here.
pub(super) fn columns(group: &str, plural: &str) -> &'static [(&'static str, Compute)] {
    match (group, plural) {
        ("", "pods") => &[
            ("READY", pods::ready),
            ("STATUS", pods::status),
            ("RESTARTS", pods::restarts),
            ("NODE", |it| Value::text_or(it.text("/spec/nodeName"), NONE)),
        ],
        ("", "services") => &[
            ("TYPE", |it| Value::text(it.text("/spec/type"))),
            ("CLUSTER-IP", |it| Value::text_or(it.text("/spec/clusterIP"), NONE)),
            ("EXTERNAL-IP", external_addresses),
            ("PORT(S)", ports),
        ],
        ("", "configmaps") => &[("DATA", data_keys)],
        ("", "secrets") => &[("TYPE", |it| Value::text(it.text("/type"))), ("DATA", data_keys)],
        ("", "nodes") => &[
            ("STATUS", node_status),
            ("ROLES", node_roles),
            ("VERSION", |it| Value::text(it.text("/status/nodeInfo/kubeletVersion"))),
        ],
        ("", "namespaces") => &[("STATUS", |it| Value::text(it.text("/status/phase")))],
        ("", "persistentvolumeclaims") => {
            &[("STATUS", volume_status), ("VOLUME", |it| Value::text(it.text("/spec/volumeName")))]
        }
        ("", "persistentvolumes") => &[("STATUS", volume_status), ("CLAIM", claim)],
        ("", "events") => &[
            ("TYPE", |it| Value::text(it.text("/type"))),
            ("REASON", |it| Value::text(it.text("/reason"))),
            ("MESSAGE", |it| Value::text(it.text("/message").trim())),
        ],
        ("apps", "deployments") => workloads::DEPLOYMENTS,
        ("apps", "statefulsets") => workloads::STATEFUL_SETS,
        ("apps", "replicasets") => workloads::REPLICA_SETS,
        ("apps", "daemonsets") => workloads::DAEMON_SETS,
        ("batch", "jobs") => workloads::JOBS,
        ("batch", "cronjobs") => workloads::CRON_JOBS,
        ("networking.k8s.io", "ingresses") => &[("HOSTS", hosts)],
        ("coordination.k8s.io", "leases") => &[("HOLDER", |it| Value::text(it.text("/spec/holderIdentity")))],
        _ => &[],
    }
}

fn external_addresses(service: &Parts<'_>) -> Value {
    let declared = service.list("/spec/externalIPs").iter().map(text);
    match service.text("/spec/type") {
        "ExternalName" => Value::text(service.text("/spec/externalName")),
        "LoadBalancer" => {
            let points = service.list("/status/loadBalancer/ingress").iter();
            let assigned: BTreeSet<&str> =
                points.filter_map(|point| point["ip"].as_str().or(point["hostname"].as_str())).collect();
            Value::list(&assigned.into_iter().chain(declared).collect::<Vec<_>>(), "<pending>")
        }
        _ => Value::list(&declared.collect::<Vec<_>>(), NONE),
    }
}

fn ports(service: &Parts<'_>) -> Value {
    let mut ports = Vec::new();
    for port in service.list("/spec/ports") {
        let protocol = text(&port["protocol"]);
        ports.push(match number(&port["nodePort"]) {
            0 => format!("{}/{protocol}", number(&port["port"])),
            on_node => format!("{}:{on_node}/{protocol}", number(&port["port"])),
        });
    }
    Value::text_or(&ports.join(","), NONE)
}

fn data_keys(holder: &Parts<'_>) -> Value {
    let keys = |path: &str| holder.at(path).as_object().map_or(0, serde_json::Map::len);
    Value::Number((keys("/data") + keys("/binaryData")) as i64)
}

fn node_status(node: &Parts<'_>) -> Value {
    let (status, tone) = match node.condition("Ready") {
        Some(_) if node.is("Ready") => ("Ready", Tone::Good),
        Some(_) => ("NotReady", Tone::Bad),
        None => ("Unknown", Tone::Bad),
    };
    if node.at("/spec/unschedulable") == true {
        return Value::toned(&format!("{status},SchedulingDisabled"), tone.max(Tone::Warning));
    }
    Value::toned(status, tone)
}

fn node_roles(node: &Parts<'_>) -> Value {
    let in_keys = node.object.labels().filter_map(|(key, _)| key.strip_prefix("node-role.kubernetes.io/"));
    let mut roles: BTreeSet<&str> = in_keys.chain(node.object.label("kubernetes.io/role")).collect();
    roles.remove("");
    Value::list(&roles.into_iter().collect::<Vec<_>>(), NONE)
}

fn volume_status(volume: &Parts<'_>) -> Value {
    Value::text(if volume.object.is_terminating() { "Terminating" } else { volume.text("/status/phase") })
}

fn claim(volume: &Parts<'_>) -> Value {
    if volume.at("/spec/claimRef").is_null() {
        return Value::text("");
    }
    Value::text(&format!("{}/{}", volume.text("/spec/claimRef/namespace"), volume.text("/spec/claimRef/name")))
}

fn hosts(ingress: &Parts<'_>) -> Value {
    let rules = ingress.list("/spec/rules");
    let mut shown = Vec::new();
    for rule in rules {
        if shown.len() == MOST_HOSTS {
            return Value::text(&format!("{} + {} more...", shown.join(","), rules.len() - MOST_HOSTS));
        }
        shown.extend(rule["host"].as_str().filter(|host| !host.is_empty()));
    }
    Value::list(&shown, "*")
}
