//! Deleting the pod of `--via node`, however we end.
//!
//! The janitor is this program again, in a process that waits for the end of its input and then deletes the pod. Only we
//! hold the other end of that pipe, so it also acts after a panic or a SIGKILL.

use std::process::{Child, Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use kinformer::sources::pod::NodePod;
use tokio::time::{Instant, sleep, timeout};

use super::origin;
use crate::cli::Flags;
use crate::term::{output, signals, terminal};

/// How long we try ourselves, before we leave it to the janitor.
const PATIENCE: Duration = Duration::from_secs(5);
/// How long the janitor tries, through an outage.
const PERSISTENCE: Duration = Duration::from_secs(600);
/// The API server gives up on a request after this time.
const LONGEST_CREATION: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_secs(2);

pub(super) struct Janitor {
    pod: NodePod,
    process: Child,
}

impl Janitor {
    /// Call this before the pod is created.
    pub fn start(pod: NodePod, flags: &Flags) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["janitor", &pod.namespace, &pod.name]);
        flags.kubeconfig.iter().for_each(|path| _ = command.arg("--kubeconfig").arg(path));
        command.args(flags.context.iter().map(|name| format!("--context={name}")));
        command.args(flags.as_user.iter().map(|name| format!("--as={name}")));
        command.args(flags.as_group.iter().map(|name| format!("--as-group={name}")));
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // Out of the reach of Ctrl-C.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        Ok(Self { pod, process: command.spawn().context("cannot start the process that would delete the pod")? })
    }

    pub async fn delete_now(mut self, client: &kube::Client) {
        let failure = match timeout(PATIENCE, self.pod.delete(client)).await {
            // Its creation may still be on its way.
            Ok(Ok(false)) => return,
            Ok(Ok(true)) => return drop(self.process.kill().and_then(|()| self.process.wait())),
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("the server has not deleted the pod {} in {} s", self.pod.name, PATIENCE.as_secs()),
        };
        let words = format!(
            "{failure}. That is tried again for {} minutes; to be sure, run `kubectl delete pod -n {} {}`",
            PERSISTENCE.as_secs() / 60,
            self.pod.namespace,
            self.pod.name
        );
        tracing::warn!("{words}");
        if !terminal::is_taken() {
            output::complain(&words);
        }
    }
}

/// The janitor's own side.
pub async fn run(pod: NodePod, flags: &Flags) -> Result<ExitCode> {
    // Without a listener, a signal would end this process before its work is done.
    let _listener = signals::told_to_end();
    tokio::select! {
        _ = tokio::task::spawn_blocking(|| std::io::copy(&mut std::io::stdin(), &mut std::io::sink())) => {}
        () = signals::told_to_end() => {}
    }
    let started = Instant::now();
    let delete = async || anyhow::Ok(pod.delete(&origin::connector(flags).connect().await?.client).await?);
    loop {
        match delete().await {
            Ok(false) if started.elapsed() < LONGEST_CREATION => sleep(RETRY).await,
            Err(_) if started.elapsed() < PERSISTENCE => sleep(RETRY).await,
            outcome => return outcome.map(|_| ExitCode::SUCCESS),
        }
    }
}
