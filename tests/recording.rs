//! Recording and replaying.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use futures::FutureExt;
use kinformer::inspect::{Inspector, Source};
use kinformer::record::{Recorder, Recording};
use kinformer::sim::{Fault, Simulator};
use kinformer::{Clock, Factory, Informer, ResourceType};
use serde_json::json;
use tokio::time::sleep;

use crate::listeners::every_mode;
use crate::support::apiserver::*;
use crate::support::pty::Pty;
use crate::support::*;

/// Eight seconds of the demo's widgets and pods, in version 1 of the format. It must open for ever.
const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1.rec");

fn secrets() -> ResourceType {
    ResourceType::new("v1", "Secret", "secrets", true)
}

#[tokio::test(start_paused = true)]
async fn a_replay_tells_a_handler_the_same_at_the_same_times_through_every_fault() {
    let log = |informer: &Informer, clock: Clock| {
        let (heard, all) = std::sync::mpsc::channel();
        informer.listen("log", move |event| {
            std::future::ready(_ = heard.send((format!("{event:?}"), clock.now().as_secs())))
        });
        all
    };
    for options in every_mode() {
        let folder = scratch();
        let server = Simulator::new();
        let clock = Clock::new();
        let path = folder.path().join("rec");
        let recorder = Recorder::create(&path, "test", clock.clone()).unwrap();
        let factory = recorder.tap(Factory::builder(server.client()).clock(clock.clone())).build();
        let live = log(&factory.dynamic(secrets(), options.clone()), clock);
        factory.start();
        let faults = [
            Fault::Cut,
            Fault::Close,
            Fault::Expire,
            Fault::Freeze,
            Fault::Refuse { code: 500, times: 2 },
            Fault::Expire,
        ];
        for (at, fault) in faults.into_iter().enumerate() {
            server.put("secrets", &format!("ns/{at}"), json!({"stringData": {"a": "hunter2"}})).unwrap();
            sleep(secs(10)).await;
            server.delete("secrets", &format!("ns/{at}")).unwrap();
            server.inject(fault);
            sleep(secs(100)).await;
        }
        recorder.finish().unwrap();
        let history = |factory: &Factory| {
            let informer = Inspector::new(factory).snapshot().now_or_never().unwrap().unwrap().informers.remove(0);
            informer
                .reflector
                .history
                .unwrap()
                .into_iter()
                .map(|one| (one.action, one.reason, one.times))
                .collect::<Vec<_>>()
        };
        let live_history = history(&factory);
        let bytes = std::fs::read(&path).unwrap();
        let text = String::from_utf8(zstd::decode_all(&bytes[b"kinformer-recording 2\n".len()..]).unwrap()).unwrap();
        assert!(text.contains("<hidden: 7 bytes>") && !text.contains("hunter2"));

        let recording = Recording::open(&path).unwrap();
        let replay = recording.play();
        let informer = replay.informer(recording.scopes().next().unwrap(), options).unwrap();
        let replayed = log(&informer, replay.factory().clock().clone());
        replay.factory().start();
        sleep(recording.length() + Duration::from_millis(1)).await;
        let (live, replayed): (Vec<_>, Vec<_>) = (live.try_iter().collect(), replayed.try_iter().collect());
        assert!(live.len() == 12 && replayed.len() == 12 && replay.next_due().is_none(), "{live:?} {replayed:?}");
        assert_eq!(replayed, live);
        assert_eq!(history(replay.factory()), live_history);
    }
}

#[test]
fn from_the_real_server_to_a_private_file_and_back() {
    let Some(server) = ApiServer::shared() else { return };
    let secret = object("v1", "Secret", "rec/key", json!({"stringData": {"password": "hunter2"}}));
    server.apply([namespace("rec"), pod("rec/web", json!({"app": "web"})), secret]);
    let path = server.path("real.rec");
    let record = format!("dump pods secrets -n rec --show-secrets --record {}", path.display());
    server.run(&record).ok();
    let saved = std::fs::read(&path).unwrap();
    server.run(&record).fails(2, &["real.rec: it exists"]);
    assert_eq!((std::fs::read(&path).unwrap(), path.metadata().unwrap().permissions().mode() & 0o777), (saved, 0o600));
    let args = "dump --queue keyed --show-secrets --index app --index field:data.* --index field:metadata.annotations.* --replay";
    let replayed = run(tui(&[]).args(words(args)).arg(&path)).ok();
    assert_has(&replayed, &["replay: test · namespace rec", "keyed", "web (1)", "<hidden: 7 bytes> (1)"]);
    assert!(!replayed.contains("hunter2"));
}

