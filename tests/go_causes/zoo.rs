//! The running zoo: each fault gets its cause first, and each healthy look-alike gets nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::*;

/// These talk to an API server, and are read with `--cluster`.
const WITH_A_SERVER: [&str; 9] = [
    "forbidden-get",
    "late-informer",
    "looping-child",
    "missing-crd",
    "mutated-cache",
    "mutated-past-transform",
    "throttled",
    "fine-transform",
    "fine-namespaces",
];

/// One run of a program that prints `ready`.
pub(super) struct Zoo {
    pub pid: u32,
    server: Option<Arc<ApiServer>>,
    log: std::path::PathBuf,
    _daemon: Daemon,
    _folder: tempfile::TempDir,
}

impl Zoo {
    pub fn start(fault: &str) -> Option<Self> {
        let server = if WITH_A_SERVER.contains(&fault) { Some(ApiServer::shared()?) } else { None };
        let kubeconfig = server.as_ref().map(|server| format!("-kubeconfig {}", server.kubeconfig().display()));
        let args = format!("-fault {fault} -life 10m {}", kubeconfig.unwrap_or_default());
        Some(Self { server, ..Self::run(&tools::zoo()?, &args) })
    }

    pub fn run(program: &Path, args: &str) -> Self {
        let folder = scratch();
        let daemon = Daemon::spawn(program, &words(args), folder.path());
        let log = folder.path().join(program.file_name().unwrap()).with_extension("log");
        let zoo = Self { pid: daemon.pid(), server: None, log, _daemon: daemon, _folder: folder };
        zoo.wait_for("ready\n");
        zoo
    }

    /// Our figure for a part of its memory is within a tenth of the last one that it has printed.
    #[track_caller]
    pub fn assert_agrees(&self, part: &str, ours: &Value) {
        self.wait_for("goroutines=");
        let log = std::fs::read_to_string(&self.log).unwrap();
        let gos = log.rsplit(' ').find_map(|pair| pair.strip_prefix(&format!("{part}="))).unwrap();
        let error = ours.as_f64().unwrap() / gos.parse::<f64>().unwrap() - 1.0;
        println!("{part}: {:+.1}%", 100.0 * error);
        assert!(error.abs() < 0.1, "{part}: we say {ours}, and Go says {gos}");
    }

    pub fn kill(&self) {
        kill(Pid::from_raw(self.pid as i32), Signal::SIGKILL).unwrap();
    }

    fn wait_for(&self, output: &str) {
        until(output, || std::fs::read_to_string(&self.log).unwrap().contains(output).then_some(()));
    }

    pub fn command(&self, args: &str) -> std::process::Command {
        let args = format!("{args} --pid {}", self.pid);
        match &self.server {
            Some(server) => server.tui(&format!("{args} --cluster")),
            None => tui(&Vec::from_iter(words(&args).iter().map(String::as_str))),
        }
    }

    /// The first dump of which this holds.
    #[track_caller]
    pub fn dump_when(&self, args: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let deadline = std::time::Instant::now() + PATIENCE;
        loop {
            let dump = run(&mut self.command(&format!("dump -o json {args}"))).json();
            if holds(&dump) {
                return dump;
            }
            assert!(std::time::Instant::now() < deadline, "not as expected: {dump:#}");
        }
    }

    /// What `dump` makes of its log, once it has ended by itself or by SIGQUIT.
    fn last_words(&self) -> Value {
        let _ = kill(Pid::from_raw(self.pid as i32), Signal::SIGQUIT);
        until("its end", || std::fs::read_link(format!("/proc/{}/exe", self.pid)).is_err().then_some(()));
        run(tui(&["dump", "-o", "json", "--attach"]).arg(&self.log)).json()
    }
}

fn causes() -> BTreeMap<String, Vec<String>> {
    serde_yaml::from_str(include_str!("../zoo/causes.yaml")).unwrap()
}

fn judge(fault: &str) {
    let Some(zoo) = Zoo::start(fault) else { return };
    // The status is 1 while a cache has not synced.
    let dump = || {
        let ran = run(&mut zoo.command("dump -o json"));
        Ran { code: if ran.err.contains("did not sync") { 0 } else { ran.code }, ..ran }
    };
    match causes()[fault].split_first() {
        Some((cause, words)) => {
            assert_first(&dump_until(&[cause], dump), cause, &Vec::from_iter(words.iter().map(String::as_str)));
        }
        None => {
            let dump = dump().json();
            assert_eq!([&dump["findings"], &dump["clearedFindings"]], [&json!([]); 2], "{fault}");
        }
    }
}

/// Each is watched for 10 s, and most of them do little in that time.
fn judge_together(faults: &[&str]) {
    std::thread::scope(|scope| {
        for fault in faults {
            std::thread::Builder::new().name(fault.to_string()).spawn_scoped(scope, || judge(fault)).unwrap();
        }
    });
}

#[test]
fn a_cache_that_cannot_sync_is_named_with_the_reason() {
    judge_together(&["forbidden-get", "late-informer", "missing-crd"]);
}

