//! An unmodified Go program as a source.

pub(crate) mod text;
