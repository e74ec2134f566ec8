//! A factory's controllers, as one viewer may see them.

use std::collections::HashMap;
use std::sync::Arc;

use super::access::{Access, NO_MESSAGE};
use super::subject::Subject;
use crate::controller::{ControllerState, ControllerStats, ManagerStats, Placed, Registry, Standing};
use crate::informer::Factory;
use crate::inspect::api::{Cell, InspectError, InspectErrorKind, Page, Row, Tone, Window};

pub(crate) struct Controllers<'a> {
    pub(super) factory: &'a Factory,
    pub(super) access: Access,
}

impl Controllers<'_> {
    pub fn states(&self) -> Vec<Arc<ControllerState>> {
        self.factory.extension::<Registry>().controllers()
    }

    pub(super) fn named(&self, name: &str) -> Option<Arc<ControllerState>> {
        self.states().into_iter().find(|state| state.name == name)
    }

    pub(super) fn managers(&self) -> Vec<ManagerStats> {
        self.factory.extension::<Registry>().managers()
    }

    fn hides_errors(&self, state: &ControllerState) -> bool {
        !self.access.bodies || (state.reads_secrets && !self.access.secrets)
    }

    pub(super) fn stats(&self, subjects: &[Subject]) -> Vec<ControllerStats> {
        let mut models = HashMap::new();
        for subject in subjects {
            let running = subject.notes.controllers.lock();
            models.extend(running.iter().map(|(name, model)| (name.clone(), model.definition().to_string())));
        }
        let stats = |state: &Arc<ControllerState>| {
            let mut stats = ControllerStats { model: models.remove(&state.name), ..state.stats() };
            if let Some(failing) = stats.failing.as_mut().filter(|_| self.hides_errors(state)) {
                NO_MESSAGE.clone_into(&mut failing.error);
            }
            stats
        };
        self.states().iter().map(stats).collect()
    }

    pub(super) fn workqueue(&self, name: &str, window: &Window) -> Result<Page, InspectError> {
        let state = self.named(name);
        let state = state.ok_or_else(|| InspectErrorKind::NotFound.error(format!("there is no controller {name}")))?;
        let hides_errors = self.hides_errors(&state);
        let columns = ["KEY", "STATE", "TIME", "FAILED", "LAST ERROR"];
        Ok(window.page(&columns, (state.len(), None), |range| {
            state.keys(range).into_iter().map(|placed| row(placed, hides_errors)).collect()
        }))
    }
}

fn row(Placed { key, standing, time, failing }: Placed, hides_errors: bool) -> Row {
    let (words, tone) = match standing {
        Standing::InWork { again: false } => ("in work", Tone::Notice),
        Standing::InWork { again: true } => ("in work, due again", Tone::Notice),
        Standing::Waiting => ("waiting", Tone::Quiet),
        Standing::Delayed if failing.is_some() => ("backoff, next in", Tone::Warning),
        Standing::Delayed => ("delayed, next in", Tone::Quiet),
    };
    let failures = failing.as_ref().map_or(0, |failing| failing.failures);
    let error = failing.map(|failing| if hides_errors { NO_MESSAGE.to_owned() } else { failing.error });
    let cells = vec![
        Cell::text(&*key),
        Cell::Status(words.to_owned(), tone),
        Cell::Time(time),
        Cell::Count(failures.into()),
        Cell::Status(error.unwrap_or_default(), Tone::Bad),
    ];
    Row::new(format!("{words} {key}"), cells).about(&key)
}
