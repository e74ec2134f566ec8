//! What a survey has seen of a program, and could not read. The rules that need it are listed as not judged there.

use std::collections::BTreeMap;

use kinformer_go_informers::survey::{Survey, UnreadPart};

use crate::inspect::api::words::{count, plural, some_of};

/// Each in a sentence.
#[derive(Default)]
pub(super) struct Gaps {
    pub informers: Vec<String>,
    pub workqueues: Vec<String>,
    pub keys: Vec<String>,
}

impl Gaps {
    pub fn of(survey: &Survey) -> Self {
        let mut gaps = Self::default();
        let mut by_store = BTreeMap::<&str, Vec<&str>>::new();
        survey.reflectors.iter().for_each(|one| by_store.entry(&one.store).or_default().push(&one.name));
        for (store, names) in by_store {
            let what = if store.ends_with(".watchCache") { "watch cache" } else { "store" };
            gaps.informers.push(format!(
                "A {what} of the type {store} is not read, behind {}: {}.",
                plural(names.len(), "reflector"),
                some_of(&names)
            ));
        }
        for (part, number) in &survey.unread_parts {
            let (list, words) = match part {
                UnreadPart::RetryWatcher => (
                    &mut gaps.informers,
                    format!("What the program stores from its {} is not read.", plural(*number, "RetryWatcher")),
                ),
                UnreadPart::PlainWatch => (
                    &mut gaps.informers,
                    format!("What the program stores from {} with no informer is not read.", plural(*number, "watch")),
                ),
                UnreadPart::SchedulingQueue => (
                    &mut gaps.workqueues,
                    "The scheduling queue, with the pods that wait for a node, is not read.".to_owned(),
                ),
                UnreadPart::OwnQueue => (
                    &mut gaps.workqueues,
                    format!(
                        "Queues that are not client-go's are not read; the stacks of {} show such code.",
                        plural(*number, "goroutine")
                    ),
                ),
            };
            list.push(words);
        }
        for informer in survey.informers.iter().filter(|informer| informer.more_listeners > 0) {
            let (shown, all) =
                (count(informer.listeners.len()), count(informer.listeners.len() + informer.more_listeners));
            gaps.informers.push(format!(
                "Of the {all} listeners of {}, the {shown} with the longest backlogs are read.",
                informer.name
            ));
        }
        let large = survey.workqueues.iter().filter(|queue| queue.changed_keys.is_none());
        let large: Vec<&str> = large.map(|queue| queue.name.as_str()).collect();
        gaps.keys
            .extend((!large.is_empty()).then(|| format!("There are too many keys to follow in {}.", some_of(&large))));
        gaps
    }
}
