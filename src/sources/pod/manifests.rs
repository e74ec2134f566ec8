//! What we add to a cluster: an ephemeral container, or a pod on the node.

use std::cmp::Reverse;

use kinformer_agent::{IN_USE_FILE, UserIds};
use serde_json::{Value, json};

use super::object::{Pod, items, text};

/// Any image with `sh` and the usual small tools will do.
pub const DEFAULT_IMAGE: &str = "docker.io/library/busybox:1.37.0";
const PREFIX: &str = "kinformer-";
/// The container looks this often whether an agent has run, so it ends one to two such times after the last one.
pub(super) const IDLE_MINUTES: u32 = 3;

/// As whom the agent runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Privileges {
    /// Root with the right to trace, which reads a process of any user, also under Yama.
    Tracer,
    /// No more than the target has, which `restricted` admits.
    SameUser(UserIds),
}

/// It only waits, so that agents can be started in it.
fn command(idle_seconds: u32) -> Value {
    json!(["sh", "-c", format!("cd /tmp && while sleep {idle_seconds} && rm {IN_USE_FILE} 2>/dev/null; do :; done")])
}

/// Our ephemeral containers are numbered, because a pod does not list them in the order in which they were added.
fn number_of(container: &Value) -> Option<u32> {
    text(&container["name"]).strip_prefix(PREFIX)?.parse().ok()
}

/// `target` is the container that is to be read.
fn container(name: &str, image: &str, privileges: Privileges, target: &Value) -> Value {
    let target = &target["securityContext"];
    let (UserIds { uid, gid }, capabilities) = match privileges {
        // SYS_PTRACE passes the kernel's check, and DAC_OVERRIDE opens another user's file in /proc.
        Privileges::Tracer => {
            (UserIds { uid: 0, gid: 0 }, json!({"drop": ["ALL"], "add": ["SYS_PTRACE", "DAC_OVERRIDE"]}))
        }
        // Root reads root only if it has all of its capabilities.
        Privileges::SameUser(ids) if ids.uid == 0 => (ids, target["capabilities"].clone()),
        Privileges::SameUser(ids) => (ids, json!({"drop": ["ALL"]})),
    };
    let mut context = json!({"runAsUser": uid, "runAsGroup": gid, "runAsNonRoot": uid != 0,
        "allowPrivilegeEscalation": false, "seccompProfile": {"type": "RuntimeDefault"}});
    // AppArmor and SELinux let a process read only those with its own label. A null adds nothing.
    let labels = json!({"appArmorProfile": target["appArmorProfile"], "seLinuxOptions": target["seLinuxOptions"]});
    json_patch::merge(&mut context, &labels);
    json_patch::merge(&mut context, &json!({"capabilities": capabilities}));
    json!({"name": name, "image": image, "imagePullPolicy": "IfNotPresent", "command": command(IDLE_MINUTES * 60),
        "securityContext": context})
}

pub(super) fn ephemeral_container(pod: &Pod, target: &str, image: &str, privileges: Privileges) -> Value {
    let all =
        ["containers", "initContainers", "ephemeralContainers"].into_iter().flat_map(|list| items(&pod.spec()[list]));
    let number = u64::from(all.filter_map(number_of).max().unwrap_or(0)) + 1;
    let mut container = container(&format!("{PREFIX}{number}"), image, privileges, pod.container(target));
    container["targetContainerName"] = target.into();
    container
}

/// With the UID, it fails on another pod that has got the name meanwhile.
pub(super) fn patch_that_adds(pod: &Pod, container: &Value) -> Value {
    json!({"metadata": {"uid": pod.uid()}, "spec": {"ephemeralContainers": [container]}})
}

/// Its one container has the pod's own name. Only a privileged one gets past AppArmor and SELinux.
pub(super) fn node_pod(target: &Pod, namespace: &str, image: &str, is_privileged: bool) -> Value {
    let name = format!("{PREFIX}{:08x}", fastrand::u32(..));
    let mut container = container(&name, image, Privileges::Tracer, &Value::Null);
    if is_privileged {
        container["securityContext"] = json!({"privileged": true, "runAsUser": 0, "runAsGroup": 0});
    }
    // A service mesh is to leave it alone.
    let labels = json!({"app.kubernetes.io/name": "kinformer-agent", "sidecar.istio.io/inject": "false"});
    let annotations = json!({"linkerd.io/inject": "disabled"});
    // A namespace with a quota admits only pods that have both.
    container["resources"] =
        json!({"requests": {"cpu": "0", "memory": "0"}, "limits": {"cpu": "1", "memory": "256Mi"}});
    let pull_secrets = if namespace == target.namespace() { &target.spec()["imagePullSecrets"] } else { &Value::Null };
    json!({"apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations},
        "spec": {"nodeName": target.node(), "hostPID": true, "containers": [container], "restartPolicy": "Never",
            "automountServiceAccountToken": false, "enableServiceLinks": false, "terminationGracePeriodSeconds": 0,
            "imagePullSecrets": pull_secrets, "tolerations": [{"operator": "Exists"}]}})
}

/// The ephemeral containers of ours that see this one's processes, the newest first.
pub(super) fn ours_beside<'a>(pod: &'a Pod, target: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    let is_ours = |one: &&Value| number_of(one).is_some() && one["command"] == command(IDLE_MINUTES * 60);
    let sees_it = |one: &&Value| one["targetContainerName"] == target || pod.shares_processes();
    let mut all: Vec<&Value> = items(&pod.spec()["ephemeralContainers"]).filter(is_ours).filter(sees_it).collect();
    all.sort_by_key(|one| Reverse(number_of(one)));
    all.into_iter()
}

pub(super) fn privileges_of(container: &Value) -> Privileges {
    let context = &container["securityContext"];
    let id = |field: &str| context[field].as_u64().unwrap_or(0) as u32;
    match items(&context["capabilities"]["add"]).any(|one| one == "SYS_PTRACE") {
        true => Privileges::Tracer,
        false => Privileges::SameUser(UserIds { uid: id("runAsUser"), gid: id("runAsGroup") }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_container_goes_on_for_as_long_as_an_agent_leaves_its_file() {
        let folder = tempfile::tempdir().unwrap();
        // An agent runs during the first two waits, which take no time here.
        let agent = format!("sleep() {{ echo \"$1\" >>waits; [ $(wc -l <waits) -gt 2 ] || touch {IN_USE_FILE}; }}");
        let script = format!("{agent}; {}", text(&command(180)[2]).replace("/tmp", "."));
        let status = std::process::Command::new("sh").args(["-c", &script]).current_dir(&folder).status().unwrap();
        assert!(status.success());
        assert_eq!(std::fs::read_to_string(folder.path().join("waits")).unwrap(), "180\n180\n180\n");
    }
}
