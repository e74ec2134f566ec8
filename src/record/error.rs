//! Why a recording cannot be written or read.

use std::io;
use std::path::Path;

use crate::support::error::{Underlying, error_with_source};

/// Why a recording cannot be written or read. The text names the file.
#[derive(Clone, Debug)]
pub struct RecordingError {
    kind: RecordingErrorKind,
    message: String,
    underlying: Underlying,
}

error_with_source!(RecordingError);

/// The kind of a [`RecordingError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RecordingErrorKind {
    /// The file to record to exists.
    Exists,
    /// The disk failed, or stalled.
    Io,
    /// The file is no recording that this release can read.
    Format,
    /// The recording does not hold that scope.
    NotRecorded,
}

impl RecordingError {
    /// Its kind.
    pub fn kind(&self) -> RecordingErrorKind {
        self.kind
    }

    pub(crate) fn unwritable(path: &Path, error: io::Error) -> Self {
        let name = path.display();
        let (kind, message) = match error.kind() {
            io::ErrorKind::AlreadyExists => {
                (RecordingErrorKind::Exists, format!("{name} exists; remove it, or record to another file"))
            }
            _ => (RecordingErrorKind::Io, format!("cannot write the recording {name}: {error}")),
        };
        Self { kind, message, underlying: Underlying::new(error) }
    }

    pub(crate) fn unreadable(path: &Path, error: io::Error) -> Self {
        let plain = Self::unplayable(RecordingErrorKind::Io, path, &error.to_string());
        Self { underlying: Underlying::new(error), ..plain }
    }

    pub(crate) fn unplayable(kind: RecordingErrorKind, path: &Path, problem: &str) -> Self {
        Self {
            kind,
            message: format!("cannot replay {}: {problem}", path.display()),
            underlying: Underlying::default(),
        }
    }
}
