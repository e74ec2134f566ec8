//! Surveying a whole program, again and again.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use kinformer_go_runtime::{Collector, Goroutines, Halt, Place, Process, Program, Reading};

use crate::census::{Actor, Census, Role};
use crate::error::ReadError;
use crate::informer::{self, KnownInformer};
use crate::layout;
use crate::look::Look;
use crate::names::UniqueNames;
use crate::reflector::{self, KnownReflector};
use crate::sampler::{Lane, Sampler};
use crate::sights::Sight;
use crate::survey::{
    LoneReflector, MemoryUse, ProgramInfo, ReflectorActivity, Survey, SyncWait, UnreadPart, WaitingGoroutine,
};
use crate::sync_waits;
use crate::tries::TRIES;
use crate::workers::Workers;

const STEPS_AN_INFORMER: u64 = 10_000_000;
/// Of all caches together, the objects whose changes are followed.
const MOST_FOLLOWED: usize = 10_000;
/// A wait for a lock or for a sync is reported from this length on, and so many of each.
const LONG_WAIT: Duration = Duration::from_secs(1);
const MOST_WAITS: usize = 50;

/// What is remembered of a program from survey to survey.
pub(crate) struct Surveyor {
    pub program: Arc<Program>,
    pub informers: Vec<KnownInformer>,
    pub workers: Workers,
    /// The reflectors whose stores cannot be read, by their addresses, each with the name of its type.
    lone_reflectors: BTreeMap<u64, (String, KnownReflector)>,
    process: Arc<Process>,
    census: Census,
    sampler: Sampler,
    collector: Collector,
    /// At the last survey.
    halt: Option<Halt>,
    /// The controllers that could not be read at the last survey. One that is only just starting is no news.
    unread: Vec<u64>,
}

