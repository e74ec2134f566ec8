//! The entries of a reflector's history.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::cluster::FailureKind;

/// One list or watch in a reflector's history. Repeats of it are counted, not listed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attempt {
    /// When the last of them began.
    pub at: Duration,
    /// What it was for.
    pub action: Action,
    /// Why it was made.
    pub reason: Reason,
    /// How many there were in a row.
    pub times: u64,
}

impl Attempt {
    /// Whether no failure led to it.
    pub fn is_routine(&self) -> bool {
        matches!(self.reason, Reason::Start | Reason::Listed | Reason::WatchClosed)
    }

    /// Whether it takes the place of a request that ended, as the first list and the watch after a list do not.
    pub fn is_repeat(&self) -> bool {
        !matches!(self.reason, Reason::Start | Reason::Listed)
    }
}

/// What a request is for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// The first list.
    List,
    /// Any later list.
    Relist,
    /// The first watch after a list.
    Watch,
    /// Any later watch.
    Resume,
}

impl Action {
    /// In a word.
    pub fn label(self) -> &'static str {
        match self {
            Self::List => "list",
            Self::Relist => "relist",
            Self::Watch => "watch",
            Self::Resume => "resume",
        }
    }
}

/// Why a request is made.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "&str", try_from = "String")]
pub enum Reason {
    /// The informer has started.
    Start,
    /// A page of a list has named another.
    NextPage,
    /// A list is complete.
    Listed,
    /// The server has ended a watch.
    WatchClosed,
    /// A streaming list has failed.
    StreamFailed,
    /// The token for a list's next page has expired.
    TokenExpired,
    /// The request before it has failed.
    Failed(FailureKind),
}

impl Reason {
    /// In a few words, which are also its form in JSON.
    pub fn label(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::NextPage => "next page",
            Self::Listed => "listed",
            Self::WatchClosed => "watch closed",
            Self::StreamFailed => "streaming list failed",
            Self::TokenExpired => "continue token expired",
            Self::Failed(kind) => kind.label(),
        }
    }
}

impl From<Reason> for &str {
    fn from(reason: Reason) -> Self {
        reason.label()
    }
}

impl TryFrom<String> for Reason {
    type Error = String;

    fn try_from(label: String) -> Result<Self, String> {
        let plain =
            [Self::Start, Self::NextPage, Self::Listed, Self::WatchClosed, Self::StreamFailed, Self::TokenExpired];
        let mut all = plain.into_iter().chain(FailureKind::ALL.map(Self::Failed));
        all.find(|reason| reason.label() == label).ok_or(format!("unknown reason {label}"))
    }
}
