//! Server-side apply: which fields each manager has applied, its conflicts, and removing what it no longer sends.
//!
//! There are no schemas here. Maps are merged, and so are `finalizers` and `ownerReferences`. Any other list is one field.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::Refusal;

/// Member names, and for an element of a merged list its identity.
type Path = Vec<String>;

/// What the managers of one object have applied last, by manager and by whether that was to the status.
#[derive(Clone, Default)]
pub(super) struct Applied(BTreeMap<(String, bool), BTreeMap<Path, Field>>);

#[derive(Clone)]
struct Field {
    value: Value,
    /// A plain write had set this value first, and so keeps it.
    is_shared_with_a_writer: bool,
}

pub(super) struct Apply<'a> {
    pub manager: &'a str,
    pub force: bool,
    pub is_of_the_status: bool,
}

impl Applied {
    /// The object after an apply of `sent` to `live`.
    pub fn apply(&mut self, request: &Apply<'_>, live: &Value, sent: &Value) -> Result<Value, Refusal> {
        let now = fields(live);
        // Whoever changes a field takes it over.
        self.0.values_mut().for_each(|owned| owned.retain(|path, field| now.get(path) == Some(&field.value)));
        let me = (request.manager.to_owned(), request.is_of_the_status);
        let before = self.0.remove(&me).unwrap_or_default();
        let of_another = |path: &Path| self.0.values().find_map(|owned| owned.get(path));

        let mut wanted = fields(sent);
        wanted.retain(|path, _| (path[0] == "status") == request.is_of_the_status);
        let (mut object, mut owned, mut conflicts) = (live.clone(), BTreeMap::new(), Vec::new());
        for (path, value) in wanted {
            let is_only_mine =
                before.get(&path).is_some_and(|field| !field.is_shared_with_a_writer) && of_another(&path).is_none();
            let is_unchanged = now.get(&path) == Some(&value);
            if let Some(old) = now.get(&path).filter(|_| !is_unchanged && !is_only_mine) {
                if old[0].is_object() {
                    let list = path.join(".");
                    return Err(Refusal::unsupported(format!(
                        "an apply to the list {list}, which another writer has set too"
                    )));
                }
                conflicts.push(format!(".{}", path.join(".")));
            }
            let earlier = before.get(&path).or_else(|| of_another(&path));
            let is_shared_with_a_writer = is_unchanged && earlier.is_none_or(|field| field.is_shared_with_a_writer);
            set(&mut object, &path, Some(&value));
            owned.insert(path, Field { value, is_shared_with_a_writer });
        }
        if !conflicts.is_empty() && !request.force {
            return Err(Refusal::new(
                409,
                "Conflict",
                format!("Apply failed with conflicts: {}", conflicts.join(", ")),
            ));
        }
        for (path, field) in &before {
            if !owned.contains_key(path) && !field.is_shared_with_a_writer && of_another(path).is_none() {
                set(&mut object, path, None);
            }
        }
        self.0.insert(me, owned);
        Ok(object)
    }
}

fn is_a_merged_list(path: &[String]) -> bool {
    path == ["metadata", "finalizers"] || path == ["metadata", "ownerReferences"]
}

/// That of a finalizer or an owner.
fn identity(element: &Value) -> String {
    element.as_str().or(element["uid"].as_str()).unwrap_or_default().to_owned()
}

/// The fields that a manager can own.
fn fields(object: &Value) -> BTreeMap<Path, Value> {
    fn collect(value: &Value, path: Path, all: &mut BTreeMap<Path, Value>) {
        let below = |name: String| [path.clone(), vec![name]].concat();
        match value {
            Value::Null => {}
            Value::Object(members) => {
                members.iter().for_each(|(name, member)| collect(member, below(name.clone()), all))
            }
            Value::Array(list) if is_a_merged_list(&path) => {
                all.extend(list.iter().map(|one| (below(identity(one)), one.clone())))
            }
            _ => _ = all.insert(path, value.clone()),
        }
    }
    let mut all = BTreeMap::new();
    collect(object, Vec::new(), &mut all);
    all.retain(|path, _| match (path[0].as_str(), path.get(1)) {
        ("metadata", Some(name)) => ["labels", "annotations", "finalizers", "ownerReferences"].contains(&name.as_str()),
        (name, _) => !["apiVersion", "kind", "metadata"].contains(&name),
    });
    all
}

/// Without a value it removes the field, and what has become empty with it.
fn set(object: &mut Value, path: &[String], value: Option<&Value>) {
    fn within(object: &mut Value, path: &[String], depth: usize, value: Option<&Value>) {
        let name = &path[depth];
        if is_a_merged_list(&path[..depth]) {
            let mut list = object.as_array().cloned().unwrap_or_default();
            let at = list.iter().position(|element| identity(element) == *name);
            list.splice(at.map_or(list.len()..list.len(), |at| at..at + 1), value.cloned());
            *object = list.into();
            return;
        }
        let mut members = if let Value::Object(members) = object.take() { members } else { Map::new() };
        let member = members.entry(name).or_insert(Value::Null);
        match depth + 1 == path.len() {
            true => *member = value.cloned().unwrap_or_default(),
            false => within(member, path, depth + 1, value),
        }
        if value.is_none() && [Value::Null, json!({}), json!([])].contains(member) {
            members.remove(name);
        }
        *object = members.into();
    }
    within(object, path, 0, value);
}
