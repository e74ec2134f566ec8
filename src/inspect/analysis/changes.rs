//! What an update changed, and who changed it.

use crate::object::raw;

/// Paths are followed this deep, which also bounds the recursion.
const DEEPEST: usize = 12;
/// More paths than this tell a reader nothing more.
const MOST_PATHS: usize = 32;
/// What the server rewrites with every change.
const BOOKKEEPING: [&str; 3] = ["metadata.resourceVersion", "metadata.managedFields", "metadata.generation"];

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Changes {
    /// Such as `status.conditions[Ready].status`.
    pub paths: Vec<String>,
    /// The field manager, where `managedFields` tell.
    pub manager: Option<String>,
}

impl Changes {
    /// The first path, and how many more there are.
    pub fn summary(&self) -> String {
        match &self.paths[..] {
            [] => "nothing but the version".to_owned(),
            [only] => only.clone(),
            [first, more @ ..] => format!("{first} +{}", more.len()),
        }
    }
}

pub(crate) fn between(old: &str, new: &str) -> Changes {
    let mut found = Vec::new();
    walk(old, new, &mut Vec::new(), &mut found);
    let manager = found.first().and_then(|steps| manager(old, new, steps));
    Changes { paths: found.iter().map(|steps| display(steps)).collect(), manager }
}

fn display(steps: &[String]) -> String {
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

fn walk(old: &str, new: &str, path: &mut Vec<String>, found: &mut Vec<Vec<String>>) {
    if old == new || found.len() == MOST_PATHS || (path.len() == 2 && BOOKKEEPING.contains(&display(path).as_str())) {
        return;
    }
    let before = children(old);
    let after = children(new);
    if before.is_empty() || after.is_empty() || path.len() == DEEPEST {
        return found.push(path.clone());
    }
    let mut before: std::collections::BTreeMap<String, &str> = before.into_iter().collect();
    let mut pairs: Vec<_> =
        after.into_iter().map(|(name, new)| (before.remove(&name).unwrap_or(""), new, name)).collect();
    pairs.extend(before.into_iter().map(|(name, old)| (old, "", name)));
    for (old, new, name) in pairs {
        path.push(name);
        walk(old, new, path, found);
        path.pop();
    }
}

/// The manager that owns the changed path. Of several, the one whose entry this update touched: an entry's time has
/// only whole seconds, so that alone does not tell.
fn manager(old: &str, new: &str, path: &[String]) -> Option<String> {
    fn entries(json: &str) -> Vec<&str> {
        raw::elements(["metadata", "managedFields"].into_iter().try_fold(json, raw::member).unwrap_or_default())
    }
    let before = entries(old);
    let after = entries(new);
    let score = |entry: &str| {
        let mut fields = raw::member(entry, "fieldsV1");
        let owned = path.iter().take_while(|step| {
            let name = step.strip_prefix('[').map(|name| format!("\"{}\"", name.trim_end_matches(']')));
            let is_it =
                |key: &str| name.as_ref().map_or(key.strip_prefix("f:") == Some(step), |name| key.contains(name));
            fields = fields.and_then(|json| raw::members(json).into_iter().find(|(key, _)| is_it(key))).map(|(_, v)| v);
            fields.is_some()
        });
        let owned = owned.count();
        (!before.contains(&entry), owned)
    };
    let best = after.into_iter().map(|entry| (score(entry), entry)).max_by_key(|(score, _)| *score)?;
    raw::plain(raw::member(best.1, "manager").filter(|_| best.0 != (false, 0))?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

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
