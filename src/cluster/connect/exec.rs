//! Exec credential plugins. kube's own runner has no deadline, and lets them write over the screen.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::{Output, Stdio};
use std::time::Duration;

use base64::Engine;
use serde_json::{Value, json};

use super::ConnectError;
use super::fetched::{Fetched, bearer};
use super::identity::Identity;
use super::kubeconfig::Entry;
use super::notice::{ConnectionNotice, NoticeSink};
use crate::support::process::{self, Job};
use crate::support::watchdog::Watchdog;

/// The time that a plugin gets when nobody can answer its questions.
const PATIENCE: Duration = Duration::from_secs(60);
/// One that has printed something may be waiting for its user to sign in.
const SIGN_IN_PATIENCE: Duration = Duration::from_secs(15 * 60);

pub(super) struct Plugin {
    command: PathBuf,
    args: Vec<String>,
    env: Vec<(String, String)>,
    api_version: String,
    mode: String,
    install_hint: Option<String>,
    cluster: Option<Value>,
}

impl Plugin {
    pub fn new(exec: &Entry, cluster: &Entry, authority: Option<&[u8]>) -> Result<Self, ConnectError> {
        let command = exec.text("command").ok_or_else(|| exec.fault("exec has no command"))?;
        let extension = cluster.parts("extensions").find(|e| e.value["name"] == "client.authentication.k8s.io/exec");
        let mut info = json!({
            "server": cluster.text("server"),
            "tls-server-name": cluster.text("tls-server-name"),
            "insecure-skip-tls-verify": cluster.flag("insecure-skip-tls-verify").then_some(true),
            "certificate-authority-data": authority.map(|pem| base64::prelude::BASE64_STANDARD.encode(pem)),
            "proxy-url": cluster.text("proxy-url"),
            "disable-compression": cluster.flag("disable-compression").then_some(true),
            "config": extension.map(|extension| extension.value["extension"].clone()),
        });
        info.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        let command = exec.path("command").filter(|_| command.contains('/')).unwrap_or_else(|| command.into());
        super::kuberc::check(&command)?;
        Ok(Self {
            command,
            args: exec.texts("args"),
            env: exec
                .parts("env")
                .filter_map(|e| Some((e.text("name")?, e.text("value").unwrap_or_default())))
                .collect(),
            api_version: exec.text("apiVersion").ok_or_else(|| exec.fault("exec has no apiVersion"))?,
            mode: exec.text("interactiveMode").unwrap_or_default(),
            install_hint: exec.text("installHint"),
            cluster: exec.flag("provideClusterInfo").then_some(info),
        })
    }

    /// The file to run. It is looked up in our own `PATH`, as the policy was, and not in one that the kubeconfig sets.
    fn program(&self) -> Result<PathBuf, String> {
        let sets_the_path = self.env.iter().any(|(name, _)| name == "PATH");
        let missing = || format!("the exec plugin {} did not run: it is not in PATH", self.command.display());
        if sets_the_path { super::kuberc::look_up(&self.command).ok_or_else(missing) } else { Ok(self.command.clone()) }
    }

    /// With `terminal`, the plugin may write to it and ask questions. Without, its words become notices.
    pub async fn run(&self, terminal: bool, notices: &NoticeSink) -> Result<Fetched, String> {
        let name = format!("the exec plugin {}", self.command.display());
        let interactive = terminal && self.mode != "Never" && io::stdin().is_terminal();
        if self.mode == "Always" && !interactive {
            return Err(format!("{name} needs a terminal (interactiveMode: Always); start again in one to log in"));
        }
        let mut info =
            json!({"kind": "ExecCredential", "apiVersion": self.api_version, "spec": {"interactive": interactive}});
        if let Some(cluster) = &self.cluster {
            info["spec"]["cluster"] = cluster.clone();
        }
        let mut command = tokio::process::Command::new(self.program()?);
        command.args(&self.args).envs(self.env.iter().cloned()).env("KUBERNETES_EXEC_INFO", info.to_string());
        command.stdout(Stdio::piped());
        command.stdin(if interactive { Stdio::inherit() } else { Stdio::null() });
        let output =
            if terminal { process::run_on_the_terminal(command).await } else { run_apart(command, notices).await };
        let output = output.map_err(|error| {
            let hint = self.install_hint.as_ref().filter(|_| error.kind() == io::ErrorKind::NotFound);
            format!("{name} did not run: {error}{}", hint.map(|hint| format!(". {}", hint.trim())).unwrap_or_default())
        })?;
        if !output.status.success() {
            return Err(format!("{name} {}", process::complaint(&output)));
        }
        parse(&output.stdout).ok_or_else(|| format!("{name} printed no ExecCredential with a token or a certificate"))
    }
}

async fn run_apart(command: tokio::process::Command, notices: &NoticeSink) -> io::Result<Output> {
    let watchdog = Watchdog::of_a_new_group();
    let mut has_spoken = false;
    let hear = |bytes: &[u8]| {
        has_spoken = true;
        notices.tell(ConnectionNotice::PluginSaid(String::from_utf8_lossy(bytes).into_owned()));
    };
    let job = Job { command, input: b"", patience: PATIENCE, patience_once_heard: SIGN_IN_PATIENCE };
    let output = job.run(&watchdog, hear).await;
    if has_spoken {
        notices.tell(ConnectionNotice::PluginEnded);
    }
    // What it leaves running is an agent, which kubectl would leave too.
    if output.is_ok() {
        watchdog.dismiss();
    }
    output
}

fn parse(output: &[u8]) -> Option<Fetched> {
    let credential: Value = serde_json::from_slice(output).ok().or_else(|| serde_saphyr::from_slice(output).ok())?;
    let field = |name: &str| credential["status"][name].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    let expires = field("expirationTimestamp").and_then(|at| at.parse::<k8s_openapi::jiff::Timestamp>().ok());
    let header = field("token").map(|token| bearer(&token));
    let identity = field("clientCertificateData").zip(field("clientKeyData"));
    let identity = identity.map(|(certificate, key)| Identity { certificate: certificate.into(), key: key.into() });
    (header.is_some() || identity.is_some()).then(|| Fetched { header, identity, expires: expires.map(Into::into) })
}
