//! Our side of each row, beside the last release. None may get more than 10% worse, and some have to be better.

use std::time::Duration;

use crate::report::Target::{self, AtLeast, AtMost};
use crate::report::{Report, quantile};
use crate::rig::{Figures, INDEXES, Rig, column};
use crate::screens;
use crate::support::tools;

/// A row's title, the name of its figure, the unit, and the target.
type Row<'a> = (&'a str, &'a str, &'a str, Target);

const NO_WORSE: Target = AtMost(1.1);
const NO_SLOWER: Target = AtLeast(0.9);
const PEAK: Row<'_> = ("Peak memory", "peak", "MiB", NO_WORSE);
const CPU: Row<'_> = ("CPU", "cpu", "s", NO_WORSE);
const TIME: Row<'_> = ("Time", "seconds", "s", NO_WORSE);
const RATE: Row<'_> = ("Events", "rate", "/s", NO_SLOWER);

fn aiming((title, figure, unit, _): Row<'_>, target: Target) -> Row<'_> {
    (title, figure, unit, target)
}

struct Comparison<'a> {
    rig: &'a Rig,
    report: &'a mut Report,
    pairs: usize,
}

impl Comparison<'_> {
    /// Measures today's programs and the release's in turn. `measure` gets a number that no other run has.
    fn rows(&mut self, case: &str, rows: &[Row<'_>], measure: impl Fn(usize) -> Figures) {
        let mut today = Vec::new();
        let mut released = Vec::new();
        for run in 0..2 * self.pairs {
            // Each side goes first in turn, so that neither keeps step with the server's collector.
            self.rig.as_released.set([1, 2].contains(&(run % 4)));
            let side = if self.rig.as_released.get() { &mut released } else { &mut today };
            side.push(measure(run));
        }
        self.rig.as_released.set(false);
        for &(title, figure, unit, target) in rows {
            let theirs = column(&released, figure);
            self.report.row(
                (&format!("{title}, {case}"), unit),
                &column(&today, figure),
                ("the release", &theirs),
                target,
            );
        }
    }
}

fn numbered(figures: impl IntoIterator<Item = f64>) -> Figures {
    figures.into_iter().enumerate().map(|(at, figure)| (at.to_string(), figure)).collect()
}

pub fn compare(rig: &Rig, section: &str, report: &mut Report) {
    tools::build_release("release").expect("the release can be built from the history");
    let pods = rig.size.pods;
    // The release never asks for compression.
    let config = if ["sync", "k9s"].contains(&section) { rig.uncompressed() } else { rig.canned() };
    let dump = |what: &str| rig.measure(&rig.tui(&config, &format!("dump {what} {INDEXES} -o json --timeout 10m")));
    let role = |args: &str| rig.measure(&rig.role(&config, args));
    let stream = format!("pods={pods},events={}", pods * 2);
    let mut both = Comparison { rig, report, pairs: rig.size.pairs.min(3) };
    match section {
        "sync" => {
            // It waits for the server's own cache.
            role("download");
            both.rows("to sync", &[aiming(PEAK, AtMost(0.85)), aiming(CPU, AtMost(0.8)), TIME], |_| dump("pods"));
            let by_default = format!("pods --kubeconfig {:?}", rig.real().kubeconfig());
            both.rows("to sync, with our compression", &[aiming(CPU, AtMost(0.8))], |_| dump(&by_default));
            both.rows("to sync by streaming", &[TIME], |_| dump("pods --list-mode stream"));
        }
        "k9s" => {
            role("download");
            let rows = [
                ("First rows", "0", "ms", NO_WORSE),
                ("A filter", "1", "ms", NO_WORSE),
                ("Idle CPU", "2", "%", NO_WORSE),
                ("Peak memory", "3", "MiB", NO_WORSE),
            ];
            both.rows("in the explorer", &rows, |_| numbered(screens::our_session(rig, Duration::from_secs(8))));
        }
        "relist" => both.rows("through a relist", &[PEAK], |run| {
            dump(&format!("pods -l pods={pods},expire=3{run} --after {}s", 5 + pods / 10_000))
        }),
        "events" => {
            for listeners in [1, 10, 100] {
                both.rows(&format!("to {listeners} reading metadata"), &[aiming(RATE, AtLeast(1.3))], |_| {
                    role(&format!("events {stream} {listeners}"))
                });
                let typed = format!("typed pods={pods},events={} {listeners}", pods / 2);
                both.rows(&format!("to {listeners} reading the typed Pod"), &[RATE], |_| role(&typed));
            }
        }
        "watched" => {
            both.rows("with the analysis", &[("CPU an event", "micros", "µs", NO_WORSE)], |_| {
                role(&format!("analysed {stream} 1"))
            });
            both.rows("with the explorer attached", &[RATE], |_| role(&format!("watched {stream} 1")));
        }
        "micro" => {
            let rows = [("Lookups by index", "lookups", "/s", NO_SLOWER), ("Workqueue keys", "keys", "/s", NO_SLOWER)];
            both.rows("alone", &rows, |_| role(&format!("micro pods={pods} {}", pods * 20)));
        }
        "growth" => {
            let large = pods * 3;
            both.rows(&format!("at {large} pods"), &[TIME, PEAK], |_| dump(&format!("pods -l pods={large}")));
            let frame = |_| numbered([quantile(&screens::frame_cost(rig, large), 0.5)]);
            both.rows(&format!("at {large} pods"), &[("CPU a frame", "0", "ms", NO_WORSE)], frame);
            let replace = format!("replace pods={pods},replace=5 {}", pods * 5);
            both.rows("after five replacements", &[("Memory", "after", "MiB", NO_WORSE)], |_| role(&replace));
        }
        "churn" => {
            let [churn, filling, buckets] = screens::PHASES;
            let rows = [(churn, "1", "ms", NO_WORSE), (filling, "2", "ms", NO_WORSE), (buckets, "3", "ms", NO_WORSE)];
            both.rows("p99 of a key", &rows, |_| numbered(screens::key_latency(rig)));
            both.rows(
                "p99 of an event's delay",
                &[(filling, "1", "ms", NO_WORSE), (buckets, "2", "ms", NO_WORSE)],
                |_| role(&format!("lag pods={pods},rate=1000 0")),
            );
        }
        "worst" => {
            both.rows("pods with no siblings", &[PEAK, CPU], |_| dump(&format!("pods -l pods={pods},lonely=1")));
            both.rows("incompressible ConfigMaps", &[PEAK, CPU], |_| {
                dump(&format!("configmaps -l pods={}", pods / 10))
            });
            both.rows("ConfigMaps in 40 shapes", &[aiming(PEAK, AtMost(0.5)), CPU], |_| {
                dump(&format!("configmaps -l pods={},shaped=1", pods * 3 / 5))
            });
            both.rows("a typed list of every pod", &[PEAK, CPU], |_| role(&format!("decode-all pods={pods} 0")));
        }
        "replay" => {
            for shape in crate::replay::SHAPES {
                both.rows(&format!("a replay of {}", shape.title), &[PEAK, CPU], |_| shape.replay(rig));
            }
        }
        "slow" => both.report.note("The release does not compress."),
        "go" => both.report.note("The release cannot read a Go process."),
        "types" | "questions" | "past" => both.report.note("The release has nothing of the kind."),
        other => unreachable!("the section {other} has no comparison with the release"),
    }
}
