//! Sharing decoded objects between the readers of one informer.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::Convoy;

type Decoded = Arc<dyn Any + Send + Sync>;
type Slot = Arc<Mutex<Option<Decoded>>>;

/// How many recent decodes an informer keeps. A decoded pod takes 50 to 150 KB.
const KEPT: usize = 128;
/// Objects with more JSON than this are decoded afresh each time, which bounds the cache in bytes too.
const LARGEST_SHARED: usize = 256 * 1024;

#[derive(Default)]
pub(super) struct Recent(Mutex<Slots>);

#[derive(Default)]
struct Slots {
    /// By the object's serial number.
    held: HashMap<u64, Slot>,
    order: VecDeque<u64>,
}

/// One object's claim on a decoded copy.
pub(super) enum Ticket {
    Shared(Arc<Recent>, u64),
    Kept(Box<OnceLock<Decoded>>),
}

impl Recent {
    fn slot(&self, serial: u64) -> Slot {
        let mut slots = self.0.lock();
        if let Some(slot) = slots.held.get(&serial) {
            return slot.clone();
        }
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
            Self::Shared(recent, serial) => Convoy::read(self, json_len, || {
                let slot = recent.slot(*serial);
                // Held while decoding, so that a second reader waits for this copy and makes none of its own.
                let mut held = slot.lock();
                if let Some(hit) = held.clone().and_then(|decoded| decoded.downcast().ok()) {
                    return Ok(hit);
                }
                let decoded = Arc::new(decode()?);
                *held = Some(decoded.clone());
                Ok(decoded)
            }),
        }
    }
}
