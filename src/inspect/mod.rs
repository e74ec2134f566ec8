//! The one way to look at a running pipeline: snapshots, windowed queries and commands.
//!
//! The explorer sees nothing else, so whatever is a [`Source`] can be shown. Looking never stalls the pipeline.

pub(crate) mod analysis;
pub(crate) mod api;
mod attach;
mod joined;
mod local;
mod models;
pub(crate) mod remote;

pub use analysis::changes::Changes;
pub use api::words;
pub use api::{
    Budget, Cell, Command, Document, Finding, GoDetails, GoHandler, GoInformer, GoListener, GoStack, GoWorker,
    InformerSnapshot, InspectError, InspectErrorKind, List, Lookup, Page, ProcessStats, Query, Row, Snapshot, Sort,
    Source, Term, Tone, UpdateMix, Window,
};
pub use attach::Attach;
pub use local::{Inspector, Interval, Past};
pub use models::{ControllerModel, HandlerModel};
pub use remote::{Server, Serving};

pub use crate::controller::seen::{ControllerStats, FailingKey, ManagerStats, Phase, StarvedKeys, TriggerStats};
pub use crate::informer::{EventCounts, InHand, ListenerStats, ResyncStats};
pub use crate::intake::{Attempt, ReflectorState, ReflectorStats};
pub use crate::queue::QueueStats;
pub use crate::store::{IndexStats, StoreStats};
pub use crate::support::meter::{Flow, Percentiles};
