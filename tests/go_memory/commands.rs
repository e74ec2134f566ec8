//! `attach --pid`, `attach -- COMMAND` and `dump --pid`, as users run them.

use super::*;
use crate::support::pty::Pty;

#[test]
fn dump_names_the_stuck_handler_and_leaves_unknowns_null() {
    let Some(judge) = Court::new("go", "exe", "go-dump").map(Court::start) else { return };
    let dump = |args: &str| run(tui(&["dump", "--pid", &judge.pid.to_string()]).args(words(args)));
    let text = dump("--index configmaps=field:data.n --index secrets=field:data.password").out;
    assert_has(
        &text,
        &["main.bookKeeper: backlog 11", "field:data.password: 1 bucket", "<hidden: 14 bytes>", "(computed here)"],
    );
    assert!(SECRET.iter().all(|secret| !text.contains(secret)), "{text}");
    let json: Value = serde_json::from_str(&dump("-o json --after 6s --index configmaps=team").out).unwrap();
    let maps = &json["informers"][0];
    let paths = ["/kind", "/objects", "/heldBytes", "/events", "/indexes/2/added", "/indexes/2/buckets/red"];
    assert_eq!(json!(paths.map(|path| maps.pointer(path))), json!(["ConfigMap", MAPS, null, null, true, 4]));
    let stuck = maps["listeners"].as_array().unwrap().iter().find(|one| one["name"] == "main.bookKeeper").unwrap();
    let paths = ["/backlog", "/handled", "/oldestIsOlder", "/stack/waitsOn"];
    assert_eq!(json!(paths.map(|path| stuck.pointer(path))), json!([MAPS - 1, null, true, "a mutex"]));
    assert_has(&json["findings"].to_string(), &["handler-stuck", "main.bookKeeper", "reconcile-stuck", "shop/first"]);
}

#[test]
fn a_command_is_started_followed_and_ended() {
    let Some(court) = Court::new("go", "exe", "go-command") else { return };
    // The controller is a grandchild, and comes late.
    let mut command = tui(&["attach", "--", "sh", "-c", "echo building; sleep 2; env \"$@\"; true", "sh"]);
    let mut ui = Pty::spawn(command.args(court.command_line()), 130, 36);
    ui.sees(&["main.bookKeeper"])
        .send("1")
        .sees(&["Reflector", "main.bookKeeper", "ConfigMap in v1"])
        .send("2")
        .sees(&["map-11", "of heap"]);
    ui.send("y").sees(&["binaryData"]).send("q3").sees(&["team"]).send("4").sees(&["RealFIFO"]);
    ui.send("5j").sees(&["waits on a mutex", "informers.go:", "initial"]).send("6").sees(&["10m"]);
    // The manager starts this informer after the others.
    ui.sees(&["resourcequotas"]).send(":resourcequotas\r1").sees(&["ResourceQuota in v1", "▶ quotas"]);
    ui.send("7/inv\r").sees(&["invoices", "shop/second", "main.processNextInvoice"]);
    ui.send("8").sees(&["handler-stuck"]).send("9").sees(&["Unknown"]);
    ui.send("o").sees(&["building", "the judge is in session"]).send("q").loses("building").send("q");
    assert_eq!(ui.ends_cleanly(), 0);
    ui.sees(&["stopped the command"]);
    assert!(std::net::TcpStream::connect(&court.address).is_err(), "the controller is still there");
}

#[test]
fn a_controller_in_a_session_of_its_own_is_ended_too_also_if_we_are_killed() {
    let Some(court) = Court::new("go", "exe", "go-setsid") else { return };
    let is_running = || std::net::TcpStream::connect(&court.address).is_ok();
    let attach = || {
        let mut command = tui(&["attach", "--", "sh", "-c", "setsid env \"$@\" & wait", "sh"]);
        let mut ui = Pty::spawn(command.args(court.command_line()), 130, 36);
        ui.sees(&["main.bookKeeper"]);
        until("the controller", || is_running().then_some(()));
        ui
    };
    assert_eq!(attach().send("q").ends_cleanly(), 0);
    assert!(!is_running(), "the controller lives on");
    attach().signal(nix::sys::signal::SIGKILL);
    until("the controller's end", || (!is_running()).then_some(()));
}

#[test]
fn a_command_that_fails_shows_its_exit_and_its_last_output() {
    let mut ui =
        Pty::spawn(&tui(&["attach", "--", "sh", "-c", r"seq 9000; printf '\033[2Jlast\n' >&2; exit 3"]), 100, 30);
    ui.sees(&["ended with exit status: 3"]).send("o").sees(&["9000"]).send("g").sees(&["lines before these"]);
    assert_eq!(ui.send("q").loses("before these").send("q").ends_cleanly(), 1);
    ui.sees(&["exit status: 3"]);
    let mut ui = Pty::spawn(&tui(&["attach", "--", "no-such-program"]), 100, 30);
    ui.sees(&["cannot start no-such-program"]);
}

