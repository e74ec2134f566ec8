//! The story of each key of a Go controller: where it stands, and what has woken it.

use kinformer::inspect::ControllerStats;

use super::*;
use crate::support::pty::Pty;

async fn keys_of(source: &dyn Source, controller: &str) -> Vec<Value> {
    serde_json::from_str(&source.document(String::new(), Document::Keys(controller.to_owned())).await.unwrap()).unwrap()
}

fn controller<'a>(seen: &'a Snapshot, name: &str) -> Option<&'a ControllerStats> {
    seen.controllers.iter().find(|one| one.name == name)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backoff_is_told_from_a_timer_in_client_gos_queue() {
    let courts = [
        Court::new("go", "exe", "go-keys"),
        Court::new("go1.22.12", "exe", "go-22-keys"),
        Court::on_arm64("go-arm64-keys"),
    ];
    for judge in courts.into_iter().flatten().map(|court| court.trial("keys")) {
        let source = &*judge.attach().await;
        let is_parked = |seen: &Snapshot| {
            controller(seen, "parked").map(|one| (one.delayed, one.backing_off) == (Some(30), Some(3)))
        };
        let seen = when(source, "3 keys in backoff, and 27 on timers", is_parked).await;
        let finding = seen.findings.iter().find(|one| one.id == "key-keeps-failing").unwrap();
        assert_has(
            &finding.message,
            &["shop/key-00", "19 times", "next try is in 1", "shop/key-01 (19", "shop/key-02 (19"],
        );

        let keys = keys_of(source, "parked").await;
        let story = |key: &Value| {
            json!([key["state"], key["failures"], key["backoff"], key["readyInMs"].as_u64() > Some(1_000_000)])
        };
        let expected = [vec![json!(["delayed", 19, true, false]); 3], vec![json!(["delayed", 0, false, true]); 27]];
        assert_eq!(keys.iter().map(story).collect::<Vec<_>>(), expected.concat());
    }
}

#[test]
fn a_long_queue_of_quick_keys_is_a_finding_and_any_key_has_its_page() {
    let Some(judge) = Court::new("go", "exe", "go-key-page").map(|court| court.trial("keys")) else { return };
    let mut ui = Pty::spawn(&tui(&["attach", "--pid", &judge.pid.to_string()]), 120, 35);
    ui.sees(&["pods"]);
    ui.send("7").sees(&["parked"]).send("/parked\r").sees(&["shop/key-00", "backoff, next in"]);
    ui.send("l/key-29\r").sees(&["1 of 1", "scheduled, next in"]);
    ui.send("\r").sees(&["parked · shop/key-29", "its own timer, which is healthy"]);
    ui.send("8").sees(&["workers-saturated"]);
    let dump =
        dump_until(&["workers-saturated"], || judge.court.server.run(&format!("dump -o json --pid {}", judge.pid)));
    let finding = dump["findings"].as_array().unwrap().iter().find(|one| one["id"] == "workers-saturated").unwrap();
    assert_has(finding["message"].as_str().unwrap(), &["long keeps its 1 worker busy", "% in main.nap (timed.go:"]);
}

/// Each change is made again until it is named, since a look can be too late for a reconcile of 40 ms.
async fn wakes(toolchain: &str, namespace: &str) {
    let Some(judge) = Court::new(toolchain, "exe", namespace).map(|court| court.trial("wakes")) else { return };
    let server = &judge.court.server;
    let beside = kinformer::Factory::new(server.client().await);
    let source = &*Attach::process(judge.pid).cluster(&beside, Vec::new()).connect().await.unwrap();
    let sees_all =
        |seen: &Snapshot| Some(seen.informers.len() == 6 && seen.informers.iter().all(|one| one.sees_cluster));
    when(source, "both sides", sees_all).await;
    let changes = [
        ("app-1", "scale deployment app-1 --replicas=ROUND", "own-change", "app-1", Some("spec.replicas")),
        (
            "app-2",
            "label configmap app-2-settings --overwrite --field-manager=tester n=ROUND",
            "owned-object",
            "app-2-settings",
            Some("metadata.labels"),
        ),
        ("app-3", "label serviceaccount for-app-3 --overwrite n=ROUND", "map-function", "for-app-3", None),
    ];
    for (name, command, cause, object, path) in changes {
        for controller in ["modern", "classic"] {
            let round = std::sync::atomic::AtomicUsize::new(if controller == "modern" { 10 } else { 1000 });
            let is_named = async || {
                let round = round.fetch_add(1, std::sync::atomic::Ordering::Relaxed).to_string();
                server.kubectl(&format!("-n {namespace} {}", command.replace("ROUND", &round)));
                tokio::time::sleep(std::time::Duration::from_millis(1200)).await;
                let keys = keys_of(source, controller).await;
                let Some(key) = keys.iter().find(|key| key["key"] == format!("{namespace}/{name}")) else {
                    return false;
                };
                let wake = &key["wokenBy"][0];
                println!("{controller} {key}");
                assert!(
                    [cause, "unknown", "first-list"].contains(&wake["cause"].as_str().unwrap_or("unknown")),
                    "{key}"
                );
                let has_its_path =
                    path.is_none_or(|path| wake["paths"][0].as_str().is_some_and(|first| first.starts_with(path)));
                let has_its_writer = cause != "owned-object" || wake["manager"] == "tester";
                wake["cause"] == cause
                    && wake["object"] == format!("{namespace}/{object}")
                    && has_its_path
                    && has_its_writer
            };
            eventually(&format!("{cause} for {controller}"), is_named).await;
        }
    }
    let key = Document::Key { controller: "modern".to_owned(), key: format!("{namespace}/app-3") };
    let page = source.document(String::new(), key).await.unwrap();
    assert_has(&page, &["(inferred)", "the map function main.appOfAccount: update of serviceaccounts"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wake_is_named_with_its_object_its_paths_and_its_writer() {
    wakes("go", "go-wakes").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "other toolchains, so .ci/long runs it"]
async fn wakes_are_named_on_other_versions() {
    wakes("go1.22.12", "go-22-wakes").await;
    wakes("go1.27.3", "go-27-wakes").await;
}
