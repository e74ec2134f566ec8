//! What a reflector reads from, and how that can fail.

use std::time::Duration;

use bytes::Bytes;
use futures::stream::BoxStream;
use serde::{Deserialize, Serialize};

use crate::Scope;
use crate::task::clip;

/// A server of lists and watches: a cluster, or a recording of one.
pub(crate) trait ListWatch: Send + Sync {
    /// The answer to one request. It ends after a failure; dropping it abandons the request.
    fn open(&self, scope: &Scope, request: &Request) -> Frames;
}

pub(crate) type Frames = BoxStream<'static, Result<Frame, Failure>>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Request {
    /// One page. No version means the newest state.
    List {
        version: Option<String>,
        limit: Option<u32>,
        page: Option<String>,
    },
    /// A watch that starts with every object, in a state no older than `version`.
    Stream {
        version: Option<String>,
        timeout: Duration,
    },
    Watch {
        version: String,
        timeout: Duration,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Frame<T = Bytes> {
    /// The server accepted the request.
    Opened,
    Item(T),
    PageEnd {
        version: String,
        next: Option<String>,
        remaining: Option<u64>,
    },
    Event(Change, T),
    Bookmark {
        version: String,
        ends_list: bool,
    },
}

impl Frame {
    pub fn map<T>(self, change: impl FnOnce(Bytes) -> T) -> Frame<T> {
        match self {
            Self::Opened => Frame::Opened,
            Self::Item(json) => Frame::Item(change(json)),
            Self::PageEnd { version, next, remaining } => Frame::PageEnd { version, next, remaining },
            Self::Event(kind, json) => Frame::Event(kind, change(json)),
            Self::Bookmark { version, ends_list } => Frame::Bookmark { version, ends_list },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Change {
    Added,
    Modified,
    Deleted,
}

/// The way in which a list or a watch failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FailureKind {
    /// No connection could be made.
    Unreachable,
    /// The connection broke.
    Cut,
    /// Nothing came before the deadline.
    Silent,
    /// The credentials were refused (401), or could not be had.
    Unauthorized,
    /// 403.
    Forbidden,
    /// 404: the type is not served, or no longer.
    NotServed,
    /// 410: the version is too old to go on from.
    Expired,
    /// The version is ahead of the server's, as after a restore from a backup.
    TooLarge,
    /// 429.
    Throttled,
    /// 400 or 422: the request itself is wrong, as with a field selector that the type does not have.
    Rejected,
    /// The answer is not what the protocol allows, or is past a limit.
    Unreadable,
    /// An object had no name, or the transform failed on it. It was left out, and the stream went on.
    Skipped,
    /// Any other error from the server.
    #[serde(other)]
    Server,
}

impl FailureKind {
    /// A word or two for it.
    pub fn label(self) -> &'static str {
        match self {
            Self::Unreachable => "unreachable",
            Self::Cut => "cut off",
            Self::Silent => "silent",
            Self::Unauthorized => "unauthorized",
            Self::Forbidden => "forbidden",
            Self::NotServed => "no longer served",
            Self::Expired => "version expired",
            Self::TooLarge => "version too large",
            Self::Throttled => "throttled",
            Self::Rejected => "rejected",
            Self::Unreadable => "unreadable",
            Self::Skipped => "object skipped",
            Self::Server => "server error",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Failure {
    pub kind: FailureKind,
    pub message: String,
    pub retry_after: Option<Duration>,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl AsRef<str>) -> Self {
        Self { kind, message: clip(message.as_ref()), retry_after: None }
    }

    pub fn unreadable(message: impl AsRef<str>) -> Self {
        Self::new(FailureKind::Unreadable, message)
    }
}

/// A list or a watch that failed. The reflector retries by itself. The text names the verb, the type and the scope.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct WatchError {
    /// The way in which it failed.
    pub kind: FailureKind,
    message: String,
}

impl WatchError {
    pub(crate) fn new(verb: &str, scope: &Scope, failure: &Failure) -> Self {
        let Failure { kind, message, .. } = failure;
        let message = match kind {
            FailureKind::Skipped => format!("skipped one of the {scope}: {message}"),
            _ => format!("cannot {verb} {scope}: {}: {message}", kind.label()),
        };
        Self { kind: *kind, message }
    }
}
