//! Reaching a real API server: kubeconfig, credentials, discovery, and list and watch over HTTP.

mod connect;
mod credentials;
mod discovery;
mod exec;
mod kubeconfig;
mod list_watch;
mod proxy;
mod scanner;
pub(crate) mod transport;
mod wire;
#[cfg(test)]
mod wire_tests;

pub use connect::{ConnectError, Connection, Connector};
pub use discovery::{Discovery, DiscoveryError};

pub(crate) use list_watch::Cluster;

const USER_AGENT: &str = concat!("kinformer/", env!("CARGO_PKG_VERSION"));
