//! Reading a running Go program through `/proc/PID/mem`, with no symbols and without stopping it.
//!
//! A Go binary keeps its types' field names for reflection and its function table for tracebacks, even when it is
//! stripped. Nothing here knows of Kubernetes. The memory changes while it is read, so every read can fail, every
//! length is bounded, and `None` means unknown.

mod functions;
mod goroutines;
mod maps;
mod module;
mod program;
mod reading;
mod types;
mod value;
mod weight;

pub(crate) use goroutines::{Frame, Goroutine, Goroutines};
pub(crate) use program::Program;
pub use program::descendants;
pub(crate) use reading::Reading;
pub(crate) use types::{Kind, Type};
pub(crate) use value::{Place, Value};
pub(crate) use weight::Scale;
