//! The flags and the JSON fields, which people's scripts rely on. The snapshot may gain lines. A line that changes or
//! goes needs an upgrade step in CHANGELOG.md.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::apiserver::words;
use crate::support::*;

fn output_of(args: &str) -> String {
    run(tui(&[]).args(words(args)).current_dir(env!("CARGO_MANIFEST_DIR"))).ok()
}

/// What a help page offers: `-n takes a value`, `--ascii stands alone`, `--queue keyed`, and so on.
fn offered(help: &str) -> BTreeSet<String> {
    let mut entries: Vec<String> = Vec::new();
    for line in help.lines() {
        let starts_entry = line.starts_with("  -") || line.starts_with("      --");
        match entries.last_mut().filter(|_| !starts_entry) {
            Some(entry) => *entry += &format!(" {}", line.trim()),
            None => entries.push(format!("{}  ", line.trim())),
        }
    }
    let mut offered = BTreeSet::new();
    for entry in entries.iter().filter(|entry| entry.starts_with('-')) {
        let (spelling, text) = entry.split_once("  ").unwrap();
        let takes = if spelling.contains('<') { "takes a value" } else { "stands alone" };
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let values = text.split_once("[possible values: ").and_then(|(_, rest)| rest.split(']').next());
        for name in spelling.split([',', ' ']).filter(|word| word.starts_with('-')) {
            offered.insert(format!("{name} {takes}"));
            offered.extend(values.iter().flat_map(|values| values.split(", ")).map(|value| format!("{name} {value}")));
        }
    }
    offered
}

/// Every field with its type, as in `/informers/*/objects is a number`.
fn collect_fields(path: &str, value: &Value, fields: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Null => "is null",
        Value::Bool(_) => "is a boolean",
        Value::Number(_) => "is a number",
        Value::String(_) => "is a string",
        Value::Array(_) => "is a list",
        Value::Object(_) => "is an object",
    };
    fields.insert(format!("{path} {kind}"));
    for element in value.as_array().into_iter().flatten() {
        collect_fields(&format!("{path}/*"), element, fields);
    }
    for (name, member) in value.as_object().into_iter().flatten() {
        // The names of buckets are data.
        let name = if path.ends_with("/buckets") { "*" } else { name };
        collect_fields(&format!("{path}/{name}"), member, fields);
    }
}

#[test]
fn the_flags_and_the_json_fields_stay() {
    let mut sections = Vec::new();
    let everywhere = offered(&output_of("--help"));
    sections.push(("flags".to_owned(), everywhere.clone()));
    for mode in ["tail", "dump", "attach", "learn", "completions"] {
        let flags = offered(&output_of(&format!("{mode} --help")));
        let more = flags.difference(&everywhere).cloned();
        let fewer = everywhere.difference(&flags).map(|flag| format!("not {flag}"));
        sections.push((format!("flags of {mode}"), more.chain(fewer).collect()));
    }
    let mut dump = BTreeSet::new();
    let mut tail = BTreeSet::new();
    for args in [
        "dump -o json --demo --speed max --after 40s --memory --handler name=picky,filter=generation",
        "dump -o json --replay tests/fixtures/v1.rec --handler delay=50ms --controller fail=100%",
        "dump -o json --attach tests/fixtures/go-metrics.txt --pprof tests/fixtures/go-dump.txt",
        "tail -o json --replay tests/fixtures/v1.rec",
    ] {
        let fields = if args.starts_with("dump") { &mut dump } else { &mut tail };
        for line in output_of(args).lines() {
            collect_fields("", &serde_json::from_str(line).unwrap(), fields);
        }
    }
    sections.extend([("dump -o json".to_owned(), dump), ("tail -o json".to_owned(), tail)]);
    let section = |(title, lines): &(String, BTreeSet<String>)| {
        lines.iter().fold(format!("# {title}\n"), |text, line| text + line.trim() + "\n")
    };
    insta::assert_snapshot!("interface", sections.iter().map(section).collect::<Vec<_>>().join("\n"));
}
