//! Reading what the flight recorder is to keep beside the surveys, whether or not anybody looks at it.

use std::cmp::Reverse;
use std::time::Duration;

use kinformer_go_informers::Span;

use super::chore::Chore;
use super::watcher::{Latest, Watcher};
use super::{lines, stories};
use crate::inspect::api::{Finding, List, Query};
use crate::sources::flight::{FlightRecorder, Sight};

/// Of the longest backlogs and delta queues, and of the workqueues that are too long to be followed, the first rows.
const MOST_LINES: usize = 10;
const ROWS: usize = 100;
const MOST_NAMED_OBJECTS: usize = 20;

pub(super) struct Evidence {
    lines: Chore,
    objects: Chore,
}

impl Default for Evidence {
    fn default() -> Self {
        let seconds = Duration::from_secs;
        Self { lines: Chore::new(200, seconds(1), seconds(10)), objects: Chore::new(200, seconds(2), seconds(30)) }
    }
}

impl Evidence {
    pub fn gather(&self, watcher: &Watcher, latest: &Latest, recorder: &FlightRecorder) {
        if self.lines.is_due() {
            self.lines.run(&*watcher.reader, || read_what_waits(watcher, latest, recorder));
        }
        if self.objects.is_due() {
            self.objects.run(&*watcher.reader, || read_what_findings_name(latest, recorder));
        }
    }
}

fn read_what_waits(watcher: &Watcher, latest: &Latest, recorder: &FlightRecorder) {
    let mut all = Vec::new();
    for informer in &latest.snapshot.informers {
        let backlogs = informer.listeners.iter().map(|one| (one.backlog, List::Backlog(one.name.clone())));
        let lines = backlogs.chain([(informer.queue.depth, List::Queue)]).filter(|(length, _)| *length > 0);
        all.extend(lines.map(|(length, list)| (Reverse(length), Query::new(&informer.name, list, ROWS))));
    }
    all.sort_by_key(|(length, _)| *length);
    for (_, query) in all.into_iter().take(MOST_LINES) {
        if let Ok(page) = lines::waiting(watcher, &query) {
            recorder.tape().sight(Sight::Rows { informer: query.informer, list: query.list, page });
        }
    }
    let is_too_long = |name: &&String| watcher.tracker.lock().keys_of(name).is_some_and(|keys| !keys.are_followed());
    for name in latest.snapshot.controllers.iter().map(|one| &one.name).filter(is_too_long).take(MOST_LINES) {
        if let Ok((keys, _)) = stories::ask(watcher, name, Span { position: 0, shift: 0, reach: ROWS }) {
            recorder.tape().sight(Sight::Workqueue { name: name.clone(), keys });
        }
    }
}

fn read_what_findings_name(latest: &Latest, recorder: &FlightRecorder) {
    let contents = recorder.tape().contents.clone();
    let of_the_cluster = contents.cluster.iter().flat_map(|view| &view.findings);
    let mut named = Vec::new();
    for finding in latest.snapshot.findings.iter().chain(of_the_cluster) {
        for informer in caches_behind(finding, latest) {
            let is_cached = |word: &&str| {
                contents.keys(informer).is_some_and(|keys| keys.binary_search_by(|key| (**key).cmp(word)).is_ok())
            };
            named.extend(finding.words().filter(is_cached).map(|key| (informer, key)));
        }
    }
    named.dedup();
    for (informer, key) in named.into_iter().take(MOST_NAMED_OBJECTS) {
        latest.cache(informer).and_then(|cache| cache.json(key)).ok();
    }
}

/// The informers whose objects a finding can name.
fn caches_behind<'a>(finding: &'a Finding, latest: &'a Latest) -> Vec<&'a str> {
    let controller = latest.snapshot.controllers.iter().find(|one| Some(&one.name) == finding.controller.as_ref());
    match controller.filter(|_| finding.resource.is_empty()) {
        Some(controller) if controller.triggers.is_empty() => {
            latest.snapshot.informers.iter().map(|one| one.name.as_str()).collect()
        }
        Some(controller) => controller.triggers.iter().map(|trigger| trigger.informer.as_str()).collect(),
        None => vec![&finding.resource],
    }
}
