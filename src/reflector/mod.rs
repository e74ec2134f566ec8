//! List and watch: [`machine`] decides what to ask for, and [`driver`] asks and fills the queue.

mod driver;
mod encoding;
mod machine;
mod source;
mod status;
#[cfg(test)]
mod tests;

pub use machine::ListMode;
pub use source::{FailureKind, WatchError};
pub use status::{Attempt, ReflectorState, ReflectorStats};

pub(crate) use driver::{ErrorHandler, Reflector};
pub(crate) use encoding::{Encoding, Worker};
pub(crate) use machine::Machine;
pub(crate) use source::{Change, Failure, Frame, Frames, ListWatch, Request};
pub(crate) use status::Status;
