//! Starting an agent through exec. One call finds the architecture, sends the agent unless it is there, and runs it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use flate2::Compression;
use flate2::bufread::GzEncoder;
use k8s_openapi::api::core::v1::Pod;
use kinformer_agent::{Greeting, IN_USE_FILE, wire};
use kube::api::{AttachParams, AttachedProcess};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::time::timeout;

use super::agents::agent_for;
use super::api::within_patience;
use super::link::{Pipes, read_frame};
use super::site::Site;
use crate::inspect::api::InspectError;
use crate::inspect::api::InspectErrorKind::Unavailable;

/// Its arguments are the file that keeps the container alive, and then the agent's. `head` may read ahead, so nothing is
/// sent after the agent until that has spoken. The two variables make glibc give back memory as soon as it is free.
const SCRIPT: &str = r#"set -e
cd /tmp; : >"$1"; shift
uname -m; read -r name size
if [ -x "$name" ]; then echo present; else
  echo absent; head -c "$size" | gunzip >"$name.$$"
  chmod 700 "$name.$$"; mv "$name.$$" "$name"
fi
MALLOC_ARENA_MAX=1 MALLOC_MMAP_THRESHOLD_=131072 exec "./$name" "$@""#;
/// For sending the agent over a slow link.
const PATIENCE: Duration = Duration::from_secs(120);
const PIPE_BYTES: usize = 256 << 10;

const LONGEST_LINE: u64 = 100;
const LARGEST_GREETING: usize = 1 << 20;
const LONGEST_COMPLAINT: u64 = 500;

/// The agent ends when this is dropped.
pub(super) struct Connection {
    pub pipes: Pipes,
    process: AttachedProcess,
}

pub(super) async fn start_agent(site: &Site) -> Result<(Greeting, Connection), InspectError> {
    let pod_uid = site.target.static_uid().unwrap_or(site.target.uid());
    let command = ["sh", "-c", SCRIPT, "sh", IN_USE_FILE, pod_uid, &site.target_container];
    let options = AttachParams::default().container(&site.container).stdin(true);
    let options = options.max_stdin_buf_size(PIPE_BYTES).max_stdout_buf_size(PIPE_BYTES);
    let pods = kube::Api::<Pod>::namespaced(site.api.0.clone(), &site.namespace);
    let attempt = format!("cannot run the agent in the container {}", site.container);
    let mut process =
        within_patience(pods.exec(&site.pod, command, &options)).await.map_err(|error| error.during(&attempt))?;
    let (input, output) = process.stdin().zip(process.stdout()).ok_or_else(|| Unavailable.error(&attempt))?;
    let mut connection = Connection {
        pipes: Pipes { input: Box::new(input), output: Box::new(BufReader::new(output)), round_trip: Duration::ZERO },
        process,
    };
    let problem = match timeout(PATIENCE, hand_over(&mut connection.pipes)).await {
        Ok(Ok(greeting)) => return Ok((greeting?, connection)),

        Ok(Err(error)) => connection.last_words().await.unwrap_or(error.to_string()),
        Err(_) => format!("it has not started in {} s", PATIENCE.as_secs()),
    };
    Err(Unavailable.error(format!("{attempt}: {problem}")))
}

/// The inner error is for an architecture that we have no agent for.
async fn hand_over(pipes: &mut Pipes) -> io::Result<Result<Greeting, InspectError>> {
    let agent = match agent_for(&line(pipes).await?) {
        Ok(agent) => agent,
        Err(error) => return Ok(Err(error)),
    };
    // Another version of the explorer may have left its own agent there.
    let mut hasher = DefaultHasher::new();
    agent.hash(&mut hasher);
    let mut packed = Vec::new();
    std::io::Read::read_to_end(&mut GzEncoder::new(agent, Compression::new(3)), &mut packed)?;
    let sent = Instant::now();
    pipes.input.write_all(format!("kinformer-agent-{:016x} {}\n", hasher.finish(), packed.len()).as_bytes()).await?;
    let to_send = if line(pipes).await? == "absent" { &packed[..] } else { &[] };
    pipes.round_trip = sent.elapsed();
    // A write to a process that has ended never returns, so only the read can tell of that.
    let pieces = AtomicU64::default();
    let ((), (_, body)) =
        tokio::try_join!(pipes.input.write_all(to_send), read_frame(&mut pipes.output, PATIENCE, &pieces))?;
    wire::decode(&body, LARGEST_GREETING).map(Ok)
}

async fn line(pipes: &mut Pipes) -> io::Result<String> {
    let mut line = String::new();
    (&mut pipes.output).take(LONGEST_LINE).read_line(&mut line).await?;
    line.strip_suffix('\n').map(str::to_owned).ok_or_else(|| io::Error::other("the connection has closed"))
}

impl Connection {
    /// What the process has written to standard error, or else what the kubelet says of its end.
    pub async fn last_words(&mut self) -> Option<String> {
        const PATIENCE: Duration = Duration::from_secs(1);
        let mut complaint = Vec::new();
        let _ = timeout(PATIENCE, self.process.stderr()?.take(LONGEST_COMPLAINT).read_to_end(&mut complaint)).await;
        if !complaint.is_empty() {
            return Some(String::from_utf8_lossy(&complaint).trim().to_owned());
        }
        let status = timeout(PATIENCE, self.process.take_status()?).await.ok()??;
        Some(without_the_command(&status.message?).chars().take(LONGEST_COMPLAINT as usize).collect())
    }
}

/// If the server cannot reach the kubelet, it quotes the URL with our whole script, and only then says why.
fn without_the_command(message: &str) -> String {
    let Some((before, query)) = message.split_once("?command=") else { return message.to_owned() };
    before.to_owned() + query.find('"').map_or("", |end| &query[end..])
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_cause_is_not_lost_behind_the_script() {
        let message = r#"Post "https://node:10250/exec/a?command=sh&command=-c": connection refused"#;
        assert_eq!(super::without_the_command(message), r#"Post "https://node:10250/exec/a": connection refused"#);
    }
}
