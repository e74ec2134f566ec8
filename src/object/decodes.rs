//! Sharing decoded objects between the readers of one informer.

use std::any::Any;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};
use serde::de::DeserializeOwned;

use super::{Convoy, DecodeError, Object};
use crate::task::contain;

type Decoded = Arc<dyn Any + Send + Sync>;

/// How many decoded objects a ring keeps. It has to span a few of the listeners' turns. A pod takes 50 to 150 KB.
const KEPT: u64 = 80;
/// Threads are dealt out over this many rings, because freeing what another thread has decoded is slow.
const RINGS: u64 = 4;
/// Objects with more JSON than this are decoded afresh each time, which bounds the cache in bytes too.
const LARGEST_SHARED: usize = 256 * 1024;

static THREADS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static RING: u64 = THREADS.fetch_add(1, Relaxed) % RINGS;
}

/// Rings of decoded objects. A claim is a count from 1, times `RINGS`, plus its ring. It takes the slot of the ring's
/// claim `KEPT` before it.
pub(super) struct Recent {
    counts: [AtomicU64; RINGS as usize],
    slots: [Mutex<Slot>; (KEPT * RINGS) as usize],
}

/// It is locked while its object is decoded, so that a second reader makes no copy of its own.
#[derive(Default)]
struct Slot {
    claim: u64,
    decoded: Option<Decoded>,
}

/// Where one object's decoded copy is.
pub(super) enum Ticket {
    /// With its last claim, or 0.
    Shared(Arc<Recent>, AtomicU64),
    Kept(Box<OnceLock<Decoded>>),
}

impl Recent {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { counts: Default::default(), slots: std::array::from_fn(|_| Mutex::default()) })
    }

    fn holds(&self, claim: u64) -> bool {
        claim > 0 && claim / RINGS + KEPT > self.counts[(claim % RINGS) as usize].load(Relaxed)
    }

    /// The object's slot, which it claims if it has none. Unless it `waits`, a slot in use gives nothing.
    fn slot(&self, own: &AtomicU64, waits: bool) -> Option<MutexGuard<'_, Slot>> {
        loop {
            let claim = own.load(Relaxed);
            if !self.holds(claim) {
                let ring = RING.with(|ring| *ring);
                let count = self.counts[ring as usize].fetch_add(1, Relaxed) + 1;
                let _ = own.compare_exchange(claim, count * RINGS + ring, Relaxed, Relaxed);
                continue;
            }
            let slot = &self.slots[(claim % (KEPT * RINGS)) as usize];
            let mut slot = if waits { slot.lock() } else { slot.try_lock()? };
            if slot.claim < claim {
                *slot = Slot { claim, decoded: None };
            }
            if slot.claim == claim {
                return Some(slot);
            }
        }
    }
}

impl<K> Object<K> {
    fn shared(&self) -> Option<(&Recent, &AtomicU64)> {
        match &self.inner.decodes {
            Ticket::Shared(recent, claim) if self.json_len() <= LARGEST_SHARED => Some((recent, claim)),
            _ => None,
        }
    }

    /// Whether a decode of it would be shared, and nobody has begun one lately.
    pub(crate) fn awaits_decode(&self) -> bool {
        self.shared().is_some_and(|(recent, claim)| !recent.holds(claim.load(Relaxed)))
    }
}

impl<K: DeserializeOwned + Send + Sync + 'static> Object<K> {
    pub(super) fn decode_once(&self) -> Result<Arc<K>, DecodeError> {
        if let Ticket::Kept(kept) = &self.inner.decodes {
            if let Some(hit) = downcast(kept.get()) {
                return Ok(hit);
            }
            return self.decode_afresh().inspect(|decoded| _ = kept.set(decoded.clone()));
        }
        let Some((recent, claim)) = self.shared() else { return self.decode_afresh() };
        let reading = Convoy::begin_read(self);
        let mut slot = recent.slot(claim, false);
        if let Some(hit) = slot.as_ref().and_then(|slot| downcast(slot.decoded.as_ref())) {
            return Ok(hit);
        }
        let _waited_for = reading.as_ref().map(|reading| reading.takes_time());
        // While another thread decodes this object, a listener decodes one that is about to come to it.
        while slot.is_none()
            && let Some(next) = reading.as_ref().and_then(|reading| reading.upcoming())
        {
            next.cast::<K>().decode_ahead();
            slot = recent.slot(claim, false);
        }
        self.fill(&mut slot.or_else(|| recent.slot(claim, true)).expect("a reader that waits gets the slot"))
    }

    /// A failure comes again when the object is asked for.
    fn decode_ahead(&self) {
        if let Some(mut slot) = self.shared().and_then(|(recent, claim)| recent.slot(claim, false)) {
            let _ = contain(|| self.fill(&mut slot));
        }
    }

    fn fill(&self, slot: &mut Slot) -> Result<Arc<K>, DecodeError> {
        match downcast(slot.decoded.as_ref()) {
            Some(hit) => Ok(hit),
            None => self.decode_afresh().inspect(|decoded| slot.decoded = Some(decoded.clone())),
        }
    }

    fn decode_afresh(&self) -> Result<Arc<K>, DecodeError> {
        let json = self.json();
        serde_json::from_str(&json).map(Arc::new).map_err(|error| {
            // Tracking the path is slow, so only a failed decode is done again with it.
            let traced = serde_path_to_error::deserialize::<_, K>(&mut serde_json::Deserializer::from_str(&json));
            DecodeError {
                key: self.key().clone(),
                field: traced.err().map_or_else(|| ".".to_owned(), |error| error.path().to_string()),
                type_name: std::any::type_name::<K>(),
                problem: error.to_string(),
            }
        })
    }
}

fn downcast<K: Send + Sync + 'static>(decoded: Option<&Decoded>) -> Option<Arc<K>> {
    decoded?.clone().downcast().ok()
}
