//! Controllers as a viewer sees them, and models of one.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use tokio_util::sync::DropGuard;

use super::behaviour::{Behaviour, Pacer};
use super::inspector::{NO_MESSAGE, Subject};
use super::settings::{Rule, Settings, is_duration, is_filter, is_name, is_share, require};
use super::{Cell, ControllerStats, InspectError, Inspector, Page, Row, Tone, Window};
use crate::controller::{Controller, Descriptor, Manager, Outcome, Registry, Standing, State};
use crate::{Informer, Predicate, SyntaxError};

const RULES: [Rule; 7] = [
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
pub(super) struct RunningModel {
    definition: ControllerModel,
    _stop: DropGuard,
}

impl Inspector {
    pub(super) fn states(&self) -> Vec<Arc<State>> {
        self.factory().extension::<Registry>().controllers()
    }

    fn hides_errors(&self, state: &State) -> bool {
        !self.access.bodies || (state.reads_secrets && !self.access.secrets)
    }

    pub(super) fn controllers(&self, subjects: &[Subject]) -> Vec<ControllerStats> {
        let model = |name: &str| {
            subjects.iter().find_map(|subject| Some(subject.state.controllers.lock().get(name)?.definition.to_string()))
        };
        let stats = |state: &Arc<State>| {
            let mut stats = ControllerStats { model: model(&state.name), ..state.stats() };
            stats
                .failing
                .iter_mut()
                .filter(|_| self.hides_errors(state))
                .for_each(|key| key.error = NO_MESSAGE.to_owned());
            stats
        };
        self.states().iter().map(stats).collect()
    }

    pub(super) fn workqueue(&self, name: &str, window: &Window) -> Result<Page, InspectError> {
        let state = self.states().into_iter().find(|state| state.name == name);
        let state = state.ok_or_else(|| InspectError::new(format!("there is no controller {name}")))?;
        let row = |(key, standing, time, failed): (crate::Key, _, _, Option<(u32, String)>)| {
            let (words, tone) = match standing {
                Standing::InWork { again: false } => ("in work", Tone::Notice),
                Standing::InWork { again: true } => ("in work, due again", Tone::Notice),
                Standing::Waiting => ("waiting", Tone::Quiet),
                Standing::Delayed if failed.is_some() => ("backoff, next in", Tone::Warning),
                Standing::Delayed => ("delayed, next in", Tone::Quiet),
            };
            let (failures, error) = failed.map_or((0, String::new()), |(n, error)| {
                (n, if self.hides_errors(&state) { NO_MESSAGE.to_owned() } else { error })
            });
            let cells = vec![
                Cell::text(&*key),
                Cell::Status(words.to_owned(), tone),
                Cell::Time(time),
                Cell::Count(failures.into()),
                Cell::Status(error, Tone::Bad),
            ];
            Row::new(format!("{words} {key}"), cells).about(&key)
        };
        let columns = ["KEY", "STATE", "TIME", "FAILED", "LAST ERROR"];
        Ok(window.page(&columns, (state.len(), None), |range| state.keys(range).into_iter().map(row).collect()))
    }

    /// A model of that name starts again, with the settings that are given changed.
    pub(super) async fn set_controller(
        &self,
        subject: &Subject,
        change: ControllerModel,
    ) -> Result<String, InspectError> {
        let informer = &subject.pipeline.name;
        let name = change.name().unwrap_or(informer).to_owned();
        let old = subject.state.controllers.lock().remove(&name);
        let mut model = old.as_ref().map(|old| old.definition.clone()).unwrap_or_default();
        if old.is_none() && self.states().iter().any(|state| state.name == name) {
            return Err(InspectError::new(format!("another controller is named {name}")));
        }
        drop(old);
        self.wait_until(&name, false).await;
        model.0.merge(&change.0);
        model.0.set("name", name.clone());
        model.0.remove("type");

        let (behaviour, workers) = (Arc::new(Behaviour::of(&model.0)), model.0.parsed("workers").unwrap_or(1));
        let (primary, clock): (Informer, _) = (Informer::new(subject.pipeline.clone()), subject.pipeline.clock.clone());
        let predicate = behaviour.filter.clone().unwrap_or_else(Predicate::always);
        // A pacer follows one line of work.
        let pacer = Arc::new(Pacer::default());
        let controller = Controller::of(&primary, predicate).workers(workers).reconcile(move |_| {
            let ((delay, fails), clock) = (behaviour.draw(), clock.clone());
            let pacer = if workers == 1 { pacer.clone() } else { Arc::default() };
            async move {
                pacer.spend(&clock, delay).await;
                if fails { Err("the model was told to fail".into()) } else { Ok(Outcome::Done) }
            }
        });
        let mut manager = Manager::new(self.factory()).register(Descriptor::new(&name, |_| Ok(controller)));
        manager.is_guest = true;
        let stop = subject.pipeline.stopped.child_token();
        let stopped = stop.clone().cancelled_owned();
        self.factory().spawn(async { _ = manager.run_until(stopped).await });
        let done = format!("the model controller {model} runs on {informer}");
        subject
            .state
            .controllers
            .lock()
            .insert(name.clone(), RunningModel { definition: model, _stop: stop.drop_guard() });
        self.wait_until(&name, true).await;
        Ok(done)
    }

    pub(super) async fn remove_controller(&self, subject: &Subject, name: &str) -> Result<String, InspectError> {
        let removed = subject.state.controllers.lock().remove(name).is_some();
        removed
            .then_some(())
            .ok_or_else(|| InspectError::new(format!("{name} is no model controller of {}", subject.pipeline.name)))?;
        self.wait_until(name, false).await;
        Ok(format!("removed the model controller {name}"))
    }

    /// Gives a model's manager its turn. It waits on no timer, since time may be standing still.
    async fn wait_until(&self, name: &str, runs: bool) {
        let started = std::time::Instant::now();
        while self.states().iter().any(|state| state.name == name) != runs && started.elapsed().as_secs() < 1 {
            tokio::task::yield_now().await;
        }
    }
}
