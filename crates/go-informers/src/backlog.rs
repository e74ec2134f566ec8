//! The notifications that wait for one listener.

use crate::answers::{ItemKind, ItemSubject};
use crate::objects;
use kinformer_go_runtime::{Scale, Value};

/// How many notifications are weighed.
const SAMPLE: usize = 50;

/// The first one is held by the listener's `pop` goroutine, which offers it on a channel. The rest are in a ring.
pub(crate) struct Backlog<'r> {
    offered: Option<Value<'r>>,
    ring: Value<'r>,
    start: usize,
    pub length: usize,
}

impl<'r> Backlog<'r> {
    pub fn of(listener: &Value<'r>) -> Option<Self> {
        let pending = listener.get("pendingNotifications")?;
        let ring = pending.get("data")?;
        let readable = pending.get("readable")?.count().filter(|readable| Some(*readable) <= ring.length())?;
        let offered = listener.get("nextCh")?.offered();
        // For the moment in which `pop` runs it offers nothing, but the ring fills only behind one that it holds.
        let length = readable + usize::from(readable > 0 || offered.is_some());
        Some(Self { offered, ring, start: pending.get("beg")?.count()?, length })
    }

    fn notification(&self, position: usize) -> Option<Value<'r>> {
        match position.checked_sub(1) {
            None => self.offered.clone(),
            Some(behind) => self.ring.element((self.start + behind).checked_rem(self.ring.length()?)?),
        }
    }

    pub(crate) fn address(&self, position: usize) -> Option<u64> {
        self.notification(position)?.word(1)
    }

    /// What a notification keeps alive that the cache does not: the object that an update has replaced, or a delete has
    /// removed. Its new object is in the cache, or is the old object of a later notification.
    pub fn mean_weight(&self) -> Option<u64> {
        let weigh = |position: usize| {
            let notification = self.notification(position)?.target()?;
            notification.reading.allow(objects::STEPS);
            let mut scale = Scale::default();
            notification.get("newObj").map_or(Some(()), |new| scale.add(&new))?;
            let shared = scale.bytes;
            notification.get("oldObj").map_or(Some(()), |old| scale.add(&old))?;
            Some(scale.bytes - shared)
        };
        let weights: Vec<u64> =
            (0..self.length).step_by(self.length.div_ceil(SAMPLE).max(1)).filter_map(weigh).collect();
        weights.iter().sum::<u64>().checked_div(weights.len() as u64)
    }

    pub fn item(&self, position: usize) -> Option<(ItemKind, ItemSubject)> {
        let notification = self.notification(position)?.target()?;
        let object = notification.get("newObj").or_else(|| notification.get("oldObj"))?;
        let kind = match notification.ty.name.as_str() {
            "cache.addNotification"
                if notification.get("isInInitialList").and_then(|flag| flag.boolean()) == Some(true) =>
            {
                ItemKind::InitialAdd
            }
            "cache.addNotification" => ItemKind::Add,
            "cache.updateNotification" if notification.get("oldObj")?.word(1)? == object.word(1)? => ItemKind::Resync,
            "cache.updateNotification" => ItemKind::Update,
            "cache.deleteNotification" => ItemKind::Delete,
            _ => return None,
        };
        Some((kind, ItemSubject::Object(objects::identity(&object)?)))
    }
}
