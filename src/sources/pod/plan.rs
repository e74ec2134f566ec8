//! What is about to be done to a cluster, in the words that the user agrees to.

use serde_json::Value;

use super::manifests::{IDLE_MINUTES, Privileges, privileges_of};
use super::node_pod::NodePod;
use super::object::{Pod, items, text};

const AGENT: &str = "A small agent runs there, and reads the controller's memory. It opens no port, and hides \
    Secret values. The controller is not stopped, changed or restarted.";

const SEES_THE_NODE: &str = "  sees     all processes of the node (hostPID), and reads only the target";
const TAKES_THE_NODE: &str = "These privileges would be enough to take over the node.";

/// The next step. Making it has written nothing.
#[derive(Debug)]
pub struct Plan {
    pub(super) step: Step,
    /// To be shown before the question. Each is a paragraph, or an indented fact.
    pub lines: Vec<String>,
    /// Whether they say that it may do harm, or be of no use.
    pub has_a_warning: bool,
}

#[derive(Debug)]
pub(super) enum Step {
    /// The name of an ephemeral container of ours.
    Reuse(String),
    AddContainer(Value),
    AddPod(Value),
}

impl Plan {
    /// What a yes answers.
    pub fn question(&self) -> &'static str {
        match self.step {
            Step::Reuse(_) => "Run the agent there?",
            Step::AddContainer(_) => "Add this container?",
            Step::AddPod(_) => "Create this pod?",
        }
    }

    /// The pod that it would create, which the caller has to delete.
    pub fn node_pod(&self) -> Option<NodePod> {
        let Step::AddPod(manifest) = &self.step else { return None };
        let [namespace, name] = ["namespace", "name"].map(|field| text(&manifest["metadata"][field]).to_owned());
        Some(NodePod { namespace, name })
    }

    pub(super) fn warn(&mut self, warning: String) {
        self.lines.push(warning);
        self.has_a_warning = true;
    }

    pub(super) fn to_reuse(pod: &Pod, target: &str, container: &Value) -> Self {
        let mut lines = vec![format!(
            "To read the container {target} of the pod {pod}, kinformer will use an ephemeral container that \
             it has added before. Nothing is added now."
        )];
        lines.extend(in_the_pod(pod, target, container));
        Self { step: Step::Reuse(text(&container["name"]).to_owned()), lines, has_a_warning: false }
    }

    /// `admitted` is the container as the dry run has returned it, since admission may change it.
    pub(super) fn to_add_a_container(pod: &Pod, target: &str, container: Value, admitted: &Value) -> Self {
        let mut lines = vec![format!(
            "To read the container {target} of the pod {pod}, kinformer will add an ephemeral container:"
        )];
        lines.extend(in_the_pod(pod, target, admitted));
        lines.push(format!(
            "The container ends {IDLE_MINUTES} to {} minutes after its last use. It cannot be removed: it stays \
             listed in the pod until the pod is replaced.",
            2 * IDLE_MINUTES
        ));
        Self { step: Step::AddContainer(container), lines, has_a_warning: false }
    }

    pub(super) fn to_add_a_pod(pod: &Pod, manifest: Value, admitted: &Pod) -> Self {
        let mut lines = vec![format!(
            "To read the pod {pod}, kinformer will create a pod on its node {}, in the namespace {}:",
            pod.node(),
            admitted.namespace()
        )];
        lines.extend(facts(admitted.container(admitted.name())));
        lines.push(SEES_THE_NODE.to_owned());
        let others = ["initContainers", "containers"].into_iter().flat_map(|list| items(&admitted.spec()[list]));
        let others = others.map(|one| text(&one["name"])).filter(|name| *name != admitted.name());
        lines.extend(others.map(|name| format!("  and      the container {name}, which admission adds")));
        lines.push(AGENT.to_owned());
        lines.push(format!("{TAKES_THE_NODE} The pod is deleted when kinformer ends."));
        Self { step: Step::AddPod(manifest), lines, has_a_warning: false }
    }
}

fn in_the_pod(pod: &Pod, target: &str, container: &Value) -> Vec<String> {
    let sees_the_node = pod.spec()["hostPID"] == true;
    let sees = match () {
        () if sees_the_node => SEES_THE_NODE.to_owned(),
        () if pod.shares_processes() => "  sees     the processes of this pod".to_owned(),
        () => format!("  sees     the processes of {target}"),
    };
    let risk = (sees_the_node && privileges_of(container) == Privileges::Tracer).then(|| TAKES_THE_NODE.to_owned());
    facts(container).into_iter().chain([sees, AGENT.to_owned()]).chain(risk).collect()
}

fn facts(container: &Value) -> [String; 3] {
    let context = &container["securityContext"];
    let user = match (&context["runAsUser"], &context["runAsGroup"]) {
        (uid, _) if *uid == 0 => "root".to_owned(),
        (uid, gid) => format!("user {uid} and group {gid}"),
    };
    let [dropped, added] =
        ["drop", "add"].map(|list| items(&context["capabilities"][list]).map(text).collect::<Vec<_>>());
    let capabilities = match (dropped.contains(&"ALL"), added.is_empty()) {
        _ if context["privileged"] == true => "all privileges".to_owned(),
        (true, true) => "no capabilities".to_owned(),
        (true, false) => format!("only the capabilities {}", added.join(", ")),
        (false, true) => "the runtime's default capabilities".to_owned(),
        (false, false) => format!("the runtime's default capabilities, and {}", added.join(", ")),
    };
    [
        format!("  name     {}", text(&container["name"])),
        format!("  image    {}", text(&container["image"])),
        format!("  runs as  {user}, with {capabilities}"),
    ]
}
