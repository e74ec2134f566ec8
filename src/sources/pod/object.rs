//! What a pod's JSON says of it and of its containers.

use std::fmt;

use serde_json::Value;

/// The reasons for which a container waits, and will not start by itself soon.
const PULL_FAILURES: [&str; 5] =
    ["ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError"];
const START_FAILURES: [&str; 3] = ["CreateContainerConfigError", "CreateContainerError", "RunContainerError"];

#[derive(Clone, Debug)]
pub(super) struct Pod(pub Value);

#[derive(Debug, PartialEq)]
pub(super) enum ContainerState {
    Running,
    /// With the kubelet's reason, if it has given one.
    Starting(String),
    CannotPull(String),
    CannotStart(String),
    /// With how it last ended.
    CrashLoop(String),
    Ended(String),
}

/// Empty unless it is a string.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Empty unless it is an array.
pub(super) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().map_or(&[][..], Vec::as_slice).iter()
}

pub(super) fn path_of(namespace: &str, name: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/pods/{name}")
}

impl Pod {
    pub fn name(&self) -> &str {
        text(&self.0["metadata"]["name"])
    }

    pub fn namespace(&self) -> &str {
        text(&self.0["metadata"]["namespace"])
    }

    pub fn path(&self) -> String {
        path_of(self.namespace(), self.name())
    }

    pub fn uid(&self) -> &str {
        text(&self.0["metadata"]["uid"])
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.0["metadata"]["annotations"][key].as_str()
    }

    /// For a static pod, the UID by which its kubelet knows it. The API server has only a mirror of such a pod.
    pub fn static_uid(&self) -> Option<&str> {
        self.annotation("kubernetes.io/config.mirror")
    }

    pub fn spec(&self) -> &Value {
        &self.0["spec"]
    }

    pub fn node(&self) -> &str {
        text(&self.spec()["nodeName"])
    }

    pub fn is_being_deleted(&self) -> bool {
        !self.0["metadata"]["deletionTimestamp"].is_null()
    }

    pub fn is_running(&self) -> bool {
        self.0["status"]["phase"] == "Running" && !self.is_being_deleted()
    }

    pub fn is_ready(&self) -> bool {
        self.condition("Ready")["status"] == "True"
    }

    fn condition(&self, name: &str) -> &Value {
        items(&self.0["status"]["conditions"]).find(|one| one["type"] == name).unwrap_or(&Value::Null)
    }

    /// Whether each of its containers sees the processes of the others.
    pub fn shares_processes(&self) -> bool {
        self.spec()["shareProcessNamespace"] == true || self.spec()["hostPID"] == true
    }

    /// Those that run for as long as the pod does: the ordinary ones, and sidecars among the init containers.
    pub fn containers(&self) -> impl Iterator<Item = &Value> {
        let sidecars = items(&self.spec()["initContainers"]).filter(|one| one["restartPolicy"] == "Always");
        items(&self.spec()["containers"]).chain(sidecars)
    }

    pub fn container(&self, name: &str) -> &Value {
        self.containers().find(|one| one["name"] == name).unwrap_or(&Value::Null)
    }

    /// Of a container of any sort.
    pub fn status_of(&self, name: &str) -> &Value {
        let lists = ["containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses"];
        let mut all = lists.iter().flat_map(|list| items(&self.0["status"][list]));
        all.find(|one| one["name"] == name).unwrap_or(&Value::Null)
    }

    pub fn state_of(&self, name: &str) -> ContainerState {
        let status = self.status_of(name);
        let waiting = &status["state"]["waiting"];
        match text(&waiting["reason"]) {
            _ if status["state"]["running"].is_object() => ContainerState::Running,
            _ if status["state"]["terminated"].is_object() => ContainerState::Ended(ending(&status["state"])),
            "CrashLoopBackOff" => ContainerState::CrashLoop(ending(&status["lastState"])),
            reason if PULL_FAILURES.contains(&reason) => ContainerState::CannotPull(reason_and_message(waiting)),
            reason if START_FAILURES.contains(&reason) => ContainerState::CannotStart(reason_and_message(waiting)),
            reason => ContainerState::Starting(reason.to_owned()),
        }
    }

    /// What is wrong with the pod as a whole, if it is not going to run.
    pub fn failure(&self) -> Option<String> {
        let status = &self.0["status"];
        let scheduling = self.condition("PodScheduled");
        match text(&status["phase"]) {
            _ if self.is_being_deleted() => Some("is being deleted".to_owned()),
            "Failed" if status["reason"].is_string() => Some(format!("has failed ({})", reason_and_message(status))),
            _ if scheduling["status"] == "False" => Some(format!("has no node ({})", reason_and_message(scheduling))),
            _ if self.node().is_empty() => Some("is not running: it has no node yet".to_owned()),
            _ => None,
        }
    }

