//! Running another program in bounded time and memory. Its own exit counts, whatever it leaves holding its pipes.

use std::io;
use std::pin::pin;
use std::process::{Output, Stdio};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::time::{Instant, sleep};

use super::error::clip;
use super::watchdog::Watchdog;

/// How much of each output stream is kept.
const KEPT: usize = 1 << 20;
/// For how long after its exit a program's pipes are read, if something else still holds them.
const LAST_WORDS: Duration = Duration::from_millis(50);

/// A program to run away from the terminal.
pub(crate) struct Job<'a> {
    pub command: Command,
    pub input: &'a [u8],
    pub patience: Duration,
    /// It takes the place of `patience` once the program has written to standard error.
    pub patience_once_heard: Duration,
}

impl Job<'_> {
    /// `hear` gets its standard error as it comes. After an error, drop the watchdog, to end all that it has started.
    pub async fn run(mut self, watchdog: &Watchdog, mut hear: impl FnMut(&[u8])) -> io::Result<Output> {
        watchdog.adopt(&mut self.command);
        let mut child = self.command.stdin(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn()?;
        let stdin = child.stdin.take();
        let feed = async {
            if let Some(mut stdin) = stdin {
                // A program is free not to read its input.
                let _ = stdin.write_all(self.input).await;
            }
            std::future::pending().await
        };
        let (patience, mut granted) = tokio::sync::watch::channel(self.patience);
        let started = Instant::now();
        let run_out = async {
            loop {
                let limit = *granted.borrow_and_update();
                if tokio::time::timeout_at(started + limit, granted.changed()).await.is_err() {
                    return limit;
                }
            }
        };
        let hear = |bytes: &[u8]| {
            patience.send_replace(self.patience_once_heard);
            hear(bytes);
        };
        tokio::select! {
            output = output_of(child, hear) => output,
            never = feed => never,
            limit = run_out => {
                Err(io::Error::new(io::ErrorKind::TimedOut, format!("no end in {}", humantime::format_duration(limit))))
            }
        }
    }
}

/// Runs a program that may use our terminal, for as long as it takes.
pub(crate) async fn run_on_the_terminal(mut command: Command) -> io::Result<Output> {
    let child = command.kill_on_drop(true).spawn()?;
    // The watchdog has to act first, while the process is there to name its children.
    let watchdog = child.id().map(|pid| Watchdog::of_a_tree(pid, Duration::ZERO));
    let mut running = (watchdog, Box::pin(output_of(child, |_| {})));
    let output = (&mut running.1).await;
    running.0.take().into_iter().for_each(Watchdog::dismiss);
    output
}

async fn output_of(mut child: Child, hear: impl FnMut(&[u8])) -> io::Result<Output> {
    let mut out_pipe = child.stdout.take();
    let mut error_pipe = child.stderr.take();
    let mut stdout = Vec::new();
    let mut stderr = Vec::new();
    let status = {
        let reading = async {
            tokio::join!(drain(&mut out_pipe, &mut stdout, |_| {}), drain(&mut error_pipe, &mut stderr, hear))
        };
        let mut reading = pin!(reading);
        tokio::select! {
            _ = &mut reading => child.wait().await?,
            status = child.wait() => {
                tokio::select! {
                    biased;
                    _ = &mut reading => {}
                    () = sleep(LAST_WORDS) => {}
                }
                status?
            }
        }
    };
    // With no reader, what it has left running would die of its next write.
    if out_pipe.is_some() || error_pipe.is_some() {
        tokio::spawn(async move { tokio::join!(discard(out_pipe), discard(error_pipe)) });
    }
    Ok(Output { status, stdout, stderr })
}

/// Reads a pipe to its end, and then drops it.
async fn drain(pipe: &mut Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>, mut hear: impl FnMut(&[u8])) {
    let mut buffer = vec![0; 16 << 10];
    while let Some(open) = pipe
        && let Ok(length @ 1..) = open.read(&mut buffer).await
    {
        if kept.len() < KEPT {
            kept.extend_from_slice(&buffer[..length]);
            hear(&buffer[..length]);
        }
    }
    *pipe = None;
}

async fn discard(pipe: Option<impl AsyncRead + Unpin>) {
    if let Some(mut pipe) = pipe {
        let _ = tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await;
    }
}

/// "failed (exit status: 1): its last line of standard error".
pub(crate) fn complaint(output: &Output) -> String {
    let stderr = String::from_utf8_lossy(&output.stderr);
    let last = stderr.lines().rfind(|line| !line.trim().is_empty()).map(|line| format!(": {}", clip(line.trim())));
    format!("failed ({}){}", output.status, last.unwrap_or_default())
}
