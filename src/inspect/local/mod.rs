//! The source for a factory in this process.

mod access;
mod cache;
mod capabilities;
mod changes;
mod commands;
mod controllers;
mod inspector;
mod lists;
mod past;
mod subject;

pub use inspector::Inspector;
pub use past::{Interval, Past};

pub(super) use access::Access;
#[cfg(feature = "tui")]
pub(crate) use capabilities::capabilities;
