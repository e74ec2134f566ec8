//! Keeping the error beneath one of ours, and putting errors into words.

use std::error::Error;
use std::fmt;

use std::sync::Arc;

/// The error beneath one of ours, if there is one. It lets ours be cloned and compared, and does not count in a
/// comparison.
#[derive(Clone, Default)]
pub(crate) struct Underlying(Option<Arc<dyn Error + Send + Sync>>);

impl Underlying {
    pub fn new(error: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self(Some(error.into().into()))
    }

    /// What [`Error::source`] returns.
    pub fn as_source(&self) -> Option<&(dyn Error + 'static)> {
        let error = self.0.as_ref()?;
        Some(error.as_ref())
    }
}

impl PartialEq for Underlying {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Underlying {}

impl fmt::Debug for Underlying {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.as_source(), f)
    }
}

/// Implements `Display` and `Error` for a struct with the fields `message` and `underlying`.
macro_rules! error_with_source {
    ($name:ident) => {
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.message.as_ref())
            }
        }

        impl std::error::Error for $name {
            fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
                self.underlying.as_source()
            }
        }
    };
}
pub(crate) use error_with_source;

/// The error of type `E` among an error and its causes. It also looks inside an `io::Error`, which hides its own.
pub(crate) fn find_cause<'a, E: Error + 'static>(error: &'a (dyn Error + 'static)) -> Option<&'a E> {
    if let Some(found) = error.downcast_ref() {
        return Some(found);
    }
    match error.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref) {
        Some(inner) => find_cause(inner),
        None => find_cause(error.source()?),
    }
}

/// An error and its causes on one line, without the causes that it already repeats.
pub(crate) fn error_chain(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    clip(&text)
}

/// The outer layers of a transport error say only "client error".
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    error_chain(std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error))
}

/// Bounds a message that is kept in statistics.
pub(crate) fn clip(text: &str) -> String {
    const LONGEST: usize = 1000;
    if text.len() <= LONGEST { text.to_owned() } else { format!("{}…", &text[..text.floor_char_boundary(LONGEST)]) }
}
