//! What a report has under a finding: where the time goes, the keys that it names, and whole stacks.

use itertools::Itertools;
use kinformer::inspect::{Document, Finding, GoStack, Snapshot, TimeProfile};

use super::markdown::{self, text};
use super::{Report, tables};

const MOST_STEPS: usize = 5;
const MOST_KEYS: usize = 5;
const MOST_STACKS: usize = 8;

impl Report<'_> {
    pub(super) async fn details(&mut self, finding: &Finding) {
        if let Some(profile) = profile_behind(finding, self.snapshot) {
            self.captioned("Where its time goes:", &tables::steps(profile, MOST_STEPS));
        }
        for (controller, key) in keys_named_by(finding, self.snapshot).into_iter().take(MOST_KEYS) {
            let story = Document::Key { controller: controller.to_owned(), key: key.to_owned() };
            let story = self.session.shown().document(finding.resource.clone(), story).await;
            if let Some(story) = story.ok().filter(|_| !self.may_hold_secret_values(&finding.resource)) {
                self.add(format!("The key {}:", text(key)));
                self.add(markdown::block(&story.lines().map(str::to_owned).collect::<Vec<_>>()));
            }
        }
        let stacks = stacks_behind(finding, self.snapshot).into_iter();
        let stacks = stacks.map(|(who, stack)| (who, stack.frames.iter().map(ToString::to_string).collect_vec()));
        for (who, frames) in
            stacks.filter(|(_, frames)| !frames.is_empty()).unique_by(|(_, frames)| frames.clone()).take(MOST_STACKS)
        {
            self.add(format!("{who}:"));
            self.add(markdown::block(&frames));
        }
    }
}

fn profile_behind<'a>(finding: &Finding, snapshot: &'a Snapshot) -> Option<&'a TimeProfile> {
    let informer = snapshot.informer(&finding.resource);
    let controller = snapshot.controllers.iter().find(|one| Some(&one.name) == finding.controller.as_ref());
    let of_a_listener = informer.and_then(|one| one.listener(&finding.subject)).map(|one| &one.profile);
    let of_the_informer = informer.filter(|_| finding.id.starts_with("slow-")).map(|one| &one.profile);
    of_a_listener.or(controller.map(|one| &one.profile)).or(of_the_informer)?.as_deref()
}

/// Each with its controller.
fn keys_named_by<'a>(finding: &'a Finding, snapshot: &'a Snapshot) -> Vec<(&'a str, &'a str)> {
    let Some(controller) = snapshot.controllers.iter().find(|one| Some(&one.name) == finding.controller.as_ref())
    else {
        return Vec::new();
    };
    let in_work = controller.longest.iter().filter_map(|longest| longest.key.as_deref());
    let known: Vec<&str> = in_work.chain(controller.failing_keys.iter().map(|one| one.key.as_str())).collect();
    // A function's name can have a slash too, but then also a dot after it.
    let is_a_key = |word: &&str| {
        known.contains(word)
            || word.split_once('/').is_some_and(|(namespace, name)| {
                [namespace, name]
                    .iter()
                    .all(|part| part.starts_with(char::is_alphanumeric) && !part.contains(['/', '.']) && part.len() > 1)
            })
    };
    let mut keys = Vec::new();
    for key in finding.words().filter(is_a_key).filter(|word| *word != controller.name) {
        keys.extend((!keys.contains(&(controller.name.as_str(), key))).then_some((controller.name.as_str(), key)));
    }
    keys
}

/// Each with whose it is, in Markdown.
fn stacks_behind<'a>(finding: &Finding, snapshot: &'a Snapshot) -> Vec<(String, &'a GoStack)> {
    let listener = snapshot.informer(&finding.resource).and_then(|informer| informer.listener(&finding.subject));
    let mut all = Vec::from_iter(
        listener.and_then(|one| Some((format!("The handler {} is at", text(&one.name)), one.stack.as_ref()?))),
    );
    let Some(process) = &snapshot.process else { return all };
    let workers =
        process.workers.iter().flatten().filter(|one| one.controller.is_some() && one.controller == finding.controller);
    all.extend(workers.map(|worker| ("A worker is at".to_owned(), &worker.stack)));
    let handlers = process.handlers.iter().flatten().filter(|one| one.function == finding.subject);
    all.extend(
        handlers.filter_map(|one| Some((format!("The handler {} is at", text(&one.function)), one.stack.as_ref()?))),
    );
    let is_named =
        |stack: &GoStack| stack.place.as_ref().is_some_and(|place| finding.message.contains(&place.position()));
    let stuck = process.stuck_stacks().into_iter().filter(|(_, stack)| is_named(stack));
    all.extend(stuck.map(|(doing, stack)| (format!("A goroutine {doing}"), stack)));
    all
}
