//! The command line, on the demo.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn bad_usage_is_status_2_and_points_at_the_fault() {
    for (args, words) in [
        (&["dump", "-l", "app in (a"][..], &["app in (a▸", "expected , or )"][..]),
        (&["dump", "--field-selector", "a.b"], &["a.b▸", "expected =, == or !="]),
        (&["dump", "--index", "field:a["], &["field:a[▸"]),
        (&["dump", "--resync", "pods=30x"], &["30▸x"]),
        (&["dump", "--handler", "name=a,dealy=1ms"], &["name=a,▸dealy", "did you mean delay?"]),
        (&["dump", "--handler", "policy=\u{9b}2J"], &[r"\u009b2J"]),
        (&["dump", "--demo", "--index", "podz=app"], &["podz", "the types are pods"]),
        (&["dump", "-n", "../x"], &["a namespace has"]),
        (&["dump", "pods/web"], &["--field-selector metadata.name=web"]),
        (&["tail"], &["tail needs a TYPE"]),
        (&["--demo", "--theme", "defualt"], &["did you mean default?"]),
        (&["--demo"], &["needs a terminal", "tail", "dump"]),
    ] {
        run(&mut tui(args)).fails(2, words);
    }
    run(&mut tui(&["dump", "--demo", "deploymnts"])).fails(1, &["did you mean deployments?"]);
}

#[test]
fn dump_prints_the_documented_json() {
    let args = [
        "--demo",
        "dump",
        "svc,cm",
        "-o",
        "json",
        "--index",
        "svc=tier",
        "--handler",
        "name=audit,type=svc,resync=30s",
    ];
    let dump = run(&mut tui(&args)).json();
    assert_eq!([&dump["schema"], &dump["source"], &dump["findings"]], [&json!(1), &json!("demo"), &json!([])]);
    let services = &dump["informers"][0];
    for (path, value) in [
        ("/resource", json!("services")),
        ("/synced", json!(true)),
        ("/error", json!(null)),
        ("/objects", json!(9)),
        ("/queue/depth", json!(0)),
        ("/indexes/1/name", json!("label:tier")),
        ("/indexes/1/buckets", json!({"backend": 3, "data": 2, "frontend": 2, "infra": 2})),
        ("/listeners/0/name", json!("audit")),
        ("/listeners/0/received", json!(9)),
        ("/listeners/0/resync/periodMs", json!(30_000)),
    ] {
        assert_eq!(services.pointer(path), Some(&value), "{path}");
    }
    assert_eq!(dump["informers"][1]["listeners"], json!([]));
    assert_has(
        &run(&mut tui(&["dump", "--demo", "svc", "--index", "tier"])).ok(),
        &["services: 9 objects, live", "backend (3)"],
    );
}

#[test]
fn tail_prints_each_event_and_ends_with_its_reader() {
    let mut command = tui(&["tail", "--demo", "widgets", "-o", "json", "--resync", "1s"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines =
        BufReader::new(child.stdout.take().unwrap()).lines().map(|line| line.unwrap().parse::<Value>().unwrap());
    let first = lines.next().unwrap();
    assert_eq!([&first["event"], &first["resource"], &first["key"]], ["add", "widgets", "shop/widget-0"]);
    assert_eq!(first["initial"], true);
    let resync = lines.find(|line| line["cause"] == "resync").unwrap();
    assert_eq!(resync["oldResourceVersion"], resync["resourceVersion"]);
    drop(lines);
    let ended = child.wait_with_output().unwrap();
    assert_eq!((ended.status.code(), ended.stderr), (Some(0), Vec::new()));
}

#[test]
fn an_empty_index_on_a_fields_path_gives_the_spelling() {
    let indexes = ["--index", "status.phase", "--index", "status.example.com/ready", "--index", "absent"];
    let text = run(tui(&["dump", "--demo", "pods"]).args(indexes)).ok();
    assert!(text.contains("label:status.phase: 0 buckets; a field is written field:status.phase\n"), "{text}");
    assert!(text.contains("label:status.example.com/ready: 0 buckets\n"), "{text}");
    assert!(text.contains("label:absent: 0 buckets\n"), "{text}");
}

#[test]
fn a_subcommand_offers_only_the_flags_that_it_uses_and_refuses_the_others() {
    for (mode, offered, unused) in
        [("learn", "--list", "--demo"), ("attach", "--pid", "--metadata-only"), ("tail", "--changes", "--past-mib=1")]
    {
        let help = run(&mut tui(&[mode, "--help"])).ok();
        let flag = unused.split('=').next().unwrap();
        assert!(
            help.contains(offered) && !help.contains(flag) && help.find("Examples:") < help.find("Usage:"),
            "{help}"
        );
        for args in [[mode, unused], [unused, mode]] {
            run(&mut tui(&args)).fails(2, &[&format!("{flag} does not apply to {mode}")]);
        }
    }
    run(&mut tui(&["attach"])).fails(2, &["deploy/NAME", "--pid N", "-- COMMAND"]);
    assert_has(&run(&mut tui(&["learn", "--list", "--ascii"])).ok(), &["own-write", "Reading your own write"]);
}
