//! What the simulator can do wrong on purpose, and how it refuses.

/// Something that goes wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// The open watches end cleanly.
    Close,
    /// The open watches break off in the middle of an event.
    Cut,
    /// The open watches stay open and send nothing, for ever.
    Freeze,
    /// The history is compacted and the open watches are told so, which forces a relist.
    Expire,
    /// The next requests, of any kind, are refused.
    Refuse {
        /// The HTTP status.
        code: u16,
        /// How many of them. Zero ends an earlier refusal.
        times: usize,
    },
}

/// A request that the simulator refuses, as the real server would.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub(super) code: u16,
    pub(super) reason: &'static str,
    pub(super) message: String,
}

impl Refusal {
    pub(super) const UNSUPPORTED: u16 = 501;

    /// For what the real server would do, and the simulator cannot.
    pub(super) fn unsupported(what: impl std::fmt::Display) -> Self {
        Self::new(Self::UNSUPPORTED, "NotImplemented", format!("the simulator does not support {what}"))
    }

    pub(super) fn new(code: u16, reason: &'static str, message: impl Into<String>) -> Self {
        Self { code, reason, message: message.into() }
    }
}
