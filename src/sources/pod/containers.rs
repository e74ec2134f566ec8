//! Which of a pod's containers is the controller, and as whom it runs.

use kinformer_agent::UserIds;
use serde_json::Value;

use super::object::{ContainerState, Pod, items, text};
use crate::inspect::api::InspectError;
use crate::inspect::api::InspectErrorKind::{NotFound, Unavailable};

/// Parts of the names or images of common sidecars. Some are Go programs with informers of their own.
const SIDECARS: [&str; 10] = [
    "rbac-proxy",
    "istio-proxy",
    "linkerd-proxy",
    "envoy",
    "sidecar",
    "reloader",
    "vault-agent",
    "fluent",
    "otel",
    "sql-proxy",
];
const CONTROLLERS: [&str; 3] = ["manager", "controller", "operator"];
/// The users of distroless images, which most controllers are built on. Each has a group of the same number.
const NONROOT: u32 = 65532;
const NOBODY: u32 = 65534;

/// The running containers that may be the controller, the likeliest first. That one has to be running.
pub(super) fn candidates(pod: &Pod, named: Option<&str>) -> Result<Vec<String>, InspectError> {
    let mut all = ranked(pod);
    if let Some(name) = named {
        let names: Vec<&str> = pod.containers().map(|one| text(&one["name"])).collect();
        if !names.contains(&name) {
            return Err(NotFound.error(format!("the pod {pod} has no container {name}; it has {}", names.join(", "))));
        }
        all = vec![name.to_owned()];
    }
    if let Some(why) = pod.why_not_running(all.first().map_or("", String::as_str)) {
        return Err(Unavailable.error(why));
    }
    all.retain(|name| pod.state_of(name) == ContainerState::Running);
    Ok(all)
}

fn ranked(pod: &Pod) -> Vec<String> {
    let default = pod.annotation("kubectl.kubernetes.io/default-container");
    let has = |one: &Value, field: &str, parts: &[&str]| parts.iter().any(|part| text(&one[field]).contains(part));
    let is_a_sidecar = |one: &Value| has(one, "name", &SIDECARS) || has(one, "image", &SIDECARS[..3]);
    let elects =
        |one: &Value| items(&one["args"]).chain(items(&one["command"])).any(|word| text(word).contains("leader-elect"));
    let looks_like_one = |one: &Value| has(one, "name", &CONTROLLERS) || has(one, "image", &CONTROLLERS);
    let mut all: Vec<&Value> = items(&pod.spec()["containers"]).collect();
    let is_passed_over = |one: &Value| is_a_sidecar(one) && !elects(one) && !has(one, "name", &CONTROLLERS);
    if !all.iter().all(|one| is_passed_over(one)) {
        all.retain(|one| !is_passed_over(one));
    }
    all.sort_by_key(|one| (one["name"].as_str() != default, !elects(one), !looks_like_one(one)));
    all.iter().map(|one| text(&one["name"]).to_owned()).collect()
}

/// The ids that a container runs with. Only newer runtimes report them, and the spec need not have them. Then this is a
/// guess: `earlier`, which are the ids of the last agent for it, or else those of the usual images.
pub(super) fn likely_ids(pod: &Pod, container: &str, earlier: Option<UserIds>) -> UserIds {
    let number = |value: &Value| u32::try_from(value.as_u64()?).ok();
    let reported = &pod.status_of(container)["user"]["linux"];
    let contexts = [&pod.container(container)["securityContext"], &pod.spec()["securityContext"]];
    let setting = |field: &str| contexts.iter().map(|context| &context[field]).find(|value| !value.is_null());
    let known = |in_status: &str, in_spec: &str| number(&reported[in_status]).or_else(|| number(setting(in_spec)?));
    let usual_uid = if setting("runAsNonRoot") == Some(&true.into()) { NONROOT } else { 0 };
    let uid = known("uid", "runAsUser").or(earlier.map(|ids| ids.uid)).unwrap_or(usual_uid);
    let usual_gid = if [NONROOT, NOBODY].contains(&uid) { uid } else { 0 };
    UserIds { uid, gid: known("gid", "runAsGroup").or(earlier.map(|ids| ids.gid)).unwrap_or(usual_gid) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_controller_comes_before_its_sidecars() {
        let order = |containers: Value| ranked(&Pod(json!({"spec": {"containers": containers}})));
        assert_eq!(
            order(json!([{"name": "kube-rbac-proxy"}, {"name": "logs"}, {"name": "manager"}])),
            ["manager", "logs"]
        );
        assert_eq!(
            order(json!([{"name": "operator-ui"}, {"name": "b", "args": ["--leader-elect"]}])),
            ["b", "operator-ui"]
        );
        assert_eq!(order(json!([{"name": "envoy-gateway"}])), ["envoy-gateway"]);
        let annotations = json!({"kubectl.kubernetes.io/default-container": "b"});
        let pod = json!({"metadata": {"annotations": annotations},
            "spec": {"containers": [{"name": "manager"}, {"name": "b"}]}});
        assert_eq!(ranked(&Pod(pod)), ["b", "manager"]);
    }

    #[test]
    fn the_ids_are_those_of_the_status_or_the_spec_before_any_guess() {
        let ids = |of_the_pod: Value, own: Value, user: Value, earlier| {
            let spec = json!({"securityContext": of_the_pod, "containers": [{"name": "a", "securityContext": own}]});
            let pod =
                Pod(json!({"spec": spec, "status": {"containerStatuses": [{"name": "a", "user": {"linux": user}}]}}));
            let UserIds { uid, gid } = likely_ids(&pod, "a", earlier);
            (uid, gid)
        };
        let (none, non_root) = (|| Value::Null, || json!({"runAsNonRoot": true}));
        assert_eq!(ids(json!({"runAsUser": 1}), none(), json!({"uid": 7, "gid": 8}), None), (7, 8));
        assert_eq!(ids(json!({"runAsUser": 1, "runAsGroup": 2}), json!({"runAsUser": 3}), none(), None), (3, 2));
        assert_eq!(ids(non_root(), none(), none(), None), (NONROOT, NONROOT));
        assert_eq!(ids(non_root(), none(), none(), Some(UserIds { uid: 5, gid: 0 })), (5, 0));
        assert_eq!(ids(none(), none(), none(), None), (0, 0));
    }
}
