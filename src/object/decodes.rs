//! Sharing decoded objects between the readers of one informer.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

type Decoded = Arc<dyn Any + Send + Sync>;

/// How many recent decodes an informer keeps. A decoded pod takes 50 to 150 KB.
const SLOTS: u64 = 128;
/// Objects with more JSON than this are decoded afresh each time, which bounds the cache in bytes too.
const LARGEST_SHARED: usize = 256 * 1024;

/// Consecutive objects take consecutive slots, so listeners that are near each other in the stream all hit.
pub(super) struct Recent(Box<[Slot]>);

/// A decoded object, with the serial number of the one that it was decoded from.
type Slot = Mutex<Option<(u64, Decoded)>>;

/// One object's claim on a decoded copy.
pub(super) enum Ticket {
    Shared(Arc<Recent>, u64),
    Kept(Box<OnceLock<Decoded>>),
}

impl Default for Recent {
    fn default() -> Self {
        Self((0..SLOTS).map(|_| Mutex::new(None)).collect())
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
                // Held while decoding, so that a second reader waits for this copy and makes none of its own.
                let mut slot = recent.0[(serial % SLOTS) as usize].lock();
                let held = slot.as_ref().filter(|(owner, _)| owner == serial);
                if let Some(hit) = held.and_then(|(_, decoded)| decoded.clone().downcast().ok()) {
                    return Ok(hit);
                }
                let decoded = Arc::new(decode()?);
                *slot = Some((*serial, decoded.clone()));
                Ok(decoded)
            }
        }
    }
}
