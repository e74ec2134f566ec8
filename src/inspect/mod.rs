//! The one way to look at a running pipeline: snapshots, windowed queries and commands.
//!
//! The explorer sees nothing else, so whatever is a [`Source`] can be shown. Looking never stalls the pipeline.

pub(crate) mod analysis;
pub(crate) mod api;
pub(crate) mod local;
mod models;
pub(crate) mod remote;

pub use analysis::changes::Changes;
pub use analysis::findings::{LONGEST_RULE_TIME, lesson_for, not_judged, too_soon};
pub use api::words;
pub use api::{
    Budget, Capabilities, Capability, Cell, Command, Document, Finding, GoHandler, GoInformer, GoWorker,
    InformerSnapshot, InspectError, InspectErrorKind, List, Lookup, Page, ProcessStats, Query, Row, Snapshot, Sort,
    Source, Stage, Term, Tone, UpdateMix, Window,
};

pub use local::{Inspector, Interval, Past};
pub use models::{ControllerModel, HandlerModel};
pub use remote::{Server, Serving};

pub use crate::controller::seen::{
    ControllerStats, FailingKey, ManagerStats, Phase, PhaseKind, StarvedKeys, TriggerRole, TriggerStats,
};
pub use crate::informer::{EventCounts, InHand, ListenerStats, ResyncStats};
pub use crate::intake::{Attempt, ReflectorState, ReflectorStats};
pub use crate::queue::QueueStats;
pub use crate::store::{IndexStats, StoreStats};
pub use crate::support::meter::{Flow, Percentiles};
pub use crate::support::stack::{GoStack, StackFrame, Wait};
