//! The one way to look at a running pipeline: snapshots, windowed queries and commands.
//!
//! The explorer sees nothing else, so whatever is a [`Source`] can be shown. Looking never stalls the pipeline.

mod activity;
mod attach;
mod behaviour;
mod changes;
mod columns;
mod commands;
mod controllers;
mod findings;
mod go;
mod history;
mod inspector;
mod lists;
mod load;
mod memory;
mod model;
mod ordering;
mod prometheus;
mod query;
mod serve;
mod settings;
mod snapshot;
mod socket;
mod verify;
pub mod words;

use futures::future::BoxFuture;

pub use crate::controller::seen::{ControllerStats, FailingKey, ManagerStats, Phase, TriggerStats};
pub use activity::{Budget, UpdateMix};
pub use attach::Attach;
pub use commands::Command;
pub use controllers::ControllerModel;
pub use findings::Finding;
pub use go::{GoHandler, GoInformer, ProcessStats};
pub use inspector::Inspector;
pub use model::HandlerModel;
pub use query::{Cell, Document, List, Page, Query, Row, Sort, Tone, Window};
pub use serve::{Server, Serving};
pub use snapshot::{InformerSnapshot, Snapshot};

pub use crate::informer::{EventCounts, InHand, ListenerStats, ResyncStats};
pub use crate::meter::{Flow, Percentiles};
pub use crate::queue::QueueStats;
pub use crate::reflector::{Attempt, ReflectorState, ReflectorStats};
pub use crate::store::{IndexStats, StoreStats};

/// Something that can be looked at.
pub trait Source: Send + Sync {
    /// Counters and rates. Its size does not grow with the caches.
    fn snapshot(&self) -> BoxFuture<'_, Result<Snapshot, InspectError>>;

    /// Some rows of a list.
    fn page(&self, query: Query) -> BoxFuture<'_, Result<Page, InspectError>>;

    /// One text of an informer.
    fn document(&self, informer: String, document: Document) -> BoxFuture<'_, Result<String, InspectError>>;

    /// Changes an informer, never the cluster, and says what was done.
    fn command(&self, informer: String, command: Command) -> BoxFuture<'_, Result<String, InspectError>>;
}

/// Why a source could not answer, in a sentence for the user.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InspectError(String);

impl InspectError {
    /// An error with this text.
    pub fn new(message: impl ToString) -> Self {
        Self(message.to_string())
    }
}

impl From<crate::SyntaxError> for InspectError {
    fn from(error: crate::SyntaxError) -> Self {
        Self::new(error)
    }
}

impl From<crate::IndexError> for InspectError {
    fn from(error: crate::IndexError) -> Self {
        Self::new(error)
    }
}
