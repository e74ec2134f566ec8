//! One object's recent changes, as diffs.

use std::time::Duration;

use super::inspector::{Subject, yaml};
use super::{InspectError, changes, words};
use crate::informer::Entry;
use crate::{Event, Object, Transform};

const MOST: usize = 30;

impl Subject {
    pub(super) fn history(&self, key: &str) -> Result<String, InspectError> {
        let journal = self.pipeline.journal.lock();
        let entries: Vec<Entry> =
            journal.entries.iter().rev().filter(|entry| **entry.event.key() == *key).take(MOST).cloned().collect();
        drop(journal);
        if entries.is_empty() {
            return Err(InspectError::new(format!(
                "{key} has not changed lately. Each type keeps its last 4 MiB of changes."
            )));
        }
        let (now, mut text) = (self.pipeline.clock.now(), String::new());
        let plain = |object: &Object| {
            Transform::strip_managed_fields().apply(self.json(object)?).map_err(InspectError::new).map(|json| {
                // The heading has the version.
                yaml(json)
                    .split_inclusive('\n')
                    .filter(|line| !line.starts_with("  resourceVersion: "))
                    .collect::<String>()
            })
        };
        for Entry { at, event, .. } in entries {
            let ago = words::time(now.saturating_sub(at));
            text += &format!("@ {} to version {}, {ago} ago", event.label(), event.object().resource_version());
            if let Event::Update { old, new, .. } = &event {
                let (before, after) = (plain(old)?, plain(new)?);
                text.extend(
                    changes::between(&old.json(), &new.json()).manager.map(|manager| format!(", by {manager}")),
                );
                let diff =
                    similar::TextDiff::configure().timeout(Duration::from_millis(100)).diff_lines(&before, &after);
                for (at, hunk) in diff.unified_diff().context_radius(2).iter_hunks().enumerate() {
                    text += if at > 0 { "\n  ..." } else { "" };
                    text.extend(
                        hunk.iter_changes().map(|line| format!("\n{} {}", line.tag(), line.value().trim_end())),
                    );
                }
            }
            text += "\n\n";
        }
        Ok(text)
    }
}
