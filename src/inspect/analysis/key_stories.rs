//! The stories of a controller's keys: as rows, as a page of text, and as JSON.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::time::Duration;

use serde_json::{Value, json};

use super::changes::Changes;
use crate::controller::seen::WakeCause;
use crate::controller::{Delay, KeyStory, Wake};
use crate::informer::Informer;
use crate::inspect::api::search::Search;
use crate::inspect::api::words::{plural, time};
use crate::inspect::api::{Cell, Page, Query, Row, Tone};
use crate::object::Key;

const MOST_IN_JSON: usize = 100;
const MOST_PATHS: usize = 6;

/// What is needed to put stories into words.
pub(crate) struct Narrator<'a> {
    pub now: Duration,
    /// Whether the wakes are inferred, and not recorded.
    pub is_inferred: bool,
    /// Our own informer for the one that a wake names, if its changes may be shown.
    pub journal_of: &'a dyn Fn(&str) -> Option<Informer>,
}

/// Whether a query needs every key, and not only those in its window.
pub(crate) fn needs_all(query: &Query) -> bool {
    !query.filter.is_empty() || query.sort.is_some()
}

/// Adds the cached keys that a filter finds, so that a key can be looked up even if it has never been seen in the queue.
pub(crate) fn add_cached(stories: &mut Vec<KeyStory>, query: &Query, cached: impl Iterator<Item = Key>) {
    let known: HashSet<Key> = stories.iter().map(|story| story.key.clone()).collect();
    let search = Search::new(&query.filter);
    let mut found: Vec<Key> =
        cached.filter(|key| !known.contains(key) && search.matches(&[&key.to_lowercase()])).collect();
    found.sort_unstable();
    stories.extend(found.into_iter().map(KeyStory::idle));
}

/// `story` gives the one at a position, of `total`.
pub(crate) fn page(
    query: &Query,
    total: usize,
    has_priorities: bool,
    story: impl Fn(usize) -> Option<KeyStory>,
) -> Page {
    let columns =
        ["KEY", "STATE", "TIME", "FAILED", "WOKEN BY", if has_priorities { "PRIORITY" } else { "LAST ERROR" }];
    let rows = |range: std::ops::Range<usize>| range.filter_map(&story).map(|story| row(&story)).collect();
    let mut page = if needs_all(query) {
        query.page_of(&columns, rows(0..total))
    } else {
        query.window.page(&columns, (total, None), rows)
    };
    if page.rows.iter().all(|row| row.cells.last().is_some_and(|cell| cell.words().is_empty())) {
        page.columns[columns.len() - 1].clear();
    }
    page
}

fn row(story: &KeyStory) -> Row {
    let quiet = |text: &str| Cell::Status(text.to_owned(), Tone::Quiet);
    let (words, tone) = state(story);
    let (suffix, length) = match (story.delay, story.length) {
        (Some(delay), _) if !story.is_in_work && !story.is_waiting => (", next in", Cell::Time(delay.ready_in)),
        (_, Some(length)) if story.is_older => ("", Cell::Text(format!("> {}", time(length)))),
        (_, Some(length)) => ("", Cell::Time(length)),
        _ => ("", quiet(if story.is_idle() { "-" } else { "?" })),
    };
    let cells = vec![
        Cell::text(&*story.key),
        Cell::Status(format!("{words}{suffix}"), tone),
        length,
        story.failures.map_or_else(|| quiet("?"), |failures| Cell::Count(failures.into())),
        story.wakes.last().map_or_else(|| quiet("?"), |wake| Cell::text(wake.cause.words())),
        match story.priority {
            Some(priority) => Cell::Text(priority.to_string()),
            None => Cell::Status(story.last_error.clone().unwrap_or_default(), Tone::Bad),
        },
    ];
    Row::new(format!("{words} {}", story.key), cells).about(&story.key)
}

fn state(story: &KeyStory) -> (&'static str, Tone) {
    match story.delay.map(|delay| delay.is_backoff) {
        _ if story.is_in_work && story.is_waiting => ("in work, and queued again", Tone::Notice),
        _ if story.is_in_work => ("in work", Tone::Notice),
        _ if story.is_waiting => ("waiting", Tone::Quiet),
        Some(Some(true)) => ("backoff", Tone::Warning),
        Some(Some(false)) => ("scheduled", Tone::Quiet),
        Some(None) => ("delayed", Tone::Quiet),
        None => ("idle", Tone::Quiet),
    }
}

