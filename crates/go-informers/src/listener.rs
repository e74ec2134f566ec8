//! One listener, from survey to survey.

use std::time::SystemTime;

use kinformer_go_runtime::{Place, Value};

use crate::backlog::Backlog;
use crate::census::{Actor, Role};
use crate::handler::{self, Handler};
use crate::line::LineEnd;
use crate::look::Look;
use crate::names::unique;
use crate::survey::{FedWorkqueue, ListenerState};

#[derive(Clone)]
pub(crate) struct KnownListener {
    pub name: String,
    /// None where the handler is called straight from the delta queue.
    pub place: Option<Place>,
    feeds: Option<handler::Feed>,
    backlog_end: LineEnd,
    next_resync: Option<SystemTime>,
}

impl KnownListener {
    /// `others` are the informer's other listeners.
    pub fn new(look: &Look<'_>, handler: Option<Value<'_>>, place: Option<Place>, others: &[Self]) -> Self {
        let (name, feeds) = match handler.as_ref().and_then(handler::describe) {
            Some(Handler::Named(name)) => (name, None),
            Some(Handler::Feeds(feed)) => {
                (look.workers.name_of(feed.queue).unwrap_or("a controller").to_owned(), Some(feed))
            }
            None => ("an unknown handler".to_owned(), None),
        };
        let name = unique(&name, |name| others.iter().any(|other| other.name == name));
        Self { name, place, feeds, backlog_end: LineEnd::default(), next_resync: None }
    }

    /// A controller registers its handlers before its workqueue can be found.
    pub fn has_a_better_name(&self, look: &Look<'_>) -> bool {
        self.fed_workqueue(look).is_some_and(|queue| !self.name.starts_with(&queue.name))
    }

    fn fed_workqueue(&self, look: &Look<'_>) -> Option<FedWorkqueue> {
        let feed = self.feeds?;
        Some(FedWorkqueue { name: look.workers.name_of(feed.queue)?.to_owned(), is_primary: feed.is_primary })
    }

    /// Reads a shared informer's listener. `is_quiet` says that the informer has had no event since the last survey.
    pub fn read(&mut self, look: &Look<'_>, is_quiet: bool) -> Option<ListenerState> {
        let listener = look.reading.value(self.place.as_ref()?);
        let backlog = Backlog::of(&listener)?;
        let resync_period = listener.get("resyncPeriod")?.period();
        let next_resync = listener.get("nextResync")?.date();
        let has_resynced = std::mem::replace(&mut self.next_resync, next_resync) != next_resync;
        Some(ListenerState {
            name: self.name.clone(),
            id: listener.at,
            backlog: Some(self.backlog_end.follow(backlog.length, is_quiet && !has_resynced, |at| backlog.address(at))),
            unfinished_initial: listener.get("syncTracker.count")?.signed()?.max(0) as usize,
            resync_period,
            next_resync: next_resync.filter(|_| resync_period.is_some()),
            handler: look.census.at(Role::Listener, listener.at).next().map(Actor::state),
            is_in_a_batch: false,
            feeds: self.fed_workqueue(look),
        })
    }

    /// Reads the handler that this `cache.controller` calls from its delta queue.
    pub fn read_direct(&self, look: &Look<'_>, controller: &Value<'_>) -> Option<ListenerState> {
        let actor = look.census.at(Role::Controller, controller.at).find(|actor| actor.is_in("processLoop"));
        Some(ListenerState {
            name: self.name.clone(),
            id: controller.at,
            backlog: None,
            unfinished_initial: 0,
            resync_period: controller.get("config.FullResyncPeriod")?.period(),
            next_resync: None,
            handler: actor.map(Actor::state),
            is_in_a_batch: actor.is_some_and(|actor| !actor.is_idle() && actor.is_in("InBatch")),
            feeds: self.fed_workqueue(look),
        })
    }
}
