//! `attach deploy/NAME`, on a real kubelet. Each test has a namespace of its own, in which the judge runs as a pod.

mod failures;
mod interruptions;
mod manual;
mod ways;

use std::process::Child;
use std::sync::OnceLock;

use super::*;
use crate::support::node::{Entered, Image, Node};
use crate::support::pty::Pty;

/// What the explorer and `dump` show once they read the judge.
const STUCK: &str = "main.bookKeeper";
/// The header says so for the judge, one of whose informers never gets through its first list.
const CONNECTED: &str = "· syncing";
const TRUTH_PORT: u16 = 8000;

/// A namespace on the suite's node, whose network the test's thread is in.
struct Shop {
    node: &'static Node,
    server: Arc<ApiServer>,
    namespace: String,
    _entered: Entered,
}

impl Shop {
    /// `level` is the Pod Security level that the namespace enforces.
    fn new(name: &str, level: &str) -> Option<Self> {
        static NODE: OnceLock<Option<(Child, Node)>> = OnceLock::new();
        let start = || {
            let judge = tools::judge("go", "exe")?;
            let image = |name, has_a_shell, user, passwd| Image {
                name,
                program: Some(&judge),
                has_a_shell,
                user,
                passwd,
                capabilities: None,
            };
            let node = Node::start(&[
                image("distroless:1", false, "65532:65532", "nonroot:x:65532:65532::/:/sbin/nologin\n"),
                image("with-shell:1", true, "", ""),
                Image { capabilities: Some("cap_net_bind_service=+ep"), ..image("capable:1", false, "101", "") },
                image("odd-user:1", false, "1234", "odd:x:1234:4321::/:/sbin/nologin\n"),
            ])?;
            Some((node.server.sweeper(), node))
        };
        let Some((_, node)) = NODE.get_or_init(start) else { return tools::say_left_out("there is no node") };
        let shop = Self { _entered: node.enter(), node, server: node.server.clone(), namespace: name.to_owned() };
        Court::on(shop.server.clone(), Vec::new(), name);
        shop.enforce(level);
        Some(shop)
    }

    fn enforce(&self, level: &str) {
        self.kubectl(&format!(
            "label --overwrite namespace {} pod-security.kubernetes.io/enforce={level}",
            self.namespace
        ));
    }

    fn kubectl(&self, args: &str) -> String {
        self.server.kubectl(&format!("-n {} {args}", self.namespace))
    }

    /// The judge's container, as kubebuilder would write it.
    fn manager(&self) -> Value {
        json!({"name": "manager", "image": "distroless:1", "args": [self.namespace, format!(":{TRUTH_PORT}"), "0"],
            "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]}},
            "resources": {"limits": {"memory": "128Mi"}, "requests": {"memory": "16Mi"}}})
    }

    /// kubebuilder's pod, with changes to its spec.
    fn pod(&self, name: &str, changes: Value) -> Value {
        let mut spec = json!({"nodeName": "node", "containers": [self.manager()], "terminationGracePeriodSeconds": 0,
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}}});
        json_patch::merge(&mut spec, &changes);
        let rest = json!({"metadata": {"labels": {"app": "op"}}, "spec": spec});
        object("v1", "Pod", &format!("{}/{name}", self.namespace), rest)
    }

    /// Returns once the judge in it has started its informers.
    fn start(&self, name: &str, changes: Value) {
        self.server.apply([self.pod(name, changes)]);
        self.wait_for_the_judge(name);
    }

    fn wait_for_the_judge(&self, pod: &str) {
        until("the judge's first list", || (self.ask(pod, "/truth")?["events"] == MAPS).then_some(()));
    }

    /// No controller manager runs here, so the tests make its pods themselves.
    fn deployment(&self, name: &str, replicas: u32) {
        let template = json!({"metadata": {"labels": {"app": "op"}}, "spec": self.pod("any", json!({}))["spec"]});
        let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": "op"}}, "template": template});
        self.server.apply([object(
            "apps/v1",
            "Deployment",
            &format!("{}/{name}", self.namespace),
            json!({"spec": spec}),
        )]);
    }

    fn get(&self, pod: &str) -> Value {
        serde_json::from_str(&self.kubectl(&format!("get pod {pod} -o json"))).unwrap()
    }

    /// The ephemeral containers of a pod, each as `TARGET as UID:GID`.
    fn added(&self, pod: &str) -> Vec<String> {
        let describe = |one: &Value| {
            let context = &one["securityContext"];
            format!(
                "{} as {}:{}",
                one["targetContainerName"].as_str().unwrap(),
                context["runAsUser"],
                context["runAsGroup"]
            )
        };
        let mut all = self.get(pod)["spec"]["ephemeralContainers"].as_array().cloned().unwrap_or_default();
        all.sort_by_key(|one| one["name"].to_string());
        all.iter().map(describe).collect()
    }

    fn agents(&self, pod: &str) -> Vec<u32> {
        self.node.agents(self.get(pod)["metadata"]["uid"].as_str().unwrap())
    }

    /// Sends a request to the judge in a pod. None if that does not run yet, and null if its answer is no JSON.
    fn ask(&self, pod: &str, path: &str) -> Option<Value> {
        let get = format!("get pod {pod} -n {} -o json", self.namespace);
        let pod: Value = serde_json::from_str(&run(&mut self.server.kubectl_command(&get)).out).ok()?;
        let status = Some(&pod["status"]).filter(|status| status["phase"] == "Running")?;
        let address = format!("{}:{TRUTH_PORT}", status["podIP"].as_str()?);
        std::net::TcpStream::connect(&address).ok()?;
        let answer = http(&address, &format!("GET {path} HTTP/1.0\r\n\r\n"));
        Some(answer.split_once("\r\n\r\n").and_then(|(_, body)| serde_json::from_str(body).ok()).unwrap_or_default())
    }

    fn tell(&self, pod: &str, path: &str) {
        until("the judge's port", || self.ask(pod, path));
    }

    fn command(&self, args: &str) -> std::process::Command {
        let mut command = self.server.tui(&format!("{args} -n {}", self.namespace));
        // There is no kubectl to lean on.
        command.env("PATH", "/nonexistent");
        command
    }

    fn dump(&self, args: &str) -> Ran {
        run(&mut self.command(&format!("dump --after 0s --attach {args}")))
    }

    /// Returns what was said on standard error, once a dump has shown the judge's stuck handler.
    #[track_caller]
    fn reads(&self, args: &str) -> String {
        let ran = self.dump(&format!("{args} --yes"));
        assert_has(&(ran.out + &ran.err), &[&format!("{STUCK}: backlog 11")]);
        unwrapped(&ran.err)
    }

    fn attach(&self, args: &str) -> Pty {
        Pty::spawn(&self.command(&format!("attach {args}")), 130, 36)
    }
}

/// Its pods would keep the machine busy.
impl Drop for Shop {
    fn drop(&mut self) {
        run(&mut self.server.kubectl_command(&format!("delete pods --all --wait=false -n {}", self.namespace)));
    }
}

fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A container that is not the controller, and that `restricted` admits.
fn sleeper(name: &str) -> Value {
    let context = json!({"runAsUser": 99, "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    json!({"name": name, "image": kinformer::sources::pod::DEFAULT_IMAGE, "securityContext": context})
}
