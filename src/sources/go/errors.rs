//! A reader's errors, in words for the user.

use kinformer_go_informers::{Candidate, ReadError};

use crate::inspect::api::InspectErrorKind::{Forbidden, NotFound, Unavailable, Unsupported};
use crate::inspect::api::{InspectError, InspectErrorKind};

pub(crate) const SUPPORTED: &str = "Go 1.20 to 1.27 and client-go 0.24 to 0.37";
const USE_METRICS: &str = "Give its metrics address as the TARGET instead";

impl From<ReadError> for InspectError {
    fn from(error: ReadError) -> Self {
        use ReadError::*;
        let kind = match error {
            UnsupportedSystem | NotGo { .. } | UnknownGo { .. } | NoInformers { .. } | UnknownLayout { .. } => {
                Unsupported
            }
            PermissionDenied | Withheld => Forbidden,
            NotRecorded | NoSuchProcess | NotStarted(_) | NoSuchInformer(_) | NoSuchListener(_)
            | NoSuchWorkqueue(_) => NotFound,
            System(_) | NoGoroutines { .. } | KeptChanging | WrongAnswer => Unavailable,
            Disconnected(_) => InspectErrorKind::Interrupted,
            Exited { .. } | Ended(_) => InspectErrorKind::Ended,
        };
        kind.error([cause(&error)].into_iter().chain(next_step(&error)).collect::<Vec<_>>().join(". "))
    }
}

pub(crate) fn cause(error: &ReadError) -> String {
    match error {
        ReadError::UnsupportedSystem => "reading a process needs 64-bit Linux".to_owned(),
        ReadError::PermissionDenied => "no permission to read its memory".to_owned(),
        ReadError::NoSuchProcess => "there is no such process".to_owned(),
        ReadError::System(words) | ReadError::Disconnected(words) | ReadError::Ended(words) => words.clone(),
        ReadError::NotGo { program } => format!("{program} is not a Go program"),
        ReadError::UnknownGo { program, go } => format!("{program} was built with {go}, whose layout is not known"),
        ReadError::NoInformers { program } => format!("{program} is a Go program, but has no client-go informers"),
        ReadError::UnknownLayout { program, go, client_go, problem } => {
            let client_go = client_go.as_deref().unwrap_or("of an unknown version");
            format!("the layout of {program} ({go}, client-go {client_go}) is not known: {problem}")
        }
        ReadError::NotStarted(_) => "no controller is running yet".to_owned(),
        ReadError::Exited { program, pid } => format!("{program} ({pid}) has exited"),
        ReadError::NoGoroutines { program } => format!("the goroutines of {program} cannot be read"),
        ReadError::NoSuchInformer(name) => format!("there is no informer {name}"),
        ReadError::NoSuchListener(name) => format!("there is no listener {name}"),
        ReadError::NoSuchWorkqueue(name) => format!("Unknown: no workqueue {name} was found in memory."),
        ReadError::KeptChanging => "It changed while it was being read.".to_owned(),
        ReadError::Withheld => "these bucket values are withheld, since they may come from Secrets' data".to_owned(),
        ReadError::NotRecorded => "This is not kept in the past, as it was not read at that time.".to_owned(),
        ReadError::WrongAnswer => "the reader has answered another question".to_owned(),
    }
}

/// What somebody who gave a PID can do about it.
fn next_step(error: &ReadError) -> Option<String> {
    let words = match error {
        ReadError::UnsupportedSystem => USE_METRICS,
        ReadError::PermissionDenied => {
            "Run this as root or with CAP_SYS_PTRACE, or let it start the program: attach -- COMMAND"
        }
        ReadError::NoSuchProcess => "A PID counts only in its own namespace: in a container, look it up there",
        ReadError::NotGo { .. } => "If it only starts one, give that one's PID",
        ReadError::NoInformers { .. } => "If it only starts the controller, as `go run` does, give that one's PID",
        ReadError::UnknownLayout { .. } | ReadError::UnknownGo { .. } => {
            return Some(format!("{SUPPORTED} are. {USE_METRICS}"));
        }
        _ => return None,
    };
    Some(words.to_owned())
}

/// Why none of a command's or a container's processes is being read yet.
pub(super) fn waiting_for(candidates: &[Candidate]) -> String {
    let may_be_a_standby = candidates.iter().any(|candidate| candidate.refusal.is_none());
    let hint = if may_be_a_standby { " A replica that waits to be elected leader starts them later." } else { "" };
    let colon = if candidates.is_empty() { "" } else { ": " };
    format!("Waiting for an informer to start{colon}{}.{hint}", verdicts(candidates))
}

/// What keeps each of these processes from being read.
pub(crate) fn verdicts(candidates: &[Candidate]) -> String {
    let verdict = |candidate: &Candidate| match &candidate.refusal {
        None => format!("{} has started none so far", candidate.program),
        Some(ReadError::PermissionDenied) => format!("{} may not be read", candidate.pid),
        Some(refusal) => cause(refusal),
    };
    let mut verdicts: Vec<String> = candidates.iter().map(verdict).collect();
    verdicts.sort();
    verdicts.dedup();
    verdicts.join("; ")
}
