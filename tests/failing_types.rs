//! A type that fails says why, blocks no other, and is never shown as live.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::apiserver::*;
use crate::support::proxy::{self, Protocol, Proxy, hang, reply};
use crate::support::pty::Pty;
use crate::support::*;

/// The program, on a mock server.
pub fn against(url: &str, args: &str) -> Ran {
    let folder = scratch();
    let config = json!({"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "k"}}],
        "clusters": [{"name": "k", "cluster": {"server": url}}]});
    std::fs::write(folder.path().join("config"), config.to_string()).unwrap();
    run(tui(&[]).args(words(args)).env("KUBECONFIG", folder.path().join("config")))
}

fn resources(plural: &str) -> Value {
    json!({"resources": [{"name": plural, "kind": "Thing", "namespaced": false, "verbs": ["list", "watch"]}]})
}

/// A server with the one type `things`, whose list `answer` writes.
pub fn serving(answer: impl Fn(&mut std::net::TcpStream) -> std::io::Result<()> + Send + Sync + 'static) -> String {
    proxy::mock(move |head, client| match head.split([' ', '?']).nth(1).unwrap() {
        "/api" => reply(client, 200, json!({"versions": ["v1"]})),
        "/apis" => reply(client, 200, "{}"),
        "/api/v1" => reply(client, 200, resources("things")),
        _ if head.contains("watch=true") => reply(client, 200, "").and_then(|()| hang(client)),
        _ => answer(client),
    })
}

#[test]
fn a_watch_that_takes_seconds_to_open_is_waited_for() {
    let Some(server) = ApiServer::shared() else { return };
    let (link, kubeconfig) = server.behind_a_proxy(json!({}));
    link.delay_ms.store(700, std::sync::atomic::Ordering::SeqCst);
    assert_has(&run(server.tui("dump priorityclasses --kubeconfig").arg(kubeconfig)).ok(), &["objects, live"]);
}

#[test]
fn a_forbidden_type_says_so_and_blocks_no_other() {
    let Some(server) = ApiServer::shared() else { return };
    server.apply([namespace("k5"), pod("k5/web", json!({}))]);
    let grant = |name: &str, verbs: &str, resources: &str| {
        server.kubectl(&format!("-n k5 create role {name} --verb={verbs} --resource={resources}"));
        server.kubectl(&format!("-n k5 create rolebinding {name} --role={name} --user=k5"));
    };
    grant("pods", "list,watch", "pods");
    grant("maps", "list", "configmaps");
    until("the roles", || (run(&mut server.kubectl_command("-n k5 get cm --as k5")).code == 0).then_some(()));
    server.run("dump pods -A --as k5").fails(1, &["cannot list pods in all namespaces: forbidden"]);
    let mut ui = Pty::spawn(&server.tui("pods secrets cm -n k5 --as k5"), 160, 30);
    ui.sees(&["1 object", "watching", "stale: forbidden", "1 of 3 stale"]);
    ui.send("\t").sees(&["cannot list secrets in namespace k5: forbidden", "retrying in"]);
    ui.send("\t").sees(&["cannot watch configmaps in namespace k5: forbidden"]);
    grant("all", "list,watch", "configmaps,secrets");
    ui.sees(&["· live"]);
}

#[test]
fn broken_groups_keep_no_other_type_from_working() {
    let group = |name: &str| json!({"preferredVersion": {"groupVersion": format!("{name}.io/v1")}});
    let url = proxy::mock(move |head, client| match head.split([' ', '?']).nth(1).unwrap() {
        "/api" => reply(client, 200, json!({"versions": []})),
        "/apis" => reply(client, 200, json!({"groups": (["down", "hung", "odd", "good"].map(group))})),
        "/apis/down.io/v1" => reply(client, 503, ""),
        "/apis/odd.io/v1" => reply(client, 200, "<html>"),
        "/apis/good.io/v1" => reply(client, 200, resources("things")),
        "/apis/good.io/v1/things" if !head.contains("watch=true") => {
            reply(client, 200, json!({"items": [{"metadata": {"name": "a"}}], "metadata": {"resourceVersion": "1"}}))
        }
        _ => hang(client),
    });
    assert_has(&against(&url, "dump things").ok(), &["things: 1 object"]);
    against(&url, "dump others").fails(1, &["did not answer: down.io/v1, hung.io/v1, odd.io/v1"]);
}

#[test]
fn a_definition_is_deleted_and_installed_again() {
    let Some(server) = ApiServer::shared() else { return };
    let install = |name| {
        server.install("Fleeting");
        server.apply([object("example.com/v1", "Fleeting", name, json!({}))]);
    };
    install("default/first");
    let mut ui = Pty::spawn(&server.tui("fleetings"), 140, 30);
    ui.send("2").sees(&["first", "live"]);
    server.kubectl("delete crd fleetings.example.com");
    ui.sees(&["no longer served", "STALE"]);
    install("default/second");
    ui.sees(&["second", "· live"]).loses("first");
}

#[test]
fn an_outage_leaves_the_cache_browsable_and_marked() {
    let Some(server) = ApiServer::shared() else { return };
    let proxy = Proxy::start("127.0.0.1", Protocol::Plain, server.port).unwrap();
    let folder = scratch();
    let config =
        server.config(json!({"server": format!("https://127.0.0.1:{}", proxy.port)}), json!({"token": ADMIN_TOKEN}));
    std::fs::write(folder.path().join("config"), config.to_string()).unwrap();
    let mut ui =
        Pty::spawn(server.tui("ns --watch-timeout 1s --kubeconfig").arg(folder.path().join("config")), 140, 30);
    ui.sees(&["· live", "│ data "]);
    proxy.delay_ms.store(4000, std::sync::atomic::Ordering::SeqCst);
    ui.sees(&["STALE", "silent"]).send("2/kube-sys\ry").sees(&["name: kube-system", "stale"]);
    proxy.delay_ms.store(0, std::sync::atomic::Ordering::SeqCst);
    ui.send("1").sees(&["· live", "resume", "silent"]);
}

#[test]
fn a_server_that_is_down_hangs_or_is_none_gets_a_clear_message() {
    let down = format!("http://127.0.0.1:{}", free_port());
    against(&down, "dump").fails(1, &[&down, "unreachable", "refused"]);
    against(&proxy::mock(|_, client| hang(client)), "dump").fails(1, &["no answer in 32 s"]);
    against(&proxy::mock(|_, client| reply(client, 200, "<html>")), "dump").fails(1, &["no Kubernetes API"]);
}

#[test]
fn input_past_a_limit_is_refused_and_input_within_it_is_cached() {
    let list = |item: String| {
        format!(
            r#"{{"metadata":{{"resourceVersion":"1"}},"items":[{{"metadata":{{"name":"a","resourceVersion":"1"}},"x":{item}}}]}}"#
        )
    };
    let nested = |depth: usize| list("[".repeat(depth) + &"]".repeat(depth));
    for body in [nested(20_000), list(json!("x".repeat(8 << 20)).to_string())] {
        let url = serving(move |client| reply(client, 200, &body));
        assert_has(&against(&url, "dump things --index field:y --strip-managed-fields").ok(), &["1 object, live"]);
    }
    let deep = nested(100_001);
    against(&serving(move |client| reply(client, 200, &deep)), "dump things").fails(1, &["limit of 100000"]);
    let endless = serving(|client| {
        reply(client, 200, r#"{"items":[{"x":""#)?;
        std::iter::repeat([b'x'; 65536]).try_for_each(|chunk| client.write_all(&chunk))
    });
    against(&endless, "dump things").fails(1, &["limit of 64 MiB"]);
}
