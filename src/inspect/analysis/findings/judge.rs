//! Running the rules.

use super::board::Board;
use super::case::{Case, Lag, ProgramCase};
use super::catalogue::RULES;
use super::causes::arrange;
use super::handlers::advise;
use super::rule::Check;
use crate::controller::ControllerStats;
use crate::inspect::analysis::stack_samples::MostSampledFrame;
use crate::inspect::api::{Finding, Snapshot};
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
                let all = case.informer.listeners.iter().filter_map(|listener| check(case, listener));
                found.extend(all.map(|finding| with_its_place(case, finding)));
            }
            Check::Informer(check) | Check::Writes(check) if is_running => found.extend(check(case)),
            _ => {}
        }
    }
    found.into_iter().map(|finding| about(&case.informer.name, finding)).collect()
}

/// The same, by those rules alone that are about what is written to the server.
pub(crate) fn of_the_writes(case: &Case<'_>) -> Vec<Finding> {
    let found = checks().filter_map(|check| if let Check::Writes(check) = check { check(case) } else { None });
    found.map(|finding| about(&case.informer.name, finding)).collect()
}

pub(crate) fn of_lag(informer: &str, lag: &Lag) -> Vec<Finding> {
    let found =
        checks().filter_map(|check| if let Check::Lag(check) = check { Some(check(informer, lag)) } else { None });
    found.map(|finding| about(informer, finding)).collect()
}

/// `workers_of` says where most of a controller's workers have been.
pub(crate) fn of_controllers<'a>(
    board: &Board,
    controllers: &[ControllerStats],
    workers_of: impl Fn(&str) -> Option<MostSampledFrame<'a>>,
) -> Vec<Finding> {
    let of_one = |controller: &ControllerStats, check: &Check| {
        let (Check::Controller(test) | Check::Workers(test)) = check else { return None };
        let mut finding = about(controller.primary().unwrap_or_default(), test(board, controller)?);
        if let (Check::Workers(_), Some(place)) = (check, workers_of(&controller.name)) {
            finding.message += &format!(" Its workers are {}.", place.words());
        }
        Some(Finding { controller: Some(controller.name.clone()), ..finding })
    };
    controllers.iter().flat_map(|controller| checks().filter_map(|check| of_one(controller, check))).collect()
}

/// What the rules find about a Go program as a whole.
pub(crate) fn of_program(case: &ProgramCase<'_>) -> Vec<Finding> {
    checks().flat_map(|check| if let Check::Program(check) = check { check(case) } else { Vec::new() }).collect()
}

/// Adds a board's findings to a snapshot that is otherwise complete, with each cause before what it explains.
pub(crate) fn post(board: &Board, snapshot: &mut Snapshot) {
    board.copy_to(snapshot);
    arrange(snapshot);
}

fn about(informer: &str, finding: Finding) -> Finding {
    Finding { resource: informer.to_owned(), ..finding }
}

/// Where stacks are read, a handler's name is a function's, which does not say what it listens to.
fn with_its_place(case: &Case<'_>, mut finding: Finding) -> Finding {
    if case.stacks.is_some() {
        let place = case.place_of(&finding.subject);
        let words = place.as_ref().map(|place| format!(", and is {}", place.words())).unwrap_or_default();
        finding.message += &format!(" It listens to {}{words}.", case.informer.name);
        advise(&mut finding, place);
    }
    finding
}
