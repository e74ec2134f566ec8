//! The hunts of docs/slow-handler.md, as printed.

use super::*;

const PAGE: &str = include_str!("../../docs/slow-handler.md");

/// Other tests can slow the shared server so much that the operator's one worker really cannot keep up. One of these is
/// then rightly the first finding, and the run says nothing about the fault that was asked for.
const OVERLOAD: [&str; 3] = ["workers-saturated", "keys-starved", "reconcile-stuck"];

/// Runs the section's command until all that the text after it sets as code is in the output. A bold id must be the
/// first finding.
fn hunt(fault: &str) {
    let Some((operator, server)) = tools::shop_operator().zip(ApiServer::shared()) else { return };
    let sections: Vec<_> = PAGE.split("```sh\n").skip(1).map(|part| part.split_once("```").unwrap()).collect();
    let (script, text) = sections.iter().find(|(script, _)| script.contains(&format!("-fault {fault}"))).unwrap();
    let folder = scratch();
    std::os::unix::fs::symlink(operator, folder.path().join("shop-operator")).unwrap();

    let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let script = script.replace("8080", &free_port().to_string());
    // Of two commands, only what the second prints is checked.
    let script = script.trim_end().replace('\n', " >/dev/null\n");
    let mut shell = isolated("sh");
    shell.args(["-c", &script]).env("PATH", path).env("KUBECONFIG", server.kubeconfig()).current_dir(folder.path());
    let quoted = text.split("\n## ").next().unwrap().split('`').skip(1).step_by(2);
    let quoted: Vec<&str> = quoted.filter(|words| !words.starts_with('-')).collect();
    let has_a_finding = text.trim_start().starts_with("**");
    until(&format!("{quoted:?}"), || {
        let _ = std::fs::remove_file(folder.path().join("killed.rec"));
        let output = run(&mut shell).ok();
        let telling = output.split_once(" finding").unwrap().1;
        let findings = telling.split_whitespace().collect::<Vec<_>>().join(" ");
        println!("{findings}");
        quoted.iter().all(|words| findings.contains(words)).then_some(())?;
        let first = findings.trim_start_matches("s ");
        let is_as_printed = if has_a_finding { first.starts_with(quoted[0]) } else { output.contains("no findings") };
        assert!(is_as_printed || OVERLOAD.iter().any(|id| first.starts_with(id)), "{findings}");
        is_as_printed.then_some(())
    });
}

#[test]
#[ignore = "it builds the operator a second time, so .ci/long runs it"]
fn the_operator_builds_as_printed() {
    let Some(_) = tools::shop_operator() else { return };
    let folder = scratch();
    let build = PAGE.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    let build = build.replace("examples/", concat!(env!("CARGO_MANIFEST_DIR"), "/examples/"));
    run(std::process::Command::new("sh").args(["-c", &build]).current_dir(folder.path())).ok();
    assert!(folder.path().join("shop-operator").exists());
}

#[test]
fn a_write_loop_that_starves_the_other_keys() {
    hunt("loop");
}

#[test]
#[ignore = "its rule is tested on saved replies, so .ci/long runs it"]
fn a_cache_of_all_secrets() {
    hunt("secret");
}

#[test]
#[ignore = "its rule is tested on saved replies, so .ci/long runs it"]
fn a_map_function_that_lists_from_the_server() {
    hunt("list");
}

#[test]
fn reading_its_own_write_from_the_cache() {
    hunt("conflict");
}

#[test]
fn a_fight_with_an_autoscaler() {
    hunt("fight");
}

#[test]
#[ignore = "its rule is tested on saved replies, so .ci/long runs it"]
fn a_slow_step() {
    hunt("slow");
}

#[test]
#[ignore = "its rule is tested on saved replies, so .ci/long runs it"]
fn reconciles_that_all_fail() {
    hunt("failing");
}

#[test]
#[ignore = "its rule is tested on saved replies, so .ci/long runs it"]
fn a_reconcile_that_computes() {
    hunt("costly");
}

#[test]
fn a_key_that_an_owned_object_keeps_waking() {
    hunt("restless");
}

#[test]
fn an_operator_that_is_killed_for_memory() {
    hunt("leak");
}
