//! Signals are always obeyed, and what we have started ends with us.

use std::path::Path;
use std::process::{Child, Stdio};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::Signal::{self, SIGINT, SIGKILL, SIGTERM};
use nix::sys::termios::{FlowArg, LocalFlags, tcflow, tcgetattr};
use nix::unistd::Pid;
use serde_json::json;

use crate::kubeconfig::{Court, plugin};
use crate::support::pty::Pty;
use crate::support::*;

fn send(child: &Child, signal: Signal) {
    nix::sys::signal::kill(Pid::from_raw(child.id() as i32), signal).unwrap();
}

/// A script that starts a grandchild of ours, notes its PID, and waits for it.
fn lingering(folder: &Path) -> String {
    format!("sleep 600 & echo $! >{}/pid; wait", folder.display())
}

fn lingerer(folder: &Path) -> u32 {
    until("the script", || std::fs::read_to_string(folder.join("pid")).ok()?.trim().parse().ok())
}

fn ends(pid: u32) {
    let runs = || std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "));
    until("the grandchild's end", || (!runs()).then_some(()));
}

#[test]
fn a_handlers_command_ends_with_us() {
    for signal in [None, Some(SIGINT), Some(SIGKILL)] {
        let folder = scratch();
        let handler = format!("name=h,exec={}", lingering(folder.path()));
        let mut ui = Pty::spawn(&tui(&["--demo", "pods", "--handler", &handler]), 80, 24);
        ui.sees(&["live"]);
        let pid = lingerer(folder.path());
        match signal {
            Some(signal) => ui.signal(signal),
            None => _ = ui.send("q"),
        }
        ends(pid);
    }
}

#[test]
fn a_plugin_ends_with_us() {
    let Some(court) = Court::open() else { return };
    let config = court.config(json!({}), plugin(&lingering(court.folder.path())));
    let mut child = court.server.tui("dump ns").env("KUBECONFIG", config).spawn().unwrap();
    let pid = lingerer(court.folder.path());
    send(&child, SIGINT);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    ends(pid);
}

#[test]
fn an_attached_command_ends_with_us_even_if_we_are_killed() {
    let folder = scratch();
    let mut ui = Pty::spawn(&tui(&["attach", "--", "sh", "-c", &lingering(folder.path())]), 80, 24);
    ui.sees(&["waiting"]);
    let pid = lingerer(folder.path());
    ui.signal(SIGKILL);
    ends(pid);
}

#[test]
fn a_command_that_leaves_a_child_behind_has_succeeded() {
    let args =
        ["dump", "--demo", "nodes", "--after", "2s", "-o", "json", "--handler", "name=h,exec=sleep 600 & exit 0"];
    let dump = run(&mut tui(&args)).json();
    let listener = &dump["informers"][0]["listeners"][0];
    assert!(listener["handled"].as_u64().unwrap() >= 5 && listener["panics"] == 0, "{listener}");
}

#[test]
fn a_signal_is_obeyed_while_the_output_is_full() {
    for args in ["tail --demo --speed max", "dump --demo -o json --index field:metadata.uid --index field:spec"] {
        let (_reader, mut writer) = std::io::pipe().unwrap();
        let probe = writer.try_clone().unwrap();
        let mut watched = [PollFd::new(std::os::fd::AsFd::as_fd(&probe), PollFlags::POLLOUT)];
        nix::fcntl::fcntl(&probe, nix::fcntl::F_SETPIPE_SZ(8192)).unwrap();
        std::io::Write::write_all(&mut writer, &[b' '; 4096]).unwrap();
        let mut child =
            tui(&[]).args(args.split(' ')).stdout(writer).stderr(probe.try_clone().unwrap()).spawn().unwrap();
        until("a full pipe", || (poll(&mut watched, PollTimeout::ZERO) == Ok(0)).then_some(()));
        send(&child, SIGTERM);
        until("the end", || child.try_wait().unwrap());
    }
}

#[test]
fn a_signal_is_obeyed_while_the_terminal_is_stalled() {
    let size = nix::pty::Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 };
    let pair = nix::pty::openpty(&size, None).unwrap();
    let terminal = || Stdio::from(pair.slave.try_clone().unwrap());
    let is_raw = || !tcgetattr(&pair.slave).unwrap().local_flags.contains(LocalFlags::ICANON);
    let mut child = tui(&["--demo"]).env("TERM", "xterm").stdin(terminal()).stdout(terminal()).spawn().unwrap();
    until("the explorer", || is_raw().then_some(()));
    tcflow(&pair.slave, FlowArg::TCOOFF).unwrap();
    send(&child, SIGTERM);
    assert_eq!(until("the end", || child.try_wait().unwrap()).code(), Some(143));
    assert!(!is_raw());
}