#[test]
fn output_that_comes_after_the_commands_exit_is_shown() {
    let folder = scratch();
    let script = "echo early; (until [ -e go-on ]; do sleep 0.05; done; echo afterwards) & exit 3";
    let mut ui = Pty::spawn(tui(&["attach", "--", "sh", "-c", script]).current_dir(folder.path()), 100, 30);
    ui.sees(&["ended with exit status: 3"]).send("o").sees(&["early"]);
    std::fs::write(folder.path().join("go-on"), "").unwrap();
    ui.sees(&["early", "afterwards"]);
}

#[test]
fn a_command_that_has_ended_is_no_longer_waited_for() {
    let folder = scratch();
    let script = "until [ -e go-on ]; do sleep 0.05; done; exit 3";
    let mut ui = Pty::spawn(tui(&["attach", "--", "sh", "-c", script]).current_dir(folder.path()), 100, 30);
    ui.sees(&["Waiting for an informer"]);
    std::fs::write(folder.path().join("go-on"), "").unwrap();
    ui.sees(&["Disconnected: the command has ended with exit status: 3"]);
    ui.loses("Waiting for an informer");
}

#[test]
fn the_last_lines_of_a_failed_command_are_whole_and_in_their_order() {
    let script = "seq 200000; for n in 1 2 3 4 5; do echo out $n; echo err $n >&2; done; exit 3";
    let ran = run(&mut tui(&["dump", "--", "sh", "-c", script]));
    let turns: String = (1..=5).map(|n| format!("out {n}\nerr {n}\n")).collect();
    ran.fails(1, &[&format!("200000\n{turns}")]);
}

#[test]
fn what_cannot_be_read_is_refused_with_what_to_do() {
    let dump = |pid: u32| run(&mut tui(&["dump", "--pid", &pid.to_string()]));
    // No PID is ever that large.
    dump(1 << 23).fails(1, &["no such process", "namespace"]);
    let folder = scratch();
    let sleeper = Daemon::spawn("sleep".as_ref(), &words("600"), folder.path());
    let refusal = async |pid: u32| Attach::process(pid).connect().await.err().map(|error| error.to_string());
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let refused =
        |pid: u32, words: &str| until(words, || runtime.block_on(refusal(pid)).filter(|why| why.contains(words)));
    refused(sleeper.pid(), "sleep is not a Go program");
    run(&mut tui(&["dump", "--pid", "1", "--pprof", ":1"])).fails(2, &["--pprof is not needed"]);

    let Some(go) = tools::on_path("go").or_else(|| tools::left_out("Go is not installed")) else { return };
    let sleeps = "package main\nimport \"time\"\nvar Kept any\n";
    let forked = "package cache\nimport \"time\"\ntype controller struct{ settings *int }\n\
                  func (*controller) processLoop() { time.Sleep(time.Hour) }\n\
                  func New() any { c := &controller{}; go c.processLoop(); return c }\n";
    std::fs::create_dir(folder.path().join("cache")).unwrap();
    std::fs::write(folder.path().join("go.mod"), "module odd\ngo 1.22\n").unwrap();
    std::fs::write(folder.path().join("cache/cache.go"), forked).unwrap();
    let start = |source: String| {
        std::fs::write(folder.path().join("main.go"), source).unwrap();
        run(std::process::Command::new(&go).args(["build", "-buildvcs=false"]).current_dir(folder.path())).ok();
        Daemon::spawn(&folder.path().join("odd"), &[], folder.path())
    };
    let plain = start(format!("{sleeps}func main() {{ time.Sleep(time.Hour) }}"));
    refused(plain.pid(), "has no client-go informers");
    drop(plain);
    let imports = sleeps.replace("var ", "import \"odd/cache\"\nvar ");
    let with_a_fork = start(imports + "func main() { Kept = cache.New(); time.Sleep(time.Hour) }");
    let dump = || run(&mut tui(&["dump", "--after", "2s", "--pid", &with_a_fork.pid().to_string()]));
    let said = until("a word on its informer", || Some(dump()).filter(|ran| ran.err.contains("cannot be read")));
    said.fails(1, &["1 informer cannot be read"]);
}

#[test]
fn without_the_right_to_trace_it_says_how_to_get_that() {
    let Some(judge) = Court::new("go", "exe", "go-hidden").map(Court::start) else { return };
    assert_eq!(judge.ask("/hide"), true);
    let is_root = run(isolated("id").arg("-u")).ok().trim() == "0";
    let without = if is_root { "setpriv --bounding-set=-sys_ptrace" } else { "" };
    let dump = format!("{without} {BINARY} dump --pid {}", judge.pid);
    run(isolated("env").args(words(&dump))).fails(1, &["no permission", "CAP_SYS_PTRACE", "attach -- COMMAND"]);
}
