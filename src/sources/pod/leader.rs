//! Which of several replicas to read.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::api::Api;
use super::object::{Pod, items, text};
use super::workload::Workload;
use crate::inspect::api::words::plural;

/// How far our clock may be from the cluster's.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(60);

/// The position of the pod to read, and a sentence on why, if there was a choice.
pub(super) async fn choose(api: &Api, workload: &Workload, pods: &[Pod]) -> (usize, Option<String>) {
    let [first, _, ..] = pods else { return (0, None) };
    let path = |namespace: &str| format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases");
    // Some controllers, such as cert-manager, keep their Lease in kube-system.
    let paths = [path(first.namespace()), path("kube-system")];
    let (own, system) = tokio::join!(api.get(&paths[0]), api.get(&paths[1]));
    let leases: Vec<&Value> = [&own, &system].into_iter().flatten().flat_map(|list| items(&list["items"])).collect();
    let count = format!("{workload} has {}", plural(pods.len(), "pod"));
    if let Some((at, lease)) = leader(workload, pods, &leases) {
        let (pod, name) = (pods[at].name(), text(&lease["metadata"]["name"]));
        let words = match has_expired(lease, Timestamp::now()) {
            false => format!("{count}. Taking the leader, {pod}, which holds the Lease {name}."),
            true => format!("{count}. Taking {pod}, the last leader: its Lease {name} has expired."),
        };
        return (at, Some(words));
    }
    let best = (0..pods.len()).min_by_key(|at| (!pods[*at].is_running(), !pods[*at].is_ready())).unwrap_or(0);
    let why = match own {
        Ok(_) => "no Lease shows a leader".to_owned(),
        Err(error) if error.is_forbidden() => "you may not list Leases, so the leader is unknown".to_owned(),
        Err(error) => format!("the leader is unknown ({error})"),
    };
    (best, Some(format!("{count}, and {why}. Taking {}; pod/NAME takes another.", pods[best].name())))
}

/// The running pod that has renewed a Lease most recently.
fn leader<'a>(workload: &Workload, pods: &[Pod], leases: &[&'a Value]) -> Option<(usize, &'a Value)> {
    let holder =
        |lease: &'a Value| Some((pods.iter().position(|pod| pod.is_running() && holds(workload, pod, lease))?, lease));
    leases.iter().copied().filter_map(holder).max_by_key(|(_, lease)| renewed(lease))
}

/// A holder's identity is its host name, often with `_` and a UUID or `-` and some words after it.
fn holds(workload: &Workload, pod: &Pod, lease: &Value) -> bool {
    let is_held_by = |host: &str| {
        let rest = text(&lease["spec"]["holderIdentity"]).strip_prefix(host).filter(|_| !host.is_empty());
        rest.is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
    };
    // On the host's network, every pod of a node has the node's host name, so the Lease's name has to fit too.
    let name = text(&lease["metadata"]["name"]);
    let is_named_alike = name.contains(&workload.name) || workload.name.contains(name);
    is_held_by(pod.name()) || (pod.spec()["hostNetwork"] == true && is_named_alike && is_held_by(pod.node()))
}

fn renewed(lease: &Value) -> Option<Timestamp> {
    text(&lease["spec"]["renewTime"]).parse().ok()
}

fn has_expired(lease: &Value, now: Timestamp) -> bool {
    let length = SignedDuration::from_secs(lease["spec"]["leaseDurationSeconds"].as_i64().unwrap_or(0));
    renewed(lease).is_some_and(|then| now.duration_since(then) > length.saturating_add(CLOCK_SKEW))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_leader_is_the_pod_whose_whole_name_starts_the_freshest_lease() {
        let workload = Workload::parse("sts/op").unwrap().unwrap();
        let pod = |name: &str| {
            Pod(json!({"metadata": {"name": name}, "status": {"phase": "Running"},
                "spec": {"hostNetwork": true, "nodeName": format!("node-of-{name}")}}))
        };
        let pods = ["op-1", "op-10", "op-2"].map(pod);
        let lease = |name: &str, holder: &str, second: u8| {
            let renewed = format!("2026-01-01T00:00:0{second}.000000Z");
            json!({"metadata": {"name": name}, "spec": {"holderIdentity": holder, "renewTime": renewed,
                "leaseDurationSeconds": 15}})
        };
        let found = |leases: &[&Value]| leader(&workload, &pods, leases).map(|(at, _)| pods[at].name());
        assert_eq!(found(&[&lease("x", "op-10_5c1e", 1)]), Some("op-10"));
        assert_eq!(found(&[&lease("x", "op-2", 2), &lease("y", "op-1-external", 1)]), Some("op-2"));
        assert_eq!(found(&[&lease("op-lock", "node-of-op-2_5c1e", 1)]), Some("op-2"));
        assert_eq!(found(&[&lease("kube-scheduler", "node-of-op-2_5c1e", 1), &lease("x", "", 1)]), None);
        let expired_at = |time: &str| has_expired(&lease("x", "op-1", 0), time.parse().unwrap());
        assert_eq!(["2026-01-01T00:01:00Z", "2026-01-01T00:02:00Z"].map(expired_at), [false, true]);
    }
}
