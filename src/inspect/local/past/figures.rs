//! The figures of one second, kept small, and brought forward over seconds in which nothing happened.

use std::time::Duration;

use prost::encoding::{decode_varint, encode_varint};

use crate::controller::ControllerStats;
use crate::informer::ListenerStats;
use crate::inspect::api::{Budget, Finding, InformerSnapshot, Snapshot};
use crate::intake::Attempt;
use crate::store::IndexStats;
use crate::support::meter::{Flow, HISTORY, recent_rate};

/// About what the texts of a scope, a listener, an index or a request take.
const TEXTS: usize = 160;
/// How often the figures of a type are kept while it only renews its watch.
const ROUTINE: Duration = Duration::from_secs(300);

/// Those of one informer.
pub(super) struct Figures {
    at: Duration,
    /// Without its histories.
    informer: InformerSnapshot,
    /// Most of their numbers fit a byte.
    histories: Box<[u8]>,
}

fn flows(informer: &mut InformerSnapshot) -> impl Iterator<Item = &mut Flow> {
    let InformerSnapshot { reflector, queue, listeners, .. } = informer;
    let of_listeners = listeners.iter_mut().flat_map(|one| [&mut one.received, &mut one.handled, &mut one.panics]);
    [&mut reflector.events, &mut reflector.relists, &mut queue.popped].into_iter().chain(of_listeners)
}

fn for_each_history(informer: &mut InformerSnapshot, mut visit: impl FnMut(&mut Vec<u64>)) {
    flows(informer).for_each(|flow| visit(&mut flow.history));
    informer.listeners.iter_mut().for_each(|listener| visit(&mut listener.trend));
    visit(&mut informer.queue.trend);
}

impl Figures {
    pub fn new(at: Duration, mut informer: InformerSnapshot) -> Self {
        let mut histories = Vec::new();
        for_each_history(&mut informer, |history| {
            encode_varint(history.len() as u64, &mut histories);
            std::mem::take(history).into_iter().for_each(|number| encode_varint(number, &mut histories));
        });
        Self { at, informer, histories: histories.into() }
    }

    /// About how many bytes they take.
    pub fn weight(&self) -> usize {
        let InformerSnapshot { reflector, store, listeners, .. } = &self.informer;
        let parts = [
            (1, size_of::<Self>() + TEXTS),
            (listeners.len(), size_of::<ListenerStats>()),
            (store.indexes.len(), size_of::<IndexStats>()),
            (reflector.history.as_ref().map_or(0, Vec::len), size_of::<Attempt>()),
        ];
        self.histories.len() + parts.iter().map(|(count, size)| count * (size + TEXTS)).sum::<usize>()
    }

    /// Whether `later` differs only by bookmarks and renewed watches. Hundreds of quiet types would fill the past with those.
    pub fn will_do_for(&self, later: &InformerSnapshot, now: Duration) -> bool {
        let own = &self.informer;
        let has_no_listener = own.listeners.is_empty() && later.listeners.is_empty();
        let is_as_live = own.is_live() && later.is_live() && later.queue.depth == 0;
        let has_no_news = own.events == later.events && own.reflector.relists.total == later.reflector.relists.total;
        has_no_listener && is_as_live && has_no_news && now < self.at + ROUTINE
    }

    /// As they were at `moment`, given that no later figures were kept before it.
    pub fn as_of(&self, moment: Duration) -> InformerSnapshot {
        let mut informer = self.informer.clone();
        let quiet_seconds = moment.as_secs().saturating_sub(self.at.as_secs());
        let mut packed = &self.histories[..];
        let mut next = || decode_varint(&mut packed).expect("they are read in the order of their writing");
        for_each_history(&mut informer, |history| *history = (0..next()).map(|_| next()).collect());
        if quiet_seconds > 0 {
            pass_quietly(&mut informer, quiet_seconds);
        }
        informer
    }
}

fn pass_quietly(informer: &mut InformerSnapshot, seconds: u64) {
    let events = |informer: &InformerSnapshot| informer.reflector.events.history.iter().sum::<u64>() as f64;
    let events_before = events(informer);
    for_each_history(informer, |history| {
        history.extend((0..seconds.min(HISTORY)).map(|_| 0));
        history.drain(..history.len().saturating_sub(HISTORY as usize));
    });
    flows(informer).for_each(|flow| flow.per_second = Some(recent_rate(&flow.history)));
    informer.budget = Budget::of(&informer.reflector.events.history);

    let share_left = events(informer) / events_before.max(1.0);
    if let Some(mix) = &mut informer.updates {
        for count in
            [&mut mix.spec, &mut mix.status_only, &mut mix.metadata_only, &mut mix.version_only, &mut mix.unseen]
        {
            *count *= share_left;
        }
        if seconds >= HISTORY {
            mix.resync = 0.0;
            mix.relist = 0.0;
        }
    }

    let passed = Duration::from_secs(seconds);
    let reflector = &mut informer.reflector;
    // Without a listener, a bookmark may have come of which no figures were kept.
    reflector.heard = reflector.heard.filter(|_| !informer.listeners.is_empty()).map(|heard| heard + passed);
    reflector.retry_in = reflector.retry_in.map(|wait| wait.saturating_sub(passed));
    for listener in &mut informer.listeners {
        listener.resync.next = listener.resync.next.map(|wait| wait.saturating_sub(passed));
    }
}

/// About how many bytes a snapshot takes that has no informers.
pub(super) fn weight_of_the_rest(snapshot: &Snapshot) -> usize {
    const HISTORIES_OF_A_CONTROLLER: usize = 5 * HISTORY as usize * size_of::<u64>();
    let finding = |one: &Finding| size_of::<Finding>() + one.message.len() + one.advice.len() + TEXTS;
    let findings: usize = snapshot.findings.iter().chain(&snapshot.cleared).map(finding).sum();
    let controller = size_of::<ControllerStats>() + HISTORIES_OF_A_CONTROLLER + TEXTS;
    size_of::<Snapshot>() + findings + snapshot.controllers.len() * controller
}
