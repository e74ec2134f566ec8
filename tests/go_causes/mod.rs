//! Real Go programs with one fault each, on a real API server. The first finding names the cause.

mod both_sides;
mod hunts;
mod kubernetes;
mod memory;
mod profiles;
mod recordings;
mod shapes;
mod third_party;
mod zoo;

use std::path::Path;

use serde_json::{Value, json};

use crate::support::apiserver::*;
use crate::support::pty::Pty;
use crate::support::*;

/// The example operator, running.
struct Operator {
    pid: u32,
    _daemon: Daemon,
    _folder: tempfile::TempDir,
}

impl Operator {
    fn start(kubeconfig: &Path, args: &str) -> Option<Self> {
        let program = tools::shop_operator()?;
        let folder = scratch();
        // Without this, Go gives up a frozen connection after 45 s, and a test would have to be quicker than that.
        let line = format!(
            "HTTP2_READ_IDLE_TIMEOUT_SECONDS=0 KUBECONFIG={} {} {args}",
            kubeconfig.display(),
            program.display()
        );
        let daemon = Daemon::spawn("env".as_ref(), &words(&line), folder.path());
        let log = || std::fs::read_to_string(folder.path().join("env.log")).unwrap();
        until("the operator's workers", || log().contains("Starting workers").then_some(()));
        Some(Self { pid: daemon.pid(), _daemon: daemon, _folder: folder })
    }
}

fn ids(findings: &Value) -> Vec<&str> {
    findings.as_array().unwrap().iter().map(|finding| finding["id"].as_str().unwrap()).collect()
}

#[track_caller]
fn assert_first(dump: &Value, id: &str, words: &[&str]) {
    let first = &dump["findings"][0];
    assert_eq!(first["id"], id, "{:#}", dump["findings"]);
    assert_has(&format!("{} {}", first["message"].as_str().unwrap(), first["advice"].as_str().unwrap()), words);
}

#[track_caller]
fn named<'a>(list: &'a Value, field: &str, name: &str) -> &'a Value {
    list.as_array().unwrap().iter().find(|one| one[field] == name).unwrap_or_else(|| panic!("no {name} in {list}"))
}
