//! Running the rules.

use super::board::Board;
use super::case::{Case, Differences, ProgramCase};
use super::catalogue::RULES;
use super::causes::arrange;
use super::handlers::advise;
use super::process_stopped;
use super::rule::Check;
use super::time_spent::steps_in_words;
use crate::controller::ControllerStats;
use crate::informer::ListenerStats;
use crate::inspect::api::{Finding, ProcessStats, Snapshot};
use crate::intake::ReflectorState;

fn checks() -> impl Iterator<Item = &'static Check> {
    RULES.iter().flat_map(|rule| rule.checks)
}

/// What the rules find about an informer and its listeners now.
pub(crate) fn of_informer(case: &Case<'_>) -> Vec<Finding> {
    // What went wrong with a watch no longer matters once it has been stopped.
    let is_running = case.informer.reflector.state != ReflectorState::Stopped;
    let mut found = Vec::new();
    for check in checks() {
        match check {
            Check::Listener(check) => {
                let of_one = |listener| check(case, listener).map(|finding| with_its_steps(case, listener, finding));
                found.extend(case.informer.listeners.iter().filter_map(of_one));
            }
            Check::Informer(check) | Check::Writes(check) if is_running => found.extend(check(case)),
            _ => {}
        }
    }
    found.into_iter().map(|finding| finding.in_type(&case.informer.name)).collect()
}

/// The same, by those rules alone that are about what is written to the server.
pub(crate) fn of_the_writes(case: &Case<'_>) -> Vec<Finding> {
    let found = checks().filter_map(|check| if let Check::Writes(check) = check { check(case) } else { None });
    found.map(|finding| finding.in_type(&case.informer.name)).collect()
}

pub(crate) fn of_differences(differences: &Differences) -> Vec<Finding> {
    checks()
        .flat_map(|check| if let Check::Comparison(check) = check { check(differences) } else { Vec::new() })
        .collect()
}

pub(crate) fn of_the_whole(board: &Board, snapshot: &Snapshot) -> Vec<Finding> {
    checks()
        .flat_map(|check| if let Check::Whole(check) = check { check(board, snapshot) } else { Vec::new() })
        .collect()
}

pub(crate) fn of_controllers(board: &Board, controllers: &[ControllerStats]) -> Vec<Finding> {
    let of_one = |controller: &ControllerStats, check: &Check| {
        let Check::Controller(test) = check else { return None };
        let finding = test(board, controller)?.in_type(controller.primary().unwrap_or_default());
        Some(Finding { controller: Some(controller.name.clone()), ..finding })
    };
    controllers.iter().flat_map(|controller| checks().filter_map(|check| of_one(controller, check))).collect()
}

/// What the rules find about a Go program as a whole.
pub(crate) fn of_program(case: &ProgramCase<'_>) -> Vec<Finding> {
    checks().flat_map(|check| if let Check::Program(check) = check { check(case) } else { Vec::new() }).collect()
}

/// In a process that does not run, everything looks stuck, so this is the only finding.
pub(crate) fn of_a_standstill(process: &ProcessStats) -> Option<Finding> {
    process_stopped::check(process)
}

/// Adds a board's findings to a snapshot that is otherwise complete, with each cause before what it explains.
pub(crate) fn post(board: &Board, snapshot: &mut Snapshot) {
    board.copy_to(snapshot);
    arrange(snapshot);
}

/// Where stacks are read, a handler's name is a function's, which does not say what it listens to.
fn with_its_steps(case: &Case<'_>, listener: &ListenerStats, mut finding: Finding) -> Finding {
    if let Some(profile) = &listener.profile {
        finding.message += &format!(" It listens to {}.{}", case.informer.name, steps_in_words(Some(profile)));
        advise(&mut finding, profile);
    }
    finding
}
