//! Finding the controller among the processes that a command has started, or that a container runs.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use kinformer_go_runtime::descendants;

use crate::error::{Candidate, ReadError};
use crate::survey::Survey;
use crate::surveyor::Surveyor;

/// A process that has only just begun may not look like a Go program yet.
const TRIES: usize = 3;

enum Examined {
    /// It has client-go, as `kubectl` has too.
    Idle(Box<Surveyor>),
    Unfit {
        tries: usize,
        why: ReadError,
    },
}

pub(crate) struct ControllerSearch {
    roots: Vec<u32>,
    /// Whether a root is still the process that it was. Its PID can go to a stranger.
    is_still_there: Box<dyn Fn(u32) -> bool + Send>,
    /// By PID and executable.
    examined: BTreeMap<(u32, String), Examined>,
}

impl ControllerSearch {
    /// Among these processes and their descendants.
    pub fn under(roots: Vec<u32>, is_still_there: impl Fn(u32) -> bool + Send + 'static) -> Self {
        Self { roots, is_still_there: Box::new(is_still_there), examined: BTreeMap::new() }
    }

    /// The first process that runs an informer, with the survey that shows that.
    pub fn find(&mut self, date: SystemTime) -> Result<(Surveyor, Survey), ReadError> {
        self.roots.retain(|root| (self.is_still_there)(*root));
        if self.roots.is_empty() {
            return Err(ReadError::NoSuchProcess);
        }
        let mut earlier = std::mem::take(&mut self.examined);
        let processes: BTreeSet<(u32, String)> = self.roots.iter().copied().flat_map(descendants).collect();
        for process in processes {
            let mut examined = match earlier.remove(&process) {
                None => examine(process.0, 1),
                Some(Examined::Unfit { tries, .. }) if tries < TRIES => examine(process.0, tries + 1),
                Some(known) => known,
            };
            if let Examined::Idle(mut surveyor) = examined {
                match surveyor.survey(date) {
                    Ok(survey)
                        if !survey.informers.is_empty() || !survey.reflectors.is_empty() || survey.unreadable > 0 =>
                    {
                        return Ok((*surveyor, survey));
                    }
                    _ => examined = Examined::Idle(surveyor),
                }
            }
            self.examined.insert(process, examined);
        }
        let candidate = |((pid, program), examined): (&(u32, String), &Examined)| {
            let refusal = if let Examined::Unfit { why, .. } = examined { Some(why.clone()) } else { None };
            Candidate { pid: *pid, program: program.clone(), refusal }
        };
        Err(ReadError::NotStarted(self.examined.iter().map(candidate).collect()))
    }
}

fn examine(pid: u32, tries: usize) -> Examined {
    Surveyor::open(pid).map_or_else(|why| Examined::Unfit { tries, why }, |surveyor| Examined::Idle(Box::new(surveyor)))
}
