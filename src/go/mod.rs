//! An unmodified Go program as a source: from its memory, or from its metrics and profiles.

mod informers;
mod objects;
pub(crate) mod process;
pub(crate) mod runtime;
mod sightings;
mod stacks;
mod starvation;
pub(crate) mod text;
