//! What a viewer may see and do.

use crate::informer::Informer;
use crate::inspect::api::{InspectError, InspectErrorKind};

/// Stands in for a message of the program's own, which could quote an object.
pub(super) const NO_MESSAGE: &str =
    "(withheld; Server::allow_bodies(true) in the program shows it, unless Secrets are involved)";

#[derive(Clone, Copy, Debug)]
pub(crate) struct Access {
    pub bodies: bool,
    pub secrets: bool,
    pub commands: bool,
    /// Whether a model may run a program.
    pub programs: bool,
}

impl Access {
    pub fn may_command(self) -> Result<(), InspectError> {
        require(self.commands, "the program does not allow commands; Server::allow_commands(true) there allows them")
    }

    pub fn hides_secrets_of(self, informer: &Informer) -> bool {
        !self.secrets && informer.holds_secrets()
    }

    pub fn may_read_bodies(self) -> Result<(), InspectError> {
        require(self.bodies, "the program withholds object bodies; Server::allow_bodies(true) there allows them")
    }
}

pub(super) fn require(is_allowed: bool, refusal: &str) -> Result<(), InspectError> {
    if is_allowed { Ok(()) } else { Err(InspectErrorKind::Forbidden.error(refusal)) }
}
