//! Servers that answer oddly, and what they have to say beside their answers.

use std::io::Write;
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::failing_types::against;
use crate::kubeconfig::{Court, admin, plugin};
use crate::support::apiserver::*;
use crate::support::proxy::{hang, mock, reply};
use crate::support::pty::Pty;
use crate::support::*;

/// A server with one `things`, whose list has no version.
fn answer(head: &str, client: &mut TcpStream) -> std::io::Result<()> {
    let things = json!({"name": "things", "kind": "Thing", "namespaced": false, "verbs": ["list", "watch"]});
    match head.split([' ', '?']).nth(1).unwrap() {
        "/api" => reply(client, 200, json!({"versions": ["v1"]})),
        "/apis" => reply(client, 200, "{}"),
        "/api/v1" => reply(client, 200, json!({"resources": [things]})),
        _ if head.contains("watch=true") => reply(client, 200, "").and_then(|()| hang(client)),
        _ => {
            reply(client, 200, json!({"metadata": {}, "items": [{"metadata": {"name": "a", "resourceVersion": "1"}}]}))
        }
    }
}

#[test]
fn discovery_outlasts_a_429_and_a_slow_answer() {
    let has_refused = AtomicBool::new(false);
    let url = mock(move |head, client| {
        if head.starts_with("GET /api ") && !has_refused.swap(true, SeqCst) {
            return client.write_all(b"HTTP/1.1 429 X\r\nRetry-After: 1\r\nConnection: close\r\n\r\n");
        }
        if head.starts_with("GET /api/v1 ") {
            std::thread::sleep(secs(6));
        }
        answer(head, client)
    });
    assert_has(&against(&url, "dump things").ok(), &["things: 1 object"]);
}

#[test]
fn a_redirect_is_followed_and_takes_no_credential_to_another_host() {
    let Some(court) = Court::open() else { return };
    let heads = Arc::<Mutex<Vec<String>>>::default();
    let log = heads.clone();
    let other = mock(move |head, client| {
        log.lock().unwrap().push(head.to_owned());
        answer(head, client)
    });
    let first = mock(move |head, client| {
        let path = head.split(' ').nth(1).unwrap();
        write!(client, "HTTP/1.1 307 X\r\nLocation: {other}{path}\r\nConnection: close\r\n\r\n")
    });
    let config = court.config(json!({"server": first, "certificate-authority": null}), admin());
    assert_has(&run(tui(&["dump", "things"]).env("KUBECONFIG", config)).ok(), &["things: 1 object"]);
    assert!(heads.lock().unwrap().iter().all(|head| !head.contains(ADMIN_TOKEN)));

    let circle = mock(|_, client| client.write_all(b"HTTP/1.1 307 X\r\nLocation: /api\r\nConnection: close\r\n\r\n"));
    against(&circle, "dump things").fails(1, &["redirect"]);
}

#[test]
fn a_warning_and_a_missing_namespace_are_shown() {
    let Some(server) = ApiServer::shared() else { return };
    let warning = "v1 Endpoints is deprecated";
    let dump = server.run("dump endpoints -n not-yet -o json");
    assert_has(&dump.err, &[warning]);
    assert_has(&dump.json()["notes"].to_string(), &[warning, "The namespace not-yet does not exist"]);
    let mut ui = Pty::spawn(&server.tui("endpoints -n not-yet"), 120, 30);
    ui.sees(&["live", "The namespace not-yet does not exist"]);
    server.apply([namespace("not-yet")]);
    ui.loses("does not exist").sees(&[warning]);
}

#[test]
fn a_plugins_token_is_used_at_once_and_the_agent_that_it_leaves_lives_on() {
    let Some(court) = Court::open() else { return };
    let at = court.folder.path().display();
    let agent = format!("(while [ -d {at} ] && [ ! -e {at}/go ]; do sleep 0.1; done; touch {at}/lived) >&2 &");
    let config = court.config(json!({}), plugin(&format!("{agent} give $GIVEN")));
    let mut ui = Pty::spawn(court.server.tui("ns").env("KUBECONFIG", config), 120, 30);
    ui.sees(&["live"]);
    court.file("go", "");
    until("the agent", || court.folder.path().join("lived").exists().then_some(()));
}

#[test]
fn a_plugins_code_is_shown_in_mid_session() {
    let Some(court) = Court::open() else { return };
    let at = court.folder.path().display();
    let expiring = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
        "status": {"token": ADMIN_TOKEN, "expirationTimestamp": "2001-01-01T00:00:00Z"}});
    court.file("expiring", expiring.to_string());
    let script = format!(
        "cd {at}; if [ -e expiring ]; then cat expiring; exit; fi; echo 'Enter the code WXYZ-1234' >&2; \
         while [ ! -e entered ]; do sleep 0.1; done; give $GIVEN"
    );
    let mut command = court.server.tui("ns --watch-timeout 1s");
    let mut ui = Pty::spawn(command.env("KUBECONFIG", court.config(json!({}), plugin(&script))), 120, 30);
    ui.sees(&["· live"]);
    std::fs::remove_file(court.folder.path().join("expiring")).unwrap();
    ui.sees(&["The exec plugin says: Enter the code WXYZ-1234"]);
    court.file("entered", "");
    ui.loses("WXYZ").sees(&["· live"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_is_sent_again_only_if_the_server_says_when() {
    let requests = Arc::new(Mutex::new(Vec::<String>::new()));
    let seen = requests.clone();
    let url = mock(move |head, client| {
        let name = head.split([' ', '?']).nth(1).unwrap().rsplit('/').next().unwrap().to_owned();
        seen.lock().unwrap().push(name.clone());
        let tries = seen.lock().unwrap().iter().filter(|one| **one == name).count();
        let refusal = match (name.as_str(), tries) {
            ("busy", 1) | ("always", _) => "429 X\r\nRetry-After: 0",
            ("busy", 2) => "503 X\r\nRetry-After: 0",
            ("broken", _) => "500 X",
            ("forbidden", _) => "403 X\r\nRetry-After: 0",
            _ => return reply(client, 200, "{}"),
        };
        write!(client, "HTTP/1.1 {refusal}\r\nConnection: close\r\n\r\n")
    });
    let folder = scratch();
    let config = json!({"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "k"}}],
        "clusters": [{"name": "k", "cluster": {"server": url}}]});
    std::fs::write(folder.path().join("config"), config.to_string()).unwrap();
    let client = connect(&folder.path().join("config")).await;
    for (name, status, tries) in [("busy", 200, 3), ("always", 429, 11), ("broken", 500, 1), ("forbidden", 403, 1)] {
        let request = http::Request::delete(format!("/api/v1/things/{name}")).body(Vec::new().into()).unwrap();
        assert_eq!(client.send(request).await.unwrap().status(), status);
        assert_eq!(requests.lock().unwrap().iter().filter(|one| *one == name).count(), tries, "{name}");
    }
}
