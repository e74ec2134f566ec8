//! How the numbers of alike listeners and of alike informers change, to tell a leak from a large start.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::inspect::api::InformerSnapshot;
use crate::inspect::api::words::{count, time};
use crate::object::Scope;

/// A number has to have risen in each of three such steps in a row.
const STEPS: [Duration; 3] = [Duration::from_millis(2500), Duration::from_secs(10), Duration::from_secs(60)];
const LEAST_SIZE: usize = 10;
const LEAST_GROWTH: usize = 5;

/// A type, and what the alike things of that type have in common.
type Group = (String, String);
/// By group, its size from each time on.
type Sizes = BTreeMap<Group, VecDeque<(Duration, usize)>>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Populations {
    /// By informer and handler.
    #[serde(with = "as_pairs")]
    listeners: Sizes,
    /// By type, and by the function that has started them.
    #[serde(with = "as_pairs")]
    informers: Sizes,
}

/// A group that keeps growing.
pub(crate) struct Leak<'a> {
    pub resource: &'a str,
    /// Empty if it is unknown.
    pub function: &'a str,
    pub size: usize,
    pub added: usize,
    pub within: Duration,
}

impl Populations {
    pub fn count_listeners(&mut self, now: Duration, informer: &InformerSnapshot) {
        let mut sizes = BTreeMap::<&str, usize>::new();
        informer.listeners.iter().for_each(|listener| *sizes.entry(without_number(&listener.name)).or_default() += 1);
        // Those that are not listed are most likely more of the commonest.
        sizes.values_mut().max().into_iter().for_each(|size| *size += informer.more_listeners);
        let sizes = sizes.into_iter().map(|(name, size)| ((informer.name.clone(), name.to_owned()), size));
        note(&mut self.listeners, now, sizes.collect(), |group| group.0 == informer.name);
    }

    /// Informers of different namespaces are not alike.
    pub fn count_informers<'a>(
        &mut self,
        now: Duration,
        informers: impl Iterator<Item = (&'a Scope, Option<&'a str>)>,
    ) {
        let mut sizes = BTreeMap::<Group, usize>::new();
        for (scope, started_by) in informers {
            let namespace = scope.namespace.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
            *sizes
                .entry((scope.resource.plural.clone() + &namespace, started_by.unwrap_or_default().to_owned()))
                .or_default() += 1;
        }
        note(&mut self.informers, now, sizes, |_| true);
    }

    pub fn leaking_listeners(&self, now: Duration) -> impl Iterator<Item = Leak<'_>> {
        leaks(&self.listeners, now)
    }

    /// A sentence for each group that has grown in bursts, while it is too soon to tell whether that goes on.
    pub fn doubts(&self, now: Duration) -> Vec<String> {
        let long_enough = 3 * STEPS[1];
        let leaks: Vec<Leak<'_>> = self.leaking_listeners(now).collect();
        let doubt = |((resource, function), changes): (&Group, &VecDeque<(Duration, usize)>)| {
            let ((since, first), (_, size)) = (changes.front()?, changes.back()?);
            let has_grown = *size >= LEAST_SIZE.max(first + LEAST_GROWTH) && now < *since + long_enough;
            let is_named = leaks.iter().any(|leak| (leak.resource, leak.function) == (resource, function));
            (has_grown && !is_named).then(|| {
                format!(
                    "The listeners of {resource} that call {function} have gone from {} to {}. Watch for {} to tell a leak from a start.",
                    count(*first), count(*size), time(long_enough + STEPS[1])
                )
            })
        };
        self.listeners.iter().filter_map(doubt).collect()
    }

    pub fn leaking_informers(&self, now: Duration) -> impl Iterator<Item = Leak<'_>> {
        leaks(&self.informers, now)
    }
}

/// In JSON, the key of a map has to be a string, which a group is not.
mod as_pairs {
    use super::*;

    pub fn serialize<S: serde::Serializer>(sizes: &Sizes, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(sizes)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Sizes, D::Error> {
        Vec::deserialize(deserializer).map(Sizes::from_iter)
    }
}

/// A listener's name, without what only makes it unique: `audit #2` and `audit-2` are alike.
pub fn without_number(name: &str) -> &str {
    let stem = name.trim_end_matches(|character: char| character.is_ascii_digit());
    [" #", "-"].iter().find_map(|mark| stem.strip_suffix(mark)).filter(|_| stem.len() < name.len()).unwrap_or(name)
}

/// `sizes` has every group for which `is_counted` holds.
fn note(all: &mut Sizes, now: Duration, mut sizes: BTreeMap<Group, usize>, is_counted: impl Fn(&Group) -> bool) {
    let longest = 3 * STEPS[STEPS.len() - 1];
    sizes.retain(|_, size| *size > 1);
    all.retain(|group, changes| {
        let is_recent = changes.back().is_some_and(|(at, _)| now < *at + longest);
        if is_counted(group) { sizes.contains_key(group) } else { is_recent }
    });
    for (group, size) in sizes {
        let changes = all.entry(group).or_default();
        changes.extend(changes.back().is_none_or(|(_, last)| *last != size).then_some((now, size)));
        while changes.get(1).is_some_and(|(at, _)| *at + longest <= now) {
            changes.pop_front();
        }
    }
}

fn leaks(all: &Sizes, now: Duration) -> impl Iterator<Item = Leak<'_>> {
    all.iter().filter_map(move |((resource, function), changes)| {
        let size_before = |ago: Duration| changes.iter().rfind(|(at, _)| *at + ago <= now).map(|(_, size)| *size);
        let size = size_before(Duration::ZERO).filter(|size| *size >= LEAST_SIZE)?;
        STEPS.into_iter().find_map(|step| {
            let rises = (0..3).all(|third| size_before(step * third) > size_before(step * (third + 1)));
            let added = size.saturating_sub(size_before(3 * step)?);
            (rises && added >= LEAST_GROWTH).then_some(Leak { resource, function, size, added, within: 3 * step })
        })
    })
}
