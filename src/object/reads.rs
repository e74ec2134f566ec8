//! Finding out whether a piece of code decodes an object, and as which type.

use std::any::TypeId;
use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::Object;
use crate::support::task::contain;

/// A Rust type that objects are decoded as.
#[derive(Clone, Copy)]
pub(crate) struct Decoder {
    pub type_id: TypeId,
    decode: fn(&Object),
}

impl Decoder {
    /// Decodes an object, so that its readers find that done. A failure or a panic will come again for them.
    pub fn prepare(self, object: &Object) {
        let _ = contain(|| (self.decode)(object));
    }
}

/// What some code did with the objects that were observed.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reads {
    pub decoder: Option<Decoder>,
    /// The real time that went into their decodes, if that was asked for.
    pub decoding: Duration,
}

/// Which objects are observed. It only compares their addresses.
#[derive(Clone, Copy)]
pub(crate) struct Observer {
    addresses: [Option<usize>; 2],
    is_timed: bool,
}

thread_local! {
    static OBSERVER: Cell<Option<Observer>> = const { Cell::new(None) };
    static READS: Cell<Reads> = const { Cell::new(Reads { decoder: None, decoding: Duration::ZERO }) };
}

fn address<K>(object: &Object<K>) -> usize {
    Arc::as_ptr(&object.inner).addr()
}

impl Observer {
    pub fn new(objects: [Option<&Object>; 2], is_timed: bool) -> Self {
        Self { addresses: objects.map(|object| object.map(address)), is_timed }
    }

    /// Runs `work`, which must not panic, and adds what it does with the objects to `reads`.
    pub fn observe<T>(self, reads: &mut Reads, work: impl FnOnce() -> T) -> T {
        OBSERVER.set(Some(self));
        READS.set(*reads);
        let result = work();
        OBSERVER.set(None);
        *reads = READS.get();
        result
    }
}

/// Runs a decode of `object`, and notes it if that object is being observed.
pub(super) fn noting<K: DeserializeOwned + Send + Sync + 'static, T>(
    object: &Object<K>,
    decode: impl FnOnce() -> T,
) -> T {
    let Some(observer) = OBSERVER.get().filter(|observer| observer.addresses.contains(&Some(address(object)))) else {
        return decode();
    };
    let started = observer.is_timed.then(Instant::now);
    let result = decode();
    let decoder = Decoder { type_id: TypeId::of::<K>(), decode: |object| drop(object.clone().cast::<K>().decode()) };
    let decoding = READS.get().decoding + started.map_or(Duration::ZERO, |started| started.elapsed());
    READS.set(Reads { decoder: Some(decoder), decoding });
    result
}
