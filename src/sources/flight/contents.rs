//! What is known of a Go program's caches and lists at one moment of a recording.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use itertools::{EitherOrBoth, Itertools};

use super::entry::{Entry, Sight};
use crate::inspect::api::Snapshot;
use crate::sources::cluster_view::ClusterView;

/// Past either limit, the oldest sight is forgotten.
const MOST_SIGHTS: usize = 500;
const MOST_SIGHT_BYTES: usize = 4 << 20;

/// A copy is cheap.
#[derive(Clone, Default)]
pub(crate) struct Contents {
    /// By informer, in order.
    keys: BTreeMap<String, Arc<[Arc<str>]>>,
    /// By informer and index, the size of each bucket.
    buckets: BTreeMap<(String, String), Arc<BTreeMap<String, usize>>>,
    /// Each with the time at which it was read, oldest first.
    sights: VecDeque<(Duration, Arc<Sight>)>,
    pub metrics: Arc<Snapshot>,
    pub cluster: Option<Arc<ClusterView>>,
}

impl Contents {
    pub fn keys(&self, informer: &str) -> Option<&Arc<[Arc<str>]>> {
        self.keys.get(informer)
    }

    pub fn buckets(&self, informer: &str, index: &str) -> Option<&BTreeMap<String, usize>> {
        self.buckets.get(&(informer.to_owned(), index.to_owned())).map(Arc::as_ref)
    }

    /// What `pick` finds in a sight, and when that was read.
    pub fn find<'a, T>(&'a self, pick: impl Fn(&'a Sight) -> Option<T>) -> Option<(Duration, T)> {
        self.sights.iter().find_map(|(at, sight)| Some((*at, pick(sight)?)))
    }

    /// An object's JSON, and when that was read.
    pub fn object(&self, of: &str, wanted: &str) -> Option<(Duration, &str)> {
        self.find(|sight| match sight {
            Sight::Object { informer, key, json } if informer == of && **key == *wanted => Some(json.as_str()),
            _ => None,
        })
    }

