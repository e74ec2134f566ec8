//! Objects as YAML.

/// YAML that kubectl reads back as the same object. What nests too deep for that stays JSON, which is YAML too.
pub(crate) fn yaml(json: String) -> String {
    let Ok(mut value) = serde_json::from_str::<serde_json::Value>(&json) else { return json };
    // Each manager's fields take one line, not hundreds.
    let mark = format!("fields-{:x}", fastrand::u128(..));
    let mut folded = Vec::new();
    let managers = value.pointer_mut("/metadata/managedFields").and_then(serde_json::Value::as_array_mut);
    for fields in managers.into_iter().flatten().filter_map(|entry| entry.get_mut("fieldsV1")) {
        folded.push(std::mem::replace(fields, mark.as_str().into()).to_string());
    }
    let Ok(text) = serde_saphyr::to_string(&value) else { return json };
    text.split(&mark).zip(folded.iter().map(String::as_str).chain([""])).flat_map(<[&str; 2]>::from).collect()
}
