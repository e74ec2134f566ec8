//! What the user has asked to watch.

/// Why a type is watched.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    ByName,
    /// Through `--all-types`, and so as metadata.
    AmongAll,
}
