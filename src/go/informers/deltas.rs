//! The deltas that wait in a `RealFIFO` or a `DeltaFIFO`.

use std::collections::HashMap;

use super::Item;
use crate::go::objects::{self, Identity};
use crate::go::runtime::Value;
use crate::inspect::api::words::count;
use crate::queue::QueueKind;

pub(crate) struct Deltas<'r> {
    pub(super) kind: QueueKind,
    /// A slice of deltas, or a map from a key to its deltas.
    items: Value<'r>,
    /// What is popped in order: deltas, or keys.
    line: Value<'r>,
}

impl<'r> Deltas<'r> {
    pub fn of(queue: &Value<'r>) -> Option<Self> {
        let items = queue.get("items")?;
        Some(match queue.get("queue") {
            Some(keys) => Self { kind: QueueKind::Keyed, items, line: keys },
            None => Self { kind: QueueKind::Ordered, line: items.clone(), items },
        })
    }

    pub(super) fn places_in_line(&self) -> Option<usize> {
        self.line.length()
    }

    /// Of a key's text, or of a delta's object.
    pub(super) fn address(&self, place: usize) -> Option<u64> {
        let waiting = self.line.element(place)?;
        if self.kind == QueueKind::Keyed { waiting.word(0) } else { waiting.get("Object")?.word(1) }
    }

    pub(super) fn depth(&self) -> Option<usize> {
        match self.kind {
            QueueKind::Ordered => self.items.length(),
            QueueKind::Keyed => self.items.entries()?.iter().map(|(_, deltas)| deltas.length()).sum(),
        }
    }

    /// Every delta in order, with its place in the line.
    pub fn all(&self) -> Option<Vec<(usize, Value<'r>)>> {
        let places = 0..self.places_in_line()?;
        if self.kind == QueueKind::Ordered {
            return places.map(|place| Some((place, self.line.element(place)?))).collect();
        }
        let entries = self.items.entries()?.into_iter();
        let mut by_key: HashMap<_, _> = entries.filter_map(|(key, deltas)| Some((key.string()?, deltas))).collect();
        let mut all = Vec::new();
        for place in places {
            let Some(deltas) = by_key.remove(&self.line.element(place)?.string()?) else { continue };
            for at in 0..deltas.length()? {
                all.push((place, deltas.element(at)?));
            }
        }
        Some(all)
    }

    pub fn item(delta: &Value<'_>) -> Option<Item> {
        let kind = delta.get("Type")?.string()?;
        let subject = delta.get("Object")?;
        let about = |key: String| {
            let version = subject.get("ResourceVersion").and_then(|version| version.string());
            Identity { key, version: version.unwrap_or_default() }
        };
        let object = match kind.as_str() {
            "ReplacedAll" => about(format!("a list of {}", count(subject.get("Objects")?.length()?))),
            "SyncAll" => about("the whole cache".to_owned()),
            "Bookmark" => about("no object".to_owned()),
            "Added" | "Updated" | "Deleted" | "Replaced" | "Sync" => objects::identity(&subject)?,
            _ => return None,
        };
        Some(Item { kind, object })
    }
}
