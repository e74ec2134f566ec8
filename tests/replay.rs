//! Replays of sessions in which types came and went, and of very many types or a very long time.

use std::path::Path;

use kinformer::record::{Recorder, Recording};
use kinformer::sim::Simulator;
use kinformer::{Clock, Factory, Options};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::support::pty::Pty;
use crate::support::*;

fn dump_of(path: &Path) -> Value {
    run(tui(&["dump", "-o", "json", "--replay"]).arg(path)).json()
}

/// Records a session that switches its namespace and stops a watch, three times each.
#[test]
fn switching_and_unwatching_are_no_faults_in_a_replay_of_either_version() {
    let folder = scratch();
    let path = folder.path().join("rec");
    let mut ui = Pty::spawn(tui(&["services", "--demo", "-n", "shop", "--record"]).arg(&path), 120, 30);
    for _ in 0..3 {
        ui.sees(&["namespace shop · live"]).send(":ns payments\r").sees(&["namespace payments · live"]);
        ui.send(":ns shop\r").sees(&["namespace shop · live"]);
        ui.send(":unwatch\r").sees(&["No type is being watched"]).send(":watch services\r");
    }
    assert_eq!(ui.sees(&["namespace shop · live"]).send("q").ends_cleanly(), 0);
    // Version 1 differs only in that it does not say when a watch was stopped.
    let file = std::fs::read(&path).unwrap();
    let text = String::from_utf8(zstd::decode_all(&file[b"kinformer-recording 2\n".len()..]).unwrap()).unwrap();
    let kept: String = text.split_inclusive('\n').filter(|line| !line.ends_with("\"stopped\"]\n")).collect();
    assert!(kept.len() < text.len());
    let first_version = folder.path().join("v1");
    let packed = zstd::encode_all(kept.as_bytes(), 1).unwrap();
    std::fs::write(&first_version, [b"kinformer-recording 1\n", &packed[..]].concat()).unwrap();
    for dump in [dump_of(&path), dump_of(&first_version)] {
        assert_eq!(json!([dump["findings"], dump["clearedFindings"]]), json!([[], []]));
        let shop = &dump["informers"][0];
        assert_eq!(json!([shop["objects"], shop["live"], shop["reflector"]["relists"]]), json!([5, true, 0]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_stopped_watch_is_not_live_in_a_replay_and_what_changed_meanwhile_is_no_finding() {
    let folder = scratch();
    let path = folder.path().join("rec");
    let server = Simulator::new();
    let clock = Clock::new();
    let recorder = Recorder::create(&path, "test", clock.clone()).unwrap();
    let factory = recorder.tap(Factory::builder(server.client()).clock(clock)).build();
    for _ in 0..2 {
        server.put("cm", "ns/reborn", json!({})).unwrap();
        let informer = factory.dynamic(configmaps(), Options::new());
        factory.start();
        sleep(secs(10)).await;
        factory.stop(&informer, PATIENCE).await.unwrap();
        server.delete("cm", "ns/reborn").unwrap();
        sleep(secs(10)).await;
    }
    recorder.finish().unwrap();
    let dump = dump_of(&path);
    assert_eq!(json!([dump["findings"], dump["clearedFindings"]]), json!([[], []]));
    let informer = &dump["informers"][0];
    assert_eq!(
        json!([informer["objects"], informer["live"], informer["reflector"]["state"]]),
        json!([1, false, "stopped"])
    );
    assert_has(&run(tui(&["dump", "--replay"]).arg(&path)).ok(), &["configmaps: 1 object, no longer watched"]);
}

/// Writes a recording of version 1, in which each of `scopes` lists one object and then has `events` updates.
fn write_version_1(path: &Path, scopes: usize, events: usize, gap_ms: usize) {
    let object = |version: usize| json!({"metadata": {"name": "a", "resourceVersion": version.to_string()}});
    let mut lines = vec![json!([0, 0, {"start": {"dateMs": 0, "source": "test"}}])];
    for stream in 1..=scopes {
        let resource =
            json!({"version": "v1", "kind": "K", "plural": format!("k{}", stream % 335), "namespaced": true});
        let records = [
            json!({"scope": {"resource": resource, "namespace": format!("n{}", stream / 335)}}),
            json!({"request": "list"}),
            json!({"item": object(0)}),
            json!({"pageEnd": {"version": "0"}}),
            json!({"request": "watch"}),
            json!("opened"),
        ];
        lines.extend(records.map(|record| json!([stream, 0, record])));
    }
    for event in 1..=events {
        lines
            .extend((1..=scopes).map(|stream| json!([stream, event * gap_ms, {"event": ["modified", object(event)]}])));
    }
    lines.push(json!([0, events * gap_ms, "end"]));
    let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
    let packed = zstd::encode_all(text.as_bytes(), 3).unwrap();
    std::fs::write(path, [b"kinformer-recording 1\n".as_slice(), &packed].concat()).unwrap();
}

#[test]
fn a_recording_of_more_than_a_thousand_scopes_opens_whole() {
    let folder = scratch();
    write_version_1(&folder.path().join("rec"), 3 * 335, 2, 1000);
    let dump = dump_of(&folder.path().join("rec"));
    let events = dump["informers"].as_array().unwrap().iter().map(|informer| &informer["reflector"]["events"]);
    assert_eq!(events.filter(|events| **events == 2).count(), 3 * 335);
}

/// Any cost for each second that passes would make this take hours.
#[test]
fn a_replay_jumps_over_idle_time() {
    const YEAR_MS: usize = 365 * 86_400_000;
    let folder = scratch();
    write_version_1(&folder.path().join("rec"), 1, 10, YEAR_MS);
    assert_eq!(dump_of(&folder.path().join("rec"))["informers"][0]["reflector"]["events"], 10);
}

#[tokio::test(start_paused = true)]
async fn the_file_is_read_once_for_all_types_and_asking_twice_for_an_informer_rewinds_nothing() {
    let folder = scratch();
    let path = folder.path().join("rec");
    // Enough that the reader, which is a little ahead, is still at work half-way through.
    write_version_1(&path, 4000, 4, 1000);
    let recording = Recording::open(&path).unwrap();
    let replay = recording.play();
    let all: Vec<_> = recording.scopes().map(|scope| replay.informer(scope, Options::new()).unwrap()).collect();
    let heard = Heard::on(&all[0], "log");
    replay.factory().start();
    sleep(secs(5) / 2).await;
    #[cfg(target_os = "linux")]
    {
        let open_files =
            std::fs::read_dir("/proc/self/fd").unwrap().filter_map(|file| file.ok()?.path().read_link().ok());
        assert_eq!(open_files.filter(|file| *file == path).count(), 1);
    }
    let again = replay.informer(all[0].scope(), Options::new()).unwrap();
    assert_eq!(again.lister().get("a").unwrap().resource_version(), "2");
    assert_eq!(replay.next_due(), Some(secs(3)));
    sleep(secs(100)).await;
    assert_eq!(heard.take(), ["initial a", "update a", "update a", "update a", "update a"]);
    assert_eq!(replay.next_due(), None);
}
