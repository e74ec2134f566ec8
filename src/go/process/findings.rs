//! The usual rules on a Go program's figures, with where its code is.

use std::collections::HashMap;
use std::time::Duration;

use crate::go::sightings::Sightings;
use crate::informer::ListenerStats;
use crate::inspect::analysis::findings::{self, Board};
use crate::inspect::api::words::{count, time};
use crate::inspect::api::{Finding, InformerSnapshot, Snapshot, Stage};

/// A watch is renewed in less than this.
const FAILING: Duration = Duration::from_secs(4);
/// For how long a handler that calls the server has to have had a backlog.
const BACKLOGGED: Duration = Duration::from_secs(4);
const IN_THE_LOG: &str = "client-go logs the reason, but a refused connection only from verbosity 4.";

#[derive(Default)]
pub(super) struct Judge {
    board: Board,
    /// By informer and listener.
    handlers: HashMap<(String, String), Sightings>,
    /// By controller.
    workers: HashMap<String, Sightings>,
}

impl Judge {
    /// Gives a snapshot its findings. `failing` are the informers that cannot get a watch going, and since when.
    pub fn review(&mut self, snapshot: &mut Snapshot, failing: &[(String, Duration)]) {
        let now = snapshot.now;
        self.note_stacks(snapshot);
        let mut all: Vec<Finding> = snapshot.informers.iter().flat_map(|one| self.of_listeners(one, now)).collect();
        all.extend(of_watches(failing, snapshot));
        for mut finding in findings::of_controllers(&self.board, &snapshot.controllers) {
            if let Some(haunt) = self.workers.get(&finding.subject).and_then(Sightings::haunt) {
                haunt.add_to(&mut finding);
            }
            all.push(finding);
        }
        if let Some(process) = &snapshot.process {
            all.extend(findings::of_process(process, &snapshot.informers, &snapshot.controllers));
        }
        self.board.review(now, all);
        self.board.post(snapshot);
    }

    fn note_stacks(&mut self, snapshot: &Snapshot) {
        let now = snapshot.now;
        for sightings in self.handlers.values_mut().chain(self.workers.values_mut()) {
            sightings.add(now, []);
        }
        for informer in &snapshot.informers {
            for listener in informer.go.iter().flat_map(|go| &go.listeners).filter(|one| one.stack.is_some()) {
                let sightings = self.handlers.entry((informer.name.clone(), listener.name.clone())).or_default();
                sightings.add(now, listener.stack.clone());
            }
        }
        for worker in snapshot.process.iter().flat_map(|process| &process.workers) {
            self.workers.entry(worker.controller.clone()).or_default().add(now, [worker.stack.clone()]);
        }
        self.handlers.retain(|_, sightings| !sightings.is_empty());
        self.workers.retain(|_, sightings| !sightings.is_empty());
    }

    fn of_listeners(&self, informer: &InformerSnapshot, now: Duration) -> Vec<Finding> {
        let haunt = |listener: &str| self.handlers.get(&(informer.name.clone(), listener.to_owned()))?.haunt();
        let mut found = findings::of_listeners(&self.board, informer, now);
        for listener in informer.listeners.iter().filter(|one| one.oldest >= Some(BACKLOGGED)) {
            let is_named = found.iter().any(|finding| finding.subject == listener.name);
            if !is_named && haunt(&listener.name).is_some_and(|haunt| haunt.calls_the_server()) {
                found.push(always_busy(informer, listener));
            }
        }
        for finding in &mut found {
            let haunt = haunt(&finding.subject);
            let place = haunt.as_ref().map(|haunt| format!(", and is {}", haunt.words())).unwrap_or_default();
            finding.message += &format!(" It listens to {}{place}.", informer.name);
            if let Some(haunt) = haunt {
                haunt.advise(finding);
            }
        }
        found
    }
}

/// A backlog that does not grow, such as a first list, is still a fault if each event costs a request.
fn always_busy(informer: &InformerSnapshot, listener: &ListenerStats) -> Finding {
    let message = format!("{} has been at work for seconds, with {} waiting.", listener.name, count(listener.backlog));
    let finding = Finding::new("handler-always-busy", Stage::Handler, &listener.name, message, "");
    Finding { resource: informer.name.clone(), ..finding }
}

/// One for each informer without a watch, and one for their common cause if no informer has one.
fn of_watches(failing: &[(String, Duration)], snapshot: &Snapshot) -> Vec<Finding> {
    let lengths = failing.iter().map(|(name, since)| (name, snapshot.now.saturating_sub(*since)));
    let lasting = lengths.filter(|(_, length)| *length >= FAILING);
    let mut found: Vec<Finding> = lasting.map(|(name, length)| watch_failing(name, length)).collect();
    if found.len() > 1 && found.len() == snapshot.informers.len() {
        let message = format!("None of the program's {} informers has a watch.", count(found.len()));
        let advice =
            format!("Check that the server is up, and that it accepts the program's credentials. {IN_THE_LOG}");
        found.push(Finding::new("watch-failing", Stage::Reflector, "the API server", message, &advice));
    }
    found
}

fn watch_failing(informer: &str, length: Duration) -> Finding {
    let message = format!("The reflector of {informer} has had no watch for at least {}.", time(length));
    let advice = format!("The cache is not current until this ends. {IN_THE_LOG}");
    Finding {
        resource: informer.to_owned(),
        ..Finding::new("watch-failing", Stage::Reflector, informer, message, &advice)
    }
}
