//! Whether a pod has room for the agent. An ephemeral container has no limit of its own, and counts against its pod's.

use serde_json::Value;

use super::api::Api;
use super::object::{Pod, items, text};
use crate::inspect::api::words::bytes;

/// What the agent takes for a cache of 50,000 pods.
const AGENT_BYTES: u64 = 16 << 20;

#[derive(Debug, PartialEq)]
pub(super) enum MemoryRisk {
    /// Each has its sentences for the user.
    Near(String),
    Unknown(String),
}

/// None if the pod has no limit, or has room.
pub(super) async fn risk(api: &Api, pod: &Pod) -> Option<MemoryRisk> {
    let limit = limit(pod)?;
    let metrics =
        api.get(&format!("/apis/metrics.k8s.io/v1beta1/namespaces/{}/pods/{}", pod.namespace(), pod.name())).await;
    judge(pod, limit, metrics.ok().and_then(|metrics| usage(&metrics)))
}

fn judge(pod: &Pod, limit: u64, usage: Option<u64>) -> Option<MemoryRisk> {
    let was_killed =
        |one: &Value| pod.status_of(text(&one["name"]))["lastState"]["terminated"]["reason"] == "OOMKilled";
    let most = bytes(limit);
    let cost = format!("The agent counts against it, with up to {} for a cache of 50,000 objects.", bytes(AGENT_BYTES));
    let near = |words: String| {
        MemoryRisk::Near(format!(
            "Warning: {words}. {cost} That could get the controller killed; --via node avoids it."
        ))
    };
    match usage {
        Some(used) if limit.saturating_sub(used) < 2 * AGENT_BYTES => {
            Some(near(format!("the pod is close to its memory limit: it uses {} of {most}", bytes(used))))
        }
        _ if pod.containers().any(was_killed) => {
            Some(near(format!("the pod has been killed at its memory limit of {most} before")))
        }
        Some(_) => None,
        None => Some(MemoryRisk::Unknown(format!(
            "The pod has a memory limit of {most}, and no metrics say how close it is. {cost}"
        ))),
    }
}

/// Without a limit of its own, a pod has one only if each of its containers does.
fn limit(pod: &Pod) -> Option<u64> {
    let of = |holder: &Value| quantity(&holder["resources"]["limits"]["memory"]);
    of(pod.spec()).or_else(|| pod.containers().try_fold(0_u64, |sum, one| Some(sum.saturating_add(of(one)?))))
}

fn usage(metrics: &Value) -> Option<u64> {
    let each: Option<Vec<u64>> = items(&metrics["containers"]).map(|one| quantity(&one["usage"]["memory"])).collect();
    each?.into_iter().reduce(u64::saturating_add)
}

fn quantity(value: &Value) -> Option<u64> {
    crate::sources::quantity::parse(value.as_str()?).map(|number| number as u64)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_near_its_limit_gets_a_warning_and_one_with_room_gets_none() {
        let limited = |size: &str| json!({"name": "a", "resources": {"limits": {"memory": size}}});
        let pod = |containers: Value| Pod(json!({"spec": {"containers": containers}}));
        assert_eq!(
            limit(&pod(json!([limited("1.5Gi"), limited("12e6"), limited("1k"), limited("5000m")]))),
            Some((3 << 29) + 12_001_005)
        );
        assert_eq!(limit(&pod(json!([limited("128Mi"), {}]))), None);
        let words = |used: &str| {
            judge(&pod(json!([])), 128 << 20, usage(&json!({"containers": [{"usage": {"memory": used}}]})))
        };
        let near = "close to its memory limit: it uses 115 MiB of 128 MiB";
        assert!(matches!(words("117760Ki"), Some(MemoryRisk::Near(words)) if words.contains(near)));
        assert_eq!(words("60Mi"), None);
        assert!(matches!(words("?"), Some(MemoryRisk::Unknown(_))));
    }
}
