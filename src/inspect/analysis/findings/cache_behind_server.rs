//! `cache-behind-server`: a program's cache stays behind what the server has sent to us.

use std::time::Duration;

use crate::inspect::api::words::time;
use crate::inspect::api::{Finding, Stage};
use crate::object::Key;

pub(super) const ID: &str = "cache-behind-server";

const ADVICE: &str = "Whatever reads this cache gets old data. Look for a watch that hangs, as behind a proxy, or for a \
    slow transform, index or unshared handler. :verify lists every difference. A kubeconfig for another cluster \
    than the program's shows the same way.";

/// A change that has reached us, and not the program. A version is `None` where there is no such object.
#[derive(Clone)]
pub(crate) struct Lag {
    pub key: Key,
    pub served: Option<u64>,
    pub cached: Option<u64>,
    pub length: Duration,
}

pub(crate) fn check(informer: &str, lag: &Lag) -> Finding {
    let difference = match (lag.cached, lag.served) {
        (Some(cached), Some(served)) => {
            format!("it has {} at version {cached}, and the server has sent {served}", lag.key)
        }
        (Some(_), None) => format!("it still has {}, which was deleted", lag.key),
        (None, _) => format!("it lacks {}", lag.key),
    };
    let message = format!("The cache of {informer} is at least {} behind the server: {difference}.", time(lag.length));
    Finding { resource: informer.to_owned(), ..Finding::new(ID, Stage::Cache, informer, message, ADVICE) }
}
