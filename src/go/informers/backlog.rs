//! The notifications that wait for one listener.

use super::Item;
use crate::go::objects;
use crate::go::runtime::Value;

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

    pub(super) fn address(&self, position: usize) -> Option<u64> {
        self.notification(position)?.word(1)
    }

    pub fn item(&self, position: usize) -> Option<Item> {
        let notification = self.notification(position)?.target()?;
        let object = notification.get("newObj").or_else(|| notification.get("oldObj"))?;
        let kind = match notification.ty.name.as_str() {
            "cache.addNotification" if notification.get("isInInitialList")?.boolean()? => "initial",
            "cache.addNotification" => "add",
            "cache.updateNotification" if notification.get("oldObj")?.word(1)? == object.word(1)? => "resync",
            "cache.updateNotification" => "update",
            "cache.deleteNotification" => "delete",
            _ => return None,
        };
        Some(Item { kind: kind.to_owned(), object: objects::identity(&object)? })
    }
}
