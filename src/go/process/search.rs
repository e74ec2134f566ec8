//! Finding the controller among the processes that a command has started.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use crate::go::informers::{self, Survey};
use crate::go::runtime::descendants;
use crate::inspect::api::InspectErrorKind::Forbidden;

/// A process that has only just begun may not look like a Go program yet.
const TRIES: usize = 3;

/// The process that is to be read.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Whom {
    Exactly(u32),
    /// The first one that runs an informer, of this process and its descendants.
    Under(u32),
}

enum Candidate {
    /// It has client-go, as `kubectl` has too.
    Idle(Box<Survey>),
    Unfit {
        tries: usize,
        why: String,
    },
}

/// The processes that have been looked at, by PID and executable.
#[derive(Default)]
pub(super) struct Search(HashMap<(u32, String), Candidate>);

impl Search {
    pub fn try_under(&mut self, root: u32, now: Duration, date: SystemTime) -> Option<Survey> {
        let mut earlier = std::mem::take(&mut self.0);
        for process in descendants(root) {
            let mut candidate = match earlier.remove(&process) {
                None => examine(process.0, 1),
                Some(Candidate::Unfit { tries, .. }) if tries < TRIES => examine(process.0, tries + 1),
                Some(known) => known,
            };
            if let Candidate::Idle(mut survey) = candidate {
                if survey.look(now, date).is_some_and(|seen| !seen.informers.is_empty() || !seen.notes.is_empty()) {
                    return Some(*survey);
                }
                candidate = Candidate::Idle(survey);
            }
            self.0.insert(process, candidate);
        }
        None
    }

    /// How it stands, in a sentence or two.
    pub fn progress(&self) -> String {
        let verdict = |((_, name), candidate): (&(u32, String), &Candidate)| match candidate {
            Candidate::Idle(_) => format!("{name} has started none so far"),
            Candidate::Unfit { why, .. } => why.clone(),
        };
        let mut verdicts: Vec<String> = self.0.iter().map(verdict).collect();
        verdicts.sort();
        verdicts.dedup();
        format!("Waiting for the command to run an informer: {}.", verdicts.join("; "))
    }
}

fn examine(pid: u32, tries: usize) -> Candidate {
    match informers::open(pid).and_then(Survey::new) {
        Ok(survey) => Candidate::Idle(Box::new(survey)),
        Err(error) if error.kind() == Forbidden => Candidate::Unfit { tries, why: format!("{pid} may not be read") },
        // The advice after the first sentence is for somebody who gave a PID.
        Err(error) => Candidate::Unfit { tries, why: error.to_string().split(". ").take(1).collect() },
    }
}
