//! One listener's figures, from survey to survey.

use std::time::Duration;

use kinformer_go_informers::Timestamp;
use kinformer_go_informers::survey::{InformerState, ListenerState};

use super::trail::Trail;
use crate::informer::{InHand, ListenerStats, ResyncStats};
use crate::sources::stacks;
use crate::support::meter::{Flow, Gauge};

pub(super) struct FollowedListener {
    pub id: u64,
    /// For a handler that is called straight from the delta queue, this follows that queue.
    pub backlog: Trail,
    trend: Gauge,
    /// Since when it has been in one call.
    busy_since: Option<Duration>,
}

impl FollowedListener {
    pub fn new(id: u64, now: Duration) -> Self {
        Self { id, backlog: Trail::default(), trend: Gauge::new(now), busy_since: None }
    }

    pub fn take(&mut self, state: &ListenerState, informer: &InformerState, at: Timestamp) -> ListenerStats {
        let now = at.elapsed;
        self.backlog.look(now, state.backlog.unwrap_or(informer.queue));
        let backlog = state.backlog.map_or(informer.deltas, |line| line.length);
        let stack = state.handler.as_ref().and_then(stacks::of_busy);
        // Without its goroutine, only a backlog of its own shows that the handler is at work.
        let is_busy = stack.is_some() || (state.handler.is_none() && state.backlog.is_some() && backlog > 0);
        // A batch has left the queue as a whole, so a slow handler would look like a stuck one.
        let is_held = stack.as_ref().and_then(|stack| stack.waits_on).is_some_and(|wait| wait.may_deadlock());
        let is_same_call = is_busy && self.backlog.stood_still && (is_held || !state.is_in_a_batch);
        self.busy_since = self.busy_since.filter(|_| is_same_call).or(is_busy.then_some(now));
        // One of the unfinished initial adds is in the handler.
        let initial = state.unfinished_initial.saturating_sub(usize::from(stack.is_some())).min(backlog);
        self.trend.set(now, backlog - initial);
        let [received, handled] = self.backlog.flows(now);
        let next = state.next_resync.map(|next| next.duration_since(at.date).unwrap_or_default());
        ListenerStats {
            name: state.name.clone(),
            backlog,
            initial,
            trend: self.trend.history(now),
            oldest: self.backlog.oldest(now),
            oldest_is_older: self.backlog.ages.of(0).is_some_and(|(_, undated)| undated),
            received,
            handled: if state.is_in_a_batch { Flow::default() } else { handled },
            // The event in the handler is on its stack in a form that cannot be trusted, so it has no key.
            in_hand: self.busy_since.map(|since| InHand { key: None, elapsed: now.saturating_sub(since) }),
            stack,
            synced: informer.synced && state.unfinished_initial == 0,
            resync: ResyncStats { period: state.resync_period, next, ..ResyncStats::default() },
            ..ListenerStats::default()
        }
    }
}
