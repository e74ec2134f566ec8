//! Saving what informers read from the server, with its timing and faults, and playing it through other informers.
//!
//! docs/formats.md has the format.

mod error;
mod follower;
pub(crate) mod format;
mod player;
mod reading;
mod recorder;
mod recording;
mod replay;
mod track;
pub(crate) mod writer;

pub use error::{RecordingError, RecordingErrorKind};
pub use format::{is_program_recording, is_recording};
pub use recorder::Recorder;
#[cfg(feature = "tui")]
pub(crate) use recording::LATEST_START;
pub use recording::Recording;
pub use replay::Replay;
