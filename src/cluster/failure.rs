//! How a list or a watch can fail.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::object::Scope;
use crate::support::error::{Underlying, clip, error_with_source, root_cause};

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
    pub(crate) fn of_status(code: u64) -> Self {
        match code {
            400 | 422 => Self::Rejected,
            401 => Self::Unauthorized,
            403 => Self::Forbidden,
            404 => Self::NotServed,
            410 => Self::Expired,
            429 => Self::Throttled,
            _ => Self::Server,
        }
    }

    pub(crate) const ALL: [Self; 13] = [
        Self::Unreachable,
        Self::Cut,
        Self::Silent,
        Self::Unauthorized,
        Self::Forbidden,
        Self::NotServed,
        Self::Expired,
        Self::TooLarge,
        Self::Throttled,
        Self::Rejected,
        Self::Unreadable,
        Self::Skipped,
        Self::Server,
    ];

    /// Whether the server cannot go on from the version that was asked for.
    pub(crate) fn refuses_version(self) -> bool {
        matches!(self, Self::Expired | Self::TooLarge)
    }

    /// Whether a watch that ends so cannot be resumed.
    pub(crate) fn calls_for_relist(self) -> bool {
        self.refuses_version() || self == Self::Unreadable
    }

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
    pub underlying: Underlying,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl AsRef<str>) -> Self {
        Self { kind, message: clip(message.as_ref()), retry_after: None, underlying: Underlying::default() }
    }

    /// A failure of the connection, in the words of its innermost cause.
    pub fn caused_by(kind: FailureKind, error: impl Into<tower::BoxError>) -> Self {
        let error = error.into();
        let failure = Self::new(kind, root_cause(&*error));
        Self { underlying: Underlying::new(error), ..failure }
    }

    pub fn unreadable(message: impl AsRef<str>) -> Self {
        Self::new(FailureKind::Unreadable, message)
    }
}

/// A list or a watch that failed. The reflector retries by itself. The text names the verb, the type and the scope.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WatchError {
    /// The way in which it failed.
    pub kind: FailureKind,
    message: String,
    #[serde(skip)]
    underlying: Underlying,
}

error_with_source!(WatchError);

impl WatchError {
    /// For the watch of another program.
    #[cfg(feature = "tui")]
    pub(crate) fn of_another(resource: &str, kind: FailureKind, why: &str) -> Self {
        let message = clip(&format!("cannot list or watch {resource}: {why}"));
        Self { kind, message, underlying: Underlying::default() }
    }

    pub(crate) fn new(verb: &str, scope: &Scope, failure: &Failure) -> Self {
        let Failure { kind, message, .. } = failure;
        let message = match kind {
            FailureKind::Skipped => format!("skipped one of the {scope}: {message}"),
            _ => format!("cannot {verb} {scope}: {}: {message}", kind.label()),
        };
        Self { kind: *kind, message, underlying: failure.underlying.clone() }
    }
}
