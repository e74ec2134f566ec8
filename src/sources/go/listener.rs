//! One listener's figures, from survey to survey.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use kinformer_go_informers::Timestamp;
use kinformer_go_informers::survey::{InformerState, ListenerState};
use serde::{Deserialize, Serialize};

use super::news::{News, Undelivered};
use super::samples::{NewSamples, SampleWindow};
use super::trail::Trail;
use crate::informer::{InHand, ListenerStats, ResyncStats};
use crate::sources::stacks;
use crate::support::meter::{Flow, Gauge};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FollowedListener {
    pub id: u64,
    /// For a handler that is called straight from the delta queue, this follows that queue.
    pub backlog: Trail,
    trend: Gauge,
    /// Since when it has been in one call.
    pub busy_since: Option<Duration>,
    /// What has reached its handler since the survey before, if it feeds a workqueue.
    pub news: News,
    undelivered: Undelivered,
    samples: SampleWindow,
    /// The time of the last survey, and its next resync as of then.
    earlier: Option<(Duration, Option<SystemTime>)>,
}

impl FollowedListener {
    pub fn new(id: u64, now: Duration) -> Self {
        Self {
            id,
            backlog: Trail::default(),
            trend: Gauge::new(now),
            busy_since: None,
            news: News::default(),
            undelivered: Undelivered::default(),
            samples: SampleWindow::default(),
            earlier: None,
        }
    }

    pub fn take(
        &mut self,
        state: &ListenerState,
        informer: &InformerState,
        news: &News,
        samples: &mut NewSamples<'_>,
        at: Timestamp,
    ) -> ListenerStats {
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
        let unfinished_initial = state.unfinished_initial.unwrap_or(0);
        let initial = unfinished_initial.saturating_sub(usize::from(stack.is_some())).min(backlog);
        self.trend.set(now, backlog - initial);
        let [received, handled] = self.backlog.flows(now);
        let next = state.next_resync.map(|next| next.duration_since(at.date).unwrap_or_default());
        let handled = if state.is_in_a_batch { Flow::default() } else { handled };
        let profile = self.samples.take(state.id, samples, now);
        let (then, next_resync) = self.earlier.replace((now, state.next_resync)).unwrap_or((now, state.next_resync));
        if state.feeds.is_some() {
            let has_a_first_list = !informer.synced || unfinished_initial > 0;
            let news = News { has_a_first_list, has_a_resync: next_resync != state.next_resync, ..news.clone() };
            self.news = self.undelivered.deliver(&news, self.backlog.oldest(now), then, now);
        }
        ListenerStats {
            name: state.name.clone(),
            position: state.position.clone(),
            profile: Some(Arc::new(profile)),
            time_per_event: self
                .samples
                .time_for_each(&handled, 1, now)
                .or_else(|| self.samples.time_between_rests().filter(|_| backlog == 0)),
            backlog,
            initial,
            trend: self.trend.history(now),
            oldest: self.backlog.oldest(now),
            oldest_is_older: self.backlog.ages.of(0).is_some_and(|(_, undated)| undated),
            received,
            handled,
            in_hand: self
                .busy_since
                .map(|since| InHand { key: state.key_in_hand.clone(), elapsed: now.saturating_sub(since) }),
            stack,
            synced: informer.synced && unfinished_initial == 0,
            resync: ResyncStats { period: state.resync_period, next, ..ResyncStats::default() },
            ..ListenerStats::default()
        }
    }
}