    /// Why a container cannot be read now, and what to do about that.
    pub fn why_not_running(&self, container: &str) -> Option<String> {
        let describe = format!("See `kubectl describe pod -n {} {}`", self.namespace(), self.name());
        let logs = format!("See `kubectl logs -n {} {} -c {container}", self.namespace(), self.name());
        if let Some(failure) = self.failure() {
            return Some(format!("the pod {self} {failure}. {describe}"));
        }
        let restarts = self.status_of(container)["restartCount"].as_u64().unwrap_or(0);
        let problem = match self.state_of(container) {
            ContainerState::Running => return None,
            ContainerState::Starting(reason) if reason.is_empty() => format!("is not running yet. {describe}"),
            ContainerState::Starting(reason) => format!("is not running yet ({reason}). {describe}"),
            ContainerState::CannotPull(why) => {
                format!("is not running: its image cannot be pulled ({why}). {describe}")
            }
            ContainerState::CannotStart(why) => format!("cannot start ({why}). {describe}"),
            ContainerState::CrashLoop(how) => {
                format!("is in a crash loop, and last ended with {how}. {logs} --previous`")
            }
            // Between its end and the kubelet's back-off.
            ContainerState::Ended(how) if restarts > 0 && self.is_running() => {
                format!("is in a crash loop, and last ended with {how}. {logs}`")
            }
            ContainerState::Ended(how) => format!("has ended with {how}. {logs}`"),
        };
        Some(format!("the container {container} of the pod {self} {problem}"))
    }

    /// Why a container that ran in the pod `before` is gone, if it is.
    pub fn why_gone_since(&self, before: &Self, container: &str) -> Option<String> {
        let (status, earlier) = (self.status_of(container), before.status_of(container));
        if self.uid() != before.uid() {
            return Some(format!("the pod {self} was replaced by a new one of that name"));
        } else if let Some(failure) = self.failure() {
            return Some(format!("the pod {self} {failure}"));
        }
        match self.state_of(container) {
            ContainerState::Ended(how) => Some(format!("the container {container} has ended with {how}")),
            ContainerState::Running if status["containerID"] == earlier["containerID"] => None,
            ContainerState::Running => {
                Some(format!("the container {container} has restarted, after {}", ending(&status["lastState"])))
            }
            _ => Some(format!("the container {container} has ended with {}", ending(&status["lastState"]))),
        }
    }
}

/// Such as `exit code 137 (OOMKilled)`. The message is kept only where the kubelet wrote it: otherwise it is the log.
fn ending(state: &Value) -> String {
    let end = &state["terminated"];
    match (end["exitCode"].as_i64(), text(&end["reason"])) {
        (None, _) => "an unknown exit code".to_owned(),
        (Some(code), "" | "Error" | "Completed") => format!("exit code {code}"),
        (Some(code), "StartError" | "ContainerCannotRun") => format!("exit code {code} ({})", reason_and_message(end)),
        (Some(code), reason) => format!("exit code {code} ({reason})"),
    }
}

fn reason_and_message(state: &Value) -> String {
    let parts = [text(&state["reason"]), text(&state["message"]).trim_end_matches('.')];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
}

impl fmt::Display for Pod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace(), self.name())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod(uid: &str, status: Value) -> Pod {
        let mut status = status;
        status["name"] = "manager".into();
        Pod(json!({"metadata": {"namespace": "shop", "name": "op", "uid": uid}, "spec": {"nodeName": "n"},
            "status": {"phase": "Running", "containerStatuses": [status]}}))
    }

    #[test]
    fn the_end_of_a_container_is_told_with_its_reason() {
        let running = |id: &str, last: &Value| json!({"containerID": id, "state": {"running": {}}, "lastState": last});
        let killed = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled", "message": "its log"}});
        let before = pod("1", running("a", &killed));
        let why = |now: Pod| now.why_gone_since(&before, "manager");
        assert_eq!(why(before.clone()), None);
        assert_eq!(
            why(pod("1", running("b", &killed))).unwrap(),
            "the container manager has restarted, after exit code 137 (OOMKilled)"
        );
        assert_eq!(
            why(pod("1", json!({"state": killed}))).unwrap(),
            "the container manager has ended with exit code 137 (OOMKilled)"
        );
        assert_eq!(
            why(pod("2", running("b", &Value::Null))).unwrap(),
            "the pod shop/op was replaced by a new one of that name"
        );
    }
}
