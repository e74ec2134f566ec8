//! The evidence outlives a Go program: in the last state of a dump, in a report, and in a recording.

use std::process::{Child, Command, Stdio};

use nix::sys::signal::{SIGKILL, SIGTERM, Signal, kill};
use nix::unistd::Pid;

use super::zoo::Zoo;
use super::*;

/// Ten seconds of the zoo's `lock-holder`, which is then killed. It must open for ever.
const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v3.rec");

fn replay(folder: &Path, args: &str) -> Command {
    let mut command = tui(&[]);
    command.args(words(&format!("{args} --replay rec"))).current_dir(folder);
    command
}

/// A dump that would go on for long, once its recording has the findings of `lock-holder`.
fn recording_dump(zoo: &Zoo, folder: &Path) -> Child {
    let mut dump = zoo.command("dump --after 10m --record rec --report report.md");
    let child = dump.current_dir(folder).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let has_both =
        |dump: &str| ["reconcile-stuck in ", "handler-stuck in "].iter().all(|finding| dump.contains(finding));
    until("the findings in the file", || has_both(&run(&mut replay(folder, "dump")).out).then_some(()));
    child
}

fn end(child: Child, signal: Option<Signal>) -> Ran {
    signal.into_iter().for_each(|signal| kill(Pid::from_raw(child.id() as i32), signal).unwrap());
    child.wait_with_output().unwrap().into()
}

#[test]
fn a_replay_prints_what_the_live_run_printed() {
    for (fault, cause) in
        [("standby-channel", "handler-stuck"), ("mutated-cache", "cache-mutated"), ("slow-index", "slow-index")]
    {
        let Some(zoo) = Zoo::start(fault) else { return };
        let folder = scratch();
        let mut live = dump_until(&[cause], || {
            let _ = std::fs::remove_file(folder.path().join("rec"));
            run(zoo.command("dump -o json --after 6s --record rec").current_dir(folder.path()))
        });
        drop(zoo);
        live["source"] = "replay".into();
        assert_eq!(run(&mut replay(folder.path(), "dump -o json")).json(), live, "{fault}");
        assert!(!ids(&run(&mut replay(folder.path(), "dump -o json --at 0s")).json()["findings"]).contains(&cause));
    }
}

#[test]
fn when_the_program_is_killed_a_dump_prints_its_last_state_and_writes_its_report() {
    let Some(zoo) = Zoo::start("lock-holder") else { return };
    let folder = scratch();
    let dump = recording_dump(&zoo, folder.path());
    zoo.kill();
    let ran = end(dump, None);
    assert_has(&ran.out, &["reconcile-stuck in ", "This is the last state"]);
    ran.fails(1, &["has exited"]);

    let report = std::fs::read_to_string(folder.path().join("report.md")).unwrap();
    let parts =
        ["Cause: reconcile-stuck", "Where its time goes", "The key marsh/newt-3", "main.runAground", "wait.Until"];
    assert_has(&report, &parts);
    assert_has(&report, &["go1.", "client-go", "has exited"]);
    let again = run(&mut replay(folder.path(), "dump"));
    assert_eq!(again.err, "");
    assert_has(&again.ok(), &["reconcile-stuck in ", "has exited"]);
}

#[test]
fn a_dump_that_is_ended_leaves_its_evidence() {
    let Some(zoo) = Zoo::start("lock-holder") else { return };
    let folder = scratch();
    let ran = end(recording_dump(&zoo, folder.path()), Some(SIGTERM));
    assert_has(&ran.out, &["reconcile-stuck in ", "cut short"]);
    ran.fails(1, &["interrupted"]);
    assert_has(&std::fs::read_to_string(folder.path().join("report.md")).unwrap(), &["Cause: reconcile-stuck"]);
    assert_eq!(run(&mut replay(folder.path(), "dump")).err, "");

    let folder = scratch();
    end(recording_dump(&zoo, folder.path()), Some(SIGKILL));
    let again = run(&mut replay(folder.path(), "dump"));
    assert_has(&again.err, &["cut off"]);
    assert_has(&again.ok(), &["reconcile-stuck in "]);
}

#[test]
fn a_command_that_runs_into_the_timeout_shows_the_end_of_its_output() {
    let script = "echo still building; sleep 600";
    run(&mut tui(&["dump", "--timeout", "3s", "--", "sh", "-c", script])).fails(1, &["--timeout", "still building"]);
}

