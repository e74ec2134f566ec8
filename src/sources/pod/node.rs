//! What the target's node says about whether an agent can work there. Few users may get nodes, and then it is unknown.

use serde_json::Value;

use super::agents;
use super::api::Api;
use super::object::{Pod, text};
use crate::inspect::api::InspectError;
use crate::inspect::api::InspectErrorKind::Unsupported;

pub(super) struct NodeFacts {
    /// What to say before a container is added, if the agent for the node may be missing.
    pub doubt: Option<String>,
    /// The name of its operating system, if that usually has Yama turned on.
    system_with_yama: Option<String>,
}

impl NodeFacts {
    /// Fails if no agent of ours can run there, so that nothing is added in vain.
    pub async fn of(api: &Api, pod: &Pod) -> Result<Self, InspectError> {
        Self::from(&api.get(&format!("/api/v1/nodes/{}", pod.node())).await.unwrap_or_default(), pod)
    }

    fn from(node: &Value, pod: &Pod) -> Result<Self, InspectError> {
        let system = &node["status"]["nodeInfo"];
        if system["operatingSystem"] == "windows" || pod.spec()["os"]["name"] == "windows" {
            return Err(Unsupported.error(format!("the pod {pod} runs on Windows, and only Linux can be read")));
        }
        let doubt = match system["architecture"].as_str().or(pod.spec()["nodeSelector"]["kubernetes.io/arch"].as_str())
        {
            Some(architecture) => agents::agent_for(architecture).map(|_| None)?,
            None => agents::the_only_one()?.map(|architecture| {
                format!(
                    "This build has an agent only for {architecture}, and you may not get nodes to see \
                     whether that fits."
                )
            }),
        };
        let name = text(&system["osImage"]);
        let has_yama = ["Ubuntu", "Bottlerocket"].iter().any(|usual| name.starts_with(usual));
        Ok(Self { doubt, system_with_yama: has_yama.then(|| name.to_owned()) })
    }

    /// For a container that runs as the target's user.
    pub fn yama_warning(&self) -> Option<String> {
        let system = self.system_with_yama.as_ref()?;
        Some(format!(
            "Warning: the node runs {system}, where Yama usually keeps such a container from reading. --via \
             node would work there."
        ))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_node_that_no_agent_can_read_is_refused_and_one_with_yama_gets_a_warning() {
        let facts = |info: Value| NodeFacts::from(&json!({"status": {"nodeInfo": info}}), &Pod(json!({})));
        let refusal = |info: Value| facts(info).err().unwrap().to_string();
        assert!(refusal(json!({"architecture": "s390x"})).contains("the node is s390x"));
        assert!(refusal(json!({"operatingSystem": "windows"})).contains("Windows"));
        assert!(
            facts(json!({"osImage": "Ubuntu 24.04 LTS"})).unwrap().yama_warning().unwrap().contains("Ubuntu 24.04")
        );
        assert_eq!(facts(json!({"osImage": "Debian GNU/Linux 12"})).unwrap().yama_warning(), None);
        // A debug build has only its own architecture's agent.
        let other = if cfg!(target_arch = "aarch64") { ["amd64", "x86_64"] } else { ["arm64", "aarch64"] };
        if cfg!(debug_assertions) {
            assert!(
                refusal(json!({"architecture": other[0]}))
                    .contains(&format!("rustup target add {}-unknown-linux-musl", other[1]))
            );
            assert!(facts(json!({})).unwrap().doubt.unwrap().contains("only for"));
        }
    }
}
