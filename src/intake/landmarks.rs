//! The last object that was written, and the last that was deleted. A server that has lost either has another past.

use crate::cluster::Landmark;
use crate::object::{Key, Object};
use crate::queue::Delta;

#[derive(Default)]
pub(super) struct Landmarks {
    written: Option<Object>,
    /// Only if that came after the write.
    deleted: Option<Key>,
}

impl Landmarks {
    pub fn of_a_list(objects: &[Object]) -> Self {
        let newest = objects.iter().max_by_key(|object| object.resource_version().parse::<u64>().ok());
        Self { written: newest.cloned(), deleted: None }
    }

    pub fn note(&mut self, delta: &Delta) {
        match delta {
            Delta::Added(object) | Delta::Updated(object) => {
                *self = Self { written: Some(object.clone()), deleted: None }
            }
            Delta::Deleted { object, .. } => {
                self.written.take_if(|written| written.key() == object.key());
                self.deleted = Some(object.key().clone());
            }
            _ => {}
        }
    }

    pub fn list(&self) -> Vec<Landmark> {
        let written = self.written.iter().map(|object| (object.key(), Some(object.resource_version().to_owned())));
        let deleted = self.deleted.iter().map(|key| (key, None));
        written.chain(deleted).map(|(key, version)| Landmark { key: key.clone(), version }).collect()
    }
}
