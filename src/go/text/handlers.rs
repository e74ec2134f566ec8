//! From successive goroutine profiles to how busy each handler is.

use std::collections::{BTreeMap, VecDeque};

use super::goroutines::{Busy, Profile};
use crate::go::stacks::Wait;
use crate::inspect::api::words::plural;
use crate::inspect::api::{Finding, GoHandler, ProcessStats, Stage};

/// About half a minute.
const KEPT: usize = 120;
/// About three seconds.
const SUSTAINED: usize = 12;

/// The last profiles, the newest first.
#[derive(Default)]
pub(super) struct Handlers(VecDeque<Profile>);

impl Handlers {
    pub fn take(&mut self, mut profile: Profile) {
        profile.busy.truncate(200);
        self.0.truncate(KEPT - 1);
        self.0.push_front(profile);
    }

    /// For each function, its sightings in the last profiles, the newest first and at most one in each.
    fn sightings(&self, profiles: usize) -> BTreeMap<&str, Vec<&Busy>> {
        let mut all = BTreeMap::<&str, Vec<&Busy>>::new();
        for profile in self.0.iter().take(profiles) {
            let once: BTreeMap<&str, &Busy> = profile.busy.iter().map(|busy| (busy.function.as_str(), busy)).collect();
            once.into_iter().for_each(|(function, busy)| all.entry(function).or_default().push(busy));
        }
        all
    }

    pub fn describe(&self, process: &mut ProcessStats) {
        let mut all: Vec<_> = self.sightings(KEPT).into_values().collect();
        all.sort_by_key(|seen| std::cmp::Reverse(seen.len()));
        process.listeners = self.0.front().map(|profile| profile.listeners);
        process.samples = self.0.len();
        let handler = |seen: Vec<&Busy>| GoHandler {
            function: seen[0].function.clone(),
            busy: (self.0.len() > 1).then(|| seen.len() as f64 / self.0.len() as f64),
            waits_on: seen[0].waits_on.map(|wait| wait.label().to_owned()),
            stack: seen[0].stack.clone(),
        };
        process.handlers = all.into_iter().map(handler).collect();
    }

    pub fn findings(&self, saved: bool) -> Vec<Finding> {
        let finding = |(function, seen): (&str, Vec<&Busy>)| {
            let last = seen[0];
            let name = function.rsplit('/').next().unwrap_or(function);
            let is_held = last.waits_on.is_some_and(Wait::may_deadlock);
            let on = last
                .waits_on
                .map(|wait| format!(" waiting on {}", wait.label()))
                .unwrap_or_else(|| " running".to_owned());
            let (id, message) = match last.minutes {
                Some(minutes) => ("handler-blocked", format!("{name} had been{on} for {}.", plural(minutes, "minute"))),
                None if saved && is_held => (
                    "handler-blocked",
                    format!("{name} was{on} when the dump was taken. One dump cannot say for how long."),
                ),
                None if self.0.len() < SUSTAINED || seen.len() < SUSTAINED - 1 => return None,
                None if is_held && seen.iter().all(|one| *one == last) => (
                    "handler-blocked",
                    format!("{name} is{on}, at the same line in each of the last {} samples.", seen.len()),
                ),
                None => (
                    "handler-always-busy",
                    format!("{name} was at work in {} of the last {SUSTAINED} samples, last{on}.", seen.len()),
                ),
            };
            let advice = "Meanwhile its backlog grows without limit, and Go does not show by how much. Let the handler only put a key on a workqueue.";
            Some(Finding::new(id, Stage::Handler, function, message, advice))
        };
        self.sightings(SUSTAINED).into_iter().filter_map(finding).collect()
    }
}
