//! One listener, from survey to survey.

use std::time::SystemTime;

use kinformer_go_runtime::{Place, Value};

use crate::answers::ItemSubject;
use crate::backlog::Backlog;
use crate::census::{Actor, Census, Role};
use crate::handler::{self, Handler};
use crate::line::LineEnd;
use crate::look::Look;
use crate::names::UniqueNames;
use crate::survey::{FedWorkqueue, ListenerState, WaitingLine};

/// How many events at the front of a backlog are remembered. A handler that takes more between two surveys has none in
/// hand for long.
const MOST_REMEMBERED: usize = 24;

#[derive(Clone)]
pub(crate) struct KnownListener {
    pub name: String,
    /// None where the handler is called straight from the delta queue.
    pub place: Option<Place>,
    pub feeds: Option<handler::Feed>,
    goes_by_its_controller: bool,
    position: Option<String>,
    /// The keys of the first events in the backlog at the last survey, and the backlog's length then.
    next_keys: (Vec<Option<String>>, usize),
    key_in_hand: Option<String>,
    backlog_end: LineEnd,
    next_resync: Option<SystemTime>,
}

impl KnownListener {
    /// `names` are those of the informer's listeners.
    pub fn new(look: &Look<'_>, handler: Option<Value<'_>>, place: Option<Place>, names: &mut UniqueNames) -> Self {
        let Handler { name, position, feed: feeds } = handler.as_ref().and_then(handler::describe).unwrap_or_default();
        let goes_by_its_controller = name.is_none();
        let name = name.as_deref().unwrap_or_else(|| match &feeds {
            Some(feed) => look.workers.name_of(feed.queue.at).unwrap_or("a controller"),
            None => "an unknown handler",
        });
        Self {
            name: names.take(name),
            position,
            place,
            feeds,
            goes_by_its_controller,
            next_keys: Default::default(),
            key_in_hand: None,
            backlog_end: LineEnd::default(),
            next_resync: None,
        }
    }

    /// A controller registers its handlers before its workqueue can be found.
    pub fn has_a_better_name(&self, look: &Look<'_>) -> bool {
        self.goes_by_its_controller && self.fed_workqueue(look).is_some_and(|queue| !self.name.starts_with(&queue.name))
    }

    fn fed_workqueue(&self, look: &Look<'_>) -> Option<FedWorkqueue> {
        let handler::Feed { queue, mapping, filter } = self.feeds.clone()?;
        Some(FedWorkqueue { name: look.workers.name_of(queue.at)?.to_owned(), mapping, filter })
    }

    /// The handler's own frames need not keep the event. But it is the last one that has left the backlog.
    fn follow_the_hand(&mut self, backlog: &Backlog<'_>, line: WaitingLine, is_busy: bool) {
        let (keys, earlier_length) = std::mem::take(&mut self.next_keys);
        let left = line.stayed.map(|stayed| earlier_length.saturating_sub(stayed));

        let last_to_leave = left.and_then(|left| keys.get(left.checked_sub(1)?)?.clone());
        self.key_in_hand = self.key_in_hand.take().filter(|_| left == Some(0)).or(last_to_leave).filter(|_| is_busy);
        let key = |position: usize| match backlog.item(position)? {
            (_, ItemSubject::Object(object)) => Some(object.key),
            _ => None,
        };
        let wanted = left
            .map_or(MOST_REMEMBERED, |left| if left > MOST_REMEMBERED { 0 } else { MOST_REMEMBERED.min(2 * left + 4) });
        self.next_keys = ((0..wanted.min(line.length)).map(key).collect(), line.length);
    }

    /// The goroutine that calls the handler. `id` is the listener's address or, without one, its `cache.controller`'s.
    pub fn actor<'c>(&self, census: &'c Census, id: u64) -> Option<&'c Actor> {
        if self.place.is_some() { census.at(Role::Listener, id).next() } else { census.process_loop(id) }
    }

    /// Reads a shared informer's listener. `is_quiet` says that the informer has had no event since the last survey.
    pub fn read(&mut self, look: &Look<'_>, is_quiet: bool) -> Option<ListenerState> {
        let listener = look.reading.value(self.place.as_ref()?);
        let backlog = Backlog::of(&listener)?;
        let resync_period = listener.get("resyncPeriod")?.period();
        let next_resync = listener.get("nextResync")?.date();
        let has_resynced = std::mem::replace(&mut self.next_resync, next_resync) != next_resync;
        let line = self.backlog_end.follow(backlog.length, is_quiet && !has_resynced, |at| backlog.address(at));
        let actor = self.actor(look.census, listener.at);
        self.follow_the_hand(&backlog, line, actor.is_some_and(|actor| !actor.is_idle()));
        Some(ListenerState {
            name: self.name.clone(),
            id: listener.at,
            backlog: Some(line),
            key_in_hand: self.key_in_hand.clone(),
            // client-go counts them from 0.27 on.
            unfinished_initial: listener
                .get("syncTracker.count")
                .and_then(|count| count.signed())
                .map(|count| count.max(0) as usize),
            position: self.position.clone(),
            resync_period,
            next_resync: next_resync.filter(|_| resync_period.is_some()),
            handler: actor.map(Actor::state),
            is_in_a_batch: false,
            feeds: self.fed_workqueue(look),
        })
    }

    /// Reads the handler that this `cache.controller` calls from its delta queue.
    pub fn read_direct(&self, look: &Look<'_>, controller: &Value<'_>) -> Option<ListenerState> {
        let actor = self.actor(look.census, controller.at);
        Some(ListenerState {
            name: self.name.clone(),
            id: controller.at,
            backlog: None,
            key_in_hand: None,
            unfinished_initial: Some(0),
            position: self.position.clone(),
            resync_period: controller.get("config.FullResyncPeriod")?.period(),
            next_resync: None,
            handler: actor.map(Actor::state),
            is_in_a_batch: actor.is_some_and(|actor| !actor.is_idle() && actor.is_in("InBatch")),
            feeds: self.fed_workqueue(look),
        })
    }
}
