//! The entries of a reflector's history. They are enums here, and words only where they are shown or sent.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::cluster::FailureKind;

/// One list or watch in a reflector's history. Repeats of it are counted, not listed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Attempt {
    /// When the last of them began.
    pub at: Duration,
    /// `list`, `relist`, `watch` or `resume`.
    pub action: String,
    /// Why it was made.
    pub reason: String,
    /// How many there were in a row.
    pub times: u64,
}

impl Attempt {
    /// Whether no failure led to it.
    pub fn is_routine(&self) -> bool {
        matches!(self.why(), Some(Reason::Start | Reason::Listed | Reason::WatchClosed))
    }

    /// Whether it takes the place of a request that ended, as the first list and the watch after a list do not.
    pub fn is_repeat(&self) -> bool {
        !matches!(self.why(), Some(Reason::Start | Reason::Listed))
    }

    pub(crate) fn is(&self, action: Action) -> bool {
        self.action == action.label()
    }

    /// `None` for a reason that only a later release has.
    pub(crate) fn why(&self) -> Option<Reason> {
        let plain = [Reason::Start, Reason::Listed, Reason::WatchClosed, Reason::StreamFailed, Reason::TokenExpired];
        let mut all = plain.into_iter().chain(FailureKind::ALL.map(Reason::Failed));
        all.find(|reason| reason.label() == self.reason)
    }
}

/// What a request is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Action {
    List,
    Relist,
    /// The first watch after a list.
    Watch,
    /// Any later watch.
    Resume,
}

impl Action {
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
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reason {
    Start,
    NextPage,
    Listed,
    WatchClosed,
    StreamFailed,
    /// The token for a list's next page has expired.
    TokenExpired,
    Failed(FailureKind),
}

impl Reason {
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
