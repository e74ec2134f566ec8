//! Where the time goes, beside what the judge's own stopwatches and Go's CPU profile say.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use kinformer::inspect::{TimeKind, TimeProfile, Wait};
use nix::sched::{CpuSet, sched_getcpu, sched_setaffinity};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::*;
use crate::support::pty::Pty;

const TOLERANCE: f64 = 0.05;
const ALL: &str = "mix,loops,recursion,crowd,compute,informer";

/// By function.
type Shares = BTreeMap<String, f64>;

/// The largest error of any of the user's functions, with its name. A function that the stopwatches do not know is
/// either around all of the work, or none of it.
fn worst_error(ours: &Shares, truth: &Shares) -> (f64, String) {
    let error = |function: &String| match (ours.get(function).copied().unwrap_or(0.0), truth.get(function)) {
        (share, Some(truth)) => (share - truth).abs(),
        _ if function.contains(".func") => 0.0,
        (share, None) => share.min(1.0 - share),
    };
    let errors = ours.keys().chain(truth.keys()).map(|function| (error(function), function.clone()));
    errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap()
}

fn own_shares(profile: &TimeProfile) -> Shares {
    let own = profile.functions().into_iter().filter(|one| !one.frame.is_framework);
    own.map(|one| (one.frame.function.clone(), one.share)).collect()
}

/// Between two readings of the stopwatches. In the recursion, `sortFor` is within `descend`.
fn true_shares(earlier: &Value, later: &Value) -> Shares {
    let spent = |(function, seconds): (&String, &Value)| {
        (function.clone(), seconds.as_f64().unwrap() - earlier[function].as_f64().unwrap_or(0.0))
    };
    let seconds: Shares = later.as_object().unwrap().iter().map(spent).collect();
    let all = seconds.values().sum::<f64>() - seconds.get("main.descend").unwrap_or(&0.0);
    seconds.into_iter().map(|(function, seconds)| (function, seconds / all)).collect()
}

async fn trial(court: Option<Court>) {
    let Some(judge) = court.map(|court| court.trial(ALL)) else { return };
    let source = &*judge.attach().await;
    when(source, "all that is timed", |seen| Some(seen.profiles().len() == 7)).await;
    let mut readings = VecDeque::from([(Instant::now(), judge.ask("/times"))]);
    let mut open = vec!["mix", "loops", "recursion", "crowd", "compute", "pods", "main.timedHandler"];
    let mut errors = BTreeMap::new();
    let deadline = Instant::now() + PATIENCE;
    // A share is noisy until it has its samples, and how soon that is depends on the machine.
    while !open.is_empty() {
        assert!(Instant::now() < deadline, "{open:?} stay off: {errors:#?}");
        tokio::time::sleep(secs(1)).await;
        let seen = source.snapshot().await.unwrap();
        readings.push_back((Instant::now(), judge.ask("/times")));
        readings.retain(|(at, _)| at.elapsed() < secs(31));
        let (earlier, later) = (&readings[0].1, &readings[readings.len() - 1].1);
        for (_, name, profile) in seen.profiles() {
            let name = name.trim_end_matches(" of pods");
            if open.contains(&name) && profile.busy_samples() >= 200 && profile.length >= Some(secs(10)) {
                let (ours, truth) = (own_shares(profile), true_shares(&earlier[name], &later[name]));
                let (error, function) = worst_error(&ours, &truth);
                assert!(
                    profile.lost * 20 < profile.samples,
                    "{name}: {} of {} are lost",
                    profile.lost,
                    profile.samples
                );
                open.retain(|other| *other != name || error > TOLERANCE);
                errors.insert(name.to_owned(), format!("{error:.3} in {function}: {ours:.3?}, and truly {truth:.3?}"));
            }
        }
    }
    println!("{errors:#?}");
    kinds_of_time(&source.snapshot().await.unwrap());
}