#[test]
fn a_full_disk_ends_the_recording_and_not_the_dump() {
    let Some(zoo) = Zoo::start("cpu-bound") else { return };
    let folder = scratch();
    let script = format!("trap '' XFSZ; ulimit -f 16; exec \"$0\" dump --pid {} --after 10m --record rec", zoo.pid);
    let mut dump = Pty::spawn(isolated("sh").args(["-c", &script, BINARY]).current_dir(folder.path()), 200, 100);
    dump.sees(&["cannot write the recording rec", "going on without it"]).signal(SIGTERM);
    dump.sees(&["controller warden"]);
    let again = run(&mut replay(folder.path(), "dump"));
    assert_has(&again.err, &["cut off"]);
    assert_has(&again.ok(), &["pods"]);
}

#[test]
fn the_explorer_keeps_all_after_the_end_and_a_late_recording_begins_with_it() {
    let Some(zoo) = Zoo::start("standby-channel") else { return };
    let folder = scratch();
    let mut ui = Pty::spawn(zoo.command("attach").current_dir(folder.path()), 130, 36);
    ui.send("8").sees(&["▸handler-stuck"]).send("2").sees(&["newt-1"]).send("y").sees(&["resourceVersion"]).send("q");
    zoo.kill();
    ui.sees(&["has exited", "newt-1"]).send("5").sees(&["handToAbsentLeader", "marsh/newt-"]);
    ui.send(":record rec\r").sees(&["recording"]).send(":record off\r").sees(&["ended the recording"]);

    let mut ui = Pty::spawn(&replay(folder.path(), ""), 130, 36);
    ui.sees(&["ENDED"]).send("2").sees(&["newt-1"]).send("y").sees(&["resourceVersion"]);
    ui.send("q").loses("resourceVersion").send("jy").sees(&["not kept"]).send("q");
    ui.loses("not kept").send("8").sees(&["▸handler-stuck"]);
    ui.send(":at 1s\r").loses("▸handler-stuck").send("\x1b").sees(&["ENDED", "▸handler-stuck"]);
}

#[test]
fn a_recording_goes_on_across_a_restart_and_marks_it() {
    let Some(zoo) = tools::zoo() else { return };
    let folder = scratch();
    let script =
        r#""$0" -fault none & until [ -e restart ]; do sleep 0.1; done; kill -9 $!; exec "$0" -fault lock-holder"#;
    let mut command = tui(&["attach", "--record", "rec", "--", "sh", "-c", script]);
    let mut ui = Pty::spawn(command.arg(zoo).current_dir(folder.path()), 130, 36);
    ui.sees(&["pods", "· live"]);
    std::fs::write(folder.path().join("restart"), "").unwrap();
    ui.send("8").sees(&["▸reconcile-stuck", "started again"]).send("q").ends_cleanly();
    assert_has(
        &run(&mut replay(folder.path(), "dump")).ok(),
        &["reconcile-stuck in ", "The program was started again"],
    );
    assert!(!run(&mut replay(folder.path(), "dump --at 0s")).out.contains("started again"));
}

#[test]
fn verify_fails_for_a_cache_that_differs_from_the_server() {
    let Some((changed, fine)) = Zoo::start("mutated-cache").zip(Zoo::start("fine-transform")) else { return };
    // On a slow link, our own list of the type arrives only after the comparison has been asked for.
    let (link, kubeconfig) = ApiServer::shared().unwrap().behind_a_proxy(json!({}));
    link.delay_ms.store(400, std::sync::atomic::Ordering::SeqCst);
    let verify = |zoo: &Zoo| run(zoo.command("dump --after 0s --verify").arg("--kubeconfig").arg(&kubeconfig));
    assert_has(&verify(&changed).fails(1, &["differs from the server"]), &["marsh/reed-3", "data.height"]);
    assert_has(&verify(&fine).ok(), &[kinformer::inspect::AGREES]);
    let refused = run(&mut changed.command("dump --after 0s --verify --as nobody"));
    assert!(!refused.fails(1, &["nothing was compared", "forbidden"]).contains(kinformer::inspect::AGREES));
}

#[test]
fn version_3_opens_whole() {
    let dump = |at: &str| run(&mut tui(&["dump", "-o", "json", "--replay", FIXTURE, "--at", at])).json();
    let last = dump("-0s");
    assert_first(&last, "reconcile-stuck", &["marsh/newt-3", "main.runAground"]);
    assert_has(last["ending"].as_str().unwrap(), &["has exited"]);
    assert_eq!(last["informers"][0]["objects"], 50);
    assert_eq!(last["informers"][0]["listeners"][1]["outPerSecond"], 0.0);

    assert_eq!(named(&last["controllers"][0]["keys"], "key", "marsh/newt-3")["state"], "working");
    assert!(last["controllers"][0]["profile"]["busySamples"].as_u64().unwrap() > 100);
    assert_eq!(dump("1s")["findings"], json!([]));
}
