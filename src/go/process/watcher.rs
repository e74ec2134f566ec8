//! The threads that keep looking at the process, and what they last saw.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant, UNIX_EPOCH};

use parking_lot::Mutex;

use super::cache::Cache;
use super::findings::Judge;
use super::search::{Search, Whom};
use crate::controller::ControllerStats;
use crate::go::informers::{self, Handle, Seen, Survey};
use crate::go::runtime::{Place, Program};
use crate::go::sightings::Limiter;
use crate::go::text::Live;
use crate::inspect::api::InspectErrorKind::{NotFound, Other, Unavailable};
use crate::inspect::api::{InspectError, ProcessStats, Snapshot};
use crate::support::clock::Clock;

/// The least time between two looks.
const INTERVAL: Duration = Duration::from_millis(250);
/// After a look it rests this many times as long, so that a large program is looked at less often.
const REST: u32 = 40;
/// However costly a look is, findings need one about this often.
const LONGEST_REST: Duration = Duration::from_secs(1);

const NO_INFORMER: &str = "The program runs no informer now. One that waits to be elected leader starts them later.";

/// One look, ready to be asked about.
pub(super) struct Latest {
    snapshot: Snapshot,
    /// None while a command has not started its controller.
    program: Option<Arc<Program>>,
    informers: Vec<(Handle, Arc<Cache>)>,
    pub workqueues: HashMap<String, Place>,
}

impl Latest {
    pub fn program(&self) -> Result<&Program, InspectError> {
        self.program.as_deref().ok_or_else(|| NotFound.error("no controller is running yet"))
    }

    pub fn informer(&self, name: &str) -> Result<&(Handle, Arc<Cache>), InspectError> {
        let found = self.informers.iter().find(|(handle, _)| handle.name == name);
        found.ok_or_else(|| NotFound.error(format!("there is no informer {name}")))
    }

    pub fn cache(&self, name: &str) -> Result<Arc<Cache>, InspectError> {
        Ok(self.informer(name)?.1.clone())
    }
}

pub(super) struct Published {
    pub clock: Clock,
    latest: Mutex<Result<Arc<Latest>, InspectError>>,
}

impl Published {
    pub fn latest(&self) -> Result<Arc<Latest>, InspectError> {
        self.latest.lock().clone()
    }

    pub fn snapshot(&self) -> Result<Snapshot, InspectError> {
        let latest = self.latest()?;
        let mut snapshot = latest.snapshot.clone();
        for (informer, (_, cache)) in snapshot.informers.iter_mut().zip(&latest.informers) {
            cache.complete(informer);
        }
        Ok(snapshot)
    }
}

struct Watcher {
    whom: Whom,
    search: Search,
    survey: Option<Survey>,
    metrics: Option<Live>,
    judge: Judge,
    limiter: Limiter,
    /// By the address of the store.
    caches: HashMap<u64, Arc<Cache>>,
    clock: Clock,
}

/// Takes the first look, and goes on in the background.
pub(super) fn start(whom: Whom, metrics: Option<Live>) -> Result<Arc<Published>, InspectError> {
    let survey = match whom {
        Whom::Exactly(pid) => Some(Survey::new(informers::open(pid)?)?),
        Whom::Under(_) if cfg!(target_os = "linux") => None,
        // The same refusal as for a PID.
        Whom::Under(pid) => informers::open(pid).map(|_| None)?,
    };
    let clock = Clock::new();
    let mut watcher = Watcher {
        whom,
        search: Search::default(),
        survey,
        metrics,
        judge: Judge::default(),
        limiter: Limiter::default(),
        caches: HashMap::new(),
        clock: clock.clone(),
    };
    let published = Arc::new(Published { clock, latest: Mutex::new(Ok(watcher.look()?)) });
    repeat("go-watcher", &published, move |published| {
        let started = Instant::now();
        let latest = watcher.look();
        *published.latest.lock() = latest;
        (started.elapsed() * REST).clamp(INTERVAL, LONGEST_REST)
    })?;
    repeat("go-caches", &published, |published| {
        let latest = published.latest();
        latest.iter().flat_map(|latest| &latest.informers).for_each(|(_, cache)| cache.keep_up());
        INTERVAL
    })?;
    Ok(published)
}

/// Runs `step`, with the rest that it asks for in between, for as long as anybody looks.
fn repeat(
    name: &str,
    published: &Arc<Published>,
    mut step: impl FnMut(&Published) -> Duration + Send + 'static,
) -> Result<(), InspectError> {
    let published: Weak<Published> = Arc::downgrade(published);
    let runtime = tokio::runtime::Handle::current();
    let work = move || {
        // The clock is the runtime's.
        let _entered = runtime.enter();
        while let Some(rest) = published.upgrade().map(|published| step(&published)) {
            thread::sleep(rest);
        }
    };
    thread::Builder::new().name(name.to_owned()).spawn(work).map(drop).map_err(|error| Other.wrap(error))
}

