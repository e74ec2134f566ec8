//! Programs in a pseudo-terminal, timed from a key to what it shows.

use std::process::Command;
use std::time::{Duration, Instant};

use crate::report::Target::AtMost;
use crate::report::{Report, quantile};
use crate::rig::{INDEXES, Rig, is_memory_short, kibibytes};
use crate::support::pty::Pty;
use crate::support::{isolated, tools};

pub const PHASES: [&str; 3] = ["at 1,000 events a second", "while a field index is filled", "with a bucket per object"];
pub const FIELD_INDEXES: [&str; 2] = ["field:spec.containers[*].image", "field:metadata.uid"];

pub fn cpu_seconds(pid: i32) -> f64 {
    let clock = nix::time::clock_getcpuclockid(nix::unistd::Pid::from_raw(pid)).and_then(|clock| clock.now());
    Duration::from(clock.expect("it runs")).as_secs_f64()
}

pub struct Timed(pub Pty);

impl Timed {
    pub fn spawn(command: &Command) -> Self {
        Self(Pty::spawn(command, 160, 45))
    }

    /// The milliseconds until the screen is right; none if the machine runs out of memory or patience first.
    pub fn press(&mut self, keys: &str, is_right: impl Fn(&str) -> bool) -> Option<f64> {
        let started = Instant::now();
        let mut seen = usize::MAX;
        self.0.send(keys);
        for turn in 0u64.. {
            let written = self.0.raw.lock().expect("the reader has not panicked").len();
            if std::mem::replace(&mut seen, written) != written && is_right(&self.0.screen()) {
                break;
            }
            (turn % 500 != 499 || (!is_memory_short() && started.elapsed().as_secs() < 600)).then_some(())?;
            std::thread::sleep((started.elapsed() / 100).clamp(Duration::from_micros(200), Duration::from_millis(5)));
        }
        Some(started.elapsed().as_secs_f64() * 1e3)
    }

    pub fn sees(&mut self, keys: &str, text: &str) -> f64 {
        self.press(keys, |screen| screen.contains(text))
            .unwrap_or_else(|| panic!("never saw {text} on\n{}", self.0.screen()))
    }

    pub fn id(&self) -> i32 {
        self.0.child.process_id().expect("it runs") as i32
    }

    pub fn cpu(&self) -> f64 {
        cpu_seconds(self.id())
    }

    /// The first rows in ms, a filter in ms, the share of a core while idle in percent, and the peak in MiB.
    fn session(command: &Command, (to_rows, when_whole): (&str, &str), name: &str, idle: Duration) -> Option<[f64; 4]> {
        let mut program = Self::spawn(command);
        let first = program.press(to_rows, |screen| screen.contains("Running"))?;
        program.press("", |screen| screen.contains(when_whole))?;
        std::thread::sleep(idle / 4);
        let before = program.cpu();
        std::thread::sleep(idle);
        let share = (program.cpu() - before) / idle.as_secs_f64() * 100.0;
        let filter = program.press(&format!("/{name}\r"), |screen| {
            screen.lines().any(|row| row.contains(name) && row.contains("Running"))
        })?;
        Some([first, filter, share, kibibytes(&format!("/proc/{}/status", program.id()), "VmHWM:") / 1024.0])
    }
}

