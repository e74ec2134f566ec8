//! The source for a factory in this process.

mod access;
mod cache;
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
