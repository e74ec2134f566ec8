//! Talking to a real API server: connecting, discovery, and list and watch over HTTP.

mod body;
mod client;
pub(crate) mod connect;
mod discovery;
mod failure;
mod frames;
mod list_watch;
mod names;
mod namespaces;
mod paging;
mod rollback;
mod scanner;
mod wire;
#[cfg(test)]
mod wire_tests;

pub use connect::{ConnectError, Connection, ConnectionNotice, Connector};
pub use discovery::{Discovery, DiscoveryError};
pub use failure::{FailureKind, WatchError};

pub(crate) use client::Cluster;
pub(crate) use failure::Failure;
pub(crate) use frames::{Change, Fingerprint, Frame, Frames, KnownHistory, Landmark, ListWatch, Request, Verb};

const USER_AGENT: &str = concat!("kinformer/", env!("CARGO_PKG_VERSION"));
