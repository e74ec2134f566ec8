//! The seam over HTTP: serving an inspector, and reading one that another process serves.

mod client;
pub(crate) mod endpoint;
mod peer;
mod prometheus;
mod protocol;
mod serve;
mod socket;

pub use serve::{Server, Serving};

pub(super) use client::Remote;