impl Surveyor {
    pub fn open(pid: u32) -> Result<Self, ReadError> {
        if !Process::CAN_BE_READ {
            return Err(ReadError::UnsupportedSystem);
        }
        let process = Arc::new(Process::open(pid).map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => ReadError::PermissionDenied,
            ErrorKind::NotFound => ReadError::NoSuchProcess,
            _ => ReadError::System(error.to_string()),
        })?);
        let program = layout::open(process.clone(), &process.name)?;
        let goroutines = Goroutines::find(&program);
        let goroutines =
            goroutines.ok_or_else(|| layout::unknown(&program, &process.name, "its goroutines cannot be found"))?;
        let (program, census) = (Arc::new(program), Census::new(goroutines));
        Ok(Self {
            sampler: Sampler::new(program.clone(), census.goroutines.clone()),
            halt: None,
            collector: Collector::default(),
            program,
            informers: Vec::new(),
            workers: Workers::default(),
            lone_reflectors: BTreeMap::new(),
            process,
            census,
            unread: Vec::new(),
        })
    }

    pub fn survey(&mut self, date: SystemTime) -> Result<Survey, ReadError> {
        let survey = self.read_all(date);
        // A process that ends during a survey leaves a part of one.
        if !self.program.is_alive() {
            return Err(self.exited());
        }
        survey.ok_or_else(|| ReadError::NoGoroutines { program: self.process.name.clone() })
    }

    /// If its process has outlived its program, the surveyor of the program that it runs now.
    pub fn successor(&self) -> Option<Result<Self, ReadError>> {
        self.process.is_running().then(|| Self::open(self.process.pid))
    }

    pub fn exited(&self) -> ReadError {
        ReadError::Exited { program: self.process.name.clone(), pid: self.process.pid }
    }

    fn read_all(&mut self, date: SystemTime) -> Option<Survey> {
        let program = self.program.clone();
        let mut harvest = self.sampler.harvest();
        let reading = program.reading(0);
        self.census.take(&reading)?;
        let feeds = self
            .informers
            .iter()
            .flat_map(|informer| &informer.listeners)
            .filter_map(|listener| listener.feeds.as_ref());
        let fed: BTreeMap<u64, Place> = feeds.map(|feed| (feed.queue.at, feed.queue.clone())).collect();
        self.workers.follow(&reading, &mut self.census, fed.into_values().collect());
        let halt = self.process.halt();
        // A tracer such as strace stops a process for moments, all the time.
        let is_lasting = std::mem::replace(&mut self.halt, halt) == halt || halt != Some(Halt::Traced);
        let workqueues = self.workers.queues.iter_mut().map(|queue| {
            let takes = harvest.takes.remove(&queue.parts.queue.at).unwrap_or_default();
            queue.read(&reading, &self.census, takes, date)
        });
        let mut survey = Survey {
            length: Duration::ZERO,
            program: ProgramInfo {
                pid: self.process.pid,
                name: self.process.name.clone(),
                go_version: Some(program.build.go.clone()).filter(|version| !version.is_empty()),
                client_go_version: layout::client_go_version(&program),
                resident_bytes: self.process.resident_bytes(),
                halt: halt.filter(|_| is_lasting),
                cpu_limit: self.process.cpu_limit(),
            },
            informers: Vec::new(),
            skipped: Vec::new(),
            unreadable: 0,
            workqueues: workqueues.collect(),
            samples: harvest.samples,
            code: harvest.code,
            goroutines: self.census.len(),
            rate_limited: self.census.sighted(Sight::RateLimited).count(),
            reflectors: Vec::new(),
            locked: Vec::new(),
            sync_waits: Vec::new(),
            awaits_election: self.census.sighted(Sight::AwaitsElection).next().is_some(),
            unread_parts: Vec::new(),
            memory: self.process.anonymous_bytes().map(|anonymous| MemoryUse {
                anonymous,
                limit: self.process.memory_limit(),
                heap: self.collector.heap(&program),
                stacks: self.census.actors().map(|actor| actor.goroutine.stack_size()).sum(),
                starters: self.census.starters(&program),
            }),
        };
        self.read_informers(&reading, &mut survey);
        survey.reflectors = self.read_lone_reflectors(&reading);
        survey.unread_parts = self.unread_parts(&survey);
        let lanes = self.lanes();
        self.read_waits(&reading, &lanes, &mut survey);
        survey.length = date.elapsed().unwrap_or_default();
        let queues = self.workers.queues.iter().zip(&survey.workqueues);
        self.sampler.follow(lanes, queues.map(|(queue, state)| (queue.parts.clone(), state)));
        Some(survey)
    }

    /// The goroutines that are to be sampled.
    fn lanes(&self) -> Vec<Lane> {
        let census = &self.census;
        let mut lanes = Vec::new();
        for informer in &self.informers {
            let (id, controller) = (informer.store.at, informer.root.at);
            lanes.extend(
                census.at(Role::Reflector, informer.reflector.at).next().map(|actor| Lane::of_a_reflector(id, actor)),
            );
            // Where the loop calls the handler itself, its samples are the handler's.
            if informer.listeners.iter().all(|listener| listener.place.is_some()) {
                lanes.extend(census.process_loop(controller).map(|actor| Lane::new(id, actor)));
            }
            for listener in &informer.listeners {
                let id = listener.place.as_ref().map_or(controller, |place| place.at);
                lanes.extend(listener.actor(census, id).map(|actor| Lane::new(id, actor)));
            }
        }
        for queue in &self.workers.queues {
            lanes.extend(queue.workers(census).into_iter().map(|actor| Lane::new(queue.parts.queue.at, actor)));
        }
        lanes
    }

    fn read_informers(&mut self, reading: &Reading<'_>, survey: &mut Survey) {
        let look = Look { reading, census: &self.census, workers: &self.workers };
        let with_stores = self.census.all(Role::Reflector).filter(|(_, place)| {
            reading.allow(STEPS_AN_INFORMER);
            informer::own_store(&reading.value(place)).is_some()
        });
        let running: BTreeMap<u64, &Place> =
            self.census.all(Role::Controller).chain(with_stores).map(|(_, place)| (place.at, place)).collect();
        self.informers.retain(|known| running.contains_key(&known.root.at));
        let known: HashSet<u64> = self.informers.iter().map(|known| known.root.at).collect();
        let mut unread = Vec::new();
        let mut newcomers = Vec::new();
        for place in running.into_values().filter(|place| !known.contains(&place.at)) {
            let new = with_fresh_tries(reading, || KnownInformer::new(&look, place));
            unread.extend(new.is_none().then_some(place.at));
            newcomers.extend(new);
        }
        if !newcomers.is_empty() {
            give_names(&mut newcomers, &self.informers);
            self.informers.extend(newcomers);
            self.informers.sort_by(|a, b| a.name.cmp(&b.name));
        }
        let mut room = MOST_FOLLOWED;
        for informer in &mut self.informers {
            match with_fresh_tries(reading, || informer.read(&look, &mut room)) {
                Some(state) => survey.informers.push(state),
                None => {
                    unread.push(informer.root.at);
                    survey.skipped.push(informer.name.clone());
                }
            }
        }
        // Of an informer whose structs are not known at all, only its goroutine is seen.
        let is_unknown =
            |(actor, length): &(&Actor, Duration)| actor.job(Role::Controller).is_none() && *length >= LONG_WAIT;
        survey.unreadable = unread.iter().filter(|at| self.unread.contains(at)).count()
            + self.census.sighted(Sight::ProcessLoop).filter(is_unknown).count();
        self.unread = unread;
    }

    fn read_lone_reflectors(&mut self, reading: &Reading<'_>) -> Vec<LoneReflector> {
        let look = Look { reading, census: &self.census, workers: &self.workers };
        let of_informers: HashSet<u64> = self.informers.iter().map(|informer| informer.reflector.at).collect();
        let mut earlier = std::mem::take(&mut self.lone_reflectors);
        let mut all = Vec::new();
        for (_, place) in self.census.all(Role::Reflector).filter(|(_, place)| !of_informers.contains(&place.at)) {
            reading.allow(STEPS_AN_INFORMER);
            let value = reading.value(place);
            let Some(store) = value.get("store").and_then(|store| store.target()) else { continue };
            // An informer that is starting, or that cannot be read, is counted as such.
            let has_an_informer =
                self.unread.iter().any(|root| *root == place.at || self.is_its_reflector(reading, *root, place.at));
            if has_an_informer || self.lone_reflectors.contains_key(&place.at) {
                continue;
            }
            let name = || {
                informer::holding(&look, &value, None, None)
                    .map(|holding| holding.name())
                    .or_else(|| reflector::description(&value))
            };
            let (name, mut known) =
                earlier.remove(&place.at).unwrap_or_else(|| (name().unwrap_or_default(), KnownReflector::new()));
            known.follow(&look, &value, Some(&name));
            all.push(LoneReflector {
                id: place.at,
                name: name.clone(),
                store: store.ty.base_name().to_owned(),
                activity: known.activity,
                version: known.version.clone(),
                failure: known.failure.clone(),
            });
            self.lone_reflectors.insert(place.at, (name, known));
        }
        all.sort_by(|a, b| a.name.cmp(&b.name));
        all
    }

    fn is_its_reflector(&self, reading: &Reading<'_>, controller: u64, reflector: u64) -> bool {
        let place = self.census.at(Role::Controller, controller).find_map(|actor| actor.job(Role::Controller));
        place.and_then(|place| reading.value(place).get("reflector")?.word(0)) == Some(reflector)
    }

    fn unread_parts(&self, survey: &Survey) -> Vec<(UnreadPart, usize)> {
        let lasting =
            |sight: Sight| self.census.sighted(sight).filter(|(actor, _)| actor.job(Role::Worker).is_none()).count();
        let retrying = lasting(Sight::Unread(UnreadPart::RetryWatcher));
        // Each reflector has one stream at most, and the stream of one that has just ended soon goes too.
        let activities =
            survey.informers.iter().map(|one| one.reflector).chain(survey.reflectors.iter().map(|one| one.activity));
        let explained = activities.filter(|activity| *activity != ReflectorActivity::BackingOff).count()
            + self.unread.len()
            + retrying;
        let streams = self.census.sighted(Sight::WatchStream).filter(|(_, length)| *length >= LONG_WAIT).count();
        let parts = [
            (UnreadPart::RetryWatcher, retrying),
            (UnreadPart::PlainWatch, streams.saturating_sub(explained)),
            (UnreadPart::SchedulingQueue, lasting(Sight::Unread(UnreadPart::SchedulingQueue)).min(1)),
            (UnreadPart::OwnQueue, lasting(Sight::Unread(UnreadPart::OwnQueue))),
        ];
        parts.into_iter().filter(|(_, number)| *number > 0).collect()
    }

    fn read_waits(&self, reading: &Reading<'_>, lanes: &[Lane], survey: &mut Survey) {
        let subjects: HashMap<u64, u64> =
            lanes.iter().map(Lane::identity).map(|(subject, goroutine)| (goroutine, subject)).collect();
        let describe = |actor: &Actor| WaitingGoroutine {
            subject: subjects.get(&actor.goroutine.id).copied(),
            state: actor.state(),
        };
        let locked = self.census.sighted(Sight::Locked).filter(|(actor, _)| actor.parked_for() >= LONG_WAIT);
        survey.locked = locked.take(MOST_WAITS).map(|(actor, _)| describe(actor)).collect();
        let has_synced =
            |known: &KnownInformer| survey.informers.iter().any(|state| state.id == known.store.at && state.synced);
        let waiting: Vec<_> = self
            .census
            .sighted(Sight::AwaitsSync)
            .filter(|(_, length)| *length >= LONG_WAIT)
            .take(MOST_WAITS)
            .collect();
        let running: Vec<_> =
            self.informers.iter().filter(|_| !waiting.is_empty()).map(|known| (known, has_synced(known))).collect();
        let wait = |(actor, length)| SyncWait {
            goroutine: describe(actor),
            length,
            caches: sync_waits::caches(reading, actor, &running),
        };
        survey.sync_waits = waiting.into_iter().map(wait).collect();
    }
}

/// Where several informers hold one type, each gets its namespace in its name, or else a number.
fn give_names(newcomers: &mut [KnownInformer], known: &[KnownInformer]) {
    let namespace =
        |informer: &KnownInformer| informer.holding.selection.clone()?.namespace.filter(|name| !name.is_empty());
    let mut scopes = HashMap::<String, HashSet<Option<String>>>::new();
    for informer in known.iter().chain(&*newcomers) {
        scopes.entry(informer.holding.name()).or_default().insert(namespace(informer));
    }
    let mut names = UniqueNames::beside(known.iter().map(|informer| &informer.name));
    for informer in newcomers {
        let namespace = namespace(informer).filter(|_| scopes[&informer.name].len() > 1);
        informer.name = names.take(
            &namespace.map_or_else(|| informer.name.clone(), |namespace| format!("{} in {namespace}", informer.name)),
        );
    }
}

/// Each try after the first sees the memory as it is then.
fn with_fresh_tries<T>(reading: &Reading<'_>, mut read: impl FnMut() -> Option<T>) -> Option<T> {
    (0..TRIES).find_map(|tried| {
        if tried > 0 {
            reading.forget();
        }
        reading.allow(STEPS_AN_INFORMER);
        read()
    })
}
