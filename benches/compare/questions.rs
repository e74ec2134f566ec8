//! Filters and terms on a large cache, from the keys to the screen.

use std::time::Instant;

use crate::report::{Report, Target, quantile};
use crate::rig::Rig;
use crate::screens;

const NODES: &str = "node-14";

pub fn costs(rig: &Rig, report: &mut Report) {
    let runs: Vec<[f64; 5]> = (0..rig.size.pairs.min(5)).map(|_| session(rig)).collect();
    let of = |at: usize| runs.iter().map(|run| run[at]).collect::<Vec<f64>>();
    report.within(("A filter on a column, to its first rows", "ms"), &of(0), 100.0);
    report.within(("A filter on a column, to all its rows", "ms"), &of(1), 2000.0);
    report.within(("The slowest key meanwhile", "ms"), &of(2), 100.0);
    report.row(("`:where` on a field, by its index", "ms"), &of(4), ("ours, by a scan", &of(3)), Target::None);
}

fn session(rig: &Rig) -> [f64; 5] {
    let mut explorer = screens::explorer(rig, &format!("pods={}", rig.size.pods));
    let has_only_those = |screen: &str| {
        let mut rows = screen.lines().filter(|row| row.contains("Running")).peekable();
        screen.contains(&format!("/{NODES}")) && rows.peek().is_some() && rows.all(|row| row.contains(NODES))
    };
    let started = Instant::now();
    let first = explorer.press(&format!("/{NODES}\r"), has_only_those).expect("some pods are on those nodes");
    let mut keys = Vec::new();
    let all = loop {
        let is_done = !explorer.0.screen().contains("searching");
        let so_far = started.elapsed().as_secs_f64() * 1e3;
        keys.push(explorer.sees("?", "Everywhere"));
        keys.extend(explorer.press("?", |screen| screen.contains("NAMESPACE") && !screen.contains("Everywhere")));
        if is_done {
            break so_far;
        }
        std::thread::sleep(started.elapsed() / 20);
    };
    let scan = explorer.sees(":where field:spec.nodeName=node-14.pool.example\r", "answered by a scan");
    explorer.sees("I", "answered by the index");
    let other = "node-15.pool.example";
    let is_answered = |screen: &str| {
        screen.contains("answered by the index") && !screen.contains("node-14.") && screen.contains(other)
    };
    let index = explorer.press(&format!(":where field:spec.nodeName={other}\r"), is_answered).expect("it answers");
    [first, all, quantile(&keys, 1.0), scan, index]
}
