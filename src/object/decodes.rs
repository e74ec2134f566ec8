//! Sharing decoded objects between the readers of one informer.
//!
//! An informer keeps its last decodes, up to a budget in bytes. An object points weakly at its own, so a reader that
//! comes soon after the first one finds the work done.

use std::any::{Any, TypeId};
use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use super::{DecodeError, Object, reads};
use crate::support::error::Underlying;

type Decoded = Arc<dyn Any + Send + Sync>;

/// Each thread keeps and frees its own decodes, because freeing what another thread has allocated is slow. Threads are
/// dealt out over this many shelves.
const SHELVES: usize = 4;
/// The bytes of JSON whose decodes one shelf keeps. Decoded, an object takes about ten times its JSON.
const SHELF_BUDGET: usize = 1 << 20;
/// An object with more JSON than this is decoded afresh each time.
const LARGEST_SHARED: usize = SHELF_BUDGET / 4;
/// A small object counts as this much JSON, since its decoded form has a fixed size too.
const LEAST_WEIGHT: usize = 2 << 10;
/// How long a reader waits for another's decode of the same object as the same type, before it makes its own.
const PATIENCE: Duration = Duration::from_millis(2);

static THREADS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static SHELF: usize = THREADS.fetch_add(1, Relaxed) % SHELVES;
}

/// The last decodes of one informer.
#[derive(Default)]
pub(super) struct Recent([Mutex<Shelf>; SHELVES]);

#[derive(Default)]
struct Shelf {
    /// The oldest first.
    decodes: VecDeque<Arc<Decode>>,
    weight: usize,
}

/// One object's decode as one type.
pub(super) struct Decode {
    type_id: TypeId,
    weight: usize,
    /// Locked while the object is being decoded.
    value: Mutex<Option<Decoded>>,
}

/// Where one object's decoded copy is.
pub(super) enum Ticket {
    Shared { recent: Arc<Recent>, last: Mutex<Weak<Decode>> },
    Kept(Box<OnceLock<Decoded>>),
}

impl Recent {
    fn keep(&self, decode: Arc<Decode>) {
        let mut dropped = Vec::new();
        let mut shelf = self.0[SHELF.with(|shelf| *shelf)].lock();
        shelf.weight += decode.weight;
        shelf.decodes.push_back(decode);
        while shelf.weight > SHELF_BUDGET
            && let Some(oldest) = shelf.decodes.pop_front()
        {
            shelf.weight -= oldest.weight;
            dropped.push(oldest);
        }
        // The user's `Drop` runs outside the lock.
        drop(shelf);
        drop(dropped);
    }
}

impl<K> Object<K> {
    /// Its shared decode, if it has one.
    fn last_decode(&self) -> Option<Arc<Decode>> {
        let Ticket::Shared { last, .. } = &self.inner.decodes else { return None };
        last.lock().upgrade()
    }

    /// Whether a decode of it would be shared, and there is none.
    pub(crate) fn awaits_decode(&self) -> bool {
        let is_shared = matches!(self.inner.decodes, Ticket::Shared { .. }) && self.json_len() <= LARGEST_SHARED;
        is_shared && self.last_decode().is_none()
    }

    /// Whether another thread is decoding it now.
    pub(crate) fn is_being_decoded(&self) -> bool {
        self.last_decode().is_some_and(|decode| decode.value.is_locked())
    }
}

impl<K: DeserializeOwned + Send + Sync + 'static> Object<K> {
    pub(super) fn decode_once(&self) -> Result<Arc<K>, DecodeError> {
        match &self.inner.decodes {
            Ticket::Shared { .. } if self.json_len() > LARGEST_SHARED => self.decode_afresh(),
            Ticket::Shared { recent, last } => reads::noting(self, || self.decode_shared(recent, last)),
            Ticket::Kept(kept) => match downcast(kept.get()) {
                Some(decoded) => Ok(decoded),
                None => self.decode_afresh().inspect(|decoded| _ = kept.set(decoded.clone())),
            },
        }
    }

    fn decode_shared(&self, recent: &Recent, last: &Mutex<Weak<Decode>>) -> Result<Arc<K>, DecodeError> {
        let type_id = TypeId::of::<K>();
        let mut last = last.lock();
        let known = last.upgrade().filter(|decode| decode.type_id == type_id);
        let is_new = known.is_none();
        let weight = self.json_len().max(LEAST_WEIGHT);
        let decode = known.unwrap_or_else(|| Arc::new(Decode { type_id, weight, value: Mutex::new(None) }));
        if is_new {
            *last = Arc::downgrade(&decode);
        }
        drop(last);

        let Some(mut value) = decode.value.try_lock_for(PATIENCE) else { return self.decode_afresh() };
        let decoded = match downcast(value.as_ref()) {
            Some(decoded) => decoded,
            None => self.decode_afresh().inspect(|decoded| *value = Some(decoded.clone()))?,
        };
        drop(value);
        if is_new {
            recent.keep(decode);
        }
        Ok(decoded)
    }

    fn decode_afresh(&self) -> Result<Arc<K>, DecodeError> {
        let json = self.json();
        serde_json::from_str(&json).map(Arc::new).map_err(|error| {
            // Tracking the path is slow, so only a failed decode is done again with it.
            let traced = serde_path_to_error::deserialize::<_, K>(&mut serde_json::Deserializer::from_str(&json));
            let key = self.key().clone();
            let field = traced.err().map_or_else(|| ".".to_owned(), |error| error.path().to_string());
            let message = format!("{key} does not fit {} at {field}: {error}", std::any::type_name::<K>());
            DecodeError { key, field, message, underlying: Underlying::new(error) }
        })
    }
}

fn downcast<K: Send + Sync + 'static>(decoded: Option<&Decoded>) -> Option<Arc<K>> {
    decoded?.clone().downcast().ok()
}
