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
    ui.sees(&["<hidden: 13 bytes>"]).send("q3j").sees(&["<hidden: 13 bytes>"]).send("jdy").sees(&["dropped"]);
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

fn parcel(key: &str) -> Value {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"password": "CANARY"}});
    object("example.com/v1", "Parcel", key, json!({"spec": {"manifests": [secret]}}))
}

const PASSWORD: &str = "field:spec.manifests[*].stringData.password";

#[test]
fn a_secret_inside_another_object_is_in_no_output_and_no_recording() {
    let Some(server) = ApiServer::shared() else { return };
    server.install("Parcel");
    // kubectl copies the whole object into an annotation too.
    server.apply([namespace("parcels"), parcel("parcels/gate")]);
    let args = format!("parcels -n parcels --index {PASSWORD}");
    let mut ui = Pty::spawn(&server.tui(&args), 200, 60);
    ui.sees(&["live"]).send("2y").sees(&["password: ", "<hidden: 6 bytes>"]);
    assert!(!String::from_utf8_lossy(&ui.raw.lock().unwrap()).contains("CANARY"));
    server.run(&format!("dump {args} --where {PASSWORD}=CANARY")).fails(1, &["Secret values are hidden"]);

    let [recording, report] = ["parcels.rec", "parcels.md"].map(|name| server.path(name).display().to_string());
    let shown = server.run(&format!("dump {args} --show-secrets --record {recording} --report {report}")).ok();
    assert_has(&shown, &["CANARY"]);
    let file = std::fs::read(&recording).unwrap();
    let packed = &file[file.iter().position(|byte| *byte == b'\n').unwrap() + 1..];
    let recorded = String::from_utf8(zstd::decode_all(packed).unwrap()).unwrap();
    assert_has(&recorded, &["<hidden: 6 bytes>"]);
    assert!(!(recorded + &std::fs::read_to_string(report).unwrap()).contains("CANARY"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_program_on_the_library_gives_no_secret_from_inside_another_object() {
    use kinformer::inspect::{Document, List, Query, Server, Term};
    let rig = Rig::new(kinformer::Options::new(), &[]);
    rig.server.put("cm", "ns/gate", json!({"spec": parcel("ns/gate")["spec"]})).unwrap();
    rig.informer.add_index(PASSWORD.parse().unwrap()).unwrap();
    let serving = Server::new(&rig.factory).allow_bodies(true).serve("127.0.0.1:0").unwrap();
    rig.start().await;
    let source = kinformer::sources::Attach::new(serving.address()).connect().await.unwrap();
    let yaml = source.document("configmaps".into(), Document::Object("ns/gate".into())).await.unwrap();
    assert!(yaml.contains("<hidden: 6 bytes>") && !yaml.contains("CANARY"), "{yaml}");
    for list in [List::Buckets(PASSWORD.into()), List::Where(Term::parse_all(&format!("{PASSWORD}=CANARY")).unwrap())] {
        let refusal = source.page(Query::new("configmaps", list, 10)).await.unwrap_err();
        assert_has(&refusal.to_string(), &["withheld"]);
    }
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
async fn without_a_token_a_port_answers_only_its_own_user() {
    if !nix::unistd::geteuid().is_root() {
        return tools::left_out("only root can act as another user").unwrap_or_default();
    }
    let rig = Rig::new(kinformer::Options::new(), &["first"]);
    let server = || kinformer::inspect::Server::new(&rig.factory);
    let [open, guarded] = [server(), server().token("sesame")].map(|server| server.serve("127.0.0.1:0").unwrap());
    rig.start().await;
    let metrics = |user: u32, address: &str| {
        let script = r#"exec 3<>"/dev/tcp/${0/://}"
            printf 'GET /metrics HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer sesame\r\n\r\n' >&3; cat <&3"#;
        let mut bash = isolated("bash");
        std::os::unix::process::CommandExt::uid(&mut bash, user);
        run(bash.args(["-c", script, address]).current_dir("/")).ok()
    };
    assert_has(&metrics(0, open.address()), &["200 OK", "kinformer_cache_objects"]);
    assert_has(&metrics(54321, open.address()), &["403", "only to its own user"]);
    assert_has(&metrics(54321, guarded.address()), &["200 OK", "kinformer_cache_objects"]);
}
