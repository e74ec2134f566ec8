//! Asking a reader for one cache's keys and objects.

use std::collections::HashSet;
use std::sync::Arc;

use kinformer_go_informers::answers::{CacheEntry, CachedObject, KeyChanges, Stamp};
use kinformer_go_informers::{Answer, Question, ReadError, Reader};
use parking_lot::Mutex;

/// How many objects one question asks for. The reader may give fewer.
const BATCH: usize = 256;
/// The reader refuses a larger map, so a longer list can only come from one that is broken.
const MOST_KEYS: usize = 2_000_000;

/// A key, and the stamp of its object as we have it already.
pub(super) type KeyToRead = (Arc<str>, Option<Stamp>);

pub(super) struct Objects {
    pub reader: Arc<dyn Reader>,
    pub informer: String,
    /// As last read, with their edition. It stays locked during a question, since each answer builds on the one before.
    keys: Mutex<Option<(u64, Arc<[CacheEntry]>)>>,
}

impl Objects {
    pub fn new(reader: Arc<dyn Reader>, informer: String) -> Self {
        Self { reader, informer, keys: Mutex::default() }
    }

    /// `question` gets the informer's name.
    pub fn ask<T: TryFrom<Answer, Error = ReadError>>(
        &self,
        question: impl FnOnce(String) -> Question,
    ) -> Result<T, ReadError> {
        self.reader.ask(&question(self.informer.clone())).content()
    }

    /// The keys as they were last read, unless that has failed.
    pub fn known_keys(&self) -> Option<Arc<[CacheEntry]>> {
        self.keys.lock().as_ref().map(|(_, keys)| keys.clone())
    }

    /// Every key, in order.
    pub fn read_keys(&self) -> Result<Arc<[CacheEntry]>, ReadError> {
        let mut known = self.keys.lock();
        let (since, earlier) = known.take().unzip();
        let changes: KeyChanges = self.ask(|informer| Question::Keys { informer, since })?;
        let earlier = earlier.filter(|_| !changes.is_whole).unwrap_or_default();
        let outdated: HashSet<&str> =
            changes.removed.iter().chain(changes.changed.iter().map(|entry| &entry.key)).map(|key| &**key).collect();
        let mut keys: Vec<CacheEntry> =
            earlier.iter().filter(|entry| !outdated.contains(&*entry.key)).cloned().collect();
        keys.extend(changes.changed);
        (keys.len() <= MOST_KEYS).then_some(()).ok_or(ReadError::WrongAnswer)?;
        keys.sort_by(|a, b| a.key.cmp(&b.key));
        let keys: Arc<[CacheEntry]> = keys.into();
        *known = Some((changes.edition, keys.clone()));
        Ok(keys)
    }

    /// What is under each of these keys, in their order. The reader is asked as the iterator goes on. An error is the
    /// last item.
    pub fn read<'a>(&'a self, mut keys: &'a [KeyToRead]) -> impl Iterator<Item = Result<CachedObject, ReadError>> + 'a {
        let batches = std::iter::from_fn(move || {
            let wanted = Some(&keys[..keys.len().min(BATCH)]).filter(|wanted| !wanted.is_empty())?;
            let answer: Result<Vec<CachedObject>, _> =
                self.ask(|informer| Question::Objects { informer, keys: wanted.to_vec() });
            Some(match answer {
                Ok(objects) if (1..=wanted.len()).contains(&objects.len()) => {
                    keys = &keys[objects.len()..];
                    objects.into_iter().map(Ok).collect()
                }
                other => {
                    keys = &[];
                    vec![Err(other.err().unwrap_or(ReadError::WrongAnswer))]
                }
            })
        });
        batches.flatten()
    }
}
