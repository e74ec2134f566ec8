//! The reader of a process on this machine.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use kinformer_go_runtime::{Place, Process, Program};
use parking_lot::Mutex;

use crate::cache::CacheReader;
use crate::error::ReadError;
use crate::lists;
use crate::reader::{Answer, Question, Reader, Reply, Timestamp};
use crate::search::ControllerSearch;
use crate::survey::Survey;
use crate::surveyor::Surveyor;
use crate::workers::QueueParts;

/// It only ever reads: the process is never stopped, signalled or written to.
pub struct ProcessReader {
    started: Instant,
    target: Mutex<Target>,
    /// It has a lock of its own, so that no question waits for a survey.
    directory: Mutex<Arc<Directory>>,
}

struct Target {
    surveyor: Option<Surveyor>,
    /// Where the next process is to be found, if the one that is read exits.
    search: Option<ControllerSearch>,
    /// Whether the search ends with the first process that it finds.
    stays: bool,
}

/// Where the things that the last survey named are, by their names.
#[derive(Default)]
struct Directory {
    /// With the error that stands for its end.
    program: Option<(Arc<Program>, ReadError)>,
    informers: HashMap<String, InformerPlaces>,
    workqueues: HashMap<String, (Arc<Program>, QueueParts)>,
}

struct InformerPlaces {
    cache: CacheReader,
    controller: Place,
    listeners: HashMap<String, Place>,
}

impl ProcessReader {
    /// Reads this process, which takes the right to trace it.
    pub fn of(pid: u32) -> Result<Self, ReadError> {
        Ok(Self::new(Target { surveyor: Some(Surveyor::open(pid)?), search: None, stays: true }))
    }

    /// Reads the first of this process and its descendants that runs an informer, and the next if that one exits.
    pub fn under(pid: u32) -> Result<Self, ReadError> {
        Process::CAN_BE_READ.then_some(()).ok_or(ReadError::UnsupportedSystem)?;
        Ok(Self::new(Target {
            surveyor: None,
            search: Some(ControllerSearch::under(vec![pid], |_| true)),
            stays: false,
        }))
    }

    /// Reads the first of these processes and their descendants that runs an informer, and no other after it.
    pub fn first_among(pids: Vec<u32>, is_still_there: impl Fn(u32) -> bool + Send + 'static) -> Self {
        Self::new(Target { surveyor: None, search: Some(ControllerSearch::under(pids, is_still_there)), stays: true })
    }

    fn new(target: Target) -> Self {
        Self { started: Instant::now(), target: Mutex::new(target), directory: Mutex::default() }
    }

    fn survey(&self, date: SystemTime) -> Result<Survey, ReadError> {
        let mut target = self.target.lock();
        let survey = target.survey(date);
        let mut directory = self.directory.lock();
        *directory = Arc::new(target.surveyor.as_ref().map(|surveyor| directory.next(surveyor)).unwrap_or_default());
        survey
    }

    fn answer(&self, question: &Question, date: SystemTime) -> Result<Answer, ReadError> {
        let directory = self.directory.lock().clone();
        let find = |name: &String| directory.informers.get(name).ok_or_else(|| ReadError::NoSuchInformer(name.clone()));
        let answer = match question {
            Question::Survey => self.survey(date).map(Box::new).map(Answer::Survey),
            Question::Keys { informer, since } => find(informer)?.cache.keys(*since, date).map(Answer::Keys),
            Question::Objects { informer, keys } => find(informer)?.cache.objects(keys).map(Answer::Objects),
            Question::Versions { informer } => find(informer)?.cache.versions().map(Answer::Versions),
            Question::Weight { informer } => {
                let informer = find(informer)?;
                informer.cache.weight(informer.listeners.values()).map(Answer::Weight)
            }
            Question::Buckets { informer, index } => find(informer)?.cache.buckets(index).map(Answer::Buckets),
            Question::Bucket { informer, index, value } => {
                find(informer)?.cache.bucket(index, value).map(Answer::Bucket)
            }
            Question::Deltas { informer, span } => {
                let informer = find(informer)?;
                lists::deltas(&informer.cache.program, &informer.controller, *span).map(Answer::Items)
            }
            Question::Backlog { informer, listener, span } => {
                let informer = find(informer)?;
                let place =
                    informer.listeners.get(listener).ok_or_else(|| ReadError::NoSuchListener(listener.clone()))?;
                lists::backlog(&informer.cache.program, place, *span).map(Answer::Items)
            }
            Question::Workqueue { name, span } => {
                let (program, parts) =
                    directory.workqueues.get(name).ok_or_else(|| ReadError::NoSuchWorkqueue(name.clone()))?;
                lists::workqueue(program, parts, *span, date).map(Answer::Workqueue)
            }
        };
        // In a process that has ended, every object would seem to be missing. A survey sees to that by itself.
        match &directory.program {
            Some((program, exited)) if *question != Question::Survey && !program.is_alive() => Err(exited.clone()),
            _ => answer,
        }
    }
}

impl Reader for ProcessReader {
    fn ask(&self, question: &Question) -> Reply {
        let at = Timestamp { elapsed: self.started.elapsed(), date: SystemTime::now() };
        Reply { at, answer: self.answer(question, at.date) }
    }
}

impl Target {
    fn survey(&mut self, date: SystemTime) -> Result<Survey, ReadError> {
        match (&mut self.surveyor, &mut self.search) {
            (Some(surveyor), search) if search.is_none() || surveyor.program.is_alive() => {
                match surveyor.survey(date) {
                    // A process that has replaced its program with `exec` is still the one that was named.
                    Err(exited @ ReadError::Exited { .. }) => {
                        *surveyor = surveyor.successor().ok_or(exited)??;
                        surveyor.survey(date)
                    }
                    survey => survey,
                }
            }
            (current, Some(search)) => {
                // The end is told once, even if the next process is there already.
                current.take().map_or(Ok(()), |ended| Err(ended.exited()))?;
                let (surveyor, survey) = search.find(date)?;
                *current = Some(surveyor);
                self.search.take_if(|_| self.stays);
                Ok(survey)
            }
            (_, None) => Err(ReadError::NoSuchProcess),
        }
    }
}

impl Directory {
    /// The directory after a survey. A cache that is still there keeps its slots.
    fn next(&self, surveyor: &Surveyor) -> Self {
        let program = &surveyor.program;
        let informers = surveyor.informers.iter().map(|informer| {
            let is_the_same =
                |cache: &&CacheReader| Arc::ptr_eq(&cache.program, program) && cache.store.at == informer.store.at;
            let earlier = self.informers.get(&informer.name).map(|earlier| &earlier.cache).filter(is_the_same);
            let cache = CacheReader {
                program: program.clone(),
                store: informer.store.clone(),
                holding: informer.holding.clone(),
                slots: earlier.map(|cache| cache.slots.clone()).unwrap_or_default(),
            };
            let listeners = informer.listeners.iter().filter_map(|one| Some((one.name.clone(), one.place.clone()?)));
            (
                informer.name.clone(),
                InformerPlaces { cache, controller: informer.root.clone(), listeners: listeners.collect() },
            )
        });
        let workqueues =
            surveyor.workers.queues.iter().map(|queue| (queue.name.clone(), (program.clone(), queue.parts.clone())));
        Self {
            program: Some((program.clone(), surveyor.exited())),
            informers: informers.collect(),
            workqueues: workqueues.collect(),
        }
    }
}