pub fn beside_k9s(rig: &Rig, report: &mut Report) {
    let server = rig.real();
    let pods = rig.size.pods;
    std::fs::create_dir_all(server.path("k9s")).expect("target/ can be written");
    std::fs::write(server.path("k9s/config.yaml"), "k9s:\n  skipLatestRevCheck: true\n")
        .expect("target/ can be written");
    let mut k9s = isolated(tools::conda("k9s", "k9s=0.50").expect("the benchmark needs k9s"));
    k9s.env("KUBECONFIG", server.kubeconfig())
        .env("K9S_CONFIG_DIR", server.path("k9s"))
        .env("K9S_LOGS_DIR", server.path("k9s"));
    k9s.args(["-A", "-c", "pods", "--readonly", "--splashless"]);
    rig.measure(&rig.role(&server.kubeconfig(), "download"));
    let name = crate::pods::last_name(pods);
    let idle = Duration::from_secs(if pods > 1000 { 30 } else { 2 });
    let mut ours = Vec::new();
    let mut theirs = Vec::new();
    // At the full size, one session of k9s takes minutes.
    for _ in 0..if pods > 10_000 { 1 } else { rig.size.pairs } {
        ours.push(our_session(rig, idle));
        match Timed::session(&k9s, ("", ""), &name, idle) {
            Some(figures) => theirs.push(figures),
            None => {
                return report
                    .note(&format!("k9s does not fit this machine at {pods} pods; compare at a smaller size"));
            }
        }
    }
    let measures = [
        ("Time to the first rows", "ms", 40.0),
        ("Time from a filter to its rows", "ms", 100.0),
        ("CPU while idle", "%", 100.0),
        ("Peak memory of the explorer", "MiB", 30.0),
    ];
    for (at, (measure, unit, times)) in measures.into_iter().enumerate() {
        let [ours, theirs] = [&ours, &theirs].map(|runs| runs.iter().map(|run| run[at]).collect::<Vec<_>>());
        report.row((measure, unit), &ours, ("k9s", &theirs), AtMost(1.0 / times));
    }
}

/// A [`Timed::session`] of our explorer alone.
pub fn our_session(rig: &Rig, idle: Duration) -> [f64; 4] {
    let explorer = rig.tui(&rig.real().kubeconfig(), &format!("pods {INDEXES}"));
    Timed::session(&explorer, ("2", "· live"), &crate::pods::last_name(rig.size.pods), idle).expect("the explorer fits")
}

pub fn explorer(rig: &Rig, scenario: &str) -> Timed {
    let mut explorer = Timed::spawn(&rig.tui(&rig.canned(), &format!("pods {INDEXES} -l {scenario}")));
    explorer.sees("", "· live");
    explorer.sees("2", "Running");
    std::thread::sleep(Duration::from_secs(1));
    explorer
}

/// The CPU, in ms, of paging through the cache: a query and a whole frame each time.
pub fn frame_cost(rig: &Rig, pods: usize) -> Vec<f64> {
    let mut explorer = explorer(rig, &format!("pods={pods}"));
    let cost = |_| {
        let before = explorer.cpu();
        for turn in 0..100 {
            explorer.press(["G", "g"][turn % 2], |screen| screen.contains(" 1 of ") == (turn % 2 == 1));
        }
        (explorer.cpu() - before) * 10.0
    };
    (0..3).map(cost).collect()
}

/// The p99 of going between two views, in ms: with no events, and then in each of the [`PHASES`].
pub fn key_latency(rig: &Rig) -> Vec<f64> {
    let measure = |explorer: &mut Timed, again: &str| {
        let mut times = Vec::new();
        for turn in 0..150 {
            // Filling is soon over, so it is begun again and again.
            if !again.is_empty() && (turn == 0 || !explorer.0.screen().contains("filling")) {
                explorer.sees(&format!(":unindex {again}\r:index {again}\r"), "added the index");
            }
            times.extend(explorer.press("2", |screen| screen.contains("Running") && !screen.contains("Buckets")));
            times.push(explorer.sees("3", "Buckets"));
            std::thread::sleep(Duration::from_millis(20));
        }
        quantile(&times, 0.99)
    };
    let quiet = measure(&mut explorer(rig, &format!("pods={}", rig.size.pods)), "");
    let mut busy = explorer(rig, &format!("pods={},rate=1000", rig.size.pods));
    let churn = measure(&mut busy, "");
    let filling = measure(&mut busy, FIELD_INDEXES[0]);
    busy.sees(&format!(":index {}\r", FIELD_INDEXES[1]), "added the index");
    busy.press("", |screen| !screen.contains("fill"));
    vec![quiet, churn, filling, measure(&mut busy, "")]
}
