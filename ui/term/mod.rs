//! All that leaves the program as text: the terminal, plain output and the log.

pub mod cells;
pub mod fallback;
pub mod log;
pub mod memory;
pub mod output;
pub mod phrases;
pub mod signals;
pub mod terminal;
pub mod text;
pub mod theme;
