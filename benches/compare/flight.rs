//! The flight recorder on a stock kube-controller-manager: the size of its file, its memory, and a jump in the file.

use std::path::Path;
use std::time::{Duration, Instant};

use crate::report::{Report, quantile};
use crate::rig::{Rig, kibibytes};
use crate::screens::Timed;
use crate::support::apiserver::{ApiServer, Daemon, words};
use crate::support::{run, tools, tui, until};

const DEPLOYMENTS: usize = 20;
const MIB: f64 = (1 << 20) as f64;

pub fn costs(rig: &Rig, report: &mut Report) {
    rig.stop_servers();
    let seconds = match rig.size.pods {
        ..1000 => 10,
        1000..10_000 => 300,
        _ => 3600,
    };
    let path = tools::home().join("bench-flight.rec");
    let _ = std::fs::remove_file(&path);
    let resident = record(&path, seconds);
    let size = path.metadata().expect("it was recorded").len() as f64 / MIB;
    let measure = format!("A recording of kube-controller-manager, for each hour of {seconds} s");
    report.within((&measure, "MiB"), &[size * 3600.0 / seconds as f64], 20.0);
    let quarters: Vec<&[f64]> = resident.chunks(resident.len().div_ceil(4)).collect();
    let beside = ("its second quarter", quarters[1]);
    report.row(
        ("Our memory in the last quarter of it", "MiB"),
        quarters[3],
        beside,
        crate::report::Target::AtMost(1.1),
    );

    let moments: Vec<u64> = (0..20).map(|step| 1 + step * 7 % 20 * (seconds - 2) / 19).collect();
    let mut explorer = Timed::spawn(tui(&["--replay"]).arg(&path));
    explorer.sees("", "ENDED");
    let mut jump = |to: &u64| {
        let age = kinformer::inspect::words::age(Duration::from_secs(*to));
        let before = explorer.0.screen();
        let is_there =
            |screen: &str| screen.contains(&format!("· {age} of")) && !screen.contains("seeking") && screen != before;
        explorer.press(&format!(":at {to}s\r"), is_there).expect("it moves")
    };
    let jumps: Vec<f64> = moments.iter().map(&mut jump).collect();
    report.within(("The slowest of 20 jumps in it", "ms"), &[quantile(&jumps, 1.0)], 1000.0);
    let dump = |to: &u64| {
        let started = Instant::now();
        run(tui(&["dump", "--at", &format!("{to}s"), "--replay"]).arg(&path)).ok();
        started.elapsed().as_secs_f64() * 1e3
    };
    let dumps: Vec<f64> = moments.iter().map(dump).collect();
    report.within(("The slowest of 20 whole runs of dump --at", "ms"), &[quantile(&dumps, 1.0)], 1000.0);
}

/// Each second, one Deployment gains or loses three pods. It returns our resident memory in each second, in MiB.
fn record(path: &Path, seconds: u64) -> Vec<f64> {
    let program = tools::kubernetes("kube-controller-manager").expect("the benchmark needs kube-controller-manager");
    let server =
        tools::kubernetes("etcd").and_then(|etcd| ApiServer::start(&etcd)).expect("the benchmark needs kube-apiserver");
    let manager = Daemon::spawn(
        &program,
        &words("--kubeconfig=kubeconfig --secure-port=0 --leader-elect=false"),
        server.folder.path(),
    );
    for number in 0..DEPLOYMENTS {
        server.kubectl(&format!("create deployment web-{number} --image=example.com/web:1 --replicas=10"));
    }
    until("the pods", || (server.kubectl("get pods -o name").lines().count() == 10 * DEPLOYMENTS).then_some(()));
    // The past in memory has its own limit, which would take an hour to fill.
    let mut explorer =
        Timed::spawn(tui(&["attach", "--past-mib", "1", "--pid", &manager.pid().to_string(), "--record"]).arg(path));
    explorer.sees("", "recording");
    let started = Instant::now();
    let second = |second: u64| {
        let (number, round) = (second as usize % DEPLOYMENTS, second as usize / DEPLOYMENTS);
        server.kubectl(&format!("scale deployment web-{number} --replicas={}", [13, 10][round % 2]));
        explorer.0.screen();
        std::thread::sleep((started + Duration::from_secs(second + 1)).saturating_duration_since(Instant::now()));
        kibibytes(&format!("/proc/{}/status", explorer.id()), "VmRSS:") / 1024.0
    };
    let resident = (0..seconds).map(second).collect();
    explorer.sees(":record off\r", "ended the recording");
    resident
}
