//! The error that ends the program with status 2.

use std::fmt;

/// A mistake in the flags or in a file that they name. It ends the program with status 2.
#[derive(Debug)]
pub struct Usage(pub String);

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

impl From<anyhow::Error> for Usage {
    fn from(error: anyhow::Error) -> Self {
        Self(describe(&error))
    }
}

/// An error and its causes on one line. The library's messages have the words of their causes already, so those are
/// not said again.
pub fn describe(error: &anyhow::Error) -> String {
    let mut text = String::new();
    for cause in error.chain() {
        text += if text.is_empty() { "" } else { ": " };
        text += &cause.to_string();
        if cause.is::<kinformer::inspect::InspectError>() || cause.is::<kinformer::record::RecordingError>() {
            break;
        }
    }
    text
}
