//! One object's recent changes, as diffs.

use std::time::Duration;

use super::activity::UpdateFeed;
use super::yaml::yaml;
use crate::informer::{Event, Informer, JournalEntry};
use crate::inspect::api::{InspectError, InspectErrorKind, words};
use crate::object::{Object, Transform};

const KEPT: &str = "Each type keeps up to 4 MiB of changes.";
const MOST_CHANGES: usize = 30;
const DIFF_PATIENCE: Duration = Duration::from_millis(100);

/// `visible` gives as much of an object's JSON as may be seen.
pub(crate) fn history(
    informer: &Informer,
    key: &str,
    visible: impl Fn(&Object) -> Result<String, InspectError>,
) -> Result<String, InspectError> {
    if let Some(watched) = &informer.scope().namespace
        && key.split_once('/').is_some_and(|(namespace, _)| !informer.scope().covers(namespace))
    {
        let why = format!("The changes of {key} are unknown: only the namespace {watched} is watched.");
        return Err(InspectErrorKind::NotFound.error(why));
    }
    let entries: Vec<JournalEntry> = informer.read_journal(|journal| {
        journal.entries.iter().rev().filter(|entry| **entry.event.key() == *key).take(MOST_CHANGES).cloned().collect()
    });
    let now = informer.clock().now();
    let dropped = informer.read_journal(|journal| journal.dropped.iter().filter(|one| *one.key == *key).count());
    if entries.is_empty() {
        let what = match informer.read_journal(|journal| journal.horizon()) {
            _ if dropped > 0 => "has changed, but its changes are no longer kept".to_owned(),
            Some(horizon) => {
                let span = words::time(now.saturating_sub(horizon));
                format!("has not changed in the last {span}, and earlier changes are no longer kept")
            }
            None => "has not been seen to change since the watch began".to_owned(),
        };
        return Err(InspectErrorKind::NotFound.error(format!("{key} {what}. {KEPT}")));
    }
    let mut text = diffs(&entries, now, UpdateFeed::of(informer), visible)?;
    if dropped > 0 {
        text += &format!("Its earlier changes are no longer kept. {KEPT}\n");
    }
    Ok(text)
}

/// The first of these changes, each with how long before `now` it came.
pub(crate) fn diffs(
    newest_first: &[JournalEntry],
    now: Duration,
    origin: UpdateFeed<'_>,
    visible: impl Fn(&Object) -> Result<String, InspectError>,
) -> Result<String, InspectError> {
    let mut text = String::new();
    for entry in newest_first.iter().take(MOST_CHANGES) {
        let event = &entry.event;
        let ago = words::time(now.saturating_sub(entry.at));
        text += &format!("@ {} to version {}, {ago} ago", event.label(), event.object().resource_version());
        if let Event::Update { old, new, .. } = event {
            let before = without_bookkeeping(visible(old)?)?;
            let after = without_bookkeeping(visible(new)?)?;
            if let Some(manager) = origin.changes(entry).manager {
                text += &format!(", by {manager}");
            }
            text += &diff(&before, &after);
            if origin.scope.metadata_only {
                text += "\n  (only metadata is watched)";
            }
        }
        text += "\n\n";
    }
    Ok(text)
}

/// The object as YAML, without what changes every time.
fn without_bookkeeping(json: String) -> Result<String, InspectError> {
    let json = Transform::strip_managed_fields().apply(json).map_err(InspectError::new)?;
    Ok(yaml(json).split_inclusive('\n').filter(|line| !line.starts_with("  resourceVersion: ")).collect())
}

fn diff(before: &str, after: &str) -> String {
    let diff = similar::TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(before, after);
    let mut text = String::new();
    for hunk in diff.unified_diff().context_radius(2).iter_hunks() {
        if !text.is_empty() {
            text += "\n  ...";
        }
        text.extend(hunk.iter_changes().map(|line| format!("\n{} {}", line.tag(), line.value().trim_end())));
    }
    text
}
