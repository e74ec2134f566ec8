//! Surveying a whole program, again and again.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use kinformer_go_runtime::{Goroutines, Halt, Place, Process, Program, Reading};

use crate::census::{Census, Role};
use crate::error::ReadError;
use crate::informer::KnownInformer;
use crate::layout;
use crate::look::Look;
use crate::sampler::{Lane, Sampler};
use crate::survey::{ProgramInfo, Survey};
use crate::tries::TRIES;
use crate::workers::Workers;

const STEPS_AN_INFORMER: u64 = 10_000_000;
/// Of all caches together, the objects whose changes are followed.
const MOST_FOLLOWED: usize = 10_000;

/// What is remembered of a program from survey to survey.
pub(crate) struct Surveyor {
    pub program: Arc<Program>,
    pub informers: Vec<KnownInformer>,
    pub workers: Workers,
    process: Arc<Process>,
    census: Census,
    sampler: Sampler,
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
            program,
            informers: Vec::new(),
            workers: Workers::default(),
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

    pub fn exited(&self) -> ReadError {
        ReadError::Exited { program: self.process.name.clone(), pid: self.process.pid }
    }

    fn read_all(&mut self, date: SystemTime) -> Option<Survey> {
        let program = self.program.clone();
        let mut harvest = self.sampler.harvest();
        let reading = program.reading(0);
        self.census.take(&reading)?;
        self.workers.follow(&reading, &self.census);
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
            rate_limited: self.census.rate_limited(),
        };
        self.read_informers(&reading, &mut survey);
        survey.length = date.elapsed().unwrap_or_default();
        let queues = self.workers.queues.iter().zip(&survey.workqueues);
        self.sampler.follow(self.lanes(), queues.map(|(queue, state)| (queue.parts.clone(), state)));
        Some(survey)
    }

    /// The goroutines that are to be sampled.
    fn lanes(&self) -> Vec<Lane> {
        let census = &self.census;
        let mut lanes = Vec::new();
        for informer in &self.informers {
            let (id, controller) = (informer.store.at, informer.controller.at);
            lanes.extend(
                census.at(Role::Reflector, informer.reflector_at).next().map(|actor| Lane::of_a_reflector(id, actor)),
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
        let mut running: Vec<&Place> = self.census.all(Role::Controller).map(|(_, place)| place).collect();
        running.sort_by_key(|place| place.at);
        running.dedup_by_key(|place| place.at);
        self.informers.retain(|known| running.iter().any(|place| place.at == known.controller.at));
        let mut unread = Vec::new();
        for place in running {
            if !self.informers.iter().any(|known| known.controller.at == place.at) {
                let new = with_fresh_tries(reading, || KnownInformer::new(&look, place, &self.informers));
                unread.extend(new.is_none().then_some(place.at));
                self.informers.extend(new);
            }
        }
        self.informers.sort_by(|a, b| a.name.cmp(&b.name));
        let mut room = MOST_FOLLOWED;
        for informer in &mut self.informers {
            match with_fresh_tries(reading, || informer.read(&look, &mut room)) {
                Some(state) => survey.informers.push(state),
                None => {
                    unread.push(informer.controller.at);
                    survey.skipped.push(informer.name.clone());
                }
            }
        }
        survey.unreadable = unread.iter().filter(|at| self.unread.contains(at)).count();
        self.unread = unread;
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
