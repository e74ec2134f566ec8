//! What goes wrong in a controller, or in its manager.

use crate::informer::SyncError;

/// Why a manager ended other than by being told to.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ManagerError {
    /// A name, a number of workers or the Lease is wrong, or a controller could not be built.
    #[error("{0}")]
    Config(String),
    /// A type did not sync in time.
    #[error(transparent)]
    Sync(#[from] SyncError),
    /// It is no longer the leader. The program should exit.
    #[error("the lease was lost: {0}")]
    LeaseLost(String),
    /// These controllers, or handlers, did not stop in time.
    #[error("still running after the time to stop: {}", .0.join(", "))]
    Stuck(Vec<String>),
}

/// The error of a reconcile that has passed its controller's [`timeout`](super::ControllerBuilder::timeout).
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the reconcile timed out after {0:?}")]
#[non_exhaustive]
pub struct TimedOut(pub std::time::Duration);

/// Any error. `?` makes one from the error of a kube client, a decode, or a `&str`.
pub type Error = Box<dyn std::error::Error + Send + Sync>;
