//! A factory's controllers, as one viewer may see them.

use std::collections::HashMap;
use std::sync::Arc;

use super::access::{Access, NO_MESSAGE};
use super::subject::Subject;
use crate::controller::{ControllerState, ControllerStats, KeyStory, ManagerStats, Registry};
use crate::informer::Factory;
use crate::inspect::analysis::key_stories::{self, Narrator};
use crate::inspect::api::{InspectError, InspectErrorKind, Page, Query};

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
            for failing in stats.failing.iter_mut().chain(&mut stats.failing_keys).filter(|_| self.hides_errors(state))
            {
                NO_MESSAGE.clone_into(&mut failing.error);
            }
            stats
        };
        self.states().iter().map(stats).collect()
    }

    pub(super) fn workqueue(&self, name: &str, query: &Query) -> Result<Page, InspectError> {
        let state = self.require(name)?;
        let mut stories = state.keys();
        let primary = (!query.filter.is_empty()).then(|| self.factory.informer_named(state.primary()?)).flatten();
        if let Some(primary) = primary {
            key_stories::add_cached(
                &mut stories,
                query,
                primary.store().scan().iter().map(|object| object.key().clone()),
            );
        }
        Ok(key_stories::page(query, stories.len(), false, |at| Some(self.complete(&state, stories.get(at)?.clone()))))
    }

    pub(super) fn story(&self, name: &str, key: &str) -> Result<String, InspectError> {
        let state = self.require(name)?;
        let story =
            state.keys().into_iter().find(|story| &*story.key == key).unwrap_or_else(|| KeyStory::idle(key.into()));
        Ok(self.narrate(|narrator| narrator.text(&self.complete(&state, story))))
    }

    pub(super) fn stories_as_json(&self, name: &str) -> Result<String, InspectError> {
        let state = self.require(name)?;
        let stories = state.keys().into_iter().map(|story| self.complete(&state, story)).collect();
        Ok(self.narrate(|narrator| narrator.json(stories)))
    }

    fn require(&self, name: &str) -> Result<Arc<ControllerState>, InspectError> {
        self.named(name).ok_or_else(|| InspectErrorKind::NotFound.error(format!("there is no controller {name}")))
    }

    fn complete(&self, state: &ControllerState, story: KeyStory) -> KeyStory {
        let mut story = state.complete(story);
        if let Some(error) = story.last_error.as_mut().filter(|_| self.hides_errors(state)) {
            NO_MESSAGE.clone_into(error);
        }
        story
    }

    fn narrate(&self, tell: impl FnOnce(Narrator<'_>) -> String) -> String {
        let journal_of = &|name: &str| self.factory.informer_named(name).filter(|_| self.access.bodies);
        tell(Narrator { now: self.factory.clock().now(), is_inferred: false, journal_of })
    }
}
