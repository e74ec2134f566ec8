//! The columns of built-in types: the most telling of those in `kubectl get -o wide`, with the same cells.

use std::collections::BTreeSet;

use super::{ColumnValue, Compute, Parts, number, pods, text, workloads};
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
            ("NODE", |it| ColumnValue::text_or(it.text("/spec/nodeName"), NONE)),
        ],
        ("", "services") => &[
            ("TYPE", |it| ColumnValue::text(it.text("/spec/type"))),
            ("CLUSTER-IP", |it| ColumnValue::text_or(it.text("/spec/clusterIP"), NONE)),
            ("EXTERNAL-IP", external_addresses),
            ("PORT(S)", ports),
        ],
        ("", "configmaps") => &[("DATA", data_keys)],
        ("", "secrets") => &[("TYPE", |it| ColumnValue::text(it.text("/type"))), ("DATA", data_keys)],
        ("", "nodes") => &[
            ("STATUS", node_status),
            ("ROLES", node_roles),
            ("VERSION", |it| ColumnValue::text(it.text("/status/nodeInfo/kubeletVersion"))),
        ],
        ("", "namespaces") => &[("STATUS", |it| ColumnValue::text(it.text("/status/phase")))],
        ("", "persistentvolumeclaims") => {
            &[("STATUS", volume_status), ("VOLUME", |it| ColumnValue::text(it.text("/spec/volumeName")))]
        }
        ("", "persistentvolumes") => &[("STATUS", volume_status), ("CLAIM", claim)],
        ("", "events") => &[
            ("TYPE", |it| ColumnValue::text(it.text("/type"))),
            ("REASON", |it| ColumnValue::text(it.text("/reason"))),
            ("MESSAGE", |it| ColumnValue::text(it.text("/message").trim())),
        ],
        ("apps", "deployments") => workloads::DEPLOYMENTS,
        ("apps", "statefulsets") => workloads::STATEFUL_SETS,
        ("apps", "replicasets") => workloads::REPLICA_SETS,
        ("apps", "daemonsets") => workloads::DAEMON_SETS,
        ("batch", "jobs") => workloads::JOBS,
        ("batch", "cronjobs") => workloads::CRON_JOBS,
        ("networking.k8s.io", "ingresses") => &[("HOSTS", hosts)],
        ("coordination.k8s.io", "leases") => &[("HOLDER", |it| ColumnValue::text(it.text("/spec/holderIdentity")))],
        _ => &[],
    }
}

fn external_addresses(service: &Parts<'_>) -> ColumnValue {
    let declared = service.list("/spec/externalIPs").iter().map(text);
    match service.text("/spec/type") {
        "ExternalName" => ColumnValue::text(service.text("/spec/externalName")),
        "LoadBalancer" => {
            let points = service.list("/status/loadBalancer/ingress").iter();
            let assigned: BTreeSet<&str> =
                points.filter_map(|point| point["ip"].as_str().or(point["hostname"].as_str())).collect();
            ColumnValue::list(&assigned.into_iter().chain(declared).collect::<Vec<_>>(), "<pending>")
        }
        _ => ColumnValue::list(&declared.collect::<Vec<_>>(), NONE),
    }
}

fn ports(service: &Parts<'_>) -> ColumnValue {
    let mut ports = Vec::new();
    for port in service.list("/spec/ports") {
        let protocol = text(&port["protocol"]);
        ports.push(match number(&port["nodePort"]) {
            0 => format!("{}/{protocol}", number(&port["port"])),
            on_node => format!("{}:{on_node}/{protocol}", number(&port["port"])),
        });
    }
    ColumnValue::text_or(&ports.join(","), NONE)
}

fn data_keys(holder: &Parts<'_>) -> ColumnValue {
    let keys = |path: &str| holder.at(path).as_object().map_or(0, serde_json::Map::len);
    ColumnValue::Number((keys("/data") + keys("/binaryData")) as i64)
}

fn node_status(node: &Parts<'_>) -> ColumnValue {
    let (status, tone) = match node.condition("Ready") {
        Some(_) if node.is("Ready") => ("Ready", Tone::Good),
        Some(_) => ("NotReady", Tone::Bad),
        None => ("Unknown", Tone::Bad),
    };
    if node.at("/spec/unschedulable") == true {
        return ColumnValue::toned(&format!("{status},SchedulingDisabled"), tone.max(Tone::Warning));
    }
    ColumnValue::toned(status, tone)
}

fn node_roles(node: &Parts<'_>) -> ColumnValue {
    let in_keys = node.object.labels().filter_map(|(key, _)| key.strip_prefix("node-role.kubernetes.io/"));
    let mut roles: BTreeSet<&str> = in_keys.chain(node.object.label("kubernetes.io/role")).collect();
    roles.remove("");
    ColumnValue::list(&roles.into_iter().collect::<Vec<_>>(), NONE)
}

fn volume_status(volume: &Parts<'_>) -> ColumnValue {
    ColumnValue::text(if volume.object.is_terminating() { "Terminating" } else { volume.text("/status/phase") })
}

fn claim(volume: &Parts<'_>) -> ColumnValue {
    if volume.at("/spec/claimRef").is_null() {
        return ColumnValue::text("");
    }
    ColumnValue::text(&format!("{}/{}", volume.text("/spec/claimRef/namespace"), volume.text("/spec/claimRef/name")))
}

fn hosts(ingress: &Parts<'_>) -> ColumnValue {
    let rules = ingress.list("/spec/rules");
    let mut shown = Vec::new();
    for rule in rules {
        if shown.len() == MOST_HOSTS {
            return ColumnValue::text(&format!("{} + {} more...", shown.join(","), rules.len() - MOST_HOSTS));
        }
        shown.extend(rule["host"].as_str().filter(|host| !host.is_empty()));
    }
    ColumnValue::list(&shown, "*")
}
