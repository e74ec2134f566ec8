//! Findings: small rules over the statistics, each of which says in words what is wrong.

mod controller;
mod listener;
mod pipeline;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::InformerSnapshot;
use super::activity::Activity;
use super::load::Load;

/// A finding stays until its rule has been quiet this long, so that it does not flap.
const LINGER: Duration = Duration::from_secs(5);
/// The most findings that a source reports.
const MOST: usize = 200;
const MOST_CLEARED: usize = 50;

/// Something that is wrong, with the evidence and the cure.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Finding {
    /// The rule's stable name, such as `listener-falling-behind`.
    pub id: String,
    /// The informer's name; empty if it is about none.
    pub resource: String,
    /// The listener, index, key or controller; or else the informer.
    pub subject: String,
    /// The stage at fault: `server`, `reflector`, `transform`, `index`, `cache`, `listener`, `handler`, `resync`,
    /// `workqueue` or `reconciler`.
    pub stage: String,
    /// What is wrong, with the numbers.
    pub message: String,
    /// What to do.
    pub advice: String,
    /// When it appeared.
    pub since: Duration,
}

impl Finding {
    pub(crate) fn new(id: &str, stage: &str, subject: &str, message: String, advice: &str) -> Self {
        let [id, stage, subject, advice] = [id, stage, subject, advice].map(str::to_owned);
        Self { id, stage, subject, message, advice, ..Self::default() }
    }
}

/// All that a rule about one informer may read.
pub(super) struct Case<'a> {
    pub now: Duration,
    pub informer: &'a InformerSnapshot,
    pub activity: &'a Activity,
    pub load: &'a Load,
    pub managed_share: f64,
    pub bodies: bool,
    pub board: &'a Board,
}

impl Case<'_> {
    /// What the rules find now, the most urgent first.
    pub fn findings(&self) -> impl Iterator<Item = Finding> {
        let of_listeners =
            listener::RULES.iter().flat_map(|rule| self.informer.listeners.iter().filter_map(|one| rule(self, one)));
        let all = of_listeners.chain(pipeline::RULES.iter().filter_map(|rule| rule(self)));
        all.map(|finding| Finding { resource: self.informer.name.clone(), ..finding })
    }

    /// Whether this finding is up already. It takes less to keep one than to raise it.
    fn is_up(&self, id: &str, subject: &str) -> bool {
        self.board.is_up(id, &self.informer.name, subject)
    }
}

/// The findings of one source.
#[derive(Default)]
pub(crate) struct Board {
    /// Each with the time at which its rule last held.
    up: Vec<(Finding, Duration)>,
    cleared: Vec<Finding>,
}

impl Board {
    pub fn is_up(&self, id: &str, resource: &str, subject: &str) -> bool {
        self.up.iter().any(|(up, _)| (&*up.id, &*up.resource, &*up.subject) == (id, resource, subject))
    }

    /// The newest first.
    pub fn cleared(&self) -> Vec<Finding> {
        self.cleared.clone()
    }

    /// Enters what holds `now`, and returns all that is up, oldest first.
    pub fn review(&mut self, now: Duration, holding: impl IntoIterator<Item = Finding>) -> Vec<Finding> {
        for new in holding {
            let is_it =
                |old: &Finding| (&old.id, &old.resource, &old.subject) == (&new.id, &new.resource, &new.subject);
            self.cleared.retain(|old| !is_it(old));
            match self.up.iter().position(|(old, _)| is_it(old)) {
                Some(at) => self.up[at] = (Finding { since: self.up[at].0.since, ..new }, now),
                None if self.up.len() < MOST => self.up.push((Finding { since: now, ..new }, now)),
                None => {}
            }
        }
        self.cleared.splice(..0, self.up.extract_if(.., |(_, held)| now >= *held + LINGER).map(|(finding, _)| finding));
        self.cleared.truncate(MOST_CLEARED);
        self.up.iter().map(|(finding, _)| finding.clone()).collect()
    }
}

/// The sum of the last `seconds` of a history.
fn recent(history: &[u64], seconds: usize) -> u64 {
    history.iter().rev().take(seconds).sum()
}

/// The growth a second of a level that rose in each third of the last 3, 9 or 30 seconds. One burst does not.
pub(crate) fn steady_growth(trend: &[u64]) -> Option<(f64, usize)> {
    let before = |seconds: usize| trend.iter().rev().nth(seconds).copied().unwrap_or(0);
    let rose = |step: &usize| (0..3).all(|third| before(third * step) > before((third + 1) * step));
    let seconds = 3 * [1, 3, 10].into_iter().find(rose)?;
    Some(((before(0) - before(seconds)) as f64 / seconds as f64, seconds))
}
