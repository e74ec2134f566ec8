//! Saving what informers read from the server, with its timing and faults, and playing it through other informers.
//!
//! docs/recordings.md has the format.

mod error;
mod follower;
mod format;
mod player;
mod reading;
mod recorder;
mod recording;
mod replay;
mod track;
mod writer;

pub use error::{RecordingError, RecordingErrorKind};
pub use format::is_recording;
pub use recorder::Recorder;
pub use recording::Recording;
pub use replay::Replay;
