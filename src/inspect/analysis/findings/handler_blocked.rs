//! `handler-blocked`: goroutine profiles or dumps show a handler that waits on a lock or a channel.

use super::case::ProgramCase;
use super::handlers::{OF_A_SLOW_HANDLER, in_profiles};
use super::rule::{Check, FOR_RATES, Rule};
use crate::inspect::analysis::profiles::{Busy, ProfiledHandler, Profiles};
use crate::inspect::api::words::{self, plural};
use crate::inspect::api::{Capability, Finding};

const ID: &str = "handler-blocked";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "A handler waits at one line in 11 of 12 goroutine profiles, or in a saved dump",
    needs: &[Capability::Stacks],
    needs_time: FOR_RATES,
    explains: OF_A_SLOW_HANDLER,
    lesson: Some("slow-handler"),
    rank: super::reconcile_stuck::rank,
    checks: &[Check::Program(check)],
};

fn check(case: &ProgramCase<'_>) -> Vec<Finding> {
    in_profiles(ID, case.profiles, |function, handler| message(function, handler, case.profiles))
}

/// What is to be said, if the handler is blocked.
pub(super) fn message(function: &str, handler: &ProfiledHandler<'_>, profiles: &Profiles<'_>) -> Option<String> {
    let in_a_dump = profiles.is_saved.then(|| blocked_in_a_dump(function, handler, profiles.samples)).flatten();
    in_a_dump.or_else(|| {
        let last = handler.last().filter(|last| last.is_held() && handler.is_always_busy(profiles))?;
        let never_moves = handler.0.values().all(|all| all.iter().any(|busy| busy.stack == last.stack));
        let name = words::function(function);
        never_moves.then(|| format!("{name} is at the same line in each of the last {} samples.", handler.0.len()))
    })
}

fn blocked_in_a_dump(function: &str, handler: &ProfiledHandler<'_>, samples: usize) -> Option<String> {
    let seen = &handler.0;
    let is_blocked = |busy: &&&Busy| busy.minutes.is_some() || busy.is_held();
    let longest = |all: &Vec<&Busy>| all.iter().filter_map(|busy| busy.minutes).max();
    // A lock that is free again in a later sample was only busy.
    let counts = |(age, all): &(&usize, &Vec<&Busy>)| {
        longest(all).is_some() || (**age == 0 && all.iter().any(|busy| busy.is_held()))
    };
    let (age, all) = seen.iter().find(counts)?;
    let goroutines = all.iter().filter(is_blocked).fold(0, |sum: usize, busy| sum.saturating_add(busy.count));
    let name = words::function(function);
    let who = if goroutines > 1 { format!("{name}, in {goroutines} listeners,") } else { name.to_owned() };
    let mut message = match longest(all) {
        Some(minutes) if goroutines > 1 => {
            format!("{who} had been blocked, the longest for {}.", plural(minutes, "minute"))
        }
        Some(minutes) => format!("{who} had been blocked for {}.", plural(minutes, "minute")),
        None if seen.len() > 1 => {
            format!("{who} was blocked in the last sample, and at work in {} of {samples}.", seen.len())
        }
        None => format!("{who} was blocked when the dump was taken. One dump cannot say for how long."),
    };
    if *age > 0 {
        message += &format!(" That is in sample {} of {samples}, and not in the last.", samples - age);
    }
    Some(message)
}
