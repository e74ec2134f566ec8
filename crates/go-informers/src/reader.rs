//! The seam between reading a program and showing it.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::answers::{Bucket, CacheWeight, CachedObject, Item, KeyChanges, Slice, Stamp, Version};
use crate::error::ReadError;
use crate::survey::{KeyState, Survey};

/// Something that answers questions about one Go program.
pub trait Reader: Send + Sync {
    /// It blocks while it reads. Several threads can ask at once.
    fn ask(&self, question: &Question) -> Reply;

    /// How much of each answer's time is spent on the way there and back, and so is no work for the reader.
    fn round_trip(&self) -> Duration {
        Duration::ZERO
    }
}

/// Informers, listeners and workqueues are named as in the last survey.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Question {
    /// What is there. It is cheap, and its size does not grow with the caches.
    Survey,
    /// The keys of a cache, as the changes since an edition that the asker has.
    Keys { informer: String, since: Option<u64> },
    /// The objects under some keys that the last [`Keys`](Self::Keys) had. With a stamp, only if that has changed.
    /// If they are large, the answer has only the first ones.
    Objects { informer: String, keys: Vec<(Arc<str>, Option<Stamp>)> },
    /// The resource version of each cached object.
    Versions { informer: String },
    /// How much of the heap a cache holds. It walks every index.
    Weight { informer: String },
    /// The buckets of one of the program's own indexes.
    Buckets { informer: String, index: String },
    /// The keys in one bucket.
    Bucket { informer: String, index: String, value: String },
    /// Some of the deltas that wait.
    Deltas { informer: String, span: Span },
    /// Some of the notifications that wait for a shared informer's listener.
    Backlog { informer: String, listener: String, span: Span },
    /// Some of a workqueue's keys: those in work, and then the others in the order in which they will be taken.
    Workqueue { name: String, span: Span },
}

/// The part of a list around a cursor. The list's length is known only when it is read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    /// Where the cursor was.
    pub position: usize,
    /// How far it moves from there.
    pub shift: isize,
    /// How many items are wanted on each side of it.
    pub reach: usize,
}

impl Span {
    pub(crate) fn of<T>(self, total: usize, item: impl FnMut(usize) -> T) -> Slice<T> {
        let range = self.within(total);
        Slice { total, start: range.start, items: range.map(item).collect() }
    }

    fn within(self, total: usize) -> Range<usize> {
        let last = total.saturating_sub(1);
        let cursor = self.position.min(last).saturating_add_signed(self.shift).min(last);
        cursor.saturating_sub(self.reach)..cursor.saturating_add(self.reach).min(total)
    }
}

/// An answer, or why there is none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub at: Timestamp,
    pub answer: Result<Answer, ReadError>,
}

/// A moment on the machine that runs the program.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timestamp {
    /// Since the reader started. It never goes back, so rates are computed from it.
    pub elapsed: Duration,
    /// The date, which is comparable with the dates in the program's memory.
    pub date: SystemTime,
}

/// Declares [`Answer`], and the way from it to what each variant holds.
macro_rules! answers {
    ($($variant:ident($content:ty),)*) => {
        /// Each variant answers the [`Question`] of its name. `Items` answers `Deltas` and `Backlog`.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase")]
        pub enum Answer {
            $($variant($content),)*
        }

        $(impl TryFrom<Answer> for $content {
            type Error = ReadError;

            fn try_from(answer: Answer) -> Result<Self, ReadError> {
                if let Answer::$variant(content) = answer { Ok(content) } else { Err(ReadError::WrongAnswer) }
            }
        })*
    };
}

answers! {
    Survey(Box<Survey>),
    Keys(KeyChanges),
    Objects(Vec<CachedObject>),
    Versions(Vec<Version>),
    Weight(CacheWeight),
    Buckets(Vec<Bucket>),
    Bucket(Vec<Arc<str>>),
    Items(Slice<Item>),
    Workqueue(Slice<KeyState>),
}

impl Reply {
    /// What the answer holds, if it is of the kind that was asked for.
    pub fn content<T: TryFrom<Answer, Error = ReadError>>(self) -> Result<T, ReadError> {
        self.answer?.try_into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_stays_within_a_list_of_any_length() {
        let within = |position, shift, total| Span { position, shift, reach: 10 }.within(total);
        assert_eq!([within(50, 1, 100), within(0, isize::MAX, 100), within(500, -1, 100)], [41..61, 89..100, 88..100]);
        assert_eq!(within(5, 0, 0), 0..0);
    }
}
