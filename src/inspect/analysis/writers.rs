//! Telling a writer from `managedFields` alone, where the fields that it wrote are not at hand.

use crate::object::raw;

/// The entries of an object's `managedFields`.
pub(super) fn entries(json: &str) -> Vec<&str> {
    raw::elements(["metadata", "managedFields"].into_iter().try_fold(json, raw::member).unwrap_or_default())
}

/// The manager of a new object.
pub(super) fn creator(json: &str) -> Option<String> {
    only_manager(&entries(json))
}

/// The manager of an update. The server stamps a manager's entry whenever it changes a field, but in whole seconds. So
/// a second write within one second leaves no trace, just as a removal by somebody else does, and its writer is unknown.
pub(super) fn of_unseen_fields(old: &str, new: &str) -> Option<String> {
    let before = entries(old);
    let mut after = entries(new);
    // An entry that has only shrunk has lost fields to the writer.
    after.retain(|entry| !before.iter().any(|earlier| is_left_of(entry, earlier)));
    only_manager(&after)
}

/// Whether an entry is an earlier one, whole or less some fields.
fn is_left_of(entry: &str, earlier: &str) -> bool {
    let is_same = |name| raw::member(entry, name) == raw::member(earlier, name);
    ["manager", "operation", "subresource", "time"].into_iter().all(is_same) && entry.len() <= earlier.len()
}

fn only_manager(entries: &[&str]) -> Option<String> {
    let mut managers = entries.iter().map(|entry| raw::plain(raw::member(entry, "manager")?));
    let first = managers.next()?;
    managers.all(|other| other == first).then_some(first)?
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn owned(by: &[(&str, u64, &str)]) -> String {
        let entry = |(manager, second, fields): &(&str, u64, &str)| json!({"manager": manager, "time": format!("1970-01-01T00:00:{second:02}Z"), "fieldsV1": {*fields: {}}});
        json!({"metadata": {"managedFields": by.iter().map(entry).collect::<Vec<_>>()}}).to_string()
    }

    #[test]
    fn the_writer_is_the_one_whose_entry_was_stamped() {
        let old = owned(&[("alice", 1, "f:ab"), ("bob", 5, "f:c")]);
        let writer = |new: &[(&str, u64, &str)]| of_unseen_fields(&old, &owned(new));
        assert_eq!(writer(&[("alice", 9, "f:ab"), ("bob", 5, "f:c")]).as_deref(), Some("alice"));
        assert_eq!(writer(&[("alice", 1, "f:a"), ("bob", 5, "f:bc")]).as_deref(), Some("bob"), "it took a field");
        assert_eq!(writer(&[("alice", 1, "f:ab"), ("bob", 5, "f:c")]), None, "a write that leaves no trace");
        assert_eq!(writer(&[("alice", 1, "f:a"), ("bob", 5, "f:c")]), None, "a removal");
    }
}
