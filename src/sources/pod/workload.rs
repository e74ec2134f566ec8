//! From a name such as `deploy/my-operator` to its pods.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::Value;

use super::api::{Api, ApiError};
use super::object::{Pod, items, text};
use crate::inspect::api::InspectError;
use crate::inspect::api::InspectErrorKind::{Invalid, NotFound};
use crate::support::syntax::did_you_mean;

/// Each kind with its plural and its short name. All but the first are in the group `apps`.
const KINDS: [[&str; 3]; 5] = [
    ["Pod", "pods", "po"],
    ["Deployment", "deployments", "deploy"],
    ["StatefulSet", "statefulsets", "sts"],
    ["DaemonSet", "daemonsets", "ds"],
    ["ReplicaSet", "replicasets", "rs"],
];

/// A pod, or something that runs pods.
#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    kind: &'static str,
    pub(super) plural: &'static str,
    pub(super) name: String,
}

impl Workload {
    /// None unless the text starts with one of the kinds, in any of kubectl's spellings, and a slash.
    pub fn parse(text: &str) -> Option<Result<Self, InspectError>> {
        let (spelling, name) = text.split_once('/')?;
        let spelling = spelling.to_lowercase();
        let in_apps = spelling.strip_suffix(".v1.apps").or(spelling.strip_suffix(".apps"));
        let word = in_apps.unwrap_or(&spelling);
        let mut kinds = KINDS.iter().skip(usize::from(in_apps.is_some()));
        let [kind, plural, _] = kinds.find(|names| names.iter().any(|name| name.eq_ignore_ascii_case(word)))?;
        Some(match is_a_name(name) {
            true => Ok(Self { kind, plural, name: name.to_owned() }),
            false => {
                Err(Invalid.error(format!("there is no file {text}, and \"{name}\" cannot be the name of a {kind}")))
            }
        })
    }

    pub(super) fn is_a_pod(&self) -> bool {
        self.kind == "Pod"
    }

    fn collection(&self, namespace: &str) -> String {
        let group = if self.is_a_pod() { "api" } else { "apis/apps" };
        format!("/{group}/v1/namespaces/{namespace}/{}", self.plural)
    }

    /// At least one.
    pub(super) async fn pods(&self, api: &Api, namespace: &str) -> Result<Vec<Pod>, InspectError> {
        let object = match api.get(&format!("{}/{}", self.collection(namespace), self.name)).await {
            Err(error) if error.is_not_found() => return Err(self.not_found(api, namespace).await),
            answer => answer.map_err(|error| error.during(&format!("cannot get {self}")))?,
        };
        if self.is_a_pod() {
            return Ok(vec![Pod(object)]);
        }
        let selector: LabelSelector =
            serde_json::from_value(object["spec"]["selector"].clone()).map_err(|error| Invalid.wrap(error))?;
        let selector = kube::core::Selector::try_from(selector).map_err(|error| Invalid.wrap(error))?.to_string();
        let selector: String = form_urlencoded::byte_serialize(selector.as_bytes()).collect();
        let list = api.get(&format!("/api/v1/namespaces/{namespace}/pods?labelSelector={selector}")).await;
        let list = list.map_err(|error: ApiError| error.during(&format!("cannot list the pods of {self}")))?;
        let pods: Vec<Pod> = items(&list["items"]).filter(|pod| self.may_own(pod)).cloned().map(Pod).collect();
        match (pods.is_empty(), object["spec"]["replicas"] == 0) {
            (false, _) => Ok(pods),
            (true, true) => {
                Err(NotFound.error(format!("{self} has no pods: it is scaled to 0 replicas. Scale it up first")))
            }
            (true, false) => {
                Err(NotFound.error(format!("{self} has no pods. See `kubectl describe -n {namespace} {self}`")))
            }
        }
    }

    /// Two operators in one namespace often have the same labels, so the owner counts too.
    fn may_own(&self, pod: &Value) -> bool {
        let Some(owner) = items(&pod["metadata"]["ownerReferences"]).find(|owner| owner["controller"] == true) else {
            return true;
        };
        let name = text(&owner["name"]);
        match self.kind {
            // Its ReplicaSets have its name, and a hash.
            "Deployment" => {
                owner["kind"] == "ReplicaSet" && name.rsplit_once('-').is_some_and(|(of, _)| of == self.name)
            }
            kind => owner["kind"] == kind && name == self.name,
        }
    }

    async fn not_found(&self, api: &Api, namespace: &str) -> InspectError {
        let others = api.get(&format!("{}?limit=500", self.collection(namespace))).await.unwrap_or_default();
        let guess = did_you_mean(&self.name, items(&others["items"]).map(|one| text(&one["metadata"]["name"])));
        let next = if guess.is_empty() { ". If it is in another one, name that with -n" } else { &guess };
        NotFound.error(format!("there is no {self} in the namespace {namespace}{next}"))
    }
}

/// Whether it can be an object's name, and so is safe in a URL.
pub(super) fn is_a_name(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-.".contains(&byte);
    text.len() <= 253 && text.starts_with(|first: char| first.is_ascii_alphanumeric()) && text.bytes().all(is_allowed)
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.to_lowercase(), self.name)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_workload_goes_by_any_of_kubectls_spellings() {
        let parsed = |text: &str| Workload::parse(text).map(|workload| workload.ok().map(|one| one.to_string()));
        for text in ["deploy/a", "Deployment/a", "deployments.apps/a", "deployment.v1.apps/a"] {
            assert_eq!(parsed(text), Some(Some("deployment/a".to_owned())), "{text}");
        }
        assert_eq!(
            ["po/a", "sts/a", "ds/a"].map(|text| parsed(text).unwrap().unwrap()),
            ["pod/a", "statefulset/a", "daemonset/a"]
        );
        assert_eq!(["pods.apps/a", "http://a", "a:80/metrics", "deploy"].map(parsed), [None, None, None, None]);
        assert_eq!(["pod/", "pod/../a", "pod/a?b", "pod/a/exec"].map(parsed), [const { Some(None) }; 4]);
    }

    #[test]
    fn a_pod_of_another_workload_with_the_same_labels_is_left_out() {
        let of = |name: &str| {
            json!({"metadata": {"ownerReferences": [{"kind": "ReplicaSet", "name": name,
            "controller": true}]}})
        };
        let workload = Workload::parse("deploy/shop").unwrap().unwrap();
        assert_eq!(
            [of("shop-7d9f"), of("shop-webhook-7d9f"), json!({})].map(|pod| workload.may_own(&pod)),
            [true, false, true]
        );
    }
}
