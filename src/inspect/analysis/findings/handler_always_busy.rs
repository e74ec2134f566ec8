//! `handler-always-busy`: a Go handler never rests.

use std::time::Duration;

use super::case::{Case, ProgramCase};
use super::handlers::{OF_A_SLOW_HANDLER, in_profiles};
use super::rule::{Check, FOR_RATES, Rule};
use super::time_spent::calls_the_server;
use super::{handler_blocked, handler_stuck, listener_falling_behind};
use crate::informer::ListenerStats;
use crate::inspect::api::words::{self, count, plural};
use crate::inspect::api::{Capability, Finding, Stage};

const ID: &str = "handler-always-busy";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "A handler is busy in 11 of 12 goroutine profiles. Or it calls the API server, and an event has \
        waited 4 s",
    needs: &[Capability::Stacks],
    needs_time: FOR_RATES,
    explains: OF_A_SLOW_HANDLER,
    lesson: Some("slow-handler"),
    checks: &[Check::Listener(check_backlog), Check::Program(check_profiles)],
    ..Rule::PLAIN
};

/// For how long a handler that calls the server has to have had a backlog.
const BACKLOGGED: Duration = Duration::from_secs(4);

/// A backlog that does not grow, such as a first list, is still a fault if each event costs a request.
fn check_backlog(case: &Case<'_>, listener: &ListenerStats) -> Option<Finding> {
    listener.profile.as_ref().filter(|profile| listener.oldest >= Some(BACKLOGGED) && calls_the_server(profile))?;
    let other = handler_stuck::check(case, listener).or_else(|| listener_falling_behind::check(case, listener));
    let message = format!("{} has been at work for seconds, with {} waiting.", listener.name, count(listener.backlog));
    other.is_none().then(|| Finding::new(ID, Stage::Handler, &listener.name, message, ""))
}

fn check_profiles(case: &ProgramCase<'_>) -> Vec<Finding> {
    let profiles = case.profiles;
    in_profiles(ID, profiles, |function, handler| {
        let holds = handler.is_always_busy(profiles) && handler_blocked::message(function, handler, profiles).is_none();
        let samples = plural(profiles.samples, "sample");
        holds
            .then(|| format!("{} was at work in {} of the last {samples}.", words::function(function), handler.0.len()))
    })
}
