//! What was released keeps working: its flags, its JSON and its attach protocol, with the release itself as the judge.
//!
//! Its stored formats are opened in `recording.rs` and `config.rs`, and `.ci/released` guards its library interface.

use std::collections::BTreeSet;
use std::path::Path;

use kinformer::inspect::{Cell, Server, Tone};
use kinformer::{Options, Policy, QueueKind};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::support::apiserver::words;
use crate::support::pty::Pty;
use crate::support::*;

fn output_of(program: &Path, args: &str) -> String {
    run(isolated(program).args(words(args)).current_dir(env!("CARGO_MANIFEST_DIR"))).ok()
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

#[test]
fn every_released_flag_is_still_taken() {
    let Some(release) = tools::release() else { return };
    for mode in ["", "tail", "dump", "attach", "learn", "completions"] {
        let before = offered(&output_of(&release, &format!("{mode} --help")));
        let now = offered(&output_of(BINARY.as_ref(), &format!("{mode} --help")));
        assert!(before.contains("--queue keyed") && before.contains("-n takes a value"), "{before:?}");
        assert_eq!(before.difference(&now).collect::<Vec<_>>(), [""; 0], "in mode {mode:?}");
    }
}

/// Every field that has a value, as in `/informers/*/objects is a number`.
fn collect_fields(path: &str, value: &Value, fields: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Null => "is there",
        Value::Bool(_) => "is a boolean",
        Value::Number(_) => "is a number",
        Value::String(_) => "is a string",
        Value::Array(_) => "is a list",
        Value::Object(_) => "is an object",
    };
    fields.extend([format!("{path} is there"), format!("{path} {kind}")]);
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
fn every_released_json_field_keeps_its_name_and_type() {
    let Some(release) = tools::release() else { return };
    let fields_of = |program: &Path, args: &str| {
        let mut fields = BTreeSet::new();
        for line in output_of(program, args).lines() {
            collect_fields("", &serde_json::from_str(line).unwrap(), &mut fields);
        }
        fields
    };
    for args in [
        "dump -o json --demo --speed max --after 40s --memory --handler name=picky,filter=generation",
        "dump -o json --replay tests/fixtures/v1.rec --handler delay=50ms --controller fail=100%",
        "dump -o json --attach tests/fixtures/go-metrics.txt --pprof tests/fixtures/go-dump.txt",
        "tail -o json --replay tests/fixtures/v1.rec",
    ] {
        let before = fields_of(&release, args);
        let now = fields_of(BINARY.as_ref(), args);
        assert!(before.len() > 15, "{before:?}");
        assert_eq!(before.difference(&now).collect::<Vec<_>>(), [""; 0], "in {args}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_released_explorer_attaches_to_todays_library() {
    let Some(release) = tools::release() else { return };
    let rig = Rig::new(Options::new(), &["first", "second"]);
    let serving = Server::new(&rig.factory).allow_bodies(true).allow_commands(true).serve("127.0.0.1:0").unwrap();
    rig.start().await;
    let mut ui = Pty::spawn(isolated(&release).args(["attach", serving.address()]), 160, 45);
    ui.sees(&["takes commands · live", "2 objects"]);
    ui.send(":handler name=stuck,delay=1h,resync=1h\r").sees(&["stuck (model)", "initial ns/second"]);
    rig.put("first", 1);
    ui.send("1").sees(&["update ns/first data.n"]);
    ui.send("2sS").sees(&["NAMESPACE▼", "second"]).send("y").sees(&["kind: ConfigMap"]);
    ui.send("H").sees(&["@ update to version"]).send("qm").sees(&["by stripping managedFields"]).send("q");
    ui.send(":index field:data.n\r").sees(&["Buckets · field:data.n", "Objects · 0"]);
    ui.send("4").sees(&["Updated ns/first"]).send("p").sees(&["PAUSED"]).send("p").loses("PAUSED");
    ui.send("6").sees(&["1h00m"]);
    ui.send(":controller name=failing,fail=100%\r").sees(&["failing (model)", "the model was told to fail"]);
    ui.send("8").sees(&["handler-stuck"]).send("9").sees(&["Hot keys", "ns/first 1 100%"]);
    ui.send(":verify\r").sees(&["The cache agrees with the server"]);
}

/// The names of an enum's variants on the wire. serde lists them when it meets an unknown one.
fn variants<T: DeserializeOwned>() -> String {
    let refusal = serde_json::from_value::<T>("?".into()).err().expect("an unknown variant is refused").to_string();
    refusal.split('`').skip(3).step_by(2).collect::<Vec<_>>().join(" ")
}

/// The released explorer refuses a whole answer that holds a variant of one of these which it does not know.
#[test]
fn the_enums_that_a_program_sends_have_only_the_released_variants() {
    assert_eq!(variants::<Cell>(), "text status count bytes share bar time age date");
    assert_eq!(variants::<Tone>(), "good notice warning bad quiet");
    assert_eq!(variants::<Policy>(), "buffer coalesce block");
    assert_eq!(variants::<QueueKind>(), "ordered keyed");
}
