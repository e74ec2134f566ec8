//! Why a reader has no answer. Whoever shows it chooses the words.

use serde::{Deserialize, Serialize};

/// `program` is the name of an executable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ReadError {
    /// The reader does not run on 64-bit Linux.
    UnsupportedSystem,
    PermissionDenied,
    NoSuchProcess,
    /// Another error of the operating system, in its words.
    System(String),
    NotGo {
        program: String,
    },
    /// The tables of this version of Go are not known.
    UnknownGo {
        program: String,
        go: String,
    },
    /// It is a Go program without client-go's informers.
    NoInformers {
        program: String,
    },
    UnknownLayout {
        program: String,
        go: String,
        client_go: Option<String>,
        problem: String,
    },
    /// None of a command's or a container's processes runs an informer yet.
    NotStarted(Vec<Candidate>),
    Exited {
        program: String,
        pid: u32,
    },
    NoGoroutines {
        program: String,
    },
    NoSuchInformer(String),
    NoSuchListener(String),
    NoSuchWorkqueue(String),
    /// It changed each time that it was being read.
    KeptChanging,
    /// The answer could hold a Secret's values.
    Withheld,
    /// The reader is a recording, which does not have it.
    NotRecorded,
    /// The answer is to another kind of question.
    WrongAnswer,
    /// The reader is in another place, and cannot be reached at the moment, for this reason.
    Disconnected(String),
    /// The same, but for good.
    Ended(String),
}

/// One of those processes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Candidate {
    pub pid: u32,
    pub program: String,
    /// Why it cannot be read. Without a reason, it has client-go, and has started no informer so far.
    pub refusal: Option<ReadError>,
}
