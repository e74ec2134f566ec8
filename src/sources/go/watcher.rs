//! The threads that keep asking the reader, and what they last heard.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use kinformer_go_informers::{Question, Reader, Timestamp};
use parking_lot::Mutex;

use super::cache::GoCache;
use super::cluster_events::ClusterEvents;
use super::informer::LineAges;
use super::tracker::Tracker;
use crate::inspect::api::InspectErrorKind::{NotFound, Other};
use crate::inspect::api::{InspectError, Snapshot};
use crate::sources::text::Live;

/// The least time between two surveys.
const INTERVAL: Duration = Duration::from_millis(250);
/// After a survey it rests this many times as long, so that a large program is surveyed less often.
const REST: u32 = 64;
/// However costly a survey is, findings need one about this often.
const LONGEST_REST: Duration = Duration::from_secs(1);

/// One survey, ready to be asked about.
pub(super) struct Latest {
    pub at: Timestamp,
    snapshot: Snapshot,
    /// By name.
    informers: HashMap<String, (Arc<GoCache>, LineAges)>,
}

impl Latest {
    pub fn informer(&self, name: &str) -> Result<&(Arc<GoCache>, LineAges), InspectError> {
        self.informers.get(name).ok_or_else(|| NotFound.error(format!("there is no informer {name}")))
    }

    pub fn cache(&self, name: &str) -> Result<Arc<GoCache>, InspectError> {
        Ok(self.informer(name)?.0.clone())
    }

    /// The cache whose keys this controller reconciles, if that is known.
    pub fn primary_of(&self, controller: &str) -> Option<Arc<GoCache>> {
        self.cache(self.snapshot.controllers.iter().find(|one| one.name == controller)?.primary()?).ok()
    }

    /// With the indexes that have been added up to now.
    pub fn snapshot(&self) -> Snapshot {
        let mut snapshot = self.snapshot.clone();
        for informer in &mut snapshot.informers {
            let cache = self.informers.get(&informer.name);
            informer.store.indexes.extend(cache.into_iter().flat_map(|(cache, _)| cache.added_indexes()));
        }
        snapshot
    }
}

pub(super) struct Watcher {
    pub reader: Arc<dyn Reader>,
    metrics: Option<Live>,
    pub tracker: Mutex<Tracker>,
    pub cluster: Mutex<ClusterEvents>,
    /// By name. An informer that could not be read this once keeps the indexes that were added to it.
    caches: Mutex<HashMap<String, Arc<GoCache>>>,
    latest: Mutex<Result<Arc<Latest>, InspectError>>,
}

impl Watcher {
    /// Takes the first survey, and goes on in the background until it is dropped.
    pub fn start(reader: Arc<dyn Reader>, metrics: Option<Live>) -> Result<Arc<Self>, InspectError> {
        let latest = Mutex::new(Err(NotFound.error("there is no survey yet")));
        let watcher = Arc::new(Self {
            reader,
            metrics,
            tracker: Mutex::default(),
            cluster: Mutex::default(),
            caches: Mutex::default(),
            latest,
        });
        *watcher.latest.lock() = Ok(watcher.survey()?);
        repeat("go-surveys", &watcher, |watcher| {
            let started = Instant::now();
            let latest = watcher.survey();
            *watcher.latest.lock() = latest;
            (started.elapsed().saturating_sub(watcher.reader.round_trip()) * REST).clamp(INTERVAL, LONGEST_REST)
        })?;
        repeat("go-caches", &watcher, |watcher| {
            watcher.keep_up_the_caches();
            INTERVAL
        })?;
        Ok(watcher)
    }

    pub fn latest(&self) -> Result<Arc<Latest>, InspectError> {
        self.latest.lock().clone()
    }

    fn survey(&self) -> Result<Arc<Latest>, InspectError> {
        let reply = self.reader.ask(&Question::Survey);
        let at = reply.at;
        let date = at.date;
        let mut tracker = self.tracker.lock();
        let heard = self.cluster.lock().take(|name| tracker.informers.get(name).is_some_and(|one| one.feeds_a_queue));
        tracker.take_cluster_changes(heard);
        let snapshot = tracker.take_survey(reply, self.metrics.as_ref().map(Live::measured).unwrap_or_default())?;
        let mut caches = self.caches.lock();
        caches.retain(|name, cache| tracker.informers.get(name).is_some_and(|informer| informer.id == cache.id));
        let mut informers = HashMap::new();
        for informer in &snapshot.informers {
            let Some(followed) = tracker.informers.get(&informer.name) else { continue };
            let new = || Arc::new(GoCache::new(self.reader.clone(), informer, followed.id, date));
            let cache = caches.entry(informer.name.clone()).or_insert_with(new);
            cache.note(informer, date);
            informers.insert(informer.name.clone(), (cache.clone(), followed.ages(informer.is_unshared)));
        }
        Ok(Arc::new(Latest { at, snapshot, informers }))
    }

    fn keep_up_the_caches(&self) {
        let Ok(latest) = self.latest() else { return };
        for (name, (cache, _)) in &latest.informers {
            if let Some(weight) = cache.weigh_if_due() {
                self.tracker.lock().take_weight(name, weight);
            }
            cache.keep_up();
        }
    }
}

/// Runs `step`, with the rest that it asks for in between, for as long as anybody looks.
fn repeat(name: &str, watcher: &Arc<Watcher>, step: fn(&Watcher) -> Duration) -> Result<(), InspectError> {
    let watcher: Weak<Watcher> = Arc::downgrade(watcher);
    let work = move || {
        while let Some(rest) = watcher.upgrade().map(|watcher| step(&watcher)) {
            thread::sleep(rest);
        }
    };
    thread::Builder::new().name(name.to_owned()).spawn(work).map(drop).map_err(|error| Other.wrap(error))
}
