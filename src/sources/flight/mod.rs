//! The flight recorder: it writes the past of an attached program to memory, and to a file. `playback` reads it.
//!
//! Of a Go program it keeps the reader's answers. Of any other program it keeps the snapshots. docs/formats.md has the
//! format.
//!
//! | File | Job |
//! |---|---|
//! | `entry.rs` | The records |
//! | `contents.rs` | The keys, buckets and objects that the records add up to |
//! | `log.rs` | The compressed chunks, each of which can be played by itself |
//! | `recorder.rs` | Writing them |

pub(super) mod contents;
pub(super) mod entry;
pub(super) mod log;
mod recorder;

pub use entry::{Description, Outage};
pub use recorder::{FlightRecorder, ProgramRecording};

pub(super) use contents::Contents;
pub(super) use entry::{Entry, Sight};
pub(super) use recorder::{Follower, Tape};
