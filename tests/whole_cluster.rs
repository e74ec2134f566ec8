//! All types at once, and several namespaces as one.

use kinformer::sim::Fault;
use kinformer::{ListMode, Options};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::support::apiserver::*;
use crate::support::pty::Pty;
use crate::support::*;

#[tokio::test(start_paused = true)]
async fn several_namespaces_miss_no_event_and_repeat_none() {
    for (seed, mode) in (0..40).zip([ListMode::List, ListMode::Stream].into_iter().cycle()) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let rig = Rig::new(Options::new().namespace("b,a,b").list_mode(mode), &["elsewhere"]);
        let heard = Heard::on(&rig.informer, "all");
        rig.start().await;
        let mut written = Vec::new();
        for turn in 0..60 {
            let key = format!("{}/{}", ["a", "b", "c"][rng.usize(..3)], rng.u8(..4));
            let version = rig.server.put("cm", &key, json!({"data": {"n": turn.to_string()}})).unwrap()["metadata"]["resourceVersion"].take();
            written.extend((!key.starts_with('c')).then(|| format!("{key}@{}", version.as_str().unwrap())));
            match rng.u8(..10) {
                0 => rig.server.inject([Fault::Cut, Fault::Close, Fault::Freeze][rng.usize(..3)]),
                1 => rig.server.inject(Fault::Refuse { code: 429, times: 1 }),
                2..5 => sleep(secs(rng.u64(..4))).await,
                _ => {}
            }
        }
        sleep(secs(200)).await;
        let mut heard: Vec<String> =
            heard.0.lock().unwrap().iter().map(|event| format!("{:?}", event.object())).collect();
        // Within a namespace the order is the server's.
        [&mut heard, &mut written].into_iter().for_each(|all| all.sort_by_key(|one| one.starts_with('b')));
        assert_eq!(heard, written, "seed {seed}");
        assert!(
            rig.server.requests().iter().all(|url| url.contains("/namespaces/a/") || url.contains("/namespaces/b/"))
        );

        rig.server.inject(Fault::Freeze);
        rig.server.put("cm", "a/late", json!({})).unwrap();
        rig.server.inject(Fault::Expire);
        sleep(secs(200)).await;
        let served =
            rig.server.objects("cm").unwrap().into_iter().filter(|one| ["a", "b"].contains(&one.namespace().unwrap()));
        assert_eq!(names(rig.informer.lister().list()), names(served));
    }
}

fn grant(user: &str, namespace: &str, resources: &[&str]) -> [Value; 2] {
    let group = "rbac.authorization.k8s.io";
    let key = format!("{namespace}/{user}");
    let rules = json!({"rules": [{"apiGroups": [""], "resources": resources, "verbs": ["list", "watch"]}]});
    let binding = json!({"roleRef": {"apiGroup": group, "kind": "Role", "name": user}, "subjects": [{"kind": "User", "name": user}]});
    [object(&format!("{group}/v1"), "Role", &key, rules), object(&format!("{group}/v1"), "RoleBinding", &key, binding)]
}

