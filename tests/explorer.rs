//! The explorer in a pseudo-terminal, on a real API server.

use serde_json::json;

use crate::support::apiserver::*;
use crate::support::pty::Pty;

#[test]
fn the_main_job() {
    let Some(server) = ApiServer::shared() else { return };
    let team = |name: &str, team: &str| pod(&format!("main/{name}"), json!({"job": "main", "team": team}));
    server.apply([namespace("main"), team("web-1", "red"), team("web-2", "red"), team("db-1", "blue")]);
    let mut ui = Pty::spawn(&server.tui("pods deployments -A -l job=main"), 130, 36);
    ui.sees(&["cluster test · all namespaces", "live", "3 objects", "deployments"]);

    ui.send("itea").sees(&["team 3 100% 2"]).send("\r").sees(&["label:team 2 100%", "red 2", "blue 1", "web-2"]);
    ui.send("4p").sees(&["PAUSED", "stale"]);
    server.apply([team("web-3", "red"), team("db-2", "blue")]);
    ui.sees(&["Added main/web-3", "Added main/db-2"]).send("p").sees(&["running", "live"]);
    ui.send("3").sees(&["red 3", "blue 2"]);

    ui.send(":handler name=audit,delay=1h\r").sees(&["audit (model) 4", "not synced", "initial main/"]);
    ui.send(":handler name=audit,delay=1ms\r").sees(&["audit (model) 0"]);
    ui.send("6r").sees(&["explorer 30s", "5 objects so far"]);
    ui.send("2/-l team=blue\r")
        .sees(&["1 of 2"])
        .send("y/image: e\r")
        .sees(&["pods · main/db-1", "image: example.com/main:1"]);
    ui.send("q:index field:a[\r").sees(&["field:a[▸", "live"]);
    ui.send(":watch confgmaps\r").sees(&["did you mean configmaps?"]);
    ui.send(":ns default\r").sees(&["namespace default", "0 objects"]).send(":ns main\r").sees(&["5 objects"]);
    ui.send("3").sees(&["label:team 2"]).send(":unwatch deploy\r").loses("deployments  ").send("q");
    assert_eq!(ui.ends_cleanly(), 0);
}

#[test]
fn printer_columns_and_a_switch_of_context() {
    let Some(server) = ApiServer::shared() else { return };
    server.install("Gizmo");
    server
        .apply([namespace("other"), object("example.com/v1", "Gizmo", "other/g", json!({"spec": {"colour": "teal"}}))]);
    let mut config = server.config(json!({}), json!({"token": ADMIN_TOKEN}));
    let other = json!({"name": "second", "context": {"cluster": "test", "user": "test", "namespace": "other"}});
    config["contexts"].as_array_mut().unwrap().push(other);
    std::fs::write(server.path("two"), config.to_string()).unwrap();
    let mut ui = Pty::spawn(server.tui("gizmos --kubeconfig").arg(server.path("two")), 80, 24);
    ui.sees(&["live"]).send(":ctx secnd\r").sees(&["did you mean second?", "cluster test"]);
    ui.send(":ctx sec\t\r").sees(&["cluster second · namespace other"]).send("2").sees(&["NAME COLOUR", "g teal"]);
}