    /// The entry that makes these the keys of a cache; none if they are. `keys` are in order.
    pub(crate) fn key_changes<'a>(&self, informer: &str, keys: impl Iterator<Item = &'a Arc<str>>) -> Option<Entry> {
        let earlier = self.keys(informer);
        let (mut added, mut removed) = (Vec::new(), Vec::new());
        for pair in earlier.into_iter().flat_map(|keys| keys.iter()).merge_join_by(keys, |old, new| (*old).cmp(*new)) {
            match pair {
                EitherOrBoth::Left(old) => removed.push(old.clone()),
                EitherOrBoth::Right(new) => added.push(new.clone()),
                EitherOrBoth::Both(..) => {}
            }
        }
        let is_news = earlier.is_none() || !added.is_empty() || !removed.is_empty();
        is_news.then(|| Entry::Keys { informer: informer.to_owned(), added, removed })
    }

    /// The same for the buckets of an index.
    pub(crate) fn bucket_changes(&self, informer: &str, index: &str, sizes: &BTreeMap<String, usize>) -> Option<Entry> {
        let earlier = self.buckets(informer, index);
        let gone = earlier.into_iter().flat_map(BTreeMap::keys).filter(|value| !sizes.contains_key(*value));
        let resized = sizes.iter().filter(|(value, size)| earlier.and_then(|all| all.get(*value)) != Some(size));
        let changed: Vec<_> =
            gone.map(|value| (value.clone(), 0)).chain(resized.map(|(value, size)| (value.clone(), *size))).collect();
        let is_news = earlier.is_none() || !changed.is_empty();
        is_news.then(|| Entry::Buckets { informer: informer.to_owned(), index: index.to_owned(), changed })
    }

    /// Entries that are for the tracker change nothing here.
    pub(crate) fn apply(&mut self, entry: &Entry) {
        match entry {
            Entry::NewReader => *self = Self::default(),
            Entry::Metrics(metrics) => self.metrics = metrics.clone(),
            Entry::Cluster(view) => self.cluster = Some(view.clone()),
            Entry::Keys { informer, added, removed } => {
                let is_removed = |key: &Arc<str>| removed.binary_search(key).is_ok();
                let keys = self.keys.entry(informer.clone()).or_default();
                *keys = keys.iter().filter(|key| !is_removed(key)).merge(added).cloned().collect();
                self.sights.retain(|(_, sight)| {
                    !matches!(&**sight, Sight::Object { informer: of, key, .. } if of == informer && is_removed(key))
                });
            }
            Entry::TooLarge { informer } => {
                self.keys.remove(informer);
                self.buckets.retain(|(of, _), _| of != informer);
            }
            Entry::Buckets { informer, index, changed } => {
                let sizes = Arc::make_mut(self.buckets.entry((informer.clone(), index.clone())).or_default());
                for (value, size) in changed {
                    if *size == 0 {
                        sizes.remove(value)
                    } else {
                        sizes.insert(value.clone(), *size)
                    };
                }
            }
            Entry::Sight { read_ms, sight } => {
                self.sights.retain(|(_, earlier)| !earlier.is_of_the_same(sight));
                self.sights.push_back((Duration::from_millis(*read_ms), sight.clone()));
                let bytes = |all: &VecDeque<(_, Arc<Sight>)>| all.iter().map(|(_, sight)| sight.bytes()).sum::<usize>();
                while self.sights.len() > MOST_SIGHTS
                    || (self.sights.len() > 1 && bytes(&self.sights) > MOST_SIGHT_BYTES)
                {
                    self.sights.pop_front();
                }
            }
            Entry::Known { .. } | Entry::Survey(_) | Entry::Weight { .. } | Entry::Figures(_) => {}
        }
    }

    /// Forgets the caches that a snapshot no longer has.
    pub(crate) fn keep_to(&mut self, snapshot: &Snapshot) {
        self.keys.retain(|informer, _| snapshot.informer(informer).is_some());
        self.buckets.retain(|(informer, _), _| snapshot.informer(informer).is_some());
    }

    /// The entries that make these contents from none.
    pub(crate) fn restated(&self) -> Vec<Entry> {
        let none = Self::default();
        let keys = self.keys.iter().filter_map(|(informer, keys)| none.key_changes(informer, keys.iter()));
        let buckets =
            self.buckets.iter().filter_map(|((informer, index), sizes)| none.bucket_changes(informer, index, sizes));
        let sights =
            self.sights.iter().map(|(at, sight)| Entry::Sight { read_ms: at.as_millis() as u64, sight: sight.clone() });
        let beside = self.cluster.clone().map(Entry::Cluster).into_iter().chain([Entry::Metrics(self.metrics.clone())]);
        keys.chain(buckets).chain(sights).chain(beside).collect()
    }
}

impl Sight {
    /// Whether one replaces the other.
    fn is_of_the_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Object { informer: a, key: b, .. }, Self::Object { informer, key, .. }) => (a, b) == (informer, key),
            (Self::Bucket { informer: a, index: b, value: c, .. }, Self::Bucket { informer, index, value, .. }) => {
                (a, b, c) == (informer, index, value)
            }
            (Self::Rows { informer: a, list: b, .. }, Self::Rows { informer, list, .. }) => (a, b) == (informer, list),
            (Self::Workqueue { name: a, .. }, Self::Workqueue { name, .. }) => a == name,
            _ => false,
        }
    }

    /// Roughly.
    fn bytes(&self) -> usize {
        const ROW: usize = 150;
        match self {
            Self::Object { json, .. } => json.len(),
            Self::Bucket { keys, .. } => keys.len() * ROW / 3,
            Self::Rows { page, .. } => page.rows.len() * ROW,
            Self::Workqueue { keys, .. } => keys.items.len() * ROW,
        }
    }
}
