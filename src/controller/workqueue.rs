//! A queue of keys for workers to take.

use std::hash::Hash;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::keys::{Counts, Keys};
use crate::object::Key;
use crate::support::clock::Clock;
use crate::support::debug_as_handle;

/// client-go's rate-limiting workqueue. Clones share one.
///
/// - A key that waits is held once, however often it is added, and keys leave in the order in which they came.
/// - No key is with two workers at a time. One that is added while in work runs again afterwards.
/// - Of several delayed adds of a key, the earliest wins.
pub struct Workqueue<T = Key>(Arc<Inner<T>>);

struct Inner<T> {
    keys: Mutex<Keys<T>>,
    clock: Clock,
    /// For workers: a key may be ready, or the next due time has moved.
    ready: Notify,
    /// For those who drain it.
    emptied: Notify,
}

/// A key that one worker has. Dropping it says that the work is done, also in a panic.
#[must_use]
pub struct Claim<'a, T: Clone + Eq + Hash = Key> {
    key: T,
    queue: &'a Workqueue<T>,
}

impl<T: Clone + Eq + Hash> Workqueue<T> {
    /// An empty queue, whose delays are on this clock.
    pub fn new(clock: Clock) -> Self {
        Self(Arc::new(Inner {
            keys: Mutex::new(Keys::new(clock.now())),
            clock,
            ready: Notify::new(),
            emptied: Notify::new(),
        }))
    }

    pub(super) fn metered(clock: Clock) -> Self {
        let queue = Self::new(clock);
        queue.0.keys.lock().metered = true;
        queue
    }

    /// Changes the keys, and wakes whoever that concerns.
    pub(super) fn with<R>(&self, change: impl FnOnce(&mut Keys<T>, Duration) -> R) -> R {
        let mut keys = self.0.keys.lock();
        // Reading the clock costs more than all the rest.
        let now = if keys.metered || keys.counts().delayed > 0 { self.0.clock.now() } else { Duration::ZERO };
        keys.release(now);
        let result = change(&mut keys, now);
        let Counts { in_work, waiting, .. } = keys.counts();
        let closed = keys.closed;
        drop(keys);
        if waiting > 0 {
            self.0.ready.notify_one();
        } else if closed && in_work == 0 {
            self.0.emptied.notify_waiters();
        }
        result
    }

    /// Adds a key.
    pub fn add(&self, key: T) {
        self.with(|keys, now| keys.add(key, now));
    }

    /// Adds a key later.
    pub fn add_after(&self, key: T, delay: Duration) {
        self.delay(key, delay, false);
    }

    pub(super) fn delay(&self, key: T, delay: Duration, is_backoff: bool) {
        let now = self.0.clock.now();
        let is_next = self.with(|keys, _| {
            keys.add_at(key, now.saturating_add(delay), is_backoff, now);
            keys.release(now) == Some(now.saturating_add(delay))
        });
        if is_next {
            self.0.ready.notify_waiters();
        }
    }

    /// Adds a key after a failure, and returns the delay. That is the larger of the key's own backoff, from 5 ms
    /// doubling to 1,000 s, and its turn at a bucket that all keys share: 10 a second, 100 at once.
    pub fn retry(&self, key: T) -> Duration {
        let delay = self.with(|keys, _| keys.back_off(&key, self.0.clock.now()));
        self.delay(key, delay, true);
        delay
    }

    /// Forgets a key's failures. Call it after a success, or they are kept for ever.
    pub fn forget(&self, key: &T) {
        self.0.keys.lock().failures.remove(key);
    }

    /// How often a key was retried since it was last forgotten.
    pub fn failures(&self, key: &T) -> u32 {
        self.0.keys.lock().failures.get(key).copied().unwrap_or(0)
    }

    /// How many keys wait.
    pub fn len(&self) -> usize {
        self.with(|keys, _| keys.counts().waiting)
    }

    /// Whether none does.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Waits for a key. None means that the queue has shut down, and no key waits. It is safe to cancel.
    pub async fn get(&self) -> Option<Claim<'_, T>> {
        loop {
            let ready = self.0.ready.notified();
            match self.with(|keys, now| keys.take(now).ok_or_else(|| (keys.closed, keys.release(now)))) {
                Ok(key) => return Some(Claim { key, queue: self }),
                Err((true, _)) => return None,
                Err((_, None)) => ready.await,
                Err((_, Some(due))) => tokio::select! {
                    () = ready => {}
                    () = self.0.clock.sleep_until(due) => {}
                },
            }
        }
    }

    /// Takes no more keys, and drops those that wait. client-go's `ShutDown` would still hand those out.
    pub fn shut_down(&self) {
        self.with(|keys, now| keys.close(false, now));
        self.0.ready.notify_waiters();
    }

    /// Takes no more keys, drops the delayed ones, and returns when workers have finished all the others.
    pub async fn drain(&self) {
        self.with(|keys, now| keys.close(true, now));
        self.0.ready.notify_waiters();
        let emptied = self.0.emptied.notified();
        if self.0.keys.lock().counts().total() > 0 {
            emptied.await;
        }
    }
}

impl<T> Clone for Workqueue<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Clone + Eq + Hash> Deref for Claim<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.key
    }
}

impl<T: Clone + Eq + Hash> Drop for Claim<'_, T> {
    fn drop(&mut self) {
        self.queue.with(|keys, now| keys.done(&self.key, now));
    }
}

debug_as_handle!(Workqueue<T>);

impl<T: Clone + Eq + Hash + std::fmt::Debug> std::fmt::Debug for Claim<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Claim").field(&self.key).finish()
    }
}
