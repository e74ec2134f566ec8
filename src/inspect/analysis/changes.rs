//! What an update changed, and who changed it.

use std::collections::{BTreeMap, HashSet};

use super::writers;
use crate::informer::Event;
use crate::object::{Scope, raw};

/// Paths are followed this deep, which also bounds the recursion.
const DEEPEST: usize = 12;
/// More paths than this tell a reader nothing more.
const MOST_PATHS: usize = 32;
/// What the server rewrites with every change.
const BOOKKEEPING: [&str; 3] = ["metadata.resourceVersion", "metadata.managedFields", "metadata.generation"];

/// Stands for the paths of an update that changed nothing in the metadata, where no more is watched.
const UNSEEN: &str = "(outside metadata)";

/// What an event changed, and who changed it.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Changes {
    /// The first 32 paths that an update changed, such as `status.conditions[Ready].status`. Where only metadata is
    /// watched and none of that changed, the one path is `(outside metadata)`.
    pub paths: Vec<String>,
    /// The field manager, where `managedFields` tell.
    pub manager: Option<String>,
}

impl Changes {
    /// Of an event that an informer of this scope gave.
    pub fn of(event: &Event, scope: &Scope) -> Self {
        match event {
            Event::Update { old, new, .. } if event.is_change() && scope.metadata_only => {
                between_metadata(&old.json(), &new.json())
            }
            Event::Update { old, new, .. } if event.is_change() => between(&old.json(), &new.json()),
            Event::Add { object, initial: false } => {
                Self { paths: Vec::new(), manager: writers::creator(&object.json()) }
            }
            _ => Self::default(),
        }
    }

    /// The first path, and how many more there are.
    pub fn summary(&self) -> String {
        match &self.paths[..] {
            [] => "nothing but the version".to_owned(),
            [only] => only.clone(),
            [first, more @ ..] => format!("{first} +{}", more.len()),
        }
    }
}

/// One field that an update changed. The values are JSON, and empty where there was none.
pub(crate) struct ChangedField<'a> {
    steps: Vec<String>,
    pub old: &'a str,
    pub new: &'a str,
    /// It is in an element that has only moved to this position in its list.
    has_moved: bool,
    /// It is a list that has the same elements as before, in another order.
    pub is_reordered: bool,
}

impl ChangedField<'_> {
    pub fn path(&self) -> String {
        display(&self.steps)
    }

    fn was_set(&self) -> bool {
        !self.has_moved && !["", "{}", "[]", "null"].contains(&self.new)
    }
}

fn between_metadata(old: &str, new: &str) -> Changes {
    let seen = between(old, new);
    if !seen.paths.is_empty() {
        return seen;
    }
    Changes { paths: vec![UNSEEN.to_owned()], manager: writers::of_unseen_fields(old, new) }
}

fn between(old: &str, new: &str) -> Changes {
    let fields = fields(old, new);
    Changes { paths: fields.iter().map(ChangedField::path).collect(), manager: writer(old, new, &fields) }
}

pub(crate) fn fields<'a>(old: &'a str, new: &'a str) -> Vec<ChangedField<'a>> {
    let mut found = Vec::new();
    walk(old, new, &mut Vec::new(), &mut found);
    found
}

pub(crate) fn is_under(path: &str, top: &str) -> bool {
    path.strip_prefix(top).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// Whether a path ends in a name such as `lastSyncTime` or `updatedAt`.
pub(crate) fn is_named_like_a_time(path: &str) -> bool {
    let name = path.rsplit(['.', '/']).next().unwrap_or(path).trim_end_matches(['\'', ']']);
    ["Time", "imestamp", "eartbeat", "At"].iter().any(|end| name.ends_with(end)) || name == "time"
}

pub(crate) fn display(steps: &[String]) -> String {
    steps.iter().fold(String::new(), |path, step| match step.chars().next() {
        Some('[') => path + step,
        _ if step.contains(['.', '/']) => format!("{path}['{step}']"),
        _ if path.is_empty() => step.clone(),
        _ => format!("{path}.{step}"),
    })
}

/// The members of an object, or the elements of a list, each under its `type` or `name` if it has one.
fn children(json: &str) -> Vec<(String, &str)> {
    let named = |(at, element): (usize, _)| {
        let name = ["type", "name"].into_iter().find_map(|field| raw::plain(raw::member(element, field)?));
        (format!("[{}]", name.unwrap_or_else(|| at.to_string())), element)
    };
    match json.as_bytes().first() {
        Some(b'{') => raw::members(json).into_iter().map(|(name, value)| (name.to_string(), value)).collect(),
        Some(b'[') => raw::elements(json).into_iter().enumerate().map(named).collect(),
        _ => Vec::new(),
    }
}

fn sorted<'a>(children: &[(String, &'a str)]) -> Vec<&'a str> {
    let mut values: Vec<&str> = children.iter().map(|(_, value)| *value).collect();
    values.sort_unstable();
    values
}

fn walk<'a>(old: &'a str, new: &'a str, path: &mut Vec<String>, found: &mut Vec<ChangedField<'a>>) {
    if old == new || found.len() == MOST_PATHS || (path.len() == 2 && BOOKKEEPING.contains(&display(path).as_str())) {
        return;
    }
    let before = children(old);
    let after = children(new);
    let is_a_list = old.starts_with('[');
    let is_reordered =
        is_a_list && before.len() > 1 && before.len() == after.len() && sorted(&before) == sorted(&after);
    if before.is_empty() || after.is_empty() || is_reordered || path.len() == DEEPEST {
        return found.push(ChangedField { steps: path.clone(), old, new, has_moved: false, is_reordered });
    }
    let old_elements: HashSet<&str> = before.iter().filter(|_| is_a_list).map(|(_, element)| *element).collect();
    let mut before: BTreeMap<String, &str> = before.into_iter().collect();
    let mut pairs: Vec<_> =
        after.into_iter().map(|(name, new)| (before.remove(&name).unwrap_or(""), new, name)).collect();
    pairs.extend(before.into_iter().map(|(name, old)| (old, "", name)));
    for (old, new, name) in pairs {
        path.push(name);
        let known = found.len();
        walk(old, new, path, found);
        for field in &mut found[known..] {
            field.has_moved |= old_elements.contains(new);
        }
        path.pop();
    }
}

