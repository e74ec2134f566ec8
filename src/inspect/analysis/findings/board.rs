//! Keeping findings up while their rules hold, and remembering those that have cleared.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::inspect::analysis::populations::Populations;
use crate::inspect::api::words::plural;
use crate::inspect::api::{Finding, Snapshot};

/// A finding stays until its rule has been quiet this long, so that it does not flap.
const LINGER: Duration = Duration::from_secs(5);
/// The most findings that a source reports.
const MOST: usize = 200;
const MOST_CLEARED: usize = 50;

/// The findings of one source.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Board {
    /// Each with the time at which its rule last held.
    up: Vec<(Finding, Duration)>,
    cleared: Vec<Finding>,
    /// How many found no room at the last review.
    left_out: usize,
    pub populations: Populations,
}

impl Board {
    pub fn is_up(&self, id: &str, resource: &str, subject: &str) -> bool {
        self.up.iter().any(|(up, _)| (&*up.id, &*up.resource, &*up.subject) == (id, resource, subject))
    }

    /// The subject of such a finding, if one is up.
    pub fn subject_of(&self, id: &str, resource: &str) -> Option<String> {
        self.up.iter().find(|(up, _)| up.id == id && up.resource == resource).map(|(up, _)| up.subject.clone())
    }

    pub fn is_empty(&self) -> bool {
        self.up.is_empty()
    }

    /// Adds what is up, and what has cleared, to a snapshot.
    pub fn copy_to(&self, snapshot: &mut Snapshot) {
        snapshot.findings.extend(self.up.iter().map(|(finding, _)| finding.clone()));
        snapshot.cleared.extend(self.cleared.iter().cloned());
        if self.left_out > 0 {
            snapshot.notes.push(format!(
                "Only the first {MOST} are shown, and {} are left out.",
                plural(self.left_out, "finding")
            ));
        }
    }

    /// Enters what holds `now`.
    pub fn review(&mut self, now: Duration, holding: impl IntoIterator<Item = Finding>) {
        self.left_out = 0;
        for new in holding {
            let is_it =
                |old: &Finding| (&old.id, &old.resource, &old.subject) == (&new.id, &new.resource, &new.subject);
            self.cleared.retain(|old| !is_it(old));
            match self.up.iter().position(|(old, _)| is_it(old)) {
                Some(at) => self.up[at] = (Finding { since: self.up[at].0.since, ..new }, now),
                None if self.up.len() < MOST => self.up.push((Finding { since: now, ..new }, now)),
                None => self.left_out += 1,
            }
        }
        let mut ended: Vec<Finding> =
            self.up.extract_if(.., |(_, held)| now >= *held + LINGER).map(|(finding, _)| finding).collect();
        // One that has given way to another about the same thing, as a slow handler that gets stuck, has not cleared.
        let follows = |up: &Finding, old: &Finding| {
            (up.stage, &up.resource, &up.subject) == (old.stage, &old.resource, &old.subject) && up.since > old.since
        };
        ended.retain(|old| !self.up.iter().any(|(up, _)| follows(up, old)));
        self.cleared.splice(..0, ended);
        self.cleared.truncate(MOST_CLEARED);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inspect::api::Stage;

    #[test]
    fn a_finding_that_gives_way_to_another_about_the_same_thing_has_not_cleared() {
        let found = |id, subject: &str| Finding::new(id, Stage::Handler, subject, String::new(), "");
        let mut board = Board::default();
        board.review(Duration::ZERO, ["audit", "index"].map(|name| found("listener-falling-behind", name)));
        board.review(LINGER, [found("handler-stuck", "audit")]);
        let mut snapshot = Snapshot::default();
        board.copy_to(&mut snapshot);
        let subjects = |all: &[Finding]| Vec::from_iter(all.iter().map(|one| format!("{} {}", one.id, one.subject)));
        assert_eq!(subjects(&snapshot.findings), ["handler-stuck audit"]);
        assert_eq!(subjects(&snapshot.cleared), ["listener-falling-behind index"]);
    }
}
