//! Attaching to a Rust program, and to targets that misbehave.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use kinformer::inspect::{Command, Document, List, Query, Server};
use kinformer::sources::Attach;
use kinformer::{Options, ResourceType};
use serde_json::json;

use crate::support::apiserver::*;
use crate::support::proxy::{hang, mock, reply};
use crate::support::pty::Pty;
use crate::support::*;
use crate::website::{prepared, site};

pub fn http(address: &str, request: &str) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    let mut answer = String::new();
    let _ = (stream.write_all(request.as_bytes()), stream.read_to_string(&mut answer));
    answer
}

#[test]
fn the_example_controller_through_a_restart() {
    let Some(server) = prepared("seen") else { return };
    server.apply([site("seen/home", "Home")]);
    let folder = scratch();
    let start = || {
        let mut command = isolated(example("website"));
        command.env("KUBECONFIG", server.kubeconfig()).env("INSPECT", "unix:sock").current_dir(folder.path());
        let mut program = Pty::spawn(command.arg("seen"), 80, 24);
        program.sees(&["reconciling seen/home"]);
        program
    };
    let program = start();
    assert_eq!(folder.path().join("sock").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let dump = run(tui(&["dump", "--attach", "sock", "-o", "json"]).current_dir(folder.path())).json();
    let paths = [
        "/source",
        "/informers/0/objects",
        "/informers/0/listeners/0/name",
        "/informers/0/indexes/0/buckets/seen",
        "/controllers/0/workers",
    ];
    assert_eq!(json!(paths.map(|path| dump.pointer(path))), json!(["attached", 1, "website", 1, 2]));
    let mut ui = Pty::spawn(tui(&["attach", "unix:sock"]).current_dir(folder.path()), 130, 36);
    ui.sees(&["What matters", "· live"]).send("1").sees(&[
        "attached unix:sock · read-only · live",
        "Workqueue 0",
        "0 of 2 busy",
    ]);
    ui.send("7").sees(&["elect", "leader", "owned configmaps"]).send("2y").sees(&["withholds object bodies"]);
    ui.send("q4p").sees(&["does not allow commands"]);
    program.signal(nix::sys::signal::SIGKILL);
    ui.send("1").sees(&["DISCONNECTED", "no answer from the program"]);
    let _again = start();
    ui.sees(&["· live", "1 object"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn what_a_program_allows_and_what_it_never_gives() {
    let rig = Rig::new(Options::new(), &["a"]);
    rig.server.put("secrets", "ns/key", json!({"stringData": {"a": "hunter2"}})).unwrap();
    let secrets = rig.factory.dynamic(ResourceType::new("v1", "Secret", "secrets", true), Options::new());
    secrets.add_index("field:stringData.a".parse().unwrap()).unwrap();
    rig.start().await;
    rig.server.put("secrets", "ns/key", json!({"stringData": {"a": "hunter2-new"}})).unwrap();
    eventually("the update", async || secrets.lister().get("ns/key").unwrap().json().contains("new")).await;
    let serving = Server::new(&rig.factory).allow_bodies(true).allow_commands(true).serve("127.0.0.1:0").unwrap();
    let source = Attach::new(serving.address()).connect().await.unwrap();
    let mut told = String::new();
    for list in
        [List::Cache, List::Buckets("field:stringData.a".into()), List::Events(None), List::Memory, List::HotKeys]
    {
        told += &format!("{:?}", source.page(Query::new("secrets", list, usize::MAX)).await);
    }
    for document in [Document::Object("ns/key".into()), Document::History("ns/key".into())] {
        told += &source.document("secrets".into(), document).await.unwrap();
    }
    assert!(!told.contains("hunter2"), "{told}");
    assert_has(&told, &["withheld", "+   a: ", "<hidden: 11 bytes>"]);
    let order = async |command| source.command("configmaps".into(), command).await;
    assert_has(
        &order(Command::SetHandler("exec=true".into())).await.unwrap_err().to_string(),
        &["cannot run a program"],
    );
    order(Command::SetHandler("name=a\"b,delay=1h".into())).await.unwrap();
    order(Command::SetController("name=web,workers=3".into())).await.unwrap();
    eventually("a reconcile", async || source.snapshot().await.unwrap().controllers[0].work.is_some()).await;

    // Our own page reads back as a Go program's would.
    let page = http(serving.address(), "GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n");
    let folder = scratch();
    assert_has(
        &page,
        &[
            "# TYPE workqueue_adds_total counter",
            "resource=\"configmaps\",listener=\"a\\\"b\"} 0",
            "kinformer_cache_objects{name=\"secrets\"",
        ],
    );
    std::fs::write(folder.path().join("page"), page).unwrap();
    let web =
        run(tui(&["dump", "-o", "json", "--attach"]).arg(folder.path().join("page"))).json()["controllers"][0].take();
    assert_eq!(
        json!(["name", "adds", "reconciles", "workers", "folded"].map(|field| &web[field])),
        json!(["web", 1, 1, 3, null])
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn browsers_strangers_and_stuck_clients() {
    let rig = Rig::new(Options::new(), &["a"]);
    rig.start().await;
    assert_has(&Server::new(&rig.factory).token(" ").serve("0.0.0.0:0").err().unwrap().to_string(), &["needs a token"]);
    let serving = Server::new(&rig.factory).allow_commands(true).serve("127.0.0.1:0").unwrap();
    let address = serving.address();
    let pause = r#"{"informer":"configmaps","request":{"pause-queue":true}}"#;
    let post = |headers: &str, body: &str| {
        let request =
            format!("POST /kinformer/v1/command HTTP/1.1\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        http(address, &request).get(9..12).unwrap_or("none").to_owned()
    };
    let proper = "Host: localhost:1\r\nKinformer-Protocol: 1";
    for (headers, body, status) in [
        ("Host: localhost", pause, "400"),
        (&format!("{proper}\r\nOrigin: https://example.com"), pause, "403"),
        ("Host: rebound.example.com\r\nKinformer-Protocol: 1", pause, "403"),
        (proper, "{garbled", "400"),
        ("\0\0", pause, "400"),
    ] {
        assert_eq!(post(headers, body), status, "{headers}");
    }
    assert_ne!(post(proper, &(" ".repeat(70_000) + pause)), "200");
    assert!(!rig.stats().await.queue.paused);
    let mut stuck: Vec<_> = (0..100).map(|_| TcpStream::connect(address).unwrap()).collect();
    assert_eq!((post(proper, pause), rig.stats().await.queue.paused), ("200".to_owned(), true));
    assert_eq!(stuck[0].read(&mut [0]).unwrap_or(0), 0);

    let guarded = Server::new(&rig.factory).token("open-sesame").serve("127.0.0.1:0").unwrap();
    let folder = scratch();
    run(&mut tui(&["dump", "--attach", guarded.address()])).fails(1, &["needs the right token"]);
    std::fs::write(folder.path().join("token"), "\u{feff}open-sesame\r\n").unwrap();
    let dump = run(tui(&["dump", "--attach", guarded.address(), "--token-file"]).arg(folder.path().join("token")));
    assert_has(&dump.ok(), &["configmaps: 1 object"]);
}

#[test]
fn targets_that_are_down_hang_serve_html_or_never_end() {
    let endless = mock(|_, client| {
        reply(client, 200, "")
            .and_then(|()| std::iter::repeat([b'x'; 65536]).try_for_each(|chunk| client.write_all(&chunk)))
    });
    let newer = mock(|_, client| {
        client.write_all(b"HTTP/1.1 404 X\r\nKinformer-Protocol: 2\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
    });
    for (target, words) in [
        (format!("127.0.0.1:{}", free_port()), "refused"),
        (mock(|_, client| hang(client)), "no whole answer in 5 s"),
        (mock(|_, client| reply(client, 200, "<!doctype html>")), "/metrics is an HTML page"),
        (mock(|_, client| reply(client, 403, "")), "--token-file"),
        (newer, "speaks protocol 2"),
        ("metrics.txt".to_owned(), "no such file"),
        (concat!(env!("CARGO_MANIFEST_DIR"), "/LICENSE").to_owned(), "no goroutines"),
    ] {
        run(&mut tui(&["dump", "--attach", &target])).fails(1, &["cannot attach to", words]);
    }
    // An answer has a limit on its time too, which a busy machine reaches first.
    let too_long = until("64 MiB within the time limit", || {
        Some(run(&mut tui(&["dump", "--attach", &endless]))).filter(|ran| !ran.err.contains("no whole answer"))
    });
    too_long.fails(1, &["cannot attach to", "limit of 64 MiB"]);
    run(&mut tui(&["dump", "--attach", "x", "--index", "app"])).fails(2, &["--index does not apply"]);
}
