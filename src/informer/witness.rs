//! Telling somebody outside the pipeline of every change to the caches of a factory.

use super::event::Event;
use crate::object::Object;

/// One change to a store, with enough to undo it.
#[derive(Clone)]
pub(crate) struct StoreChange {
    pub event: Event,
    /// What a delete took out of the store. Its event can hold a later state.
    pub removed: Option<Object>,
}

impl StoreChange {
    pub fn before(&self) -> Option<&Object> {
        self.removed.as_ref().or(self.event.old())
    }

    pub fn after(&self) -> Option<&Object> {
        self.removed.is_none().then(|| self.event.object())
    }
}

pub(crate) trait Witness: Send + Sync {
    /// The store of the informer with this identity has just changed in one step. The pipeline waits meanwhile.
    fn saw(&self, informer: usize, changes: Vec<StoreChange>);
}
