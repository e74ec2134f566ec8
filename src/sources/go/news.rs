//! What has reached each handler since the last survey.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use kinformer_go_informers::survey::{InformerState, ObjectChange};
use serde::{Deserialize, Serialize};

/// How far apart our watch and the program's may hear of the same change, with the way from the reader to us.
const SKEW: Duration = Duration::from_millis(300);
/// A handler runs a moment after the cache has changed.
const LAG: Duration = Duration::from_millis(50);
/// A change that the program's watch has not passed after this long is taken to be outside its selectors.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
const MOST_WAITING: usize = 5000;

/// A change, and when it can have reached a handler.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct TimedChange {
    pub change: Arc<ObjectChange>,
    /// The best guess.
    pub at: Duration,
    pub window: RangeInclusive<Duration>,
    /// Whether the program's informer has had it for certain.
    pub is_certain: bool,
}

/// What has reached one informer's cache, or one of its handlers.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct News {
    pub changes: Vec<TimedChange>,
    /// There have been changes beyond these, to unknown objects.
    pub has_unknown_changes: bool,
    pub has_a_first_list: bool,
    pub has_a_resync: bool,
}

/// Where an informer's changes are known from.
pub(super) enum Witness {
    /// Our own watch has heard these since the last survey, each with its age.
    Cluster(Vec<(Duration, ObjectChange)>),
    /// The survey has compared the cache, within this time of its start.
    Cache(Duration),
}

/// One informer's changes, from the cluster if it is watched, and else from its cache.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Arrivals {
    /// At the last survey.
    earlier: Option<(Duration, String)>,
    /// What we have heard from the cluster, and the program not yet.
    on_their_way: VecDeque<TimedChange>,
}

/// What waits in one listener's backlog.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Undelivered {
    changes: VecDeque<TimedChange>,
    /// Until when things that are not among `changes` have joined the backlog.
    unknown: Option<Duration>,
    first_list: Option<Duration>,
    resync: Option<Duration>,
}

impl Arrivals {
    pub fn take(&mut self, state: &InformerState, witness: Witness, now: Duration) -> News {
        let Some((then, version)) = self.earlier.replace((now, state.version.clone())) else { return News::default() };
        let heard = match witness {
            Witness::Cluster(heard) => heard,
            Witness::Cache(delay) => {
                let timed = |change: &ObjectChange| TimedChange {
                    change: Arc::new(change.clone()),
                    at: then + now.saturating_sub(then) / 2,
                    window: then..=now + delay + LAG,
                    is_certain: true,
                };
                let has_unknown_changes = state.changes.is_none() && (version != state.version || state.deltas > 0);
                return News {
                    changes: state.changes.iter().flatten().map(timed).collect(),
                    has_unknown_changes,
                    ..News::default()
                };
            }
        };
        let namespace =
            state.holding.selection.as_ref().and_then(|selection| selection.namespace.as_deref()).unwrap_or_default();
        let is_in_scope = |change: &ObjectChange| {
            namespace.is_empty() || change.key.split_once('/').is_none_or(|(own, _)| own == namespace)
        };
        let is_certain = state.holding.has_everything();
        for (age, change) in heard.into_iter().filter(|(_, change)| is_in_scope(change)) {
            let at = now.saturating_sub(age);
            self.on_their_way.push_back(TimedChange {
                change: Arc::new(change),
                at,
                window: at.saturating_sub(SKEW)..=at + SKEW,
                is_certain,
            });
        }
        let reached = state.version.parse::<u64>().ok();
        let arrived = self.on_their_way.iter().take_while(|one| one.change.version <= reached).count();
        let changes = self.on_their_way.drain(..arrived).map(|one| one.delivered_between(then, now)).collect();
        self.on_their_way.retain(|one| one.is_certain || now < one.at + LONGEST_WAIT);
        self.on_their_way.drain(..self.on_their_way.len().saturating_sub(MOST_WAITING));
        News { changes, ..News::default() }
    }
}

impl TimedChange {
    /// If it has been held up, the time is when it got through.
    fn delivered_between(self, then: Duration, now: Duration) -> Self {
        if self.at + SKEW >= then {
            self
        } else {
            Self { at: now, window: then.saturating_sub(SKEW)..=now + LAG, ..self }
        }
    }
}

impl Undelivered {
    /// `new` has joined the backlog since the survey at `then`. `oldest` is the age of the first event that still waits.
    pub fn deliver(&mut self, new: &News, oldest: Option<Duration>, then: Duration, now: Duration) -> News {
        self.changes.extend(new.changes.iter().cloned());
        let overflow = self.changes.drain(..self.changes.len().saturating_sub(MOST_WAITING)).count();
        let is_through = |joined: Duration| oldest.is_none_or(|oldest| joined + oldest + LAG < now);
        let through = self.changes.iter().take_while(|one| is_through(one.at)).count();
        let under_way = |until: &mut Option<Duration>, is_new: bool| {
            *until = is_new.then_some(now).or(*until);
            until.take_if(|until| is_through(*until)).or(*until).is_some()
        };
        News {
            changes: self.changes.drain(..through).map(|one| one.delivered_between(then, now)).collect(),
            // The handler may be among the changes that still seem to wait, since ages are known only by the survey.
            has_unknown_changes: under_way(&mut self.unknown, new.has_unknown_changes || overflow > 0)
                || (through == 0 && oldest > Some(SKEW)),
            has_a_first_list: under_way(&mut self.first_list, new.has_a_first_list),
            has_a_resync: under_way(&mut self.resync, new.has_a_resync),
        }
    }
}