impl Narrator<'_> {
    /// Headings, and under each some lines with a term.
    pub fn text(&self, story: &KeyStory) -> String {
        let line = |term: &str, words: &str| format!("  {term:11}  {words}\n");
        let least = if story.is_older { "at least " } else { "" };
        let length = story.length.map(|length| format!(", for {least}{}", time(length))).unwrap_or_default();
        let mut text = "Where it stands\n".to_owned() + &line("state", &format!("{}{length}", state(story).0));
        let failures = story.failures.map_or("unknown".to_owned(), |failures| format!("{failures} in a row"));
        text += &line("failures", if story.failures == Some(0) { "none" } else { &failures });
        text.extend(story.last_error.iter().map(|error| line("last error", error)));
        text += &line("next try", &next_try(story));
        text.extend(story.priority.iter().map(|priority| line("priority", &priority.to_string())));
        text += if self.is_inferred {
            "\nWhat woke it, newest first (inferred)\n"
        } else {
            "\nWhat woke it, newest first\n"
        };
        for wake in story.wakes.iter().rev() {
            text += &line(&format!("{} ago", time(self.now.saturating_sub(wake.at))), &cause(wake));
            let changes = self.changes(wake).unwrap_or_default();
            text.extend(changes.paths.iter().take(MOST_PATHS).map(|path| line("", &format!("  changed {path}"))));
            let more = changes.paths.len().saturating_sub(MOST_PATHS);
            text.extend((more > 0).then(|| line("", &format!("  and {}", plural(more, "more path")))));
            text.extend(changes.manager.iter().map(|manager| line("", &format!("  written by {manager}"))));
        }
        let lacks_changes = |wake: &Wake| wake.event.is_some() && self.journal(wake).is_none();
        match &story.wakes[..] {
            [] => text += &line("unknown", "no recent event was seen for this key"),
            wakes if self.is_inferred && wakes.iter().any(lacks_changes) => {
                text += "\nStart with --cluster to see which fields changed, and who wrote them.\n";
            }
            _ => {}
        }
        text
    }

    /// The keys that fail come first, then those in work, then those that are woken most often.
    pub fn json(&self, mut stories: Vec<KeyStory>) -> String {
        stories.sort_by_key(|story| {
            Reverse((
                story.failures.unwrap_or(0),
                story.is_in_work,
                !story.is_idle(),
                story.wakes.len(),
                story.wakes.first().map(|wake| wake.at),
            ))
        });
        Value::from_iter(stories.iter().take(MOST_IN_JSON).map(|story| self.story_as_json(story))).to_string()
    }

    fn story_as_json(&self, story: &KeyStory) -> Value {
        let ms = |time: Duration| time.as_millis() as u64;
        let state = match story {
            KeyStory { is_in_work: true, .. } => "working",
            KeyStory { is_waiting: true, .. } => "waiting",
            KeyStory { delay: Some(_), .. } => "delayed",
            _ => "idle",
        };
        let wake = |wake: &Wake| {
            let (event, changes) = (wake.event.as_ref(), self.changes(wake));
            json!({
                "cause": wake.cause, "agoMs": ms(self.now.saturating_sub(wake.at)), "inferred": self.is_inferred,
                "informer": wake.informer, "function": wake.function,
                "event": event.map(|event| &event.label), "object": event.map(|event| &*event.object),
                "paths": changes.as_ref().map(|changes| &changes.paths),
                "manager": changes.as_ref().map(|changes| &changes.manager),
            })
        };
        json!({
            "key": &*story.key, "state": state, "forMs": story.length.map(ms), "failures": story.failures,
            "readyInMs": story.delay.map(|delay| ms(delay.ready_in)), "backoff": story.delay.map(|delay| delay.is_backoff),
            "wokenBy": (!story.wakes.is_empty()).then(|| Value::from_iter(story.wakes.iter().rev().map(wake))),
        })
    }

    fn journal(&self, wake: &Wake) -> Option<Informer> {
        (self.journal_of)(wake.informer.as_deref()?)
    }

    /// What the waking event changed, while the journal still has it.
    fn changes(&self, wake: &Wake) -> Option<Changes> {
        let (waking, informer) = (wake.event.as_ref()?, self.journal(wake)?);
        let version =
            waking.version.filter(|_| !matches!(wake.cause, WakeCause::Resync | WakeCause::FirstList))?.to_string();
        let event = informer.read_journal(|journal| {
            let mut events = journal.entries.iter().rev().map(|entry| &entry.event);
            events.find(|event| *event.key() == waking.object && event.object().resource_version() == version).cloned()
        })?;
        Some(Changes::of(&event, informer.scope()))
    }
}

fn next_try(story: &KeyStory) -> String {
    let Some(Delay { ready_in, is_backoff }) = story.delay else {
        return match story {
            KeyStory { is_waiting: true, is_in_work: true, .. } => {
                "after this reconcile, since it was woken again meanwhile"
            }
            KeyStory { is_waiting: true, .. } => "when a worker is free",
            _ => "none is planned; it waits for an event",
        }
        .to_owned();
    };
    let why = match is_backoff {
        Some(true) => "a retry, in backoff after its last failure",
        Some(false) => "its own timer, which is healthy",
        None => "a timer or a retry",
    };
    format!("in {}: {why}", time(ready_in))
}

fn cause(wake: &Wake) -> String {
    let informer = wake.informer.as_deref().unwrap_or_default();
    let event = wake.event.as_ref().map(|event| format!("{} of {informer} {}", event.label, event.object));
    let event = event.unwrap_or_else(|| format!("a change in {informer}"));
    match (wake.cause, &wake.function) {
        (WakeCause::Unknown, _) => "unknown: no cause was seen, or more than one fits".to_owned(),
        (WakeCause::MapFunction, Some(function)) => format!("the map function {function}: {event}"),
        (cause, _) if informer.is_empty() => cause.words().to_owned(),
        (cause @ (WakeCause::FirstList | WakeCause::Resync), _) => format!("{} of {informer}", cause.words()),
        (cause, _) => format!("{}: {event}", cause.words()),
    }
}
