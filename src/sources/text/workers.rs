//! The workers in samples of goroutines. A stack does not name its controller, so that is inferred where it can be.

use std::collections::BTreeMap;
use std::sync::Arc;

use kinformer_go_informers::names::short;

use super::profile::Profile;
use crate::controller::ControllerStats;
use crate::inspect::analysis::profiles::{Busy, ProfiledWorkers, time_profile};
use crate::inspect::api::{GoHandler, GoWorker};
use crate::support::time_profile::TimeProfile;

const MOST_SHOWN: usize = 200;

/// The busy workers, by the user's outermost function. `profiles` are the newest first.
pub(super) fn by_function<'a>(
    profiles: &'a [Profile],
    controllers: &'a [ControllerStats],
) -> BTreeMap<&'a str, ProfiledWorkers<'a>> {
    let mut all = BTreeMap::<&str, ProfiledWorkers<'_>>::new();
    for (age, profile) in profiles.iter().enumerate() {
        for busy in &profile.workers {
            all.entry(&busy.function).or_default().seen.push((age, busy));
        }
    }
    let is_at_work = |one: &&ControllerStats| one.in_work.map_or(one.longest.is_some(), |keys| keys > 0);
    let at_work: Vec<&str> = controllers.iter().filter(is_at_work).map(|one| one.name.as_str()).collect();
    let is_alone = all.len() == 1;
    for (function, workers) in all.iter_mut().take(MOST_SHOWN) {
        workers.controller = match at_work[..] {
            [only] if is_alone || controllers.len() == 1 => Some(only),
            _ => named_in(function, &at_work),
        };
    }
    all
}

/// Those of the newest sample.
pub(super) fn describe(all: &BTreeMap<&str, ProfiledWorkers<'_>>) -> Vec<GoWorker> {
    let of_each = all.values().flat_map(|workers| {
        let newest = workers.seen.iter().filter(|(age, _)| *age == 0);
        let stacks = newest.flat_map(|(_, busy)| std::iter::repeat_n(&busy.stack, busy.count));
        stacks.map(|stack| GoWorker { controller: workers.controller.map(str::to_owned), stack: stack.clone() })
    });
    of_each.take(MOST_SHOWN).collect()
}

/// The profile of each controller's workers, by its name, and the workers of no known controller.
pub(super) fn share_out(
    all: &BTreeMap<&str, ProfiledWorkers<'_>>,
    samples: usize,
) -> (BTreeMap<String, TimeProfile>, Vec<GoHandler>) {
    let mut by_controller = BTreeMap::<&str, Vec<&Busy>>::new();
    let mut others = Vec::new();
    for (function, workers) in all.iter().take(MOST_SHOWN) {
        let seen = workers.seen.iter().map(|(_, busy)| *busy);
        match workers.controller {
            Some(name) => by_controller.entry(name).or_default().extend(seen),
            None => others.push(GoHandler {
                function: (*function).to_owned(),
                stack: workers.seen.first().map(|(_, busy)| busy.stack.clone()),
                profile: Some(Arc::new(time_profile(seen, samples, None))),
                ..GoHandler::default()
            }),
        }
    }
    let profile = |(name, seen): (&str, Vec<&Busy>)| (name.to_owned(), time_profile(seen.into_iter(), samples, None));
    (by_controller.into_iter().map(profile).collect(), others)
}

/// The controller with the longest name that is in the function's, as `shop` is in `(*ShopReconciler).Reconcile`.
fn named_in<'a>(function: &str, controllers: &[&'a str]) -> Option<&'a str> {
    let letters = |name: &str| name.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_lowercase();
    let function = letters(short(function));
    let is_in_it = |name: &&str| name.len() > 2 && function.contains(letters(name).trim_end_matches("controller"));
    controllers.iter().copied().filter(is_in_it).max_by_key(|name| name.len())
}
