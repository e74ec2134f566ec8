//! Kubernetes' informer stack: reflector, delta queue, indexed cache, listeners and resync.
//!
//! ```text
//! API server ─▶ reflector ─▶ delta queue ─▶ store + indexes ─▶ listener ─▶ handler
//! ```
//!
//! ```
//! use std::time::Duration;
//! use k8s_openapi::api::core::v1::Pod;
//! use kinformer::{Event, Factory};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! // On a cluster: kinformer::Connector::new().connect().await?.client
//! let client = kinformer::sim::Simulator::new().client();
//! let factory = Factory::new(client);
//! let pods = factory.informer::<Pod>();
//! pods.add_index("label:app".parse()?)?;
//! pods.listen("log", |event: Event<Pod>| async move { println!("{event:?}") });
//! factory.start();
//! factory.wait_for_sync(Duration::from_secs(30)).await.all()?;
//! for pod in pods.lister().by_index("label:app", "web")? {
//!     println!("{:?}", pod.decode()?.status);
//! }
//! factory.shutdown(Duration::from_secs(5)).await?;
//! # Ok(()) }
//! ```
//!
#![doc = include_str!("../docs/contract.md")]
#![doc = ""]
#![doc = include_str!("names.md")]
#![forbid(unsafe_code)]
#![warn(missing_docs, missing_debug_implementations)]
#![cfg_attr(
    not(feature = "tui"),
    allow(dead_code, unused_imports, reason = "parts of the analysis serve only `sources`")
)]

mod cluster;
pub mod controller;

mod informer;
pub mod inspect;
mod intake;
mod object;
mod queue;
#[doc(hidden)]
pub mod record;
mod reflector;
pub mod sim;
#[cfg(feature = "tui")]
#[doc(hidden)]
pub mod sources;
mod store;
mod support;

pub use cluster::{
    ConnectError, Connection, ConnectionNotice, Connector, Discovery, DiscoveryError, FailureKind, WatchError,
};

pub use informer::{
    Cause, Event, EventStream, Factory, FactoryBuilder, Informer, Listener, ListenerOptions, Options, Policy,
    Predicate, ShutdownError, SyncError, SyncReport,
};
pub use object::{
    DecodeError, FieldPath, FieldSelector, Key, Object, ObjectError, Owner, ResourceType, Scope, Selector, Transform,
};
pub use queue::QueueKind;
pub use reflector::ListMode;
pub use store::{Index, IndexError, Lister, Store};
pub use support::clock::Clock;
pub use support::syntax::SyntaxError;

// The explorer shares these. What is hidden is no part of the interface, and can change at any time.
#[doc(hidden)]
pub use support::{syntax::did_you_mean, syntax::parse_duration, text_file::read_text_file, watchdog::Watchdog};
