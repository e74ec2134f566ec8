//! A controller at work: its listeners feed its workqueue, and its workers empty it.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures::FutureExt;
use tokio::task::JoinSet;

use super::builder::{Controller, Reconciler, Trigger};
use super::outcome::Outcome;
use super::state::{ControllerState, TriggerCounts};
use super::stats::TriggerRole;
use super::wakes::{Wake, WakeCause, WakingEvent};
use crate::informer::{Event, Listener};
use crate::support::clock::Clock;
use crate::support::error::{error_chain, find_cause};
use crate::support::task::panic_message;

/// Dropping it ends the controller at once.
pub(super) struct Running {
    pub state: Arc<ControllerState>,
    pub listeners: Vec<Listener>,
    reconciler: Reconciler,
    workers: JoinSet<()>,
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
        Self { state: Arc::new(state), listeners, reconciler, workers: JoinSet::new() }
    }

    pub fn start(&mut self) {
        for _ in 0..self.state.workers {
            self.workers.spawn(work(self.state.clone(), self.reconciler.clone()));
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

async fn work(state: Arc<ControllerState>, reconciler: Reconciler) {
    let queue = &state.queue;
    while let Some(claim) = queue.get().await {
        let key = (*claim).clone();
        let result = AssertUnwindSafe(async { reconciler(key.clone()).await }).catch_unwind().await;
        if matches!(&result, Ok(Err(error)) if is_conflict(&**error)) {
            state.note_conflict();
        }
        let result = result.map_err(panic_message).and_then(|result| result.map_err(|error| error_chain(&*error)));
        state.note(&key, &result);
        match result {
            Ok(Outcome::Done) => queue.forget(&key),
            Ok(Outcome::RequeueAfter(delay)) => {
                queue.forget(&key);
                queue.add_after(key, delay);
            }
            Ok(Outcome::Requeue) => _ = queue.retry(key),
            Err(error) => {
                tracing::warn!("{} failed on {key}: {error}", state.name);
                queue.retry(key);
            }
        }
        drop(claim);
        // A reconciler that never waits must not keep the thread.
        tokio::task::coop::consume_budget().await;
    }
}
