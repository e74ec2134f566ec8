//! Showing what the flight recorder has kept. A moment of a Go program is made by running the recorded answers through
//! a tracker again.
//!
//! | File | Job |
//! |---|---|
//! | `player.rs`, `moment.rs` | Playing the chunks up to a moment, and showing that |
//! | `past.rs`, `file.rs` | What a viewer moves around in, and opening it from a file |
//! | `live.rs` | A live source that is being recorded |

mod file;
mod live;
mod moment;
mod past;
mod player;
#[cfg(test)]
mod tests;

pub use past::ProgramPast;

pub(super) use live::Recorded;
