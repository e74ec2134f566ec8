//! Saving what informers read from the server, with its timing and faults, and playing it through other informers.
//!
//! docs/recordings.md has the format.

mod format;
mod recorder;
mod replay;

pub use recorder::Recorder;
pub use replay::{Recording, Replay};

/// Why a recording cannot be written or read. The text names the file.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct RecordingError(String);
