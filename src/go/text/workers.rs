//! The workers in samples of goroutines. A stack does not name its controller, so that is inferred where it can be.

use std::collections::BTreeMap;

use super::handlers::SUSTAINED;
use super::profile::{Busy, Profile};
use crate::controller::ControllerStats;
use crate::go::sightings::Haunt;
use crate::go::stacks::short;
use crate::inspect::analysis::findings::STUCK_RECONCILE_ADVICE;
use crate::inspect::api::words::plural;
use crate::inspect::api::{Finding, GoWorker, Stage};

const MOST_SHOWN: usize = 200;

/// The busy workers of some samples, by the user's outermost function.
pub(super) struct Workers<'a>(BTreeMap<&'a str, Reconciler<'a>>);

#[derive(Default)]
struct Reconciler<'a> {
    controller: Option<&'a str>,
    /// Each with the age of its sample, the newest first.
    seen: Vec<(usize, &'a Busy)>,
}

impl<'a> Workers<'a> {
    /// `profiles` are the newest first.
    pub fn of(profiles: &'a [Profile], controllers: &'a [ControllerStats], saved: bool) -> Self {
        let mut all = BTreeMap::<&str, Reconciler<'_>>::new();
        for (age, profile) in profiles.iter().enumerate().take(if saved { usize::MAX } else { SUSTAINED }) {
            for busy in &profile.workers {
                all.entry(&busy.function).or_default().seen.push((age, busy));
            }
        }
        let is_at_work = |one: &&ControllerStats| one.in_work.map_or(one.longest.is_some(), |keys| keys > 0);
        let at_work: Vec<&str> = controllers.iter().filter(is_at_work).map(|one| one.name.as_str()).collect();
        let is_alone = all.len() == 1;
        for (function, reconciler) in all.iter_mut().take(MOST_SHOWN) {
            reconciler.controller = match at_work[..] {
                [only] if is_alone || controllers.len() == 1 => Some(only),
                _ => named_in(function, &at_work),
            };
        }
        Self(all)
    }

    /// Those of the newest sample.
    pub fn describe(&self) -> Vec<GoWorker> {
        let of_one = |reconciler: &Reconciler<'a>| {
            let newest = reconciler.seen.iter().filter(|(age, _)| *age == 0);
            let stacks = newest.flat_map(|(_, busy)| std::iter::repeat_n(&busy.stack, busy.count));
            let controller = reconciler.controller.unwrap_or_default();
            stacks
                .take(MOST_SHOWN)
                .map(|stack| GoWorker { controller: controller.to_owned(), stack: stack.clone() })
                .collect::<Vec<_>>()
        };
        self.0.values().flat_map(of_one).take(MOST_SHOWN).collect()
    }

    /// Says where the workers are in the findings of the metrics, and adds the reconciles that a dump shows as stuck.
    pub fn complete(&self, findings: &mut Vec<Finding>) {
        for finding in findings.iter_mut().filter(|finding| finding.controller.is_some()) {
            let own = self.0.values().filter(|one| one.controller == finding.controller.as_deref());
            if let Some(haunt) = Haunt::among(own.flat_map(|one| &one.seen).map(|(_, busy)| &busy.stack)) {
                haunt.add_to(finding);
            }
        }
        for (function, reconciler) in &self.0 {
            let is_named = |one: &Finding| {
                one.id == "reconcile-stuck"
                    && one.controller.is_some()
                    && one.controller.as_deref() == reconciler.controller
            };
            if reconciler.controller.is_none() || !findings.iter().any(is_named) {
                findings.extend(reconciler.stuck(function));
            }
        }
    }
}

impl Reconciler<'_> {
    fn stuck(&self, function: &str) -> Option<Finding> {
        let (age, _) = self.seen.iter().find(|(_, busy)| busy.minutes.is_some())?;
        let stuck =
            || self.seen.iter().filter(|(other, busy)| other == age && busy.minutes.is_some()).map(|(_, busy)| *busy);
        let longest = stuck().max_by_key(|busy| busy.minutes)?;
        let place = Haunt::among([&longest.stack].into_iter()).map(|haunt| format!(" It was {}.", haunt.words()));
        let message = format!(
            "{} had held {} for up to {}{}.{}",
            short(function),
            plural(stuck().count(), "worker"),
            plural(longest.minutes?, "minute"),
            if *age > 0 { ", in a sample before the last" } else { "" },
            place.unwrap_or_default()
        );
        let finding = Finding::new("reconcile-stuck", Stage::Reconciler, function, message, STUCK_RECONCILE_ADVICE);
        Some(Finding { controller: self.controller.map(str::to_owned), ..finding })
    }
}

/// The controller with the longest name that is in the function's, as `shop` is in `(*ShopReconciler).Reconcile`.
fn named_in<'a>(function: &str, controllers: &[&'a str]) -> Option<&'a str> {
    let letters = |name: &str| name.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_lowercase();
    let function = letters(short(function));
    let is_in_it = |name: &&str| name.len() > 2 && function.contains(letters(name).trim_end_matches("controller"));
    controllers.iter().copied().filter(is_in_it).max_by_key(|name| name.len())
}
