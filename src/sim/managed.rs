//! `managedFields`, as far as a merge patch can tell: a manager owns what it last wrote, and lists are atomic.

use serde_json::{Map, Value, json};

pub(super) fn record(object: &mut Value, patch: &Value, manager: &str, date: &str) {
    let Some(metadata) = object.as_object_mut().map(|object| object.entry("metadata").or_insert(json!({}))) else {
        return;
    };
    let Some(metadata) = metadata.as_object_mut() else { return };
    let Some(entries) = metadata.entry("managedFields").or_insert(json!([])).as_array_mut() else { return };
    let written = fields(patch);
    entries.retain(Value::is_object);
    entries.iter_mut().filter(|e| e["manager"] != manager).for_each(|entry| release(&mut entry["fieldsV1"], &written));
    let at = entries.iter().position(|entry| entry["manager"] == manager).unwrap_or_else(|| {
        entries.push(json!({"manager": manager, "operation": "Update", "fieldsType": "FieldsV1"}));
        entries.len() - 1
    });
    json_patch::merge(&mut entries[at], &json!({"time": date, "fieldsV1": written}));
}

fn fields(value: &Value) -> Value {
    let members = value.as_object().into_iter().flatten();
    members.map(|(name, value)| (format!("f:{name}"), fields(value))).collect::<Map<_, _>>().into()
}

fn release(owned: &mut Value, written: &Value) {
    let Some(owned) = owned.as_object_mut() else { return };
    owned.retain(|name, inner| {
        let Some(written) = written.get(name) else { return true };
        release(inner, written);
        inner.as_object().is_some_and(|rest| !rest.is_empty())
    });
}
