//! One reflector's state, from survey to survey.

use std::time::Duration;

use kinformer_go_informers::survey::{ReflectorActivity, WatchFailure};
use serde::{Deserialize, Serialize};

use crate::cluster::{FailureKind, WatchError};
use crate::intake::{ReflectorState, ReflectorStats};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct FollowedReflector {
    /// Since when it has been trying in vain to watch.
    failing_since: Option<Duration>,
}

impl FollowedReflector {
    /// `resource` is the name of its type.
    pub fn take(
        &mut self,
        resource: &str,
        activity: ReflectorActivity,
        failure: Option<&WatchFailure>,
        now: Duration,
    ) -> ReflectorStats {
        let failing = self.failing_since.or(Some(now));
        let state;
        (state, self.failing_since) = match activity {
            ReflectorActivity::Connecting => (ReflectorState::Connecting, failing),
            ReflectorActivity::BackingOff => (ReflectorState::BackingOff, failing),
            ReflectorActivity::Listing => (ReflectorState::Listing, self.failing_since),
            ReflectorActivity::Watching => (ReflectorState::Watching, None),
            ReflectorActivity::HeldBack => (ReflectorState::HeldBack, None),
        };
        let without_watch = self.failing_since.map(|since| now.saturating_sub(since));
        let error = failure.map(|failure| error(resource, failure));
        ReflectorStats { state, error, without_watch, ..ReflectorStats::default() }
    }
}

fn error(resource: &str, failure: &WatchFailure) -> WatchError {
    let (kind, why) = match failure {
        WatchFailure::Status { code: 404, .. } => {
            (FailureKind::NotServed, "the server does not have this type (404)".to_owned())
        }
        WatchFailure::Status { code, message } => (
            FailureKind::of_status((*code).into()),
            message.clone().unwrap_or_else(|| format!("the server answered {code}")),
        ),
        WatchFailure::ConnectionRefused => (FailureKind::Unreachable, "the connection was refused".to_owned()),
        WatchFailure::UnknownHost => (FailureKind::Unreachable, "the server's name could not be resolved".to_owned()),
        WatchFailure::Certificate => (FailureKind::Unreachable, "the server's certificate was not accepted".to_owned()),
        WatchFailure::Unreachable => (FailureKind::Unreachable, "the connection failed".to_owned()),
    };
    WatchError::of_another(resource, kind, &why)
}
