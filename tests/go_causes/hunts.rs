//! The hunts of docs/slow-handler.md, as printed.

use super::*;

const PAGE: &str = include_str!("../../docs/slow-handler.md");

/// Runs the section's command. What the text after it sets as code must be in the output, and its bold id first.
fn hunt(fault: &str) {
    let Some((_, server)) = tools::shop_operator().zip(ApiServer::shared()) else { return };
    let sections: Vec<_> = PAGE.split("```sh\n").skip(1).map(|part| part.split_once("```").unwrap()).collect();
    let (script, text) = sections.iter().find(|(script, _)| script.contains(&format!("-fault {fault}"))).unwrap();
    let folder = scratch();
    let build = sections[0].0.replace("examples/", concat!(env!("CARGO_MANIFEST_DIR"), "/examples/"));
    run(std::process::Command::new("sh").args(["-c", &build]).current_dir(folder.path())).ok();

    let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let script = script.replace("8080", &free_port().to_string());
    let mut shell = isolated("sh");
    shell.args(["-c", &script]).env("PATH", path).env("KUBECONFIG", server.kubeconfig()).current_dir(folder.path());
    let output = run(&mut shell).ok();

    let findings = output.split_once(" finding").unwrap().1.split_whitespace().collect::<Vec<_>>().join(" ");
    let quoted = text.split("\n## ").next().unwrap().split('`').skip(1).step_by(2);
    let quoted: Vec<&str> = quoted.filter(|words| !words.starts_with('-')).collect();
    assert!(findings.trim_start_matches("s ").starts_with(quoted[0]), "{output}");
    assert_has(&findings, &quoted);
}

#[test]
fn a_write_loop_that_starves_the_other_keys() {
    hunt("loop");
}

#[test]
fn a_cache_of_all_secrets() {
    hunt("secret");
}

#[test]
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
fn a_slow_step() {
    hunt("slow");
}

#[test]
fn reconciles_that_all_fail() {
    hunt("failing");
}