#[test]
fn rights_in_some_namespaces_are_enough() {
    let Some(server) = ApiServer::shared() else { return };
    for (name, resources) in
        [("own-a", &["pods", "configmaps"][..]), ("own-b", &["pods", "configmaps"]), ("own-c", &["pods"])]
    {
        let contents = [
            namespace(name),
            pod(&format!("{name}/web"), json!({})),
            object("v1", "ConfigMap", &format!("{name}/c"), json!({})),
        ];
        server.apply(contents.into_iter().chain(grant("dev", name, resources)));
    }
    let dump = |args: &str| server.run(&format!("dump --as dev -o json {args}"));
    until("the rights", || (dump("pods -n own-a,own-b,own-c").code == 0).then_some(()));
    let pods = dump("pods -n own-c,own-a,own-b --where namespace!=own-b").json();
    assert_eq!(pods["informers"].as_array().unwrap().len(), 1);
    assert_eq!(pods["informers"][0]["matches"], json!(["own-a/web", "own-c/web"]));
    let partly = dump("cm -n own-a,own-c").fails(1, &["configmaps are forbidden in own-c"]);
    assert_has(&partly, &[r#""objects":1"#, "Forbidden in the namespace own-c"]);
    dump("secrets -n own-a,own-b").fails(1, &["forbidden", "own-a"]);
    dump("pods -n own-a,").fails(2, &["missing beside a comma"]);

    let all = dump("--all-types -n own-a,own-b").json();
    assert_eq!(all["informers"].as_array().unwrap().iter().map(|one| &one["objects"]).collect::<Vec<_>>(), [2, 2]);
    assert!(all["forbidden"].as_array().unwrap().contains(&json!("secrets")) && all["findings"] == json!([]), "{all}");

    let mut ui = Pty::spawn(&server.tui("--all-types --as dev -n own-a,own-b"), 80, 24);
    ui.sees(&["· live", "2 types · 4 objects", "forbidden: "])
        .send("f/secrets\r")
        .sees(&["Forbidden types", "secrets"]);
    ui.send("q:pods\r").sees(&["Reflector"]).send("2").sees(&["own-a web 0/1", "own-b web 0/1"]);
    server.apply([pod("own-b/late", json!({}))]);
    ui.sees(&["own-b late"]).send(":verify\r").sees(&["agrees with", "3 objects in the cache, 3 on the server"]);
    ui.send("q:ns own-c,own-a\r").sees(&["pods · 2 objects", "own-c web 0/1"]).send("q");
    assert_eq!(ui.ends_cleanly(), 0);
}

#[test]
fn all_types_are_ranked_and_followed_as_they_come_and_go() {
    let Some(server) = ApiServer::shared() else { return };
    let secret = json!({"stringData": {"password": "hunter2"}});
    server.apply([namespace("ranked"), pod("ranked/web", json!({})), object("v1", "Secret", "ranked/key", secret)]);
    let mut ui = Pty::spawn(&server.tui("--all-types -n ranked -l '!other'"), 130, 40);
    let mut tail = Pty::spawn(&server.tui("tail --all-types -n ranked --field-selector metadata.name=noisy"), 130, 10);
    ui.sees(&["all types · namespace ranked", "0 Overview", "WATCHED"]).send("/doodads\r").sees(&["Nothing matches"]);
    server.install("Doodad");
    ui.sees(&["doodads 0 0 0 B 0 metadata"]);
    let noisy = object("example.com/v1", "Doodad", "ranked/noisy", json!({"spec": {"colour": "red"}}));
    server.send("create --field-manager painter", [noisy]);
    tail.sees(&["add doodads ranked/noisy"]);
    for colour in ["green", "blue", "teal"] {
        // Within one second, only a new field leaves a trace of its writer in the metadata.
        let patch = json!({"spec": {"colour": colour, colour: true}});
        server.kubectl(&format!("patch doodad noisy -n ranked --type merge --field-manager painter -p '{patch}'"));
    }
    ui.sees(&["doodads 4 1", "painter 3"]).send("9").sees(&["100% spec", "(outside metadata) 3"]);
    ui.send("0\r").sees(&["watching doodads", "Reflector"]).send("2").sees(&["NAME COLOUR", "noisy teal"]);

    server.install("Passing");
    ui.send("0/\x15passings\r").sees(&["passings 0 0"]);
    server.kubectl("delete crd passings.example.com");
    ui.sees(&["Nothing matches"]).send("/\x15secrets\r2y").sees(&["kind: Secret", "<hidden"]);
    assert!(!ui.screen().contains("hunter2"));

    let dump = server.run("dump pods --all-types -n ranked --where field:spec.containers[*].name=main").ok();
    let ranking = dump.lines().skip_while(|line| !line.starts_with("types")).take(2).collect::<Vec<_>>().join(" ");
    assert_has(&ranking, &["types, by their events", "TYPE"]);
    assert_has(&dump, &["empty types", "in full", "1 object, from a scan", "no answer for"]);
    server.run("dump --all-types -n ranked --where field:spec.x=1").fails(1, &["only the metadata"]);
}
