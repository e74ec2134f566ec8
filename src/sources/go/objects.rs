//! Asking a reader for one cache's keys and objects.

use std::sync::Arc;

use kinformer_go_informers::answers::{CacheEntry, CachedObject, Stamp};
use kinformer_go_informers::{Answer, Question, ReadError, Reader};

/// How many objects one question asks for, which bounds the size of its answer.
const BATCH: usize = 32;

/// A key, and the stamp of its object as we have it already.
pub(super) type KeyToRead = (Arc<str>, Option<Stamp>);

pub(super) struct Objects {
    pub reader: Arc<dyn Reader>,
    pub informer: String,
}

impl Objects {
    /// `question` gets the informer's name.
    pub fn ask<T: TryFrom<Answer, Error = ReadError>>(
        &self,
        question: impl FnOnce(String) -> Question,
    ) -> Result<T, ReadError> {
        self.reader.ask(&question(self.informer.clone())).content()
    }

    pub fn keys(&self) -> Result<Vec<CacheEntry>, ReadError> {
        self.ask(|informer| Question::Keys { informer })
    }

    /// What is under each of these keys, in their order. The reader is asked as the iterator goes on.
    pub fn read<'a>(&'a self, keys: &'a [KeyToRead]) -> impl Iterator<Item = CachedObject> + 'a {
        keys.chunks(BATCH).flat_map(|keys| {
            let answer = self.ask(|informer| Question::Objects { informer, keys: keys.to_vec() });
            let mut objects: Vec<CachedObject> = answer.unwrap_or_default();
            objects.resize(keys.len(), CachedObject::Missing);
            objects
        })
    }
}
