//! A reader that answers from one moment of a recording.

use std::collections::HashMap;
use std::sync::Arc;

use kinformer_go_informers::answers::{Bucket, CacheEntry, CachedObject, KeyChanges, Slice, Stamp};
use kinformer_go_informers::survey::KeyState;
use kinformer_go_informers::{Answer, Question, ReadError, Reader, Reply, Timestamp};

use crate::sources::flight::{Contents, Sight};

pub(super) struct RecordedReader {
    pub at: Timestamp,
    pub contents: Arc<Contents>,
    /// The keys of the workqueues that were followed.
    pub workqueues: HashMap<String, Vec<KeyState>>,
}

impl RecordedReader {
    fn answer(&self, question: &Question) -> Option<Answer> {
        let contents = &self.contents;
        Some(match question {
            Question::Keys { informer, .. } => {
                let entry = |key: &Arc<str>| CacheEntry { key: key.clone(), stamp: Stamp::default() };
                let changed = contents.keys(informer)?.iter().map(entry).collect();
                Answer::Keys(KeyChanges { edition: 0, is_whole: true, removed: Vec::new(), changed })
            }
            Question::Objects { informer, keys } => {
                let object = |(key, stamp): &(Arc<str>, Option<Stamp>)| match contents.object(informer, key) {
                    // The asker has read it from the live program.
                    _ if stamp.is_some() => CachedObject::Unchanged,
                    Some((_, json)) => CachedObject::Json(Stamp::default(), json.to_owned()),
                    None => CachedObject::Missing,
                };
                Answer::Objects(keys.iter().map(object).collect())
            }
            Question::Buckets { informer, index } => {
                let sizes = contents.buckets(informer, index)?.iter();
                Answer::Buckets(sizes.map(|(value, size)| Bucket { value: value.clone(), size: *size }).collect())
            }
            Question::Bucket { informer, index, value } => Answer::Bucket(self.bucket(informer, index, value)?),
            Question::Workqueue { name, .. } => Answer::Workqueue(self.workqueue(name)?),
            _ => return None,
        })
    }

    fn bucket(&self, of: &str, wanted_index: &str, wanted: &str) -> Option<Vec<Arc<str>>> {
        if wanted_index == "namespace" {
            let is_in_it = |key: &&Arc<str>| key.split_once('/').map_or("", |(namespace, _)| namespace) == wanted;
            return Some(self.contents.keys(of)?.iter().filter(is_in_it).cloned().collect());
        }
        let found = self.contents.find(|sight| match sight {
            Sight::Bucket { informer, index, value, keys }
                if [informer, index, value] == [of, wanted_index, wanted] =>
            {
                Some(keys)
            }
            _ => None,
        });
        Some(found?.1.clone())
    }

    fn workqueue(&self, wanted: &str) -> Option<Slice<KeyState>> {
        if let Some(keys) = self.workqueues.get(wanted) {
            return Some(Slice { total: keys.len(), start: 0, items: keys.clone() });
        }
        let found = self.contents.find(|sight| match sight {
            Sight::Workqueue { name, keys } if name == wanted => Some(keys),
            _ => None,
        });
        Some(found?.1.clone())
    }
}

impl Reader for RecordedReader {
    fn ask(&self, question: &Question) -> Reply {
        Reply { at: self.at, answer: self.answer(question).ok_or(ReadError::NotRecorded) }
    }
}
