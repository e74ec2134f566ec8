//! The explorer on a Go informer's memory: what that costs us, and what it costs the program.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{SIGCONT, SIGSTOP};

use crate::report::Target::AtLeast;
use crate::report::{Report, quantile};
use crate::rig::{Rig, kibibytes};
use crate::screens::Timed;
use crate::support::tui;

/// A client-go informer that says how many updates it has heard whenever it is asked.
struct Target {
    child: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Target {
    /// Returns once it has synced.
    fn start(rig: &Rig, role: &str) -> Self {
        let mut command = rig.go(&rig.canned(), role);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("the peer is built");
        let answers = BufReader::new(child.stdout.take().expect("it is piped")).lines();
        let mut target = Self { child, answers };
        target.heard();
        target
    }

    fn heard(&mut self) -> f64 {
        writeln!(self.child.stdin.as_ref().expect("it is piped")).expect("the peer runs");
        let answer = self.answers.next().and_then(Result::ok).expect("the peer answers");
        answer.parse().expect("it is a number")
    }

    fn rate_over(&mut self, length: Duration) -> f64 {
        let before = self.heard();
        let started = Instant::now();
        std::thread::sleep(length);
        (self.heard() - before) / started.elapsed().as_secs_f64()
    }

    fn explorer(&self) -> Timed {
        Timed::spawn(&tui(&["attach", "--pid", &self.child.id().to_string()]))
    }
}

impl Drop for Target {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        self.child.wait().expect("it ends with its input");
    }
}

pub fn costs(rig: &Rig, report: &mut Report) {
    let is_full = rig.size.pods > 10_000;
    let target = Target::start(rig, &format!("count pods={},rate=1000 0", rig.size.pods));
    let runs: Vec<[f64; 4]> = (0..rig.size.pairs.min(3)).map(|_| session(&target, is_full)).collect();
    drop(target);
    let limits = [
        ("Time to the first screen of a Go cache", "ms", 3000.0),
        ("CPU while it is shown", "%", 5.0),
        ("Peak memory of the explorer", "MiB", 100.0),
        ("p99 of a key", "ms", 50.0),
    ];
    for (at, (measure, unit, limit)) in limits.into_iter().enumerate() {
        let ours: Vec<f64> = runs.iter().map(|run| run[at]).collect();
        report.within((measure, unit), &ours, limit);
    }
    // More than it can take.
    let mut flooded = Target::start(rig, &format!("count pods={},rate=1000000 0", rig.size.pods));
    let [watched, alone] = rates(&mut flooded, ("2", "Running"), if is_full { 80 } else { 2 });
    report.row(("Events of the Go program, while it is read", "/s"), &[watched], ("unread", &[alone]), AtLeast(0.98));
}

/// What sampling costs, on a program with 200 listeners and 100 workers that are all busy.
pub fn sampling(rig: &Rig, report: &mut Report) {
    let is_full = rig.size.pods > 10_000;
    let crowd = |pause_ms: u32| Target::start(rig, &format!("crowd pods=200,rate=50 {pause_ms}"));
    let target = crowd(50);
    let share = |_| {
        let mut explorer = target.explorer();
        explorer.sees("", "objects");
        explorer.sees("7", "main.worker");
        cpu_share(&explorer, Duration::from_secs(if is_full { 20 } else { 1 }))
    };
    let shares: Vec<f64> = (0..rig.size.pairs.min(3)).map(share).collect();
    report.within(("CPU with 200 listeners and 100 workers", "%"), &shares, 3.0);
    drop(target);
    // With no pause, the workers fill both cores.
    let [watched, alone] = rates(&mut crowd(0), ("7", "main.worker"), if is_full { 80 } else { 2 });
    report.row(("Reconciles of that program, while it is read", "/s"), &[watched], ("unread", &[alone]), AtLeast(0.98));
}

/// In percent of a core.
fn cpu_share(explorer: &Timed, length: Duration) -> f64 {
    let before = explorer.cpu();
    std::thread::sleep(length);
    (explorer.cpu() - before) / length.as_secs_f64() * 100.0
}

/// The first rows in ms, the share of a core in percent, the peak in MiB, and the p99 of a key in ms.
fn session(target: &Target, is_full: bool) -> [f64; 4] {
    let started = Instant::now();
    let mut explorer = target.explorer();
    explorer.sees("", "objects");
    explorer.sees("2", "Running");
    let first = started.elapsed().as_secs_f64() * 1e3;
    let share = cpu_share(&explorer, Duration::from_secs(if is_full { 20 } else { 1 }));
    let mut times = Vec::new();
    for _ in 0..if is_full { 75 } else { 5 } {
        times.push(explorer.sees("5", "Backlog"));
        times.push(explorer.sees("2", "Running"));
        times.extend(explorer.press("G", |screen| !screen.contains(" 1 of ")));
        times.push(explorer.sees("g", " 1 of "));
        std::thread::sleep(Duration::from_millis(50));
    }
    let peak = kibibytes(&format!("/proc/{}/status", explorer.id()), "VmHWM:") / 1024.0;
    [first, share, peak, quantile(&times, 0.99)]
}

/// The mean rates with the explorer running and with it stopped, in turns that are short beside the collector's moods.
fn rates(target: &mut Target, (key, words): (&str, &str), turns: usize) -> [f64; 2] {
    let mut explorer = target.explorer();
    explorer.sees("", "objects");
    explorer.sees(key, words);
    let mut sums = [0.0; 2];
    for _ in 0..turns {
        for (sum, signal) in sums.iter_mut().zip([SIGCONT, SIGSTOP]) {
            explorer.0.signal(signal);
            *sum += target.rate_over(Duration::from_millis(700));
        }
    }
    explorer.0.signal(SIGCONT);
    sums.map(|sum| sum / turns as f64)
}
