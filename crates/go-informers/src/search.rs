//! Finding the controller among the processes that a command has started.

use std::collections::BTreeMap;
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
    root: u32,
    /// By PID and executable.
    examined: BTreeMap<(u32, String), Examined>,
}

impl ControllerSearch {
    /// Among this process and its descendants.
    pub fn under(root: u32) -> Self {
        Self { root, examined: BTreeMap::new() }
    }

    /// The first process that runs an informer, with the survey that shows that.
    pub fn find(&mut self, date: SystemTime) -> Result<(Surveyor, Survey), ReadError> {
        let mut earlier = std::mem::take(&mut self.examined);
        for process in descendants(self.root) {
            let mut examined = match earlier.remove(&process) {
                None => examine(process.0, 1),
                Some(Examined::Unfit { tries, .. }) if tries < TRIES => examine(process.0, tries + 1),
                Some(known) => known,
            };
            if let Examined::Idle(mut surveyor) = examined {
                match surveyor.survey(date) {
                    Ok(survey) if !survey.informers.is_empty() || survey.unreadable > 0 => {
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
