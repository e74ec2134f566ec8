//! Reading a running Go program, with no symbols and without stopping it. It is a part of kinformer, and has no stable
//! interface of its own.
//!
//! A Go binary keeps its types' field names for reflection and its function table for tracebacks, even when it is
//! stripped. Nothing here knows of Kubernetes. The memory changes while it is read, so every read can fail, every
//! length is bounded, and `None` means unknown.
//!
//! A [`Program`] is made from a [`Memory`], such as a [`Process`]. A [`Reading`] of it gives [`Value`]s.

mod bytes;
mod call;
mod cgroup;
mod functions;
mod goroutines;
mod heap;
mod maps;
mod memory;
mod module;
mod process;
mod program;
mod reading;
mod reflection;
mod running_stack;
mod stack;
mod types;
mod value;
mod weight;

pub use call::Call;
pub use cgroup::{CpuLimit, MemoryLimit};
pub use goroutines::{Goroutine, Goroutines, Scheduling};
pub use heap::{Collection, Collector, Heap};
pub use memory::Memory;
pub use module::Build;
pub use process::{Halt, Process, descendants};
pub use program::{Program, Unreadable};
pub use reading::Reading;
pub use stack::{Certainty, Frame, Stack};
pub use types::{Kind, Type};
pub use value::{Place, Value};
pub use weight::Scale;