impl Watcher {
    fn look(&mut self) -> Result<Arc<Latest>, InspectError> {
        let now = self.clock.now();
        let date = self.clock.date();
        if let Whom::Under(root) = self.whom
            && self.survey.as_ref().is_none_or(|survey| !survey.program.is_alive())
        {
            self.caches.clear();
            self.survey = self.search.try_under(root, now, date);
        }
        let Some(survey) = &mut self.survey else {
            return Ok(self.publish(None, Seen { notes: vec![self.search.progress()], ..Seen::default() }, now));
        };
        let seen = survey.look(now, date);
        let program = survey.program.clone();
        // A process that ends during a look leaves a part of one.
        if !program.is_alive() {
            return Err(Unavailable.error(format!("{} ({}) has exited", program.name, program.pid)));
        }
        let mut seen =
            seen.ok_or_else(|| Unavailable.error(format!("the goroutines of {} cannot be read", program.name)))?;
        if seen.informers.is_empty() && seen.notes.is_empty() {
            seen.notes.push(NO_INFORMER.to_owned());
        }
        Ok(self.publish(Some(program), seen, now))
    }

    fn publish(&mut self, program: Option<Arc<Program>>, mut seen: Seen, now: Duration) -> Arc<Latest> {
        let measured = self.metrics.as_ref().map(Live::measured).unwrap_or_default();
        join(&mut seen.controllers, measured.controllers);
        let build = program.as_ref().map(|program| &program.build);
        let process = ProcessStats {
            is_from_memory: true,
            pid: program.as_ref().map(|program| program.pid),
            executable: program.as_ref().map(|program| program.name.clone()),
            go_version: build.map(|build| build.go.clone()).filter(|version| !version.is_empty()),
            client_go_version: build.and_then(|build| build.version_of("k8s.io/client-go")).map(str::to_owned),
            resident_bytes: program.as_ref().and_then(|program| program.resident_bytes()),
            goroutines: program.as_ref().map(|_| seen.goroutines as u64),
            listeners: Some(seen.informers.iter().map(|informer| informer.listeners.len()).sum()),
            workers: std::mem::take(&mut seen.workers),
            limited_goroutines: self.limiter.look(now, seen.rate_limited),
            unread: seen.notes.clone(),
            ..measured.process.unwrap_or_default()
        };
        let mut known = std::mem::take(&mut self.caches);
        let mut informers = Vec::new();
        for (handle, program) in seen.handles.into_iter().zip(program.iter().cycle()) {
            let cache = known.remove(&handle.store.at).filter(|cache| cache.is_for(&handle));
            let cache = cache.unwrap_or_else(|| Arc::new(Cache::new(program.clone(), &handle)));
            cache.describe_as(&handle.holding);
            self.caches.insert(handle.store.at, cache.clone());
            informers.push((handle, cache));
        }
        // An informer that could not be read this once keeps the indexes that were added to it.
        self.caches.extend(known.into_iter().filter(|(_, cache)| seen.unread.iter().any(|name| *name == cache.name)));
        let mut snapshot = Snapshot {
            now,
            date: self.clock.date().duration_since(UNIX_EPOCH).unwrap_or_default(),
            informers: seen.informers,
            controllers: seen.controllers,
            process: Some(process),
            notes: [seen.notes, measured.notes].concat(),
            ..Snapshot::default()
        };
        for (informer, (_, cache)) in snapshot.informers.iter_mut().zip(&informers) {
            cache.weigh(informer);
        }
        self.judge.review(&mut snapshot, &seen.failing);
        Arc::new(Latest { snapshot, program, informers, workqueues: seen.workqueues })
    }
}

/// Fills in from the metrics what memory does not say.
fn join(controllers: &mut Vec<ControllerStats>, measured: Vec<ControllerStats>) {
    for other in measured {
        let Some(own) = controllers.iter_mut().find(|own| own.name == other.name) else {
            controllers.push(other);
            continue;
        };
        own.workers = own.workers.or(other.workers);
        own.adds = own.adds.take().or(other.adds);
        own.reconciles = own.reconciles.take().or(other.reconciles);
        own.retries = other.retries;
        own.errors = other.errors;
        own.starved = own.starved.take().or(other.starved);
        own.wait = other.wait;
        own.work = other.work;
    }
}