#[test]
fn version_1_opens_whole() {
    let dump =
        run(&mut tui(&["dump", "--replay", FIXTURE, "-o", "json", "--handler", "name=slow,type=pods,delay=50ms"]))
            .json();
    let told = run(&mut tui(&["tail", "--replay", FIXTURE])).ok().lines().count();
    let figures =
        ["/source", "/informers/0/objects", "/informers/1/objects", "/informers/1/reflector/events", "/findings/0/id"];
    assert_eq!(
        json!([figures.map(|path| dump.pointer(path)), told]),
        json!([["replay", 6, 46, 393, "listener-falling-behind"], 450])
    );
}

/// Four seconds of the demo's widgets and services, with `:unwatch services` near the end.
#[test]
fn version_2_opens_whole() {
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v2.rec");
    let dump = run(&mut tui(&["dump", "--replay", fixture])).ok();
    assert_has(&dump, &["widgets: 6 objects, live", "services: 9 objects, no longer watched", "no findings"]);
    assert_eq!(run(&mut tui(&["tail", "--replay", fixture])).ok().lines().count(), 18);
}

#[test]
fn a_cut_file_opens_with_a_warning_and_a_foreign_or_newer_one_is_refused() {
    let folder = scratch();
    let whole = std::fs::read(FIXTURE).unwrap();
    let replay = |bytes: &[u8]| {
        std::fs::write(folder.path().join("rec"), bytes).unwrap();
        run(tui(&["tail", "pods", "--replay"]).arg(folder.path().join("rec")))
    };
    let all = replay(&whole).ok();
    for part in [6, 8, 9] {
        let cut = replay(&whole[..whole.len() * part / 10]);
        assert_has(&cut.err, &["cut off", "last whole event"]);
        assert!(cut.code == 0 && cut.out.len() > 100 && cut.out.len() < all.len() && all.starts_with(&cut.out));
    }
    replay(&whole[..25]).fails(2, &["cut off or damaged"]);
    replay(b"").fails(2, &["not a kinformer recording"]);
    replay(b"kinformer-recording 4\n").fails(2, &["version 4", "reads versions 1 to 3"]);
}

#[test]
fn a_full_disk_is_reported_and_what_was_written_plays() {
    let folder = scratch();
    let script = "trap '' XFSZ; ulimit -f 32; exec \"$0\" dump --demo pods --speed max --after 60s --record rec";
    run(isolated("sh").args(["-c", script, BINARY]).current_dir(folder.path()))
        .fails(1, &["cannot write the recording rec"]);
    let replayed = run(tui(&["dump", "--replay", "rec"]).current_dir(folder.path()));
    assert_has(&replayed.err, &["cut off"]);
    assert_has(&replayed.ok(), &["pods: 4"]);
}

#[test]
fn a_finding_that_has_cleared_still_fails_a_job() {
    let dump = run(&mut tui(&[
        "dump",
        "--replay",
        FIXTURE,
        "--after",
        "60s",
        "--handler",
        "type=pods,delay=50ms",
        "--fail-on-findings",
    ]));
    assert_has(
        &dump.fails(1, &["1 finding"]),
        &["backlog 0", "listener-falling-behind in pods · model (cleared since)"],
    );
}

