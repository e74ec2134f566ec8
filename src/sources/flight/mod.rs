//! The flight recorder: the past of an attached program, in memory and in a file.
//!
//! Of a Go program it keeps the reader's answers, and a moment is shown by running them through a tracker again. Of
//! any other program it keeps the snapshots. docs/recordings.md has the format.
//!
//! | File | Job |
//! |---|---|
//! | `entry.rs` | The records |
//! | `contents.rs` | The keys, buckets and objects that the records add up to |
//! | `log.rs` | The compressed chunks, each of which can be played by itself |
//! | `recorder.rs` | Writing them |
//! | `player.rs`, `moment.rs` | Playing them up to a moment, and showing that |
//! | `past.rs`, `file.rs` | What a viewer moves around in, and opening it from a file |
//! | `live.rs` | A live source that is being recorded |

mod contents;
mod entry;
mod file;
mod live;
mod log;
mod moment;
mod past;
mod player;
mod recorder;
#[cfg(test)]
mod tests;

pub use entry::{Description, Outage};
pub use past::ProgramPast;
pub use recorder::{FlightRecorder, ProgramRecording};

pub(super) use contents::Contents;
pub(super) use entry::{Entry, Sight};
pub(super) use live::Recorded;
pub(super) use recorder::Tape;
