//! The RBAC rules that attaching needs, and what is left without them.

use futures::future::join_all;
use serde_json::json;

use super::api::Api;
use super::object::{Pod, items, text};

/// One verb on one resource.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Right {
    pub verb: &'static str,
    pub group: &'static str,
    /// With its subresource, if it has one.
    pub resource: &'static str,
}

pub(super) const fn on_pods(verb: &'static str, resource: &'static str) -> Right {
    Right { verb, group: "", resource }
}

/// Exec over a WebSocket is a GET, and from Kubernetes 1.35 on the server asks for `create` as well.
pub(super) const TO_RUN_AN_AGENT: [Right; 3] =
    [on_pods("get", "pods"), on_pods("get", "pods/exec"), on_pods("create", "pods/exec")];
pub(super) const TO_ADD_A_CONTAINER: [Right; 1] = [on_pods("patch", "pods/ephemeralcontainers")];
pub(super) const TO_RUN_A_POD: [Right; 2] = [on_pods("create", "pods"), on_pods("delete", "pods")];

/// Those that we lack, on the object of this name or else on all. A question that fails leaves it to the request itself.
pub(super) async fn missing(api: &Api, namespace: &str, name: &str, rights: &[Right]) -> Vec<Right> {
    let ask = async |right: &Right| {
        let (resource, subresource) = right.resource.split_once('/').unwrap_or((right.resource, ""));
        let attributes = json!({"namespace": namespace, "name": name, "verb": right.verb, "group": right.group,
            "resource": resource, "subresource": subresource});
        let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": attributes}});
        let answer = api.post("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", &review).await.ok()?;
        (answer["status"]["allowed"] != true).then_some(*right)
    };
    join_all(rights.iter().map(ask)).await.into_iter().flatten().collect()
}

/// A sentence that names them as the rules of a Role.
pub(super) fn in_words(missing: &[Right], namespace: &str) -> String {
    let mut sorted = missing.to_vec();
    sorted.sort_by_key(|right| (right.group, right.resource));
    let rule = |rights: &[Right]| {
        let verbs: Vec<&str> = rights.iter().map(|right| right.verb).collect();
        format!(
            "{{apiGroups: [\"{}\"], resources: [{}], verbs: [{}]}}",
            rights[0].group,
            rights[0].resource,
            verbs.join(", ")
        )
    };
    let rules: Vec<String> = sorted.chunk_by(|a, b| a.resource == b.resource).map(rule).collect();
    let these = if rules.len() == 1 { "this RBAC rule" } else { "these RBAC rules" };
    format!("you lack {these} in the namespace {namespace}: {}", rules.join(", "))
}

/// The commands that show a controller's metrics, which need no agent. `target` is such as `deployment/NAME`.
pub(super) fn metrics_route(program: &str, namespace: &str, target: &str, pod: Option<&Pod>) -> String {
    let port = pod.and_then(metrics_port).unwrap_or(8080);
    // kubebuilder's convention for metrics behind TLS and a token.
    let address = match port {
        8443 => "https://localhost:8443 --insecure-skip-tls-verify --token-file FILE".to_owned(),
        port => format!(":{port}"),
    };
    format!(
        "Its metrics show a part without an agent: run `kubectl port-forward -n {namespace} {target} {port}`, and then \
         `{program} attach {address}`"
    )
}

fn metrics_port(pod: &Pod) -> Option<u64> {
    let mut ports = pod.containers().flat_map(|one| items(&one["ports"]));
    let mut flags = pod.containers().flat_map(|one| items(&one["args"])).map(text);
    let in_a_flag =
        || flags.find_map(|flag| flag.strip_prefix("--metrics-bind-address=")?.rsplit_once(':')?.1.parse().ok());
    ports
        .find(|port| text(&port["name"]).contains("metrics"))
        .and_then(|port| port["containerPort"].as_u64())
        .or_else(in_a_flag)
}