fn kinds_of_time(seen: &Snapshot) {
    let profiles = seen.profiles();
    let share = |name: &str, function: &str, is_it: fn(TimeKind) -> bool| {
        let (.., profile) = profiles.iter().find(|(_, other, _)| other == name).unwrap();
        profile.share_where(|path| is_it(path.kind) && path.frames.iter().any(|frame| frame.function == function))
    };
    assert!(share("mix", "main.nap", |kind| kind == TimeKind::Waiting(Wait::Sleep)) > 0.0);
    assert!(share("mix", "main.receive", |kind| kind == TimeKind::Waiting(Wait::Channel)) > 0.0);
    assert!(share("crowd", "main.passTheGate", |kind| kind == TimeKind::Waiting(Wait::Mutex)) > 0.0);
    assert!(share("mix", "main.hashFor", |kind| kind == TimeKind::OnCpu) > 0.0);
    assert!(share("loops", "main.spin", |kind| kind == TimeKind::OnCpu) > 0.0);
    assert_eq!(share("loops", "main.spin", |kind| matches!(kind, TimeKind::Waiting(_))), 0.0);
    assert!(seen.controllers.iter().all(|one| one.profile.as_ref().unwrap().busy_share > Some(0.9)));
}

#[tokio::test(flavor = "multi_thread")]
async fn each_share_is_within_5_points_of_the_programs_own_timing() {
    trial(Court::new("go", "exe", "go-time")).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn each_share_is_within_5_points_on_arm64() {
    trial(Court::on_arm64("go-arm64-time")).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "other toolchains, so .ci/long runs it"]
async fn each_share_is_within_5_points_on_other_versions_of_go() {
    for (toolchain, mode, name) in
        [("go1.22.12", "exe", "go-22-time"), ("go1.24.9", "pie", "go-24-time"), ("go1.27.3", "exe", "go-27-time")]
    {
        trial(Court::new(toolchain, mode, name)).await;
    }
}

/// Each function's share of `main.compute`, as `go tool pprof` reads a file.
fn shares_in(file: &std::path::Path) -> Shares {
    let mut pprof = std::process::Command::new("go");
    let table = run(pprof.args(words("tool pprof -top -cum -unit=ms -nodefraction=0 -symbolize=none")).arg(file)).ok();
    let row = |line: &str| match words(line).as_slice() {
        [_, _, _, all, _, function, ..] if function.starts_with("main.") => {
            Some((function.clone(), all.strip_suffix("ms")?.parse::<f64>().ok()?))
        }
        _ => None,
    };
    let times: Shares = table.lines().filter_map(row).collect();
    times.iter().map(|(function, time)| (function.clone(), time / times["main.compute"])).collect()
}

#[test]
fn the_exported_profile_agrees_with_gos_own_cpu_profile() {
    let Some(judge) = Court::new("go", "exe", "go-pprof").map(|court| court.trial("compute")) else { return };
    until("two profiles that agree", || {
        let folder = scratch();
        let [ours, theirs] = ["ours", "theirs"].map(|name| folder.path().join(name));
        std::thread::scope(|scope| {
            scope.spawn(|| std::fs::write(&theirs, fetch(&judge.court.address, "/debug/pprof/profile?seconds=10")));
            judge.dump(&format!("--profile {}", ours.display()));
        });
        let (ours, mut theirs) = (shares_in(&ours), shares_in(&theirs));
        println!("{ours:.3?}\n{theirs:.3?}");
        // On a busy machine Go's profile has few samples, and may lack a step.
        ["sortFor", "encodeFor", "hashFor", "spin"]
            .iter()
            .all(|step| theirs.get(&format!("main.{step}")) > Some(&TOLERANCE))
            .then_some(())?;
        // The sort calls its comparison through a function value, and that calls nothing. A running stack does not show
        // such a function, so its time is its caller's, as docs/time.md says. It must only not get too much.
        let comparison = "main.sortFor.func1";
        let most = theirs.remove(comparison).unwrap_or(0.0) + TOLERANCE;
        (ours.get(comparison).is_none_or(|share| *share <= most) && worst_error(&ours, &theirs).0 <= TOLERANCE)
            .then_some(())
    });
}

fn shares_of(dump: &Value) -> Shares {
    let functions = dump["controllers"][0]["profile"]["functions"].as_array().into_iter().flatten();
    let shares = functions.map(|one| (one["function"].as_str().unwrap().to_owned(), one["share"].as_f64().unwrap()));
    shares.filter(|(function, _)| function.starts_with("main.")).collect()
}

/// The program then never runs during a look at it, and often not in the moment after one either.
#[test]
fn each_share_is_within_5_points_on_one_busy_cpu() {
    let Some(courts) = Court::new("go", "exe", "go-one-mix").zip(Court::new("go", "exe", "go-one-loops")) else {
        return;
    };
    let folder = scratch();
    let mut one_cpu = CpuSet::new();
    one_cpu.set(sched_getcpu().unwrap()).unwrap();
    let on_that_cpu = || {
        // What a thread starts keeps its CPUs.
        sched_setaffinity(Pid::from_raw(0), &one_cpu).unwrap();
        let _busy = [(); 2].map(|()| Daemon::spawn("sh".as_ref(), &words("-c 'while :; do :; done'"), folder.path()));
        for (court, name) in [(courts.0, "mix"), (courts.1, "loops")] {
            let judge = court.trial(name);
            until("shares that agree", || {
                let earlier = judge.ask("/times");
                let ours = shares_of(&judge.dump(""));
                let truth = true_shares(&earlier[name], &judge.ask("/times")[name]);
                println!("{ours:.3?}, and truly {truth:.3?}");
                (worst_error(&ours, &truth).0 <= TOLERANCE).then_some(())
            });
        }
    };
    std::thread::scope(|scope| _ = scope.spawn(on_that_cpu));
}

#[test]
fn the_flame_graph_is_walked_zoomed_and_saved() {
    let Some(judge) = Court::new("go", "exe", "go-flame").map(|court| court.trial("mix")) else { return };
    let folder = scratch();
    let mut explorer = tui(&["attach", "--pid", &judge.pid.to_string(), "--theme", "monochrome"]);
    let mut ui = Pty::spawn(explorer.current_dir(folder.path()), 80, 24);
    ui.sees(&["pods"]);
    ui.send("7").sees(&["main.hashFor", "timed.go:", "waiting on a sleep", "on the CPU"]);
    ui.send("\r").sees(&["where the controller's time goes", "▆▆", "··", "receive"]);
    ui.send(":profile mix.pprof\r").sees(&["wrote mix.pprof"]);
    assert!(folder.path().join("mix.pprof").exists());

    // The walk depends on the shares, and on a busy machine a sleep takes longer. In a recording they stand still.
    let recording = folder.path().join("rec");
    until("a profile in which hashing takes longest", || {
        let _ = std::fs::remove_file(&recording);
        let shares = shares_of(&judge.dump(&format!("--after 3s --record {}", recording.display())));
        let hashing = shares.get("main.hashFor")?;
        (hashing > shares.get("main.nap")? && hashing > shares.get("main.receive")?).then_some(())
    });
    let mut ui = Pty::spawn(tui(&["--theme", "monochrome", "--replay"]).arg(recording), 80, 24);
    ui.sees(&["ENDED"]).send("7").sees(&["main.hashFor"]).send("\r").sees(&["where the controller's time goes"]);
    // Down goes to the widest callee, and sideways goes by name.
    ui.send("g").sees(&["▸all busy time"]).send("jjj").sees(&["main.hashFor timed.go:"]);
    ui.send("l").sees(&["main.nap timed.go:"]).send("\r").loses("hashFor");
    ui.send("\x1b").sees(&["hashFor"]);
}

#[test]
fn an_informer_that_is_on_a_cpu_at_the_first_look_is_always_found() {
    let Some(judge) = Court::new("go", "exe", "go-storm").map(|court| court.trial("storm")) else { return };
    until("its first objects", || (judge.dump("--after 0s")["informers"][0]["objects"] == 50).then_some(()));
    for _ in 0..15 {
        let dump = judge.dump("--after 0s --index field:metadata.name");
        assert_eq!(dump["informers"][0]["indexes"][1]["buckets"].as_object().map(|all| all.len()), Some(50), "{dump}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stopped_process_is_called_stopped_and_nothing_in_it_stuck() {
    let Some(judge) = Court::new("go", "exe", "go-stopped").map(|court| court.trial("crowd,informer")) else { return };
    let source = &*judge.attach().await;
    when(source, "its informer", |seen| Some(seen.informer("pods")?.is_live())).await;
    let signal = |signal| kill(Pid::from_raw(judge.pid as i32), signal).unwrap();
    signal(Signal::SIGSTOP);
    let stopped = when(source, "the stop", |seen| Some(seen.findings.first()?.id == "process-stopped")).await;
    let later = when(source, "a later time", |seen| Some(seen.now > stopped.now + secs(6))).await;
    assert_eq!(later.findings.iter().map(|one| &one.id).collect::<Vec<_>>(), ["process-stopped"]);
    assert!(!later.informer("pods").unwrap().is_live());
    signal(Signal::SIGCONT);
    let resumed = when(source, "it go on", |seen| Some(seen.informer("pods")?.is_live())).await;
    assert!(resumed.findings.iter().all(|one| one.id != "handler-stuck"), "{:?}", resumed.findings);
}
