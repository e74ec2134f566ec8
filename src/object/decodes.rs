//! Sharing decoded objects between the readers of one informer.
//!
//! Listeners share a decode only while they are near each other in the stream, and once apart they would stay apart,
//! each as slow as the other. So one that decodes ahead of another is told to give way.

use std::any::Any;
use std::cell::Cell;
use std::collections::VecDeque;

use std::sync::{Arc, OnceLock, Weak};

use foldhash::HashMap;
use parking_lot::Mutex;

type Decoded = Arc<dyn Any + Send + Sync>;
type Slot = Arc<Mutex<Option<Decoded>>>;

/// How many recent decodes an informer keeps. A decoded pod takes 50 to 150 KB.
const KEPT: usize = 128;
/// Objects with more JSON than this are decoded afresh each time, which bounds the cache in bytes too.
const LARGEST_SHARED: usize = 256 * 1024;
/// A reader this many objects on is still with the others.
const NEAR: u64 = 32;
/// A reader that has made none of this many decodes is no longer given way to.
const FORGOTTEN: u32 = 128;

thread_local! {
    static LEAD: Cell<Option<Lead>> = const { Cell::new(None) };
}

/// A decode that was ahead of another reader's.
pub(crate) struct Lead(Weak<Recent>, u64);

impl Lead {
    /// This thread's last, if it has had one since it last asked.
    pub fn take() -> Option<Self> {
        LEAD.take()
    }

    /// Whether the other reader is still behind.
    pub fn lasts(&self) -> bool {
        self.0.upgrade().is_some_and(|recent| recent.0.lock().behind(self.1).is_some())
    }
}

impl Slots {
    fn behind(&self, serial: u64) -> Option<(u64, u32)> {
        self.hindmost.filter(|(at, age)| serial > at + NEAR && *age < FORGOTTEN)
    }
}

#[derive(Default)]
pub(super) struct Recent(Mutex<Slots>);

#[derive(Default)]
struct Slots {
    /// By the object's serial number.
    held: HashMap<u64, Slot>,
    order: VecDeque<u64>,
    /// Where the hindmost reader last decoded, and how many decodes ago.
    hindmost: Option<(u64, u32)>,
}

/// One object's claim on a decoded copy.
pub(super) enum Ticket {
    Shared(Arc<Recent>, u64),
    Kept(Box<OnceLock<Decoded>>),
}

impl Recent {
    fn slot(self: &Arc<Self>, serial: u64) -> Slot {
        let mut slots = self.0.lock();
        if let Some(slot) = slots.held.get(&serial) {
            return slot.clone();
        }
        let behind = slots.behind(serial);
        slots.hindmost = Some(behind.map_or((serial, 0), |(at, age)| (at, age + 1)));
        LEAD.set(behind.map(|_| Lead(Arc::downgrade(self), serial)));

        slots.order.push_back(serial);
        let oldest = if slots.order.len() > KEPT { slots.order.pop_front() } else { None };
        let (evicted, slot) =
            (oldest.and_then(|oldest| slots.held.remove(&oldest)), slots.held.entry(serial).or_default().clone());
        // Freeing a pod takes a while, and needs no lock.
        drop((slots, evicted));
        slot
    }
}

impl Ticket {
    pub fn get_or_decode<K: Send + Sync + 'static, E>(
        &self,
        json_len: usize,
        decode: impl FnOnce() -> Result<K, E>,
    ) -> Result<Arc<K>, E> {
        match self {
            Self::Kept(kept) => {
                if let Some(hit) = kept.get().and_then(|decoded| decoded.clone().downcast().ok()) {
                    return Ok(hit);
                }
                let decoded = Arc::new(decode()?);
                kept.get_or_init(|| decoded.clone());
                Ok(decoded)
            }
            Self::Shared(..) if json_len > LARGEST_SHARED => decode().map(Arc::new),
            Self::Shared(recent, serial) => {
                let slot = recent.slot(*serial);
                // Held while decoding, so that a second reader waits for this copy and makes none of its own.
                let mut held = slot.lock();
                if let Some(hit) = held.clone().and_then(|decoded| decoded.downcast().ok()) {
                    return Ok(hit);
                }
                let decoded = Arc::new(decode()?);
                *held = Some(decoded.clone());
                Ok(decoded)
            }
        }
    }
}
