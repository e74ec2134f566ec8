//! The seam over HTTP: serving an inspector to another process.

mod peer;
mod prometheus;
pub(crate) mod protocol;
mod serve;
mod socket;

pub use serve::{Server, Serving};
