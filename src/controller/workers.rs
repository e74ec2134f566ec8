//! A controller at work: its listeners feed its workqueue, and its workers empty it.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use tokio::task::JoinSet;

use super::builder::{Controller, ErrorPolicy, Reconciler, Trigger};
use super::error::{Error, TimedOut};
use super::outcome::Outcome;
use super::state::{ControllerState, TriggerCounts};
use super::stats::TriggerRole;
use super::wakes::{Wake, WakeCause, WakingEvent};
use crate::informer::{Event, Listener};
use crate::object::Key;
use crate::support::clock::Clock;
use crate::support::error::{error_chain, find_cause};
use crate::support::task::{contain, panic_message};

/// Dropping it ends the controller at once.
pub(super) struct Running {
    pub state: Arc<ControllerState>,
    pub listeners: Vec<Listener>,
    job: Arc<Job>,
    workers: JoinSet<()>,
    _outside_triggers: JoinSet<()>,
}

/// What each worker does with a key.
struct Job {
    reconciler: Reconciler,
    timeout: Option<Duration>,
    error_policy: ErrorPolicy,
    clock: Clock,
}

impl Running {
    /// Events begin to fill the workqueue, and no worker runs yet.
    pub fn listen(name: &str, listener: &str, controller: Controller, clock: &Clock) -> Self {
        let Controller { builder, reconciler } = controller;
        let mut state = ControllerState::new(name, builder.workers, clock);
        let mut listeners = Vec::new();
        for Trigger { informer, role, predicate, keys } in builder.triggers {
            let (queue, wakes, clock) = (state.queue.clone(), state.wakes.clone(), clock.clone());
            let name: Arc<str> = informer.name().into();
            let counts = Arc::<TriggerCounts>::default();
            let counted = counts.clone();
            let listener = informer.listen(listener, move |event| {
                counted.events.fetch_add(1, Relaxed);
                if predicate.passes(&event) {
                    let mut woken = keys(event.object());
                    if let Some(old) = event.old() {
                        woken.extend(keys(old));
                    }
                    woken.sort_unstable();
                    woken.dedup();
                    counted.keys.fetch_add(woken.len() as u64, Relaxed);
                    let wake = wake(&event, role, name.clone(), clock.now());
                    for key in woken {
                        wakes.lock().add(key.clone(), wake.clone());
                        queue.add(key);
                    }
                } else {
                    counted.dropped.fetch_add(1, Relaxed);
                }
                std::future::ready(())
            });
            state.add_trigger(&informer, listener.name(), role, counts);
            listeners.push(listener);
        }
        state.queue.with(|keys, _| keys.backoff = builder.backoff);
        let mut outside_triggers = JoinSet::new();
        for mut keys in builder.outside_triggers {
            let (queue, wakes, clock) = (state.queue.clone(), state.wakes.clone(), clock.clone());
            outside_triggers.spawn(async move {
                while let Some(key) = keys.next().await {
                    wakes.lock().add(key.clone(), Wake::new(clock.now(), WakeCause::Outside));
                    queue.add(key);
                    // A stream that never waits must not keep the thread.
                    tokio::task::coop::consume_budget().await;
                }
            });
        }
        let job = Arc::new(Job {
            reconciler,
            timeout: builder.timeout,
            error_policy: builder.error_policy,
            clock: clock.clone(),
        });
        Self { state: Arc::new(state), listeners, job, workers: JoinSet::new(), _outside_triggers: outside_triggers }
    }

    pub fn start(&mut self) {
        for _ in 0..self.state.workers {
            self.workers.spawn(work(self.state.clone(), self.job.clone()));
        }
    }

    /// Ends the workers, after the key in hand or `at_once`, and says whether they ended within `patience`.
    pub async fn stop(&mut self, at_once: bool, patience: Duration) -> bool {
        self.state.queue.shut_down();
        if at_once {
            self.workers.abort_all();
        }
        tokio::time::timeout(patience, async { while self.workers.join_next().await.is_some() {} }).await.is_ok()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.listeners.iter().for_each(Listener::remove);
    }
}

fn wake(event: &Event, role: TriggerRole, informer: Arc<str>, now: Duration) -> Wake {
    let cause = match () {
        () if event.is_initial() => WakeCause::FirstList,
        () if !event.is_change() => WakeCause::Resync,
        () => role.cause(),
    };
    let version = event.object().resource_version().parse().ok();
    let event = WakingEvent { label: event.label().into(), object: event.key().clone(), version };
    Wake { informer: Some(informer), event: Some(event), ..Wake::new(now, cause) }
}

/// Whether the server's answer is among the causes, and says that a write was made from an old version.
fn is_conflict(error: &(dyn std::error::Error + 'static)) -> bool {
    find_cause::<Box<kube::core::Status>>(error).is_some_and(|status| status.reason == "Conflict")
}

impl Job {
    async fn reconcile(&self, key: Key) -> Result<Outcome, Error> {
        let reconcile = AssertUnwindSafe(async { (self.reconciler)(key).await }).catch_unwind();
        let reconcile = reconcile.map(|result| result.unwrap_or_else(|panic| Err(panic_message(panic).into())));
        let Some(limit) = self.timeout else { return reconcile.await };
        tokio::select! {
            biased;
            result = reconcile => result,
            () = self.clock.sleep(limit) => Err(TimedOut(limit).into()),
        }
    }
}

async fn work(state: Arc<ControllerState>, job: Arc<Job>) {
    let queue = &state.queue;
    while let Some(claim) = queue.get().await {
        let key = (*claim).clone();
        let result = job.reconcile(key.clone()).await;
        let noted = result.as_ref().copied().map_err(|error| error_chain(&**error));
        let failures = state.note(&key, &noted);
        noted.err().iter().for_each(|error| tracing::warn!("{} failed on {key}: {error}", state.name));
        let outcome = result.unwrap_or_else(|error| {
            if is_conflict(&*error) {
                state.note_conflict();
            }
            // A policy that panics must not end the worker.
            contain(|| (job.error_policy)(&key, &error, failures)).unwrap_or(Outcome::Requeue)
        });
        match outcome {
            Outcome::Done => {
                queue.forget(&key);
                if failures > 0 {
                    state.give_up(&key);
                }
            }
            Outcome::RequeueAfter(delay) => {
                queue.forget(&key);
                queue.delay(key, delay, failures > 0);
            }
            Outcome::Requeue => _ = queue.retry(key),
        }
        drop(claim);
        // A reconciler that never waits must not keep the thread.
        tokio::task::coop::consume_budget().await;
    }
}