/// The manager that made an update. Whoever sets a field comes to own it, but a removal or a delete leaves no trace of
/// its writer.
pub(crate) fn writer(old: &str, new: &str, fields: &[ChangedField<'_>]) -> Option<String> {
    if fields.is_empty() || fields.iter().any(|field| field.steps == ["metadata", "deletionTimestamp"]) {
        return None;
    }
    let before = writers::entries(old);
    let after = writers::entries(new);
    let writer_of = |field: &ChangedField<'_>| {
        // Whoever made a map goes on owning it, empty, after others have taken its members. The closest owner counts.
        let closest = after.iter().filter_map(|entry| depth_owned(entry, field)).max()?;
        let mut owners = after.clone();
        owners.retain(|entry| depth_owned(entry, field) == Some(closest));
        // Several can own parts of a list. An entry's time has only whole seconds, so it need not have changed.
        if owners.len() > 1 {
            owners.retain(|entry| !before.contains(entry));
        }
        let [only] = owners[..] else { return None };
        raw::plain(raw::member(only, "manager")?)
    };
    fields.iter().filter(|field| field.was_set()).find_map(writer_of)
}

/// How many steps of the field's path an entry of `managedFields` names, if it covers the field.
fn depth_owned(entry: &str, field: &ChangedField<'_>) -> Option<usize> {
    let mut owned = raw::member(entry, "fieldsV1")?;
    for (depth, step) in field.steps.iter().enumerate() {
        let parts = raw::members(owned);
        // A value that is owned as a whole has no parts.
        if parts.is_empty() {
            return (depth > 0).then_some(depth);
        }
        let element = step.strip_prefix('[').map(|name| name.trim_end_matches(']'));
        let is_it = |key: &str| match element {
            Some(name) => key.contains(&format!("\"{name}\"")),
            None => key.strip_prefix("f:") == Some(step),
        };
        match parts.iter().find(|(key, _)| is_it(key)) {
            Some((_, part)) => owned = part,
            // An element that we know by its position has a key of another kind here.
            None => return element.filter(|name| name.parse::<usize>().is_ok()).map(|_| depth + 1),
        }
    }
    // Where each element has its own owner, a new order changes no ownership, and so leaves no trace of its writer.
    (!field.is_reordered || raw::members(owned).is_empty()).then_some(field.steps.len())
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_removal_is_not_credited_to_the_earlier_owner() {
        let labelled = |labels: &[&str]| {
            let owned: serde_json::Map<_, _> = labels.iter().map(|name| (format!("f:{name}"), json!({}))).collect();
            let labels: serde_json::Map<_, _> = labels.iter().map(|name| (name.to_string(), json!("x"))).collect();
            let entry = json!({"manager": "alice", "fieldsV1": {"f:metadata": {"f:labels": owned}}});
            json!({"metadata": {"labels": labels, "managedFields": [entry]}}).to_string()
        };
        assert_eq!(between(&labelled(&["a"]), &labelled(&["a", "b"])).manager.as_deref(), Some("alice"));
        assert_eq!(between(&labelled(&["a", "b"]), &labelled(&["a"])).manager, None);
    }

    #[test]
    fn a_new_order_is_one_change_whose_writer_is_known_if_the_list_is_owned_whole() {
        let with = |names: [&str; 3], owned: serde_json::Value| {
            let entry = json!({"manager": "alice", "fieldsV1": {"f:spec": {"f:env": owned}}});
            json!({"metadata": {"managedFields": [entry]}, "spec": {"env": names.map(|name| json!({"name": name}))}})
                .to_string()
        };
        for (owned, manager) in [(json!({}), Some("alice")), (json!({r#"k:{"name":"a"}"#: {}}), None)] {
            let changes = between(&with(["a", "b", "c"], owned.clone()), &with(["c", "a", "b"], owned));
            assert_eq!((changes.paths, changes.manager.as_deref()), (vec!["spec.env".to_owned()], manager));
        }
    }

    #[test]
    fn paths_and_their_writer() {
        let pod = |version: &str, ready: &str| {
            let owns = |manager, condition: &str| {
                json!({"manager": manager, "fieldsV1": {"f:status": {"f:conditions": {
                    format!("k:{{\"type\":\"{condition}\"}}"): {"f:status": {}}}}}})
            };
            json!({"metadata": {"resourceVersion": version, "managedFields": [owns("kubelet", "Ready"), owns("gate", "Gate")]},
                "status": {"conditions": [{"type": "Gate", "status": "True"}, {"type": "Ready", "status": ready}]}})
            .to_string()
        };
        let changes = between(&pod("1", "True"), &pod("2", "False"));
        assert_eq!(changes.paths, ["status.conditions[Ready].status"]);
        assert_eq!(changes.manager.as_deref(), Some("kubelet"));
        assert_eq!(between(&pod("1", "True"), &pod("2", "True")), Changes::default());
        assert_eq!(between(r#"{"a":{"x.y":1,"z":1}}"#, r#"{"a":{"z":1}}"#).paths, ["a['x.y']"]);
    }
}
