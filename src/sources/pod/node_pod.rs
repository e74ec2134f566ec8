//! The pod of `--via node`: where it is admitted, and deleting it.

use super::api::Api;
use super::manifests;
use super::object::{Pod, path_of};
use super::plan::Plan;
use super::rights::{self, TO_RUN_A_POD, TO_RUN_AN_AGENT};
use super::workload::is_a_name;
use crate::inspect::api::InspectError;

/// A pod that we create.
#[derive(Clone, Debug)]
pub struct NodePod {
    pub namespace: String,
    pub name: String,
}

impl NodePod {
    /// Returns whether it was there.
    pub async fn delete(&self, client: &kube::Client) -> Result<bool, InspectError> {
        match Api(client.clone()).delete(&path_of(&self.namespace, &self.name)).await {
            Ok(_) => Ok(true),
            Err(error) if error.is_not_found() => Ok(false),
            Err(error) => Err(error.during(&format!("cannot delete the pod {}/{}", self.namespace, self.name))),
        }
    }
}

/// In the first namespace that admits it. The error has the refusal in the target's own.
pub(super) async fn plan(api: &Api, target: &Pod, image: &str, is_privileged: bool) -> Result<Plan, String> {
    let own = target.namespace();
    let refusal = match plan_in(api, own, target, image, is_privileged).await {
        Ok(plan) => return Ok(plan),
        Err(refusal) => refusal,
    };
    let mut others = Vec::new();
    for namespace in [api.0.default_namespace(), "default", "kube-system"] {
        if namespace != own && is_a_name(namespace) && !others.contains(&namespace) {
            if let Ok(plan) = plan_in(api, namespace, target, image, is_privileged).await {
                return Ok(plan);
            }
            others.push(namespace);
        }
    }
    Err(format!("{refusal} (it is refused in {} too)", others.join(" and ")))
}

async fn plan_in(api: &Api, namespace: &str, target: &Pod, image: &str, is_privileged: bool) -> Result<Plan, String> {
    let missing = rights::missing(api, namespace, "", &[&TO_RUN_A_POD[..], &TO_RUN_AN_AGENT].concat()).await;
    if !missing.is_empty() {
        return Err(rights::in_words(&missing, namespace));
    }
    let manifest = manifests::node_pod(target, namespace, image, is_privileged);
    match api.post(&format!("/api/v1/namespaces/{namespace}/pods?dryRun=All"), &manifest).await {
        Ok(admitted) => Ok(Plan::to_add_a_pod(target, manifest, &Pod(admitted))),
        Err(error) => Err(format!("the server refuses a pod with hostPID: {error}")),
    }
}
