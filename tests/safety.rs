//! The explorer changes nothing, and gives away no Secret value and no credential.

use base64::Engine;
use serde_json::{Value, json};

use crate::support::apiserver::*;
use crate::support::pty::Pty;
use crate::support::*;

/// The server's audit log records every request of the user `audited`.
#[test]
fn a_whole_session_only_reads_and_leaks_nothing() {
    let Some(server) = ApiServer::shared() else { return };
    let secret = |value: &str| object("v1", "Secret", "vault/key", json!({"stringData": {"password": value}}));
    server.apply([namespace("vault"), secret("hunter2-old")]);
    let log = server.path("ours.log");
    let config = server.path("audited");
    std::fs::write(&config, server.config(json!({}), json!({"token": AUDITED_TOKEN})).to_string()).unwrap();
    let args = format!(
        "secrets -n vault --kubeconfig {} --log-file {} --index field:data.password --index field:metadata.annotations.*",
        config.display(),
        log.display()
    );
    let mut ui = Pty::spawn(&server.tui(&args), 200, 60);
    ui.sees(&["live"]).send("2y").sees(&["<hidden: 11 bytes>"]);
    server.apply([secret("hunter2-newer")]);
    ui.sees(&["<hidden: 13 bytes>"]).send("q3j").sees(&["<hidden: 13 bytes>"]).send("jd").sees(&["dropped"]);
    ui.send("4psp5p6r:handler name=x,delay=1ms\r").sees(&["x (model)"]).send(":watch pods\r").sees(&["watching pods"]);
    ui.send(":ns default\r").sees(&["namespace default"]).send("q").ends_cleanly();

    let mut everything = String::from_utf8_lossy(&ui.raw.lock().unwrap()).into_owned();
    everything += &(server.run(&format!("dump {args}")).ok() + &server.run(&format!("dump {args} -o json")).ok());
    everything += &std::fs::read_to_string(&log).unwrap();
    let encoded = base64::prelude::BASE64_STANDARD.encode("hunter");
    for hidden in ["hunter2", &encoded, AUDITED_TOKEN] {
        assert!(!everything.contains(hidden), "{hidden}");
    }
    assert_has(&everything, &["connecting to"]);
    assert_has(&server.run(&format!("dump {args} --show-secrets")).ok(), &[&encoded]);

    let audit = std::fs::read_to_string(server.path("audit.log")).unwrap();
    let verbs = audit.lines().flat_map(str::parse::<Value>).map(|entry| entry["verb"].as_str().unwrap().to_owned());
    assert_eq!(Vec::from_iter(verbs.collect::<std::collections::BTreeSet<_>>()), ["get", "list", "watch"]);
}
