//! The threads that keep asking the reader, and what they last heard.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use kinformer_go_informers::{Question, ReadError, Reader, Reply, Timestamp};
use parking_lot::Mutex;

use super::cache::GoCache;
use super::cluster_events::ClusterEvents;
use super::evidence::Evidence;
use super::informer::LineAges;
use super::tracker::Tracker;
use crate::inspect::api::InspectErrorKind::{NotFound, Other};
use crate::inspect::api::{InspectError, InspectErrorKind, Snapshot};
use crate::sources::flight::{Entry, FlightRecorder};
use crate::sources::text::Live;

/// About the least time between two surveys.
const INTERVAL: Duration = Duration::from_millis(250);
/// After a survey it rests this many times as long, so that a large program is surveyed less often.
const REST: u32 = 64;
/// However costly a survey is, findings need one about this often.
const LONGEST_REST: Duration = Duration::from_secs(1);

/// One survey, ready to be asked about.
pub(super) struct Latest {
    pub at: Timestamp,
    pub snapshot: Snapshot,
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
    /// None in a moment of the past.
    pub recorder: Option<FlightRecorder>,
    evidence: Evidence,
    metrics: Option<Live>,
    pub tracker: Mutex<Tracker>,
    pub cluster: Mutex<ClusterEvents>,
    /// By name. An informer that could not be read this once keeps the indexes that were added to it.
    caches: Mutex<HashMap<String, Arc<GoCache>>>,
    latest: Mutex<Result<Arc<Latest>, InspectError>>,
}

impl Watcher {
    fn new(reader: Arc<dyn Reader>, metrics: Option<Live>, recorder: Option<FlightRecorder>, tracker: Tracker) -> Self {
        Self {
            reader,
            recorder,
            evidence: Evidence::default(),
            metrics,
            tracker: Mutex::new(tracker),
            cluster: Mutex::default(),
            caches: Mutex::default(),
            latest: Mutex::new(Err(NotFound.error("there is no survey yet"))),
        }
    }

    /// One that never asks for a survey. Its caches take over what those of `live` have read.
    pub fn still(
        reader: Arc<dyn Reader>,
        tracker: Tracker,
        snapshot: Snapshot,
        at: Timestamp,
        live: Option<&Self>,
    ) -> Self {
        let watcher = Self::new(reader, None, None, tracker);
        let live = live.map(|live| live.caches.lock().clone()).unwrap_or_default();
        let latest = watcher.arrange(&watcher.tracker.lock(), snapshot, at, &live);
        *watcher.latest.lock() = Ok(latest);
        watcher
    }

    /// Takes the first survey, and goes on in the background until it is dropped.
    pub fn start(
        reader: Arc<dyn Reader>,
        metrics: Option<Live>,
        recorder: FlightRecorder,
    ) -> Result<Arc<Self>, InspectError> {
        let watcher = Arc::new(Self::new(reader, metrics, Some(recorder.clone()), Tracker::default()));
        let first = watcher.reader.ask(&Question::Survey);
        if let Some(error) = first.answer.as_ref().err().filter(|error| !matches!(error, ReadError::NotStarted(_))) {
            return Err(error.clone().into());
        }
        recorder.tape().change_the_reader();
        watcher.take(first);
        repeat("go-surveys", &watcher, |watcher| {
            let started = Instant::now();
            watcher.take(watcher.reader.ask(&Question::Survey));
            let rest = started.elapsed().saturating_sub(watcher.reader.round_trip()) * REST;
            // So that the surveys do not fall in step with a timer of the program's.
            rest.clamp(INTERVAL, LONGEST_REST).mul_f64(0.9 + 0.2 * fastrand::f64())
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

    /// Takes in the reply to a survey.
    fn take(&self, reply: Reply) {
        let Some(mut tape) = self.recorder.as_ref().and_then(FlightRecorder::running) else { return };
        // The last state of a program that has exited stands until the next one runs, and an error is noted once.
        let is_no_news = match (&reply.answer, self.latest()) {
            (Err(ReadError::NotStarted(_)), Err(earlier)) => earlier.kind() == InspectErrorKind::Ended,
            (Err(error), Err(earlier)) => InspectError::from(error.clone()) == earlier,
            _ => false,
        };
        if is_no_news {
            return;
        }
        let at = reply.at;
        let mut tracker = self.tracker.lock();
        let heard = self.cluster.lock().take(|name| tracker.informers.get(name).is_some_and(|one| one.feeds_a_queue));
        let outcome =
            tape.survey(&mut *tracker, reply, heard, self.metrics.as_ref().map(Live::measured).unwrap_or_default());
        *self.latest.lock() = outcome.map(|snapshot| self.arrange(&tracker, snapshot, at, &HashMap::new()));
    }

    fn arrange(
        &self,
        tracker: &Tracker,
        snapshot: Snapshot,
        at: Timestamp,
        live: &HashMap<String, Arc<GoCache>>,
    ) -> Arc<Latest> {
        let (date, mut caches) = (at.date, self.caches.lock());
        caches.retain(|name, cache| tracker.informers.get(name).is_some_and(|informer| informer.id == cache.id));
        let mut informers = HashMap::new();
        for informer in &snapshot.informers {
            let Some(followed) = tracker.informers.get(&informer.name) else { continue };
            let new = || {
                let cache = GoCache::new(self.reader.clone(), self.recorder.clone(), informer, followed.id, date);
                Arc::new(cache.inheriting(live.get(&informer.name).map(Arc::as_ref)))
            };
            let cache = caches.entry(informer.name.clone()).or_insert_with(new);
            cache.note(informer, date);
            informers.insert(informer.name.clone(), (cache.clone(), followed.ages(informer.is_unshared)));
        }
        Arc::new(Latest { at, snapshot, informers })
    }

    fn keep_up_the_caches(&self) {
        let (Ok(latest), Some(recorder)) = (self.latest(), &self.recorder) else { return };
        let resident = latest.snapshot.process.as_ref().and_then(|process| process.resident_bytes).unwrap_or_default();
        for (name, (cache, _)) in &latest.informers {
            if let Some(weight) = cache.weigh_if_due(resident) {
                // A player has to meet it between the same two surveys.
                let mut tape = recorder.tape();
                tape.note(&Entry::Weight { informer: name.clone(), weight: weight.clone() });
                self.tracker.lock().take_weight(name, weight);
            }
        }
        latest.informers.values().for_each(|(cache, _)| cache.keep_up());
        self.evidence.gather(self, &latest, recorder);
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
