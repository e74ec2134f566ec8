//! Making sense of what a source shows: activity, diffs, memory, columns and findings. Any source can use it.

pub(crate) mod activity;
pub(crate) mod changes;
pub(crate) mod columns;
pub(crate) mod findings;
mod go_heap;
pub(crate) mod history;
pub(crate) mod key_stories;
pub(crate) mod listing;
pub(crate) mod load;
pub(crate) mod memory;
pub(crate) mod ordering;
pub(crate) mod populations;
pub(crate) mod profiles;
mod row_texts;
pub(crate) mod searching;
pub(crate) mod steps;
pub(crate) mod terms;
pub(crate) mod verify;
mod writers;
pub(crate) mod writes;
pub(crate) mod yaml;
