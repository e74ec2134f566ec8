//! One look at a whole program.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::census::{Census, Role};
use super::informer::{Handle, Informer};
use super::layout;
use super::workers::Workers;
use crate::controller::seen::{ControllerStats, TriggerStats};
use crate::go::runtime::{Goroutines, Place, Program, Reading};
use crate::inspect::api::words::plural;
use crate::inspect::api::{GoWorker, InformerSnapshot, InspectError};

const STEPS_AN_INFORMER: u64 = 10_000_000;
/// What is read while it changes makes no sense now and then. It is tried this often in one look.
const TRIES: usize = 3;

/// What all the parts of one look share.
pub(super) struct Look<'r> {
    pub reading: &'r Reading<'r>,
    pub census: &'r Census,
    pub workers: &'r Workers,
    pub now: Duration,
    pub date: SystemTime,
}

/// What a look has found.
#[derive(Default)]
pub(crate) struct Seen {
    pub informers: Vec<InformerSnapshot>,
    pub handles: Vec<Handle>,
    /// The informers that cannot get a watch going, and since when.
    pub failing: Vec<(String, Duration)>,
    pub controllers: Vec<ControllerStats>,
    pub workqueues: HashMap<String, Place>,
    pub workers: Vec<GoWorker>,
    pub goroutines: usize,
    /// Those that wait in client-go's rate limiter.
    pub rate_limited: usize,
    /// The informers that are known, but could not be read this time.
    pub unread: Vec<String>,
    /// What is missing, and why.
    pub notes: Vec<String>,
}

/// What is remembered of a program from look to look.
pub(crate) struct Survey {
    pub program: Arc<Program>,
    census: Census,
    workers: Workers,
    informers: Vec<Informer>,
    /// The controllers that could not be read at the last look. One that is only just starting is no news.
    unread: Vec<u64>,
}

impl Survey {
    pub fn new(program: Program) -> Result<Self, InspectError> {
        let goroutines = Goroutines::find(&program);
        let goroutines = goroutines.ok_or_else(|| layout::unknown(&program, "its goroutines cannot be found"))?;
        Ok(Self {
            program: Arc::new(program),
            census: Census::new(goroutines),
            workers: Workers::default(),
            informers: Vec::new(),
            unread: Vec::new(),
        })
    }

    /// None if not even the goroutines can be read.
    pub fn look(&mut self, now: Duration, date: SystemTime) -> Option<Seen> {
        let program = self.program.clone();
        let reading = program.reading(0);
        self.census.take(&reading)?;
        self.workers.follow(&reading, &self.census, now);
        let mut seen =
            Seen { goroutines: self.census.len(), rate_limited: self.census.rate_limited(), ..Seen::default() };
        for queue in &mut self.workers.queues {
            let (stats, workers) = queue.read(&reading, &self.census, now, date);
            seen.controllers.push(stats);
            seen.workers.extend(workers);
            seen.workqueues.insert(queue.name.clone(), queue.place.clone());
        }
        self.read_informers(&reading, now, date, &mut seen);
        Some(seen)
    }

    fn read_informers(&mut self, reading: &Reading<'_>, now: Duration, date: SystemTime, seen: &mut Seen) {
        let look = Look { reading, census: &self.census, workers: &self.workers, now, date };
        let mut running: Vec<&Place> = self.census.all(Role::Controller).map(|(_, place)| place).collect();
        running.sort_by_key(|place| place.at);
        running.dedup_by_key(|place| place.at);
        self.informers.retain(|known| running.iter().any(|place| place.at == known.controller.at));
        let mut unread = Vec::new();
        for place in running {
            if !self.informers.iter().any(|known| known.controller.at == place.at) {
                let new = with_tries(reading, || Informer::new(&look, place, &self.informers));
                unread.extend(new.is_none().then_some(place.at));
                self.informers.extend(new);
            }
        }
        self.informers.sort_by(|a, b| a.name.cmp(&b.name));
        for informer in &mut self.informers {
            let Some((snapshot, handle)) = with_tries(reading, || informer.read(&look)) else {
                unread.push(informer.controller.at);
                seen.unread.push(informer.name.clone());
                continue;
            };
            seen.informers.push(snapshot);
            seen.handles.push(handle);
            seen.failing.extend(informer.failing_since.map(|since| (informer.name.clone(), since)));
            link_to_controllers(informer, &self.workers, &mut seen.controllers);
        }
        let lasting = unread.iter().filter(|at| self.unread.contains(at)).count();
        self.unread = unread;
        if lasting > 0 {
            let number = plural(lasting, "informer");
            seen.notes.push(format!("{number} cannot be read, so neither figures nor findings cover all of them."));
        }
    }
}

fn with_tries<T>(reading: &Reading<'_>, mut read: impl FnMut() -> Option<T>) -> Option<T> {
    (0..TRIES).find_map(|tried| {
        if tried > 0 {
            reading.forget();
        }
        reading.allow(STEPS_AN_INFORMER);
        read()
    })
}

fn link_to_controllers(informer: &Informer, workers: &Workers, controllers: &mut [ControllerStats]) {
    for listener in &informer.listeners {
        let Some(feed) = listener.feeds else { continue };
        let name = workers.name_of(feed.queue);
        let Some(controller) = controllers.iter_mut().find(|one| Some(one.name.as_str()) == name) else { continue };
        let (position, role) = if feed.is_primary { (0, "primary") } else { (controller.triggers.len(), "watched") };
        controller.triggers.insert(
            position,
            TriggerStats {
                informer: informer.name.clone(),
                listener: listener.name.clone(),
                role: role.to_owned(),
                ..TriggerStats::default()
            },
        );
    }
}
