//! The connection, the explorer or the pod goes away.

use std::sync::atomic::Ordering::SeqCst;

use nix::sys::signal::{SIGKILL, kill};
use nix::unistd::Pid;

use super::*;

#[test]
fn a_cut_link_is_made_again_and_the_agent_ends_with_the_explorer() {
    let Some(shop) = Shop::new("pod-link", "restricted") else { return };
    shop.start("op", json!({}));
    let (proxy, kubeconfig) = shop.server.behind_a_proxy(json!({}));
    let mut ui = shop.attach(&format!("pod/op --yes --index configmaps=team --kubeconfig {}", kubeconfig.display()));
    ui.sees(&[STUCK]).send("2").sees(&["map-11", CONNECTED]);
    let first = shop.agents("op");

    proxy.cut_after_bytes.store(1, SeqCst);
    proxy.cut();
    ui.sees(&["DISCONNECTED", "reconnecting", "map-11"]);
    shop.kubectl("create configmap meanwhile");
    shop.kubectl("delete configmap map-11");
    proxy.cut_after_bytes.store(0, SeqCst);
    ui.sees(&[CONNECTED, "meanwhile"])
        .loses("map-11")
        .send("3")
        .sees(&["label:team"])
        .send("8")
        .sees(&["handler-stuck"]);
    until("one new agent", || (shop.agents("op").len() == 1 && shop.agents("op") != first).then_some(()));

    // Nothing tells either side of this one.
    proxy.freeze();
    ui.sees(&["DISCONNECTED"]).sees(&[CONNECTED]);
    ui.signal(SIGKILL);
    until("the end of both agents", || shop.agents("op").is_empty().then_some(()));
    assert_eq!(shop.added("op").len(), 1);
}

#[test]
fn a_dump_waits_out_a_cut_link() {
    let Some(shop) = Shop::new("pod-dump-link", "restricted") else { return };
    shop.start("op", json!({}));
    let mut command = shop.command("dump --attach pod/op --yes --after 30s");
    let dump = std::thread::spawn(move || run(&mut command));
    // Each answer is a write.
    let agent = until("the agent", || shop.agents("op").pop());
    let writes = || {
        let io = std::fs::read_to_string(format!("/proc/{agent}/io")).unwrap();
        io.lines().find_map(|line| line.strip_prefix("syscw: ")?.parse::<u32>().ok()).unwrap()
    };
    let at_first = writes();
    until("some answers", || (writes() > at_first + 12).then_some(()));
    kill(Pid::from_raw(agent as i32), SIGKILL).unwrap();
    let ran = dump.join().unwrap();
    assert_has(&(ran.out + &ran.err), &["handler-stuck"]);
}

#[test]
fn after_a_restart_or_a_replacement_the_last_state_stays_and_it_attaches_again() {
    let Some(shop) = Shop::new("pod-restart", "restricted") else { return };
    shop.deployment("op", 1);
    shop.start("op-1", json!({}));
    let mut ui = Pty::spawn(&shop.command("attach deploy/op"), 80, 24);
    ui.sees(&["[y/N]"]).send("y\r").sees(&[CONNECTED]).send("2").sees(&["map-00"]);

    ui.send(":index team\r").sees(&["computed the index"]).send("2").sees(&["map-00"]);

    shop.tell("op-1", "/exit");
    ui.sees(&["DISCONNECTED", "exit code 3", "map-00", "R attach again"]);
    until("the restart", || {
        let status = shop.get("op-1")["status"]["containerStatuses"][0].take();
        (status["restartCount"] == 1 && status["ready"] == true).then_some(())
    });
    ui.send("R").sees(&["stays listed", "Add this container?"]).send("n").sees(&["not attached", "map-00"]);
    assert_eq!(shop.added("op-1").len(), 1);
    ui.send("R").sees(&["Add this container?"]).send("y").sees(&[CONNECTED, "map-00"]);
    assert_eq!(shop.added("op-1").len(), 2);

    shop.kubectl("delete pod op-1");
    ui.sees(&["DISCONNECTED", "deleted", "map-00"]).send("R").sees(&["has no pods", "map-00"]);
    shop.start("op-2", json!({}));

    ui.send("R").sees(&["Add this container?"]).send("y").sees(&["pod-restart/op-2", CONNECTED]);
    ui.send(":configmaps\r3").sees(&["label:team"]);
    assert_eq!(ui.send("q").ends_cleanly(), 0);
}

