//! The last objects that were written, and the last that was deleted. A server that has lost any has another past.

use crate::cluster::{Fingerprint, Landmark};
use crate::object::{Key, Object};
use crate::queue::Delta;

#[derive(Default)]
pub(super) struct Landmarks {
    written: Option<Object>,
    /// Another object, since a busy one can reach the same version in two histories by chance.
    written_before: Option<Object>,
    /// Only if that came after the writes.
    deleted: Option<Key>,
    pub fingerprint: Fingerprint,
}

impl Landmarks {
    pub fn of_a_list(objects: &[Object]) -> Self {
        let version = |object: &&Object| object.resource_version().parse::<u64>().ok();
        let newest = objects.iter().max_by_key(version);
        let others = objects.iter().filter(|object| Some(object.key()) != newest.map(Object::key));
        let mut fingerprint = Fingerprint::default();
        objects.iter().for_each(|object| fingerprint.toggle(object.key()));
        fingerprint.note_version(newest.map_or("", Object::resource_version));
        Self {
            written: newest.cloned(),
            written_before: others.max_by_key(version).cloned(),
            deleted: None,
            fingerprint,
        }
    }

    pub fn note(&mut self, delta: &Delta) {
        if let Delta::Added(object) | Delta::Deleted { object, .. } = delta {
            self.fingerprint.toggle(object.key());
        }
        self.fingerprint.note_version(delta.object().map_or("", Object::resource_version));
        match delta {
            Delta::Added(object) | Delta::Updated(object) => {
                let previous = self.written.replace(object.clone());
                self.written_before.take_if(|before| before.key() == object.key());
                if let Some(other) = previous.filter(|previous| previous.key() != object.key()) {
                    self.written_before = Some(other);
                }
                self.deleted = None;
            }
            Delta::Deleted { object, .. } => {
                self.written.take_if(|written| written.key() == object.key());
                self.written_before.take_if(|before| before.key() == object.key());
                self.deleted = Some(object.key().clone());
            }
            _ => {}
        }
    }

    pub fn list(&self) -> Vec<Landmark> {
        let written = self.written.iter().chain(&self.written_before);
        let written = written.map(|object| (object.key(), Some(object.resource_version().to_owned())));
        let deleted = self.deleted.iter().map(|key| (key, None));
        written.chain(deleted).map(|(key, version)| Landmark { key: key.clone(), version }).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::sample;

    fn shown(landmarks: &Landmarks) -> Vec<String> {
        let show = |landmark: Landmark| format!("{} {}", landmark.key, landmark.version.as_deref().unwrap_or("gone"));
        landmarks.list().into_iter().map(show).collect()
    }

    #[test]
    fn each_is_another_object_as_it_last_was() {
        let mut landmarks = Landmarks::of_a_list(&[sample("a", 9), sample("b", 10), sample("c", 2)]);
        assert_eq!(shown(&landmarks), ["b 10", "a 9"]);
        landmarks.note(&Delta::Updated(sample("b", 11)));
        assert_eq!(shown(&landmarks), ["b 11", "a 9"]);
        landmarks.note(&Delta::Deleted { object: sample("b", 12), tombstone: false });
        assert_eq!(shown(&landmarks), ["a 9", "b gone"]);
        landmarks.note(&Delta::Updated(sample("a", 13)));
        assert_eq!(shown(&landmarks), ["a 13"]);
        landmarks.note(&Delta::Added(sample("b", 14)));
        assert_eq!(shown(&landmarks), ["b 14", "a 13"]);
    }
}
