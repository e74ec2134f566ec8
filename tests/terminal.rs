//! The terminal is given back whatever happens, and a cluster's text stays text.

use std::process::Command;

use nix::sys::signal::Signal;
use serde_json::json;

use crate::failing_types::{against, serving};
use crate::support::apiserver::*;
use crate::support::pty::Pty;
use crate::support::*;

const NASTY: &str = "\x1b[2J\x1b]0;owned\x07\r\u{9b}31m";

#[test]
fn signals_restore_the_terminal() {
    for signal in [Signal::SIGTERM, Signal::SIGHUP, Signal::SIGINT] {
        let mut ui = Pty::spawn(&tui(&["--demo"]), 80, 24);
        assert!(!ui.sees(&["live"]).is_restored());
        ui.signal(signal);
        assert_eq!(ui.ends_cleanly(), 0);
    }
}

#[test]
fn it_ends_when_the_terminal_closes_even_with_no_signal() {
    let pair =
        nix::pty::openpty(&nix::pty::Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
    nix::fcntl::fcntl(&pair.master, nix::fcntl::F_SETFD(nix::fcntl::FdFlag::FD_CLOEXEC)).unwrap();
    let mut command = tui(&["--demo"]);
    command
        .env("TERM", "xterm")
        .stdin(pair.slave.try_clone().unwrap())
        .stdout(pair.slave)
        .stderr(std::process::Stdio::piped());
    let mut child = command.spawn().unwrap();
    std::io::Read::read_exact(&mut std::fs::File::from(pair.master), &mut [0; 5000]).unwrap();
    until("the end", || child.try_wait().unwrap());
    assert!(!String::from_utf8_lossy(&child.wait_with_output().unwrap().stderr).contains("panicked"));
}

#[test]
fn ctrl_z_and_fg() {
    let mut shell: Command = isolated("bash");
    let mut ui = Pty::spawn(shell.args(["--norc", "-i"]).env("PS1", "ready$ "), 100, 24);
    ui.sees(&["ready$"]).send(&format!("{BINARY} --demo\r")).sees(&["Reflector"]);
    ui.send("\x1a").sees(&["Stopped"]);
    assert!(!ui.terminal.lock().unwrap().screen().alternate_screen());
    ui.send("fg\r").sees(&["Reflector"]).send("2").sees(&["READY"]).send("q").loses("READY");
    ui.send("echo status $?; exit\r").sees(&["status 0"]).ends_cleanly();
}

#[test]
fn control_characters_are_escaped_and_wide_text_stays_aligned() {
    let Some(server) = ApiServer::shared() else { return };
    let data = json!({"a": "yes", "b": "on", "n": "n", "d": "1_000", "e": "0o17", "f": "1:20", "g": "~", "h": "a\n b\n", "i": NASTY});
    let map = |name: &str, note: &str| {
        object(
            "v1",
            "ConfigMap",
            &format!("odd/{name}"),
            json!({"data": data, "metadata": {"annotations": {"note": note}}}),
        )
    };
    server.apply([
        namespace("odd"),
        map("a", NASTY),
        map("b", "한국어"),
        map("c", "🚀🚀"),
        map("d", "e\u{301}e\u{301}"),
    ]);
    let args = "cm -n odd --index annotation:note";
    let mut ui = Pty::spawn(server.tui(args).env("NO_COLOR", "1"), 80, 24);
    ui.sees(&["live"]).send("3j").sees(&[r"\u001b[2J", "한국어", "🚀🚀"]);
    let terminal = ui.terminal.lock().unwrap().screen().clone();
    let column_of = |row, text: &str| (0..80).rfind(|column| terminal.cell(row, *column).unwrap().contents() == text);
    assert!((4..8).all(|row| column_of(row, "1").is_some()
        && column_of(row, "1") == column_of(4, "1")
        && column_of(row, "│") == Some(79)));
    ui.send("2y").sees(&["note:", "owned"]).send("q").loses("note:").send("q").ends_cleanly();
    let raw = String::from_utf8_lossy(&ui.raw.lock().unwrap()).into_owned();
    let refusing = serving(|client| proxy::reply(client, 403, json!({"message": NASTY})));
    for output in
        [raw, server.run(&format!("dump {args}")).ok(), against(&refusing, "dump things").fails(1, &["owned"])]
    {
        assert!(output.contains("owned") && !output.contains("\x1b]0;") && !output.contains('\u{9b}'), "{output:?}");
    }

    let mut ui = Pty::spawn(&server.tui("cm -n odd"), 600, 70);
    ui.sees(&["live"]).send("2y").sees(&["kind: ConfigMap"]);
    let shown = ui.screen().replace("│▸", "│ ");
    let shown =
        shown.lines().filter_map(|line| Some(line.strip_prefix("│ ")?.strip_suffix('│')?.trim_end().to_owned() + "\n"));
    std::fs::write(server.path("shown.yaml"), shown.collect::<String>()).unwrap();
    let read = run(server.kubectl_command("create --dry-run=client -o json -f").arg(server.path("shown.yaml"))).json();
    assert_eq!(read["data"], data);
}
