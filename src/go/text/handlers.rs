//! From successive samples of goroutines to how busy each handler is.

use std::collections::BTreeMap;

use super::profile::{Busy, Profile};
use crate::go::sightings::Haunt;
use crate::go::stacks::short;
use crate::inspect::api::words::plural;
use crate::inspect::api::{Finding, GoHandler, Stage, Wait};

/// About three seconds of a running program.
pub(super) const SUSTAINED: usize = 12;
/// A closure that nearly always only passes the event on is named after the function that it passes it to.
const NEARLY_ALWAYS: f64 = 0.9;

const ADVICE: &str = "Meanwhile its backlog grows without limit. Let the handler only put a key on a workqueue.";

/// A handler's goroutines in each sample in which it was at work, by the sample's age: 0 is the newest.
type Sightings<'a> = BTreeMap<usize, Vec<&'a Busy>>;

/// By the handler's name. `profiles` are the newest first.
fn sightings(profiles: &[Profile]) -> BTreeMap<&str, Sightings<'_>> {
    let group = |name: &dyn for<'a> Fn(&'a Busy) -> (&'a str, Option<&'a str>)| {
        let mut all = BTreeMap::<(&str, Option<&str>), Sightings<'_>>::new();
        for (age, profile) in profiles.iter().enumerate() {
            for busy in &profile.handlers {
                all.entry(name(busy)).or_default().entry(age).or_default().push(busy);
            }
        }
        all
    };
    let outer = group(&|busy| (&busy.function, None));
    let mut all = BTreeMap::<&str, Sightings<'_>>::new();
    for ((function, called), seen) in group(&|busy| (&busy.function, busy.called.as_deref())) {
        let is_passed_on = seen.len() as f64 >= NEARLY_ALWAYS * outer[&(function, None)].len() as f64;
        let named = all.entry(called.filter(|_| is_passed_on).unwrap_or(function)).or_default();
        for (age, busy) in seen {
            named.entry(age).or_default().extend(busy);
        }
    }
    all
}

/// Of the goroutines in the newest sample, the one that has waited longest.
fn last<'a>(seen: &Sightings<'a>) -> Option<&'a Busy> {
    seen.values().next()?.iter().copied().max_by_key(|busy| busy.minutes)
}

/// The busiest first.
pub(super) fn describe(profiles: &[Profile]) -> Vec<GoHandler> {
    let mut all: Vec<_> = sightings(profiles).into_iter().collect();
    all.sort_by_key(|(_, seen)| std::cmp::Reverse(seen.len()));
    let handler = |(function, seen): (&str, Sightings<'_>)| {
        let stack = &last(&seen)?.stack;
        Some(GoHandler {
            function: function.to_owned(),
            busy: (profiles.len() > 1).then(|| seen.len() as f64 / profiles.len() as f64),
            waits_on: stack.waits_on.clone(),
            stack: stack.frames.clone(),
            backlog: None,
        })
    };
    all.into_iter().filter_map(handler).collect()
}

pub(super) fn findings(profiles: &[Profile], saved: bool) -> Vec<Finding> {
    let judged = if saved { profiles } else { &profiles[..profiles.len().min(SUSTAINED)] };
    let finding = |(function, seen): (&str, Sightings<'_>)| {
        let blocked = if saved { blocked_in_a_dump(function, &seen, judged.len()) } else { None };
        let (id, mut message) = blocked.or_else(|| busy_throughout(function, &seen, judged.len(), saved))?;
        let haunt = Haunt::among(seen.values().flatten().map(|busy| &busy.stack));
        message
            .extend(haunt.as_ref().map(|haunt| format!(" It {} {}.", if saved { "was" } else { "is" }, haunt.words())));
        if last(&seen)?.holds_the_queue {
            message += " Its informer is not shared, so it holds up the delta queue and the cache too.";
        }
        let mut finding = Finding::new(id, Stage::Handler, function, message, ADVICE);
        if let Some(haunt) = haunt {
            haunt.advise(&mut finding);
        }
        Some(finding)
    };
    sightings(judged).into_iter().filter_map(finding).collect()
}

fn is_held(busy: &Busy) -> bool {
    busy.stack.wait().is_some_and(Wait::may_deadlock)
}

fn blocked_in_a_dump(function: &str, seen: &Sightings<'_>, samples: usize) -> Option<(&'static str, String)> {
    let is_blocked = |busy: &&&Busy| busy.minutes.is_some() || is_held(busy);
    let longest = |all: &Vec<&Busy>| all.iter().filter_map(|busy| busy.minutes).max();
    // A lock that is free again in a later sample was only busy.
    let counts = |(age, all): &(&usize, &Vec<&Busy>)| {
        longest(all).is_some() || (**age == 0 && all.iter().any(|busy| is_held(busy)))
    };
    let (age, all) = seen.iter().find(counts)?;
    let goroutines = all.iter().filter(is_blocked).fold(0, |sum: usize, busy| sum.saturating_add(busy.count));
    let name = short(function);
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
    Some(("handler-blocked", message))
}

fn busy_throughout(
    function: &str,
    seen: &Sightings<'_>,
    samples: usize,
    saved: bool,
) -> Option<(&'static str, String)> {
    let last = last(seen)?;
    // A request is so slow beside a handler's proper work that one sight of it is telling.
    let least = if !saved {
        SUSTAINED
    } else if last.stack.api_call.is_some() {
        1
    } else {
        3
    };
    if samples < least || seen.len() < samples - samples / SUSTAINED {
        return None;
    }
    let name = short(function);
    Some(if is_held(last) && seen.values().all(|all| all.iter().any(|busy| busy.stack == last.stack)) {
        ("handler-blocked", format!("{name} is at the same line in each of the last {} samples.", seen.len()))
    } else {
        (
            "handler-always-busy",
            format!("{name} was at work in {} of the last {}.", seen.len(), plural(samples, "sample")),
        )
    })
}
