//! What it costs to keep the past, and to move in it.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use crate::report::Target::AtLeast;
use crate::report::{Report, quantile};
use crate::rig::{Rig, column};
use crate::screens::{self, Timed};
use crate::support::{run, tools};

/// The recording of large objects has this many pods.
const PODS: usize = 500;

pub fn costs(rig: &Rig, report: &mut Report) {
    let config = rig.canned();
    let pods = rig.size.pods;
    let stream = format!("pods={pods},events={}", pods * 2);
    let [without, with] = rig.in_turn(rig.size.pairs, |_| {
        ["analysed", "remembered"].map(|role| rig.role(&config, &format!("{role} {stream} 1")))
    });
    let beside = ("ours, without", &*column(&without, "rate"));
    report.row(("Events, with the past kept", "/s"), &column(&with, "rate"), beside, AtLeast(0.9));

    let runs: Vec<[f64; 2]> = (0..rig.size.pairs.min(3)).map(|_| steps(rig)).collect();
    for (at, measure) in ["The first step back, at 1,000 events a second", "The slowest of 20 more"].iter().enumerate()
    {
        report.within((measure, "ms"), &runs.iter().map(|run| run[at]).collect::<Vec<_>>(), 100.0);
    }

    let seconds = if pods > 10_000 { 3600 } else { 30 };
    let path = tools::home().join("bench.rec");
    for (what, record) in
        [("the demo", record_the_demo as fn(&Rig, &Path, usize) -> usize), ("10 KB pods", record_pods)]
    {
        let _ = std::fs::remove_file(&path);
        let events = kinformer::inspect::words::count(record(rig, &path, seconds));
        let times: Vec<f64> = (0..rig.size.pairs.min(3)).map(|_| slowest_jump(rig, &path, seconds)).collect();
        report.within((&format!("The slowest jump in {seconds} s of {what}, {events} events"), "ms"), &times, 3000.0);
    }
}

/// The time of day in the header, while the past is on show.
fn moment_on(screen: &str) -> Option<String> {
    Some(screen.split_once("THE PAST: ")?.1.split(' ').next()?.to_owned())
}

/// The milliseconds of the first step back, and of the slowest one after it.
fn steps(rig: &Rig) -> [f64; 2] {
    let mut explorer = screens::explorer(rig, &format!("pods={},rate=1000", rig.size.pods));
    let reach = if rig.size.pods > 10_000 { 10 } else { 1 };
    std::thread::sleep(Duration::from_secs(reach + 3));
    let mut step = |key: &str| {
        let before = moment_on(&explorer.0.screen());
        let has_moved =
            |screen: &str| moment_on(screen).is_some() && moment_on(screen) != before && !screen.contains("Reading");
        let took = explorer.press(key, has_moved).expect("it moves");
        std::thread::sleep(Duration::from_millis(200));
        took
    };
    let first = step("[");
    let more: Vec<f64> = ["[", "]"].into_iter().flat_map(|key| vec![key; reach as usize]).map(step).collect();
    [first, quantile(&more, 1.0)]
}

/// To the end, back to near the start, and to the middle.
fn slowest_jump(rig: &Rig, path: &Path, seconds: usize) -> f64 {
    let mut explorer = Timed::spawn(rig.tui("".as_ref(), "--at 1s --replay").arg(path));
    explorer.sees("", "1s of");
    let jump = |to: usize| {
        let age = kinformer::inspect::words::age(Duration::from_secs(to as u64));
        explorer.sees(&format!(":at {to}s\r"), &format!("· {age} of"))
    };
    quantile(&[seconds - 1, 2, seconds / 2].map(jump), 1.0)
}

/// Each returns the number of events.
fn record_the_demo(rig: &Rig, path: &Path, seconds: usize) -> usize {
    let dump =
        run(rig.tui("".as_ref(), &format!("dump -o json --demo --speed max --after {seconds}s --record")).arg(path))
            .json();
    let informers = dump["informers"].as_array().into_iter().flatten();
    informers.filter_map(|one| one["reflector"]["events"].as_u64()).sum::<u64>() as usize
}

/// The benchmark's own pods, each updated in turn.
fn record_pods(rig: &Rig, path: &Path, seconds: usize) -> usize {
    let events = seconds * 80_000 / 3600;
    let mut pods = rig.some_pods(PODS);
    let mut file = std::fs::File::create(path).expect("target/ can be written");
    file.write_all(b"kinformer-recording 2\n").expect("target/ can be written");
    let mut packed = zstd::Encoder::new(file, 3).expect("zstd has this level").auto_finish();
    let mut write = |line: Value| packed.write_all(format!("{line}\n").as_bytes()).expect("target/ can be written");
    let resource = json!({"version": "v1", "kind": "Pod", "plural": "pods", "namespaced": true});
    write(json!([0, 0, {"start": {"dateMs": 0, "source": "benchmark"}}]));
    let mut records = vec![json!({"scope": {"resource": resource}}), json!({"request": "list"})];
    records.extend(pods.iter().map(|pod| json!({"item": pod})));
    records.extend([json!({"pageEnd": {"version": "0"}}), json!({"request": "watch"}), json!("opened")]);
    records.into_iter().for_each(|record| write(json!([1, 0, record])));
    for event in 1..=events {
        let at = event % pods.len();
        pods[at]["metadata"]["resourceVersion"] = event.to_string().into();
        pods[at]["status"]["containerStatuses"][0]["restartCount"] = event.into();
        write(json!([1, event * seconds * 1000 / events, {"event": ["modified", pods[at]]}]));
    }
    write(json!([0, seconds * 1000, "end"]));
    events
}
