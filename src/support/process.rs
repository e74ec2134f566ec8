//! Running another program away from the terminal, in bounded time and memory.

use std::io;
use std::process::{Output, Stdio};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use super::error::clip;

/// How much of each output stream is kept.
const KEPT: u64 = 1 << 20;

/// Kills a process group that is still running when the wait for it is abandoned.
struct Group(Option<u32>);

impl Drop for Group {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Some(id) = self.0 {
            let _ = nix::sys::signal::killpg(nix::unistd::Pid::from_raw(id as i32), nix::sys::signal::SIGKILL);
        }
    }
}

/// Feeds `input` to the command and waits for it. After `patience`, it is killed with all that it started.
pub(crate) async fn run(mut command: Command, input: &[u8], patience: Duration) -> io::Result<Output> {
    #[cfg(unix)]
    command.process_group(0);
    let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn()?;
    let mut group = Group(child.id());
    let stdin = child.stdin.take();
    let stdout = child.stdout.take();
    let stderr = child.stderr.take();
    let feed = async {
        if let Some(mut stdin) = stdin {
            // A program is free not to read its input.
            let _ = stdin.write_all(input).await;
        }
    };
    let all = async { tokio::join!(feed, drain(stdout), drain(stderr), child.wait()) };
    let late =
        |_| io::Error::new(io::ErrorKind::TimedOut, format!("no end in {}", humantime::format_duration(patience)));
    let ((), stdout, stderr, status) = tokio::time::timeout(patience, all).await.map_err(late)?;
    group.0 = None;
    Ok(Output { status: status?, stdout, stderr })
}

async fn drain(stream: Option<impl AsyncRead + Unpin>) -> Vec<u8> {
    let mut kept = Vec::new();
    if let Some(mut stream) = stream {
        let _ = (&mut stream).take(KEPT).read_to_end(&mut kept).await;
        let _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
    }
    kept
}

/// "failed (exit status: 1): its last line of standard error".
pub(crate) fn complaint(output: &Output) -> String {
    let stderr = String::from_utf8_lossy(&output.stderr);
    let last = stderr.lines().rfind(|line| !line.trim().is_empty()).map(|line| format!(": {}", clip(line.trim())));
    format!("failed ({}){}", output.status, last.unwrap_or_default())
}