#[test]
fn a_restart_is_noticed_where_the_agent_outlives_it() {
    let Some(shop) = Shop::new("pod-outlived", "restricted") else { return };
    shop.start("op", json!({"shareProcessNamespace": true}));
    let mut ui = shop.attach("pod/op --yes");
    ui.sees(&[CONNECTED, STUCK]);
    shop.tell("op", "/exit");
    ui.sees(&["DISCONNECTED", "exit code 3", STUCK]);
    until("the restart", || {
        (shop.get("op")["status"]["containerStatuses"][0]["state"]["running"].is_object()).then_some(())
    });
    ui.send("R").sees(&[CONNECTED]);
    assert_eq!(shop.added("op").len(), 1);
}

#[test]
fn the_end_of_a_standby_is_noticed_too() {
    let Some(shop) = Shop::new("pod-standby", "restricted") else { return };
    let mut manager = shop.manager();
    manager["env"] = json!([{"name": "STANDBY", "value": "yes"}]);
    shop.server.apply([shop.pod("op", json!({"shareProcessNamespace": true, "containers": [manager]}))]);
    shop.tell("op", "/");
    let mut ui = shop.attach("pod/op --yes --index configmaps=team");
    ui.sees(&["waiting", "manager has started none so far", "elected leader"]);
    shop.tell("op", "/exit");
    ui.sees(&["DISCONNECTED", "exit code 3", "R attach again"]);
}

#[test]
fn an_agent_that_keeps_being_killed_is_given_up() {
    let Some(shop) = Shop::new("pod-killed", "restricted") else { return };
    shop.start("op", json!({}));
    let mut ui = shop.attach("pod/op --yes");
    let mut killed = Vec::new();
    ui.sees(&[CONNECTED]);
    until("the end of the retries", || {
        if ui.screen().contains(CONNECTED)
            && let Some(agent) = shop.agents("op").into_iter().find(|agent| !killed.contains(agent))
        {
            kill(Pid::from_raw(agent as i32), SIGKILL).unwrap();
            killed.push(agent);
        }
        ui.screen().contains("the agent keeps failing").then_some(())
    });
    ui.sees(&["137", "R attach again"]);
    assert!(killed.len() >= 3 && shop.agents("op").is_empty(), "{killed:?}");
}

#[test]
fn a_dump_says_how_the_container_ended() {
    let Some(shop) = Shop::new("pod-last-state", "restricted") else { return };
    shop.start("op", json!({"restartPolicy": "Never"}));
    let folder = scratch();
    let mut command = shop.command("dump --attach pod/op --yes --after 10m --record rec");
    command.current_dir(folder.path());
    let dump = std::thread::spawn(move || run(&mut command));
    let replay = || run(tui(&["dump", "--replay", "rec"]).current_dir(folder.path())).out;
    until("a finding in the file", || replay().contains("handler-stuck in ").then_some(()));
    shop.tell("op", "/exit");
    assert_has(&dump.join().unwrap().fails(1, &["exit code 3"]), &["handler-stuck in ", STUCK]);
    assert_has(&replay(), &["handler-stuck in ", "exit code 3"]);
}

#[test]
fn with_consent_given_ahead_a_recording_goes_on_across_a_restart() {
    let Some(shop) = Shop::new("pod-recorded", "restricted") else { return };
    shop.start("op", json!({}));
    let folder = scratch();
    let mut ui = shop.attach(&format!("pod/op --yes --record {}/rec", folder.path().display()));
    ui.sees(&[CONNECTED])
        .send("1")
        .sees(&["secrets"])
        .send(":secrets\r2")
        .sees(&["password"])
        .send("y")
        .sees(&["<hidden"])
        .send("q");
    shop.tell("op", "/exit");
    ui.send("8").sees(&[CONNECTED, "started again"]);
    assert_eq!(ui.send("q").ends_cleanly(), 0);

    let replay = run(tui(&["dump", "--replay", "rec"]).current_dir(folder.path()));
    assert_has(&replay.out, &["The program was started again", "exit code 3"]);
    let file = std::fs::read(folder.path().join("rec")).unwrap();
    let lines = zstd::decode_all(file.strip_prefix(b"kinformer-recording 3\n").unwrap()).unwrap();
    let lines = String::from_utf8(lines).unwrap();
    assert!(lines.contains("<hidden") && SECRET.iter().all(|secret| !lines.contains(secret)));
}
