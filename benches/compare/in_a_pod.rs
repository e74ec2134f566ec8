//! The agent in a pod on a real kubelet, over a link with 100 ms of round trip: what it costs, and how it feels.

use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::report::{Report, Target, quantile};
use crate::rig::{Rig, kibibytes};
use crate::screens::{Timed, cpu_seconds};
use crate::support::apiserver::object;
use crate::support::node::{Image, Node};
use crate::support::{run, until};

const ROUND_TRIP_MS: u64 = 100;
const LIMITS: [(&str, &str, f64); 6] = [
    ("The agent's size, compressed as it is sent", "MiB", 2.0),
    ("The agent's peak memory", "MiB", 16.0),
    ("The agent's CPU", "%", 2.0),
    ("Time from the yes to the first rows", "s", 5.0),
    ("Traffic of an idle Cache view", "kB/s", 50.0),
    ("p99 of a key, to the screen's answer", "ms", 50.0),
];

pub fn costs(rig: &Rig, report: &mut Report) {
    // The pods are made outside the node's network, and served inside it.
    rig.canned();
    rig.stop_servers();
    let image = Image { name: "peer:1", program: Some(rig.go_program()), has_a_shell: true, ..Image::default() };
    let Some(node) = Node::start(&[image]) else {
        return report.note("The section on pods is LEFT OUT: it needs root");
    };
    let _entered = node.enter();
    let runs: Vec<[f64; 7]> = (0..rig.size.pairs.min(3)).map(|_| session(rig, &node)).collect();
    rig.stop_servers();
    let column = |at: usize| runs.iter().map(|run| run[at]).collect::<Vec<f64>>();
    for (at, (measure, unit, limit)) in LIMITS.into_iter().enumerate() {
        report.within((measure, unit), &column(at), limit);
    }
    let round_trip = ("the round trip", &[ROUND_TRIP_MS as f64][..]);
    report.row(("A jump to the other end of the cache", "ms"), &column(6), round_trip, Target::None);
}

/// The Go target, once it has synced. Returns the pod's UID.
fn start_the_target(rig: &Rig, node: &Node) -> String {
    let count = format!("while :; do echo; sleep 1; done | /manager count pods={},rate=1000 0", rig.size.pods);
    let container = json!({"name": "manager", "image": "peer:1", "command": ["sh", "-c", count],
        "volumeMounts": [{"name": "canned", "mountPath": "/etc/kubeconfig"}]});
    let spec = json!({"nodeName": "node", "hostNetwork": true, "terminationGracePeriodSeconds": 0,
        "containers": [container],
        "volumes": [{"name": "canned", "hostPath": {"path": rig.canned()}}]});
    node.server.apply([object("v1", "Pod", "default/target", json!({"spec": spec}))]);
    until("the target's sync", || {
        run(&mut node.server.kubectl_command("logs target")).out.lines().next()?.parse::<u64>().ok()
    });
    let pod: Value = serde_json::from_str(&node.server.kubectl("get pod target -o json")).expect("it is JSON");
    pod["metadata"]["uid"].as_str().expect("it has a UID").to_owned()
}

/// The figures of [`LIMITS`], and the median of a jump in ms.
fn session(rig: &Rig, node: &Node) -> [f64; 7] {
    let is_full = rig.size.pods > 10_000;
    let uid = start_the_target(rig, node);
    let (link, kubeconfig) = node.server.behind_a_proxy(json!({}));
    link.delay_ms.store(ROUND_TRIP_MS / 2, SeqCst);
    let mut explorer = Timed::spawn(&rig.tui(&kubeconfig, "attach pod/target"));
    explorer.sees("", "[y/N]");
    let started = Instant::now();
    explorer.sees("y\r", "objects");
    explorer.sees("2", "Running");
    let first = started.elapsed().as_secs_f64();

    // A cache is weighed once a minute.
    let length = if is_full { 60.0 } else { 1.0 };
    let agent = node.agents(&uid)[0];
    let (cpu, carried) = (cpu_seconds(agent as i32), link.bytes_carried.load(SeqCst));
    std::thread::sleep(Duration::from_secs_f64(length));
    let share = (cpu_seconds(agent as i32) - cpu) / length * 100.0;
    let traffic = (link.bytes_carried.load(SeqCst) - carried) as f64 / length / 1e3;

    let (mut keys, mut jumps) = (Vec::new(), Vec::new());
    for _ in 0..if is_full { 30 } else { 3 } {
        keys.extend([explorer.sees("j", " 2 of "), explorer.sees("k", " 1 of ")]);
        jumps.extend(explorer.press("G", |screen| !screen.contains(" 1 of ")));
        // These two come while rows are on their way.
        keys.push(explorer.sees("g5", "Backlog"));
        keys.extend(explorer.press("2", |screen| !screen.contains("Backlog")));
        explorer.sees("", " 1 of ");
        std::thread::sleep(Duration::from_millis(fastrand::u64(..300)));
    }
    let exe = std::fs::File::open(format!("/proc/{agent}/exe")).expect("the agent runs");
    let mut packed = flate2::read::GzEncoder::new(exe, flate2::Compression::new(3));
    let size = std::io::copy(&mut packed, &mut std::io::sink()).expect("it can be read") as f64 / f64::from(1 << 20);
    let peak = kibibytes(&format!("/proc/{agent}/status"), "VmHWM:") / 1024.0;
    node.server.kubectl("delete pod target");
    [size, peak, share, first, traffic, quantile(&keys, 0.99), quantile(&jumps, 0.5)]
}
