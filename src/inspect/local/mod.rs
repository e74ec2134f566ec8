//! The source for a factory in this process.

mod access;
mod commands;
mod controllers;
mod inspector;
mod lists;
mod subject;

pub use inspector::Inspector;

pub(super) use access::Access;
