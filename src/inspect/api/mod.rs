//! The seam: all that a source gives, and all that a viewer can ask.
//!
//! These types are also the attach protocol. Within a version of it, what a program sends only gains fields.

mod capabilities;
mod command;
mod error;
mod finding;
mod process;
mod program_memory;
mod query;
pub(crate) mod search;
mod snapshot;
mod term;
mod updates;
#[cfg_attr(not(feature = "tui"), expect(dead_code, reason = "only a Go program has any"))]
pub(crate) mod waits;
pub mod words;

use futures::future::BoxFuture;

pub use capabilities::{Capabilities, Capability};
pub use command::Command;
pub use error::{InspectError, InspectErrorKind};
pub use finding::{Finding, Stage};

pub use process::{GoHandler, GoInformer, GoReflector, GoWorker, ProcessStats, Standstill};
pub use program_memory::{MemoryGrowth, MemoryPart, MemoryPoint, ProgramMemory};
pub use query::{Cell, Document, List, Page, Query, Row, Sort, Tone, Window};
pub use snapshot::{InformerSnapshot, Snapshot};
pub use term::{Lookup, Term};
pub use updates::{Budget, UpdateMix};

pub(crate) use capabilities::Support;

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
