//! Running a handler: an async one on a task, in turns, and a blocking one on a thread.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use super::backlog::Pending;
use super::convoy::{ConvoyPosition, Rider};
use super::mailbox::Mailbox;
use super::{Listener, ListenerOptions};
use crate::informer::Event;
use crate::informer::pipeline::Pipeline;
use crate::object::{Decoder, Object, Observer, Reads};
use crate::support::task::{self, contain, panic_message};

/// Events that a handler takes before other tasks get a turn. The recent decodes have to span a few turns.
const TURN: u32 = 16;
/// One event in this many is timed, to tell a quick handler from a slow one.
const TIMED_ONE_IN: u32 = 4;
/// A handler is quick if its own work takes less than this for each byte of JSON. A decode takes about three times that.
const QUICK: Duration = Duration::from_nanos(5);
/// What any event may take, however small it is.
const QUICK_AT_LEAST: Duration = Duration::from_micros(20);
/// How far into a backlog objects are decoded ahead of the handler.
const LOOK_AHEAD: usize = 2 * TURN as usize;

/// The task of an async handler.
struct Runner<H> {
    handler: H,
    mailbox: Arc<Mailbox>,
    rider: Rider,
    /// The type that the handler last decoded an event's object as.
    decoder: Option<Decoder>,
    /// Whether the convoy takes this listener for one that is worth waiting for.
    is_awaited: bool,
    /// Decodes the start of the backlog on another thread.
    helper: Option<JoinHandle<()>>,
}

/// What a turn has shown of the handler.
#[derive(Default)]
struct Turn {
    position: u64,
    decoded_events: u32,
    quick_events: u32,
}

impl<H: FnMut(Event) -> F, F: Future<Output = ()>> Runner<H> {
    async fn run(mut self) {
        while let Some(turn) = self.take_turn().await {
            // The system may hold up any one event, so half of those that were timed are enough.
            let is_quick = turn.quick_events * 2 >= TURN / TIMED_ONE_IN;
            match self.decoder.filter(|_| turn.decoded_events > 0 && is_quick) {
                Some(decoder) => {
                    self.is_awaited = true;
                    if turn.decoded_events == TURN {
                        self.start_helper(decoder);
                    }
                    let progress = ConvoyPosition { position: turn.position, decodes_as: decoder.type_id };
                    self.rider.let_others_catch_up(progress, self.mailbox.backlog()).await;
                }
                None => {
                    step_aside(&self.rider, &mut self.is_awaited);
                    tokio::task::yield_now().await;
                }
            }
        }
    }

    /// None once the listener is closed.
    async fn take_turn(&mut self) -> Option<Turn> {
        let mut turn = Turn::default();
        let mut panic = None;
        for number in 0..TURN {
            let Pending { event, serial, .. } = {
                let mut next = pin!(self.mailbox.next(panic));
                let poll = |context: &mut std::task::Context<'_>| {
                    let next = next.as_mut().poll(context);
                    if next.is_pending() {
                        step_aside(&self.rider, &mut self.is_awaited);
                    }
                    next
                };
                std::future::poll_fn(poll).await?
            };
            turn.position = serial;
            self.decode_ahead(event.object());
            let allowed = (QUICK * event.object().json_len() as u32).max(QUICK_AT_LEAST);
            let started = (self.decoder.is_some() && number % TIMED_ONE_IN == 0).then(Instant::now);
            let reads;
            (panic, reads) = self.handle(event, started.is_some()).await;
            turn.decoded_events += u32::from(reads.decoder.is_some());
            turn.quick_events += u32::from(started.is_some_and(|started| started.elapsed() < reads.decoding + allowed));
            self.decoder = reads.decoder.or(self.decoder);
        }
        // The turns of other tasks do not count as this handler's time.
        self.mailbox.finish(panic);
        Some(turn)
    }

    /// Returns the handler's panic, if it had one, and what it decoded.
    async fn handle(&mut self, event: Event, is_timed: bool) -> (Option<String>, Reads) {
        let observer = Observer::new([Some(event.object()), event.old()], is_timed);
        let mut reads = Reads::default();
        let mut work = pin!(AssertUnwindSafe(async { (self.handler)(event).await }).catch_unwind());
        let poll = |context: &mut std::task::Context<'_>| {
            let outcome = observer.observe(&mut reads, || work.as_mut().poll(context));
            if outcome.is_pending() {
                step_aside(&self.rider, &mut self.is_awaited);
            }
            outcome
        };
        let outcome = std::future::poll_fn(poll).await;
        (outcome.err().map(panic_message), reads)
    }

    /// While another thread decodes the object in hand, this one decodes those that come next.
    fn decode_ahead(&self, in_hand: &Object) {
        let Some(decoder) = self.decoder.filter(|_| self.is_awaited) else { return };
        while in_hand.is_being_decoded() && decode_next(&self.mailbox, decoder) {}
    }

    /// Several listeners share the decoding between their threads. One that is alone, and behind, gets a second thread.
    fn start_helper(&mut self, decoder: Decoder) {
        let is_wanted = self.mailbox.backlog() >= LOOK_AHEAD && self.rider.is_alone();
        let has_cores = Handle::try_current().is_ok_and(|runtime| runtime.metrics().num_workers() > 1);
        if is_wanted && has_cores && self.helper.as_ref().is_none_or(JoinHandle::is_finished) {
            let mailbox = self.mailbox.clone();
            self.helper = Some(tokio::task::spawn_blocking(move || while decode_next(&mailbox, decoder) {}));
        }
    }
}

/// Decodes an object that the handler will soon get. It is false if there was none, or if that failed, as it would again.
fn decode_next(mailbox: &Mailbox, decoder: Decoder) -> bool {
    mailbox.find_upcoming(LOOK_AHEAD, Object::awaits_decode).is_some_and(|next| {
        decoder.prepare(&next);
        !next.awaits_decode()
    })
}

/// Nobody waits for a listener that waits for something itself.
fn step_aside(rider: &Rider, is_awaited: &mut bool) {
    if std::mem::take(is_awaited) {
        rider.step_aside();
    }
}

pub(in crate::informer) fn spawn_task<F: Future<Output = ()> + Send + 'static>(
    pipeline: &Arc<Pipeline>,
    options: ListenerOptions,
    handler: impl FnMut(Event) -> F + Send + 'static,
) -> Listener {
    let mailbox = pipeline.add_listener(options);
    let listener = Listener::of(pipeline, mailbox.clone());
    let runner =
        Runner { handler, mailbox, rider: pipeline.convoy.join(), decoder: None, is_awaited: false, helper: None };
    pipeline.tasks.spawn_finishing(listener.name(), runner.run());
    listener
}

pub(in crate::informer) fn spawn_thread(
    pipeline: &Arc<Pipeline>,
    options: ListenerOptions,
    mut handler: impl FnMut(Event) + Send + 'static,
) -> Listener {
    let mailbox = pipeline.add_listener(options);
    let listener = Listener::of(pipeline, mailbox.clone());
    let ended = task::spawn_thread("kinformer-handler", pipeline.environment.runtime.clone(), move || {
        let mut panic = None;
        while let Some(Pending { event, .. }) = futures::executor::block_on(mailbox.next(panic)) {
            panic = contain(|| handler(event)).err();
        }
    });
    pipeline.tasks.spawn_finishing(listener.name(), ended);
    listener
}