#[test]
fn a_changed_object_in_a_cache_is_told_from_the_work_of_a_transform() {
    judge_together(&["mutated-cache", "mutated-past-transform", "fine-transform"]);
    let Some(zoo) = Zoo::start("mutated-cache") else { return };
    let mut ui = Pty::spawn(&zoo.command("attach"), 120, 30);
    ui.sees(&["configmaps", "with cluster test"]).send("8").sees(&["▸cache-mutated"]);
    ui.send(":verify\r").sees(&["DIFFERS", "Changed in the cache: 1", "marsh/reed-3", "data.height"]);
}

#[test]
fn a_write_loop_in_an_owned_object_is_named_under_any_writers_name() {
    judge("looping-child");
}

#[test]
fn what_only_the_stacks_of_a_running_program_show() {
    judge_together(&["lock-cycle", "never-done", "unnamed-stuck", "relist-loop", "fine-timer-wait", "fine-standby"]);
}

#[test]
#[ignore = "the rules are tested on saved replies, so .ci/long runs it"]
fn the_whole_zoo() {
    Vec::from_iter(causes().keys().map(String::as_str)).chunks(3).for_each(judge_together);
}

#[test]
fn a_dump_after_sigquit_names_what_stacks_alone_can_show() {
    let faults = [
        ("lock-cycle", "deadlock", &["rosterThenTally", "tallyThenRoster"][..]),
        ("lock-holder", "reconcile-stuck", &["main.runAground", "cannot end"]),
        ("index-cycle", "deadlock", &["readUnderLock", "indexUnderLock"]),
        ("standby-channel", "handler-blocked", &["handToAbsentLeader"]),
        ("late-informer", "waiting-for-sync", &["waitForInformerNobodyStarted"]),
        ("forbidden-get", "waiting-for-sync", &["getUnlistableAccount", "RBAC"]),
    ];
    let judge = |(fault, cause, words): (&str, &str, &[&str])| {
        // A dump is of one moment, at which a goroutine may not have reached its place, or a reflector may be listing.
        let dump = until(fault, || {
            let Some(zoo) = Zoo::start(fault) else { return Some(None) };
            zoo.wait_for("truth ");
            let dump = zoo.last_words();
            (dump["findings"] != json!([])).then_some(Some(dump))
        });
        dump.inspect(|dump| assert_first(dump, cause, words));
    };
    std::thread::scope(|scope| faults.into_iter().for_each(|fault| _ = scope.spawn(move || judge(fault))));
    let Some(zoo) = Zoo::start("none") else { return };
    assert_eq!(zoo.last_words()["findings"], json!([]));
}

#[test]
fn a_crash_comes_first_with_its_place() {
    let Some(program) = tools::zoo() else { return };
    let folder = scratch();
    let log = run(isolated(program).args(["-fault", "map-race"]).env("GOTRACEBACK", "all")).err;
    std::fs::write(folder.path().join("log"), log).unwrap();
    let dump = run(tui(&["dump", "-o", "json", "--attach", "log"]).current_dir(folder.path())).json();
    assert_first(&dump, "program-crashed", &["concurrent map writes", "main.scribbleOnLabels", "DeepCopy"]);
}

#[test]
fn a_cluster_that_has_none_of_the_cached_objects_may_be_another_one() {
    let Some((zoo, server)) = Zoo::start("fine-wrappers").zip(ApiServer::shared()) else { return };
    let dump =
        dump_until(&["cache-behind-server"], || server.run(&format!("dump -o json --pid {} --cluster", zoo.pid)));
    assert_first(&dump, "cache-behind-server", &["It may be another cluster", "3 objects", "--context"]);
}

#[test]
fn the_first_screen_has_the_answer_and_each_row_is_one_enter_from_its_evidence() {
    let Some((sick, healthy)) = Zoo::start("lock-holder").zip(Zoo::start("none")) else { return };
    let (mut ui, mut other) =
        (Pty::spawn(&sick.command("attach"), 80, 24), Pty::spawn(&healthy.command("attach"), 80, 24));
    ui.sees(&["Not healthy · start with: reconcile-stuck", "main.runAground", "timeout", "handler-stuck"]);
    for (row, evidence) in [
        ("reconcile-stuck", "marsh/newt-3 in work"),
        ("controller keeper", "Workqueue"),
        ("listener lockHolder", "waits on a mutex"),
        ("cache", "newt-0"),
        ("resident", "goroutine stacks"),
        ("judged", "add --cluster"),
    ] {
        ui.send(&format!("/{row}\r")).sees(&["1 of 1"]).send("\r").sees(&[evidence]).loses("What matters");
        ui.send("\x1b").sees(&["What matters"]).send("\x1b").sees(&["finding reconcile-stuck", "cache pods"]);
    }
    other.sees(&["Healthy", "cache pods"]).send("l").sees(&["1 type", "Writers"]).send("\r").sees(&["Reflector"]);

    let dump = run(&mut sick.command("dump --after 6s")).ok();
    assert!(dump.lines().nth(2).unwrap().contains(" finding") && dump.contains("\npods: "), "{dump}");
}
