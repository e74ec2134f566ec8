#![doc = include_str!("../docs/contract.md")]
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod clock;
mod cluster;
pub mod controller;
mod informer;
pub mod inspect;
mod meter;
mod object;
mod process;
mod queue;
pub mod record;
mod reflector;
mod resource;
pub mod sim;
mod store;
mod syntax;
mod task;
mod text_file;

pub use clock::Clock;
pub use cluster::{ConnectError, Connection, Connector, Discovery, DiscoveryError};
pub use informer::{
    Cause, Event, Factory, FactoryBuilder, Informer, Listener, ListenerOptions, Options, Policy, Predicate,
    ShutdownError, SyncError, SyncReport,
};
pub use object::{DecodeError, FieldPath, FieldSelector, Key, Object, ObjectError, Owner, Selector, Transform};
pub use queue::QueueKind;
pub use reflector::{FailureKind, ListMode, WatchError};
pub use resource::{ResourceType, Scope};
pub use store::{Index, IndexError, Lister, Store};
pub use syntax::{SyntaxError, did_you_mean, parse_duration};
pub use text_file::read_text_file;
