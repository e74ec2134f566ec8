//! Why a source could not answer.

use crate::store::IndexError;
use crate::support::error::{Underlying, error_with_source};
use crate::support::syntax::SyntaxError;

/// Why a source could not answer, in a sentence for the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InspectError {
    kind: InspectErrorKind,
    message: String,
    underlying: Underlying,
}

error_with_source!(InspectError);

/// The kind of an [`InspectError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InspectErrorKind {
    /// There is no such informer, listener, index, controller or object.
    NotFound,
    /// The request is malformed, or does not fit what it is aimed at.
    Invalid,
    /// The source does not allow it.
    Forbidden,
    /// The source has no way to know or do it.
    Unsupported,
    /// The program or the server gave no usable answer. Asking again may help.
    Unavailable,
    /// The connection to the program is down, and is being made again.
    Interrupted,
    /// The program, or our way to it, is gone for good.
    Ended,
    /// Anything else, and whatever an attached program gives only in words.
    Other,
}

impl InspectError {
    /// An error with this text, of the kind [`Other`](InspectErrorKind::Other).
    pub fn new(message: impl ToString) -> Self {
        InspectErrorKind::Other.error(message)
    }

    /// Its kind.
    pub fn kind(&self) -> InspectErrorKind {
        self.kind
    }

    pub(crate) fn because(self, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self { underlying: Underlying::new(cause), ..self }
    }

    /// The same error, with what was being tried before its text.
    pub(crate) fn during(self, attempt: &str) -> Self {
        Self { message: format!("{attempt}: {}", self.message), ..self }
    }
}

impl InspectErrorKind {
    pub(crate) fn error(self, message: impl ToString) -> InspectError {
        InspectError { kind: self, message: message.to_string(), underlying: Underlying::default() }
    }

    /// An error of this kind in the words of `cause`, which it keeps.
    pub(crate) fn wrap(self, cause: impl std::error::Error + Send + Sync + 'static) -> InspectError {
        self.error(&cause).because(cause)
    }
}

impl From<SyntaxError> for InspectError {
    fn from(error: SyntaxError) -> Self {
        InspectErrorKind::Invalid.wrap(error)
    }
}

impl From<IndexError> for InspectError {
    fn from(error: IndexError) -> Self {
        match error {
            IndexError::Unknown { .. } => InspectErrorKind::NotFound.wrap(error),
            IndexError::Filling(_) => InspectErrorKind::Unavailable.wrap(error),
            _ => InspectErrorKind::Invalid.wrap(error),
        }
    }
}
