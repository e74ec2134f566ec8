//! One listener, from look to look.

use std::time::{Duration, SystemTime};

use super::backlog::Backlog;
use super::census::{Actor, Role};
use super::handler::{self, Handler};
use super::survey::Look;
use super::trail::Trail;
use crate::go::runtime::{Place, Value};
use crate::informer::{InHand, ListenerStats, ResyncStats};
use crate::inspect::api::GoListener;
use crate::support::meter::Gauge;

pub(super) struct Listener {
    pub name: String,
    pub feeds: Option<handler::Feed>,
    /// None where the handler is called straight from the delta queue.
    pub place: Option<Place>,
    pub trail: Trail,
    trend: Gauge,
    next_resync: Option<SystemTime>,
    /// Since when it has been in one call.
    busy_since: Option<Duration>,
}

impl Listener {
    /// `taken` says which names the informer's other listeners have.
    pub fn new(look: &Look<'_>, handler: Option<Value<'_>>, place: Option<Place>, taken: &[Self]) -> Self {
        let (name, feeds) = match handler.as_ref().and_then(handler::describe) {
            Some(Handler::Named(name)) => (name, None),
            Some(Handler::Feeds(feed)) => {
                (look.workers.name_of(feed.queue).unwrap_or("a controller").to_owned(), Some(feed))
            }
            None => ("an unknown handler".to_owned(), None),
        };
        Self {
            name: unique(&name, |name| taken.iter().any(|other| other.name == name)),
            feeds,
            place,
            trail: Trail::default(),
            trend: Gauge::new(look.now),
            next_resync: None,
            busy_since: None,
        }
    }

    /// A controller registers its handlers before its workqueue can be found.
    pub fn has_a_better_name(&self, look: &Look<'_>) -> bool {
        let controller = self.feeds.and_then(|feed| look.workers.name_of(feed.queue));
        controller.is_some_and(|name| !self.name.starts_with(name))
    }

    /// Reads a shared informer's listener. `is_quiet` says that the informer has had no event since the last look.
    pub fn read(&mut self, look: &Look<'_>, is_quiet: bool, synced: bool) -> Option<(ListenerStats, GoListener)> {
        let listener = look.reading.value(self.place.as_ref()?);
        let backlog = Backlog::of(&listener)?;
        let unfinished = listener.get("syncTracker.count")?.signed()?.max(0) as usize;
        let period = listener.get("resyncPeriod")?.period();
        let next_resync = listener.get("nextResync")?.date();
        let has_resynced = std::mem::replace(&mut self.next_resync, next_resync) != next_resync;
        self.trail.look(look.now, backlog.length, is_quiet && !has_resynced, |at| backlog.address(at));
        let actor = look.census.at(Role::Listener, listener.at).next();
        let is_busy = actor.map_or(backlog.length > 0, |actor| !actor.is_idle());
        let (mut stats, details) = self.figures(look, backlog.length, unfinished, actor.filter(|_| is_busy));
        stats.in_hand = self.in_hand(look.now, is_busy && self.trail.stood_still, is_busy);
        stats.synced = synced && unfinished == 0;
        let next = next_resync.filter(|_| period.is_some()).map(|at| at.duration_since(look.date).unwrap_or_default());
        stats.resync = ResyncStats { period, next, ..ResyncStats::default() };
        Some((stats, details))
    }

    /// The figures of a handler that is called from the delta queue, by `actor`. Its trail is the queue's.
    pub fn read_direct(&mut self, look: &Look<'_>, depth: usize, actor: Option<&Actor>) -> (ListenerStats, GoListener) {
        let actor = actor.filter(|actor| !actor.is_idle());
        let (mut stats, details) = self.figures(look, depth, 0, actor);
        // A batch has left the queue as a whole, so a slow handler would look like a stuck one.
        let is_in_a_batch = actor.is_some_and(|actor| actor.is_in("InBatch"));
        let is_held = actor.and_then(Actor::waits_on).is_some_and(|wait| wait.may_deadlock());
        let is_same_call = actor.is_some() && self.trail.stood_still && (is_held || !is_in_a_batch);
        stats.in_hand = self.in_hand(look.now, is_same_call, actor.is_some());
        if is_in_a_batch {
            stats.handled = Default::default();
        }
        (stats, details)
    }

    fn figures(
        &mut self,
        look: &Look<'_>,
        backlog: usize,
        unfinished: usize,
        busy: Option<&Actor>,
    ) -> (ListenerStats, GoListener) {
        // One of the unfinished initial adds is in the handler.
        let initial = unfinished.saturating_sub(usize::from(busy.is_some())).min(backlog);
        self.trend.set(look.now, backlog - initial);
        let [received, handled] = self.trail.flows(look.now);
        let stats = ListenerStats {
            name: self.name.clone(),
            limit: usize::MAX,
            backlog,
            initial,
            trend: self.trend.history(look.now),
            oldest: self.trail.oldest(look.now),
            received,
            handled,
            ..ListenerStats::default()
        };
        let is_older = self.trail.ages.of(0).is_some_and(|(_, undated)| undated);
        (stats, GoListener { name: self.name.clone(), is_older, stack: busy.map(Actor::stack) })
    }

    /// The event in the handler is on its stack in a form that cannot be trusted, so it has no key.
    fn in_hand(&mut self, now: Duration, is_same_call: bool, is_busy: bool) -> Option<InHand> {
        self.busy_since = self.busy_since.filter(|_| is_same_call).or(is_busy.then_some(now));
        self.busy_since.map(|since| InHand { key: String::new(), elapsed: now.saturating_sub(since) })
    }
}

/// The name or, if that is taken, the name with a number.
pub(super) fn unique(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{name} #{number}"));
    [name.to_owned()].into_iter().chain(numbered).find(|name| !is_taken(name)).unwrap_or_default()
}