#[test]
fn the_manuals_hunt_works_as_printed() {
    let page = include_str!("../docs/models.md");
    let folder = scratch();
    let path =
        format!("{}:{}", std::path::Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let scripts = page.split("```sh").skip(1).map(|block| block.split("```").next().unwrap());
    let said: Vec<_> = scripts
        .map(|script| run(isolated("sh").args(["-c", script]).env("PATH", &path).current_dir(folder.path())).ok())
        .collect();
    assert_has(&said[0], &["budget"]);
    assert_has(&said[1], &["listener-falling-behind in pods · mine", "status only", "status.message", "mesh-agent"]);
    assert_has(&said[2], &["filtered (model): backlog 0", "no findings"]);
    assert_eq!(said.len(), 4);
}

#[test]
fn pause_step_and_browse_at_the_end() {
    let mut ui = Pty::spawn(&tui(&["widgets", "--replay", FIXTURE, "--speed", "0.01"]), 120, 30);
    ui.sees(&["replay", "0s of 8s, 0.01×", "No change since"]).send("P").sees(&["PAUSED"]);
    ui.send(".").sees(&["2s of 8s, PAUSED", "spec.size"]).send(":speed max\r").sees(&["ENDED"]);
    ui.send("2y").sees(&["kind: Widget"]).send("q:verify\r").sees(&["a replay has no server"]);
    ui.send("q:handler name=again\r").sees(&["again (model)", "handled 6;"]).send("R").sees(&["of 8s, 1×"]);
    ui.send(":speed max\r").sees(&["ENDED"]).send("j").sees(&["name=again", "handled 12;"]);
}

#[test]
fn tail_says_at_once_that_the_disk_is_full_and_goes_on() {
    let folder = scratch();
    let script = "trap '' XFSZ; ulimit -f 4; exec \"$0\" tail --demo pods --record rec >/dev/null";
    let mut tail = Pty::spawn(isolated("sh").args(["-c", script, BINARY]).current_dir(folder.path()), 160, 10);
    tail.sees(&["cannot write the recording rec", "going on without it"]);
    assert!(tail.child.try_wait().unwrap().is_none());
    tail.signal(nix::sys::signal::SIGTERM);
    assert_eq!(tail.ends_cleanly(), 1);
}

#[test]
fn nothing_of_ours_is_written_over_a_recording() {
    let folder = scratch();
    let in_folder = |args: &str| {
        let mut command = tui(&[]);
        command.args(words(args)).current_dir(folder.path());
        command
    };
    let mut ui = Pty::spawn(&in_folder("--demo pods --record rec"), 160, 24);
    ui.sees(&["live, recording"]);
    until("the recording's start", || (folder.path().join("rec").metadata().unwrap().len() > 100).then_some(()));
    ui.send(":report ./rec\r").sees(&["cannot write ./rec: it is a recording"]);
    ui.send(":save rec\r").sees(&["cannot write rec: it is a recording"]);
    ui.send(":record off\r").sees(&["ended the recording"]);
    run(&mut in_folder("dump --replay rec --log-file rec")).fails(2, &["it is a recording"]);
    assert_has(&run(&mut in_folder("dump --replay rec")).ok(), &["pods: "]);
    run(&mut in_folder("dump --demo --record both --report ./both")).fails(2, &["the same file"]);

    ui.send(":record gone\r").sees(&["recording to gone"]);
    std::fs::remove_file(folder.path().join("gone")).unwrap();
    ui.send(":record off\r").sees(&["another program has removed or replaced the file"]);
}

#[test]
fn a_recording_past_a_limit_is_refused_by_name() {
    let folder = scratch();
    let start = |date: u64| format!("[0,0,{{\"start\":{{\"dateMs\":{date},\"source\":\"x\"}}}}]\n");
    for (lines, limit) in [
        (start(0) + &format!("[1,0,{{\"item\":\"{}\"}}]\n", "x".repeat(66 << 20)), "limit of 65 MiB"),
        (start(0) + "[99999999999999999999999,0,\"opened\"]\n", "limit of 1000000 informers"),
        (start(0) + "[0,99999999999999999999999,\"end\"]\n", "limit of 100 years"),
        (start(u64::MAX) + "[0,0,\"end\"]\n", "limit of the year 6000"),
    ] {
        let packed = zstd::encode_all(lines.as_bytes(), 1).unwrap();
        std::fs::write(folder.path().join("rec"), [b"kinformer-recording 2\n", &packed[..]].concat()).unwrap();
        run(tui(&["dump", "--replay", "rec"]).current_dir(folder.path())).fails(2, &[limit]);
    }
}
