//! `attach -- COMMAND…`: a command that we start, keep the output of, and end.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::{BufRead, BufReader, PipeReader, Read};
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::FutureExt;
use futures::future::BoxFuture;
use kinformer::inspect::{Command as Order, Document, InspectError, Page, Query, Snapshot, Source};
use kinformer::sources::FlightRecorder;
use nix::sys::signal::{SIGKILL, SIGTERM, Signal};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::family::Family;
use crate::term::output;
use crate::term::text::{plural, time};

const MOST_LINES: usize = 5000;
/// A longer line goes on in the next.
const LONGEST_LINE: u64 = 2000;
/// How long it has to end by itself, once it has been asked to.
const GRACE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(50);
/// How often its descendants are looked at, for new process groups.
const FAMILY_POLL: Duration = Duration::from_millis(250);
/// How much of the output is printed if the command has failed.
const LAST_WORDS: usize = 20;
/// How long the end of the output is waited for. A process that has left the group can hold the pipe open for ever.
const OUTPUT_PATIENCE: Duration = Duration::from_secs(2);

/// The last lines of standard output and standard error together.
#[derive(Default)]
struct Output {
    lines: VecDeque<String>,
    dropped: usize,
}

impl Output {
    fn push(&mut self, line: &[u8]) {
        self.lines.push_back(String::from_utf8_lossy(line).trim_end().replace('\t', "  "));
        if self.lines.len() > MOST_LINES {
            self.lines.pop_front();
            self.dropped += 1;
        }
    }
}

/// It has a process group of its own. All that it starts is ended with it, also in other groups.
pub struct Launched {
    pub pid: u32,
    /// The command line, to be shown.
    pub words: String,
    output: Arc<Mutex<Output>>,
    /// Cancelled when the output has been read to its end.
    all_read: CancellationToken,
    exit: watch::Receiver<Option<ExitStatus>>,
    family: Arc<Mutex<Family>>,
}

impl Launched {
    pub fn start(line: &[OsString]) -> Result<Self> {
        let (program, arguments) = line.split_first().context("there is no command after --")?;
        let mut command = tokio::process::Command::new(program);
        // One pipe for both, so that the lines keep their order.
        let (pipe, writer) = std::io::pipe()?;
        command.args(arguments).stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        #[cfg(unix)]
        command.process_group(0);
        let mut child = command.spawn().with_context(|| format!("cannot start {}", program.display()))?;
        let pid = child.id().context("the command has no PID")?;
        let output = Arc::<Mutex<Output>>::default();
        let all_read = keep_output(pipe, output.clone());
        let family = Arc::new(Mutex::new(Family::of(pid, GRACE)));
        let (tell, exit) = watch::channel(None);
        tokio::spawn(async move { tell.send_replace(child.wait().await.ok()) });
        let followed = family.clone();
        tokio::spawn(async move {
            while !followed.lock().is_gone() {
                sleep(FAMILY_POLL).await;
                followed.lock().refresh();
            }
        });
        // Its arguments may hold a credential.
        let words = [program.display().to_string()].into_iter().chain((!arguments.is_empty()).then(|| "…".to_owned()));
        Ok(Self { pid, words: words.collect::<Vec<_>>().join(" "), output, all_read, exit, family })
    }

    /// Ends it, if it still runs, and says how it ended. If it or we have failed, its last lines go to standard error.
    pub async fn end(&self, have_we_failed: bool) -> String {
        let own_exit = *self.exit.borrow();
        // What it says on our request to end would push these out.
        if have_we_failed && own_exit.is_none() {
            self.print_its_last_lines();
        }
        if !self.ask(SIGTERM, GRACE).await {
            output::complain(&format!("the command did not end within {} of SIGTERM, and is killed", time(GRACE)));
            self.ask(SIGKILL, Duration::from_secs(2)).await;
        }
        if own_exit.is_some_and(|exit| have_we_failed || !exit.success()) {
            let _ = timeout(OUTPUT_PATIENCE, self.all_read.cancelled()).await;
            self.print_its_last_lines();
        }
        match self.ending() {
            Some(_) if own_exit.is_none() => "stopped the command".to_owned(),
            Some(ending) => ending,
            None => "the command has not ended".to_owned(),
        }
    }

    fn print_its_last_lines(&self) {
        let lines = &self.output.lock().lines;
        lines.iter().skip(lines.len().saturating_sub(LAST_WORDS)).for_each(|line| output::to_stderr(line));
    }

    /// Returns whether the command has ended. What it started may linger as a zombie, which no signal ends.
    async fn ask(&self, signal: Signal, patience: Duration) -> bool {
        self.family.lock().signal(signal);
        let all_gone = async {
            let _ = self.exit.clone().wait_for(Option::is_some).await;
            while !self.family.lock().is_gone() {
                sleep(POLL).await;
                self.family.lock().refresh();
            }
        };
        timeout(patience, all_gone).await.is_ok()
    }

    /// Whether it has ended by itself, with a failure. Ask before [`end`](Self::end).
    pub fn has_failed(&self) -> bool {
        self.exit.borrow().is_some_and(|exit| !exit.success())
    }

    fn ending(&self) -> Option<String> {
        self.exit.borrow().map(|exit| format!("the command has ended with {exit}"))
    }

    fn text(&self) -> String {
        let output = self.output.lock();
        let dropped = (output.dropped > 0).then(|| format!("({} before these)", plural(output.dropped, "line")));
        let lines: Vec<String> = dropped.into_iter().chain(output.lines.iter().cloned()).collect();
        if lines.is_empty() { "It has printed nothing.".to_owned() } else { lines.join("\n") }
    }
}

/// Reads the pipe on a thread of its own. The token is cancelled at the pipe's end.
fn keep_output(pipe: PipeReader, output: Arc<Mutex<Output>>) -> CancellationToken {
    let all_read = CancellationToken::new();
    let at_the_end = all_read.clone();
    std::thread::spawn(move || {
        let mut pipe = BufReader::new(pipe);
        let mut line = Vec::new();
        while (&mut pipe).take(LONGEST_LINE).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
            output.lock().push(&line);
            line.clear();
        }
        at_the_end.cancel();
    });
    all_read
}

/// The controller that a command has started, with the command's output and its end.
pub struct WithOutput {
    pub controller: Arc<dyn Source>,
    pub command: Arc<Launched>,
    pub recorder: FlightRecorder,
}

impl Source for WithOutput {
    fn snapshot(&self) -> BoxFuture<'_, Result<Snapshot, InspectError>> {
        match self.command.ending() {
            Some(ending) => {
                self.recorder.end(&ending);
                async move { Err(InspectError::new(ending)) }.boxed()
            }
            None => async {
                let snapshot = self.controller.snapshot().await?;
                // Its parent may have ended before we looked, and then it is nobody's descendant.
                let read = snapshot.process.as_ref().and_then(|process| process.pid);
                read.into_iter().for_each(|pid| self.command.family.lock().include(pid));
                Ok(snapshot)
            }
            .boxed(),
        }
    }

    fn page(&self, query: Query) -> BoxFuture<'_, Result<Page, InspectError>> {
        self.controller.page(query)
    }

    fn document(&self, informer: String, document: Document) -> BoxFuture<'_, Result<String, InspectError>> {
        match document {
            Document::Output => async { Ok(self.command.text()) }.boxed(),
            other => self.controller.document(informer, other),
        }
    }

    fn command(&self, informer: String, command: Order) -> BoxFuture<'_, Result<String, InspectError>> {
        self.controller.command(informer, command)
    }
}
