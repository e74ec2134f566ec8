//! A controller that is yet to be built.

use super::Error;
use super::builder::Controller;
use crate::informer::Factory;

pub(super) type Build = Box<dyn FnOnce(&Factory) -> Result<Controller, Error> + Send>;

/// A controller by name. It is built only if it is to run, so a disabled one starts no informer.
#[must_use]
pub struct Descriptor {
    pub(super) name: String,
    pub(super) gate: Option<String>,
    pub(super) by_default: bool,
    pub(super) build: Build,
}

impl Descriptor {
    /// `build` takes its informers from the factory, and may add indexes to them.
    pub fn new(
        name: impl Into<String>,
        build: impl FnOnce(&Factory) -> Result<Controller, Error> + Send + 'static,
    ) -> Self {
        Self { name: name.into(), gate: None, by_default: true, build: Box::new(build) }
    }

    /// It runs only where this feature gate is on.
    pub fn behind_gate(self, gate: impl Into<String>) -> Self {
        Self { gate: Some(gate.into()), ..self }
    }

    /// `*` does not cover it.
    pub fn disabled_by_default(self) -> Self {
        Self { by_default: false, ..self }
    }
}
