//! Looking at a running pipeline, which never stalls it.
//!
//! A [`Server`] lets `kinformer-tui attach` look at your program, and offers `/metrics`. An [`Inspector`] gives the
//! same figures to your own code, such as a test.

pub(crate) mod analysis;
pub(crate) mod api;
pub(crate) mod local;
mod models;
pub(crate) mod remote;

pub use api::{InspectError, Snapshot, Source};
pub use local::Inspector;
pub use remote::{Server, Serving};

pub use crate::controller::seen::{ControllerStats, FailingKey};

// The rest is for the explorer, which sees a pipeline in no other way. It can change at any time.
#[doc(hidden)]
pub use self::{
    analysis::changes::Changes,
    analysis::findings::{LONGEST_RULE_TIME, lesson_for, not_judged, too_soon},
    analysis::populations::without_number,
    analysis::steps::{FunctionShare, Step},
    analysis::verify::AGREES,
    api::{
        Budget, Capabilities, Capability, Cell, Command, Document, Finding, GoHandler, GoInformer, GoReflector,
        GoWorker, InformerSnapshot, InspectErrorKind, List, Lookup, MemoryGrowth, MemoryPart, MemoryPoint, Page,
        ProcessStats, ProgramMemory, Query, Row, Sort, Stage, Standstill, Term, Tone, UpdateMix, Window, words,
    },
    local::{Interval, Past},
    models::{ControllerModel, HandlerModel},
};
#[doc(hidden)]
pub use crate::{
    controller::seen::{ManagerStats, Phase, PhaseKind, StarvedKeys, TriggerRole, TriggerStats, WakeCause, WakeCount},
    informer::{EventCounts, InHand, ListenerStats, ResyncStats},
    intake::{Attempt, ReflectorState, ReflectorStats},
    queue::QueueStats,
    store::{IndexStats, StoreStats},
    support::meter::{Flow, Percentiles},
    support::stack::{GoStack, StackFrame, Wait},
    support::time_profile::{CallPath, ProfileFrame, SampledPath, TimeKind, TimeProfile},
};
