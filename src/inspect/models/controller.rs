//! A stand-in for the user's controller, with a real workqueue.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use super::behaviour::{Behaviour, Pacer};
use super::settings::{Setting, Settings, is_duration, is_filter, is_name, is_share, require};
use crate::controller::{Controller, Outcome, Unmanaged};
use crate::informer::{Factory, Informer, Predicate, labelled};
use crate::support::syntax::SyntaxError;

const RULES: [Setting; 7] = [
    ("name", is_name),
    ("type", is_name),
    ("workers", |value| {
        require(value.parse().is_ok_and(|n: u32| (1..=1000).contains(&n)), value, "expected 1 to 1000 workers")
    }),
    ("delay", is_duration),
    ("jitter", is_duration),
    ("fail", is_share),
    ("filter", is_filter),
];

/// The definition of a model controller, such as `name=web,type=deployments,workers=2,delay=50ms,fail=1%`.
///
/// It has a real workqueue and real workers, and writes nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ControllerModel(Settings);

impl ControllerModel {
    /// Its name, if it was given one.
    pub fn name(&self) -> Option<&str> {
        self.0.get("name")
    }

    /// The type that it is meant for, if it names one.
    pub fn resource(&self) -> Option<&str> {
        self.0.get("type")
    }
}

impl FromStr for ControllerModel {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        Settings::parse("controller model", text, &RULES).map(Self)
    }
}

impl fmt::Display for ControllerModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A model that runs until this is dropped.
pub(crate) struct RunningController {
    definition: ControllerModel,
    _running: Unmanaged,
}

impl RunningController {
    pub fn start(factory: &Factory, informer: &Informer, name: &str, mut model: ControllerModel) -> Self {
        model.0.set("name", name.to_owned());
        model.0.remove("type");
        let behaviour = Arc::new(Behaviour::of(&model.0));
        let workers = model.0.parsed("workers").unwrap_or(1);
        let predicate = behaviour.filter.clone().unwrap_or_else(Predicate::always);
        let clock = informer.clock().clone();
        let pacer = Arc::new(Pacer::default());
        let controller = Controller::of(informer, predicate).workers(workers).reconcile(move |_| {
            let (delay, fails) = behaviour.draw();
            let clock = clock.clone();
            // A pacer follows one line of work.
            let pacer = if workers == 1 { pacer.clone() } else { Arc::default() };
            async move {
                pacer.spend(&clock, delay).await;
                if fails { Err("the model was told to fail".into()) } else { Ok(Outcome::Done) }
            }
        });
        Self { definition: model, _running: Unmanaged::start(factory, name, &labelled(name, true), controller) }
    }

    pub fn definition(&self) -> &ControllerModel {
        &self.definition
    }

    /// Stops it, and returns its definition with the settings of `change` on top.
    pub fn into_changed(self, change: &ControllerModel) -> ControllerModel {
        let mut model = self.definition;
        model.0.merge(&change.0);
        model
    }
}
