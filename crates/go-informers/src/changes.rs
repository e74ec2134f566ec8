//! Which objects of a cache have changed since the last survey. It tells what has woken a controller.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use kinformer_go_runtime::{Kind, Value};

use crate::objects;
use crate::survey::{ChangeKind, ObjectChange, Owner};

/// With more changes than this at one survey, none is told.
const MOST_CHANGES: usize = 500;
const MOST_OWNERS: usize = 8;

/// What a handler may go by, of one cached object.
struct Metadata {
    key: String,
    version: String,
    generation: Option<i64>,
    owners: Vec<Owner>,
}

/// A cache as it was: each object by the addresses of its entry in the map, of its key, and of itself.
#[derive(Default)]
pub(crate) struct CacheContents(HashMap<[u64; 3], Arc<Metadata>>);

impl CacheContents {
    /// Only the objects that `earlier` lacks are read. None if the map was changed meanwhile, so that one may be missing.
    pub fn read(items: &Value<'_>, earlier: &Self) -> Option<Self> {
        let mut all = HashMap::default();
        items.for_each_entry(|key, object| {
            let place = [key.at, key.word(0)?, object.word(1)?];
            all.insert(place, earlier.0.get(&place).cloned().or_else(|| metadata(&key, &object).map(Arc::new))?);
            Some(())
        })?;
        let length = items.length()?;
        items.reading.forget();
        (all.len() == length && items.length()? == length).then_some(Self(all))
    }

    /// In the order of their versions.
    pub fn changes_since(&self, earlier: &Self) -> Option<Vec<ObjectChange>> {
        let mut gone = earlier.except(self);
        let mut changes = Vec::new();
        for new in self.except(earlier).into_values() {
            // When a map grows, its entries move.
            match gone.remove(new.key.as_str()) {
                Some(old) if old.version == new.version => {}
                Some(old) => {
                    let mut change =
                        new.change(ChangeKind::Updated { has_new_generation: old.generation != new.generation });
                    change.owners.extend(old.owners.iter().filter(|owner| !new.owners.contains(owner)).cloned());
                    changes.push(change);
                }
                None => changes.push(new.change(ChangeKind::Added)),
            }
        }
        changes.sort_by_key(|change| change.version);
        changes.extend(gone.into_values().map(|old| ObjectChange { version: None, ..old.change(ChangeKind::Deleted) }));
        (changes.len() <= MOST_CHANGES).then_some(changes)
    }

    fn except(&self, other: &Self) -> BTreeMap<&str, &Metadata> {
        let own = self.0.iter().filter(|(place, _)| !other.0.contains_key(*place));
        own.map(|(_, object)| (object.key.as_str(), &**object)).collect()
    }
}

impl Metadata {
    fn change(&self, kind: ChangeKind) -> ObjectChange {
        ObjectChange { key: self.key.clone(), kind, version: self.version.parse().ok(), owners: self.owners.clone() }
    }
}

fn metadata(key: &Value<'_>, object: &Value<'_>) -> Option<Metadata> {
    let identity = objects::identity(object).filter(|identity| Some(&identity.key) == key.string().as_ref())?;
    let metadata = object.get("ObjectMeta").or_else(|| object.get("Object")?.lookup("metadata")?.target())?;
    let generation = member(&metadata, ["Generation", "generation"]).and_then(|generation| generation.signed());
    let mut owners = Vec::new();
    if let Some(references) = member(&metadata, ["OwnerReferences", "ownerReferences"]) {
        for at in 0..references.length()?.min(MOST_OWNERS) {
            let reference = references.element(at)?.target()?;
            let text = |names: [&str; 2]| member(&reference, names)?.string();
            let is_controller =
                member(&reference, ["Controller", "controller"]).and_then(|flag| flag.boolean()) == Some(true);
            owners.push(Owner { kind: text(["Kind", "kind"])?, name: text(["Name", "name"])?, is_controller });
        }
    }
    Some(Metadata { key: identity.key, version: identity.version, generation, owners })
}

/// A field of a struct, or the same in the map of an unstructured object.
fn member<'r>(holder: &Value<'r>, [field, key]: [&str; 2]) -> Option<Value<'r>> {
    if holder.ty.kind == Kind::Map { holder.lookup(key) } else { holder.get(field) }?.target()
}
