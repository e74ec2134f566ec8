//! A compressed copy of a whole cache, for what needs every object: sorting, selectors and added indexes.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::slots::{STEPS, Slots, Stamp};
use crate::go::informers::Holding;
use crate::go::runtime::Program;
use crate::object::Encoder;
use crate::store::Store;

/// It is empty until it is first needed.
#[derive(Default)]
pub(super) struct Mirror {
    pub store: Store,
    stamps: Mutex<HashMap<Arc<str>, Stamp>>,
}

impl Mirror {
    /// Copies the objects that have changed, while `goes_on` says so for the share that is done. What it has copied is kept.
    pub fn catch_up(&self, program: &Program, slots: &Slots, holding: &Holding, goes_on: impl Fn(f64) -> bool) {
        let mut stamps = self.stamps.lock();
        for (gone, _) in stamps.extract_if(|key, _| slots.find(key).is_none()) {
            self.store.remove(&gone);
        }
        let reading = program.reading(STEPS);
        let mut encoder = Encoder::new("", "", Vec::new(), false);
        for (_, slot) in slots.all.iter().enumerate().take_while(|(at, _)| goes_on(*at as f64 / slots.all.len() as f64))
        {
            if stamps.get(&slot.key).copied() == slot.stamp(&reading) {
                continue;
            }
            let Some((stamp, json)) = slots.json(program, slot, holding) else { continue };
            if let Ok(object) = encoder.encode(json.as_bytes()) {
                self.store.insert(object);
                stamps.insert(slot.key.clone(), stamp);
            }
        }
    }
}
