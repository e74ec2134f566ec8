//! The agent: a Go reader that runs beside a controller in its pod. It is a part of kinformer, and has no stable
//! interface of its own. The explorer carries the agent within itself, so the two are always of one version.
//!
//! It sends a [`Greeting`] on standard output. If that is `Ready`, it then answers each question on standard input, in
//! the frames of [`wire`]. It opens no port, and Secret values are hidden before they are written.

mod container;
mod denial;
mod serve;
pub mod wire;

use std::io::{self, Write};
use std::process::ExitCode;

use kinformer_go_informers::{Candidate, ProcessReader, Question, ReadError, Reader};
use serde::{Deserialize, Serialize};

pub use denial::{Denial, UserIds};
pub use serve::IN_USE_FILE;

/// What the agent has found in the container.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Greeting {
    /// A Go program with client-go, which may not have started an informer yet.
    Ready,
    NoProcess,
    Denied(Denial),
    /// No process is a controller that can be read.
    Unfit(Vec<Candidate>),
}

/// The whole program. Its arguments are a pod's UID and the name of a container in it.
pub fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match &arguments[..] {
        [pod_uid, container] => run(pod_uid, container),
        _ => Err(io::Error::other("its arguments are POD_UID and CONTAINER")),
    };
    outcome.inspect_err(|error| eprintln!("kinformer-agent: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// Reads one container of a pod, until the connection ends.
fn run(pod_uid: &str, container: &str) -> io::Result<()> {
    // If the pod runs out of memory, the kernel is to kill us, and not the controller. A sandbox may not allow this.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    let pids = container::processes(pod_uid, container)?;
    let (pod_uid, container) = (pod_uid.to_owned(), container.to_owned());
    let reader = ProcessReader::first_among(pids.clone(), move |pid| container::has_process(&pod_uid, &container, pid));
    let greeting = greeting(&reader, &pids);
    io::stdout().write_all(&wire::frame(0, &greeting)?)?;
    io::stdout().flush()?;
    if greeting == Greeting::Ready { serve::serve(reader) } else { Ok(()) }
}

fn greeting(reader: &ProcessReader, pids: &[u32]) -> Greeting {
    let candidates = match reader.ask(&Question::Survey).answer {
        Err(ReadError::NotStarted(candidates)) => candidates,
        Err(ReadError::NoSuchProcess) => return Greeting::NoProcess,
        _ => return Greeting::Ready,
    };
    if candidates.iter().any(|candidate| candidate.refusal.is_none()) {
        return Greeting::Ready;
    }
    // Behind an init, which may be another user's, the controller is the later process.
    match pids.iter().rev().find_map(|pid| Denial::of(*pid)) {
        Some(denial) => Greeting::Denied(denial),
        None if candidates.is_empty() => Greeting::NoProcess,
        None => Greeting::Unfit(candidates),
    }
}
