//! What a rule has found.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Something that is wrong, with the evidence and the cure.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Finding {
    /// The rule's stable name, such as `listener-falling-behind`.
    pub id: String,
    /// The informer's name; empty if it is about none.
    pub resource: String,
    /// The listener, index, key or controller; or else the informer.
    pub subject: String,
    /// The stage at fault: `server`, `reflector`, `transform`, `index`, `cache`, `listener`, `handler`, `resync`,
    /// `workqueue` or `reconciler`.
    pub stage: String,
    /// What is wrong, with the numbers.
    pub message: String,
    /// What to do.
    pub advice: String,
    /// When it appeared.
    pub since: Duration,
    /// The controller that it concerns, if that is known.
    pub controller: Option<String>,
    /// The id of the finding that explains this one, and that comes before it.
    pub caused_by: Option<String>,
    /// It is about a handler that spends its time in requests to the API server.
    #[serde(skip)]
    pub(crate) calls_the_server: bool,
}

impl Finding {
    pub(crate) fn new(id: &str, stage: Stage, subject: &str, message: String, advice: &str) -> Self {
        Self {
            id: id.to_owned(),
            stage: stage.label().to_owned(),
            subject: subject.to_owned(),
            message,
            advice: advice.to_owned(),
            ..Self::default()
        }
    }
}

/// The stage at fault.
#[derive(Clone, Copy)]
pub(crate) enum Stage {
    Server,
    Reflector,
    Transform,
    Index,
    Cache,
    Listener,
    Handler,
    Resync,
    Workqueue,
    Reconciler,
}

impl Stage {
    fn label(self) -> &'static str {
        match self {
            Self::Server => "server",
            Self::Reflector => "reflector",
            Self::Transform => "transform",
            Self::Index => "index",
            Self::Cache => "cache",
            Self::Listener => "listener",
            Self::Handler => "handler",
            Self::Resync => "resync",
            Self::Workqueue => "workqueue",
            Self::Reconciler => "reconciler",
        }
    }
}
