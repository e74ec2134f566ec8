//! The deltas that wait in a `RealFIFO` or a `DeltaFIFO`.

use std::collections::HashMap;

use crate::answers::{ItemKind, ItemSubject};
use crate::objects;
use crate::survey::Fifo;
use kinformer_go_runtime::Value;

pub(crate) struct Deltas<'r> {
    pub(crate) kind: Fifo,
    /// A slice of deltas, or a map from a key to its deltas.
    items: Value<'r>,
    /// What is popped in order: deltas, or keys.
    line: Value<'r>,
}

impl<'r> Deltas<'r> {
    pub fn of(queue: &Value<'r>) -> Option<Self> {
        let items = queue.get("items")?;
        Some(match queue.get("queue") {
            Some(keys) => Self { kind: Fifo::Delta, items, line: keys },
            None => Self { kind: Fifo::Real, line: items.clone(), items },
        })
    }

    pub(crate) fn places_in_line(&self) -> Option<usize> {
        self.line.length()
    }

    /// Of a key's text, or of a delta's object.
    pub(crate) fn address(&self, place: usize) -> Option<u64> {
        let waiting = self.line.element(place)?;
        if self.kind == Fifo::Delta { waiting.word(0) } else { waiting.get("Object")?.word(1) }
    }

    pub(crate) fn depth(&self) -> Option<usize> {
        match self.kind {
            Fifo::Real => self.items.length(),
            Fifo::Delta => self.items.entries()?.iter().map(|(_, deltas)| deltas.length()).sum(),
        }
    }

    /// Every delta in order, with its place in the line.
    pub fn all(&self) -> Option<Vec<(usize, Value<'r>)>> {
        let places = 0..self.places_in_line()?;
        if self.kind == Fifo::Real {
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

    pub fn item(delta: &Value<'_>) -> Option<(ItemKind, ItemSubject)> {
        let subject = delta.get("Object")?;
        let version = || subject.get("ResourceVersion").and_then(|version| version.string()).unwrap_or_default();
        let of_an_object = |kind| Some((kind, ItemSubject::Object(objects::identity(&subject)?)));
        match delta.get("Type")?.string()?.as_str() {
            "Added" => of_an_object(ItemKind::Added),
            "Updated" => of_an_object(ItemKind::Updated),
            "Deleted" => of_an_object(ItemKind::Deleted),
            "Replaced" => of_an_object(ItemKind::Replaced),
            "Sync" => of_an_object(ItemKind::Sync),
            "ReplacedAll" => Some((
                ItemKind::ReplacedAll,
                ItemSubject::List { objects: subject.get("Objects")?.length()?, version: version() },
            )),
            "SyncAll" => Some((ItemKind::SyncAll, ItemSubject::Cache)),
            "Bookmark" => Some((ItemKind::Bookmark, ItemSubject::Bookmark(version()))),
            _ => None,
        }
    }
}
