//! What is measured on the canned server. benches/go/canned.go explains the selectors.

use crate::report::Report;
use crate::report::Target::{self, AtLeast, AtMost};
use crate::rig::{Figures, INDEXES, Rig, column};
use crate::screens;

fn few(rig: &Rig) -> usize {
    rig.size.pairs.min(3)
}

fn per(runs: &[Figures], name: &str, count: f64) -> Vec<f64> {
    column(runs, name).iter().map(|figure| figure / count).collect()
}

pub fn relist(rig: &Rig, report: &mut Report) {
    let config = rig.canned();
    let pods = rig.size.pods;
    let [ours, go] = rig.in_turn(few(rig), |round| {
        let dump = format!("dump pods {INDEXES} -o json -l pods={pods},expire=1{round} --after {}s", 5 + pods / 4000);
        [rig.tui(&config, &dump), rig.go(&config, &format!("relist pods={pods},expire=2{round} {pods}"))]
    });
    assert!(column(&ours, "relisted").iter().all(|updates| *updates as usize == pods), "{ours:?}");
    report.row(
        ("Peak memory through a relist", "MiB"),
        &column(&ours, "peak"),
        ("client-go", &column(&go, "peak")),
        AtMost(1.0 / 8.0),
    );
}

pub fn events(rig: &Rig, report: &mut Report) {
    let config = rig.canned();
    let pods = rig.size.pods;
    // Long enough to hold some of Go's collections, as its life would.
    let stream = format!("pods={pods},events={}", pods * 2);
    for listeners in [1, 10, 100] {
        let [ours, go] = rig.in_turn(few(rig), |_| {
            [
                rig.role(&config, &format!("events {stream} {listeners}")),
                rig.go(&config, &format!("events {stream} {listeners}")),
            ]
        });
        let measure = format!("Events to {listeners} reading metadata");
        report.row(
            (&measure, "/s"),
            &column(&ours, "rate"),
            ("client-go, protobuf", &column(&go, "rate")),
            AtLeast(if listeners == 1 { 2.5 } else { 1.5 }),
        );
    }
    let stream = format!("pods={pods},events={}", pods / 2);
    for listeners in [1, 10, 100] {
        let [ours, runtime] = rig.in_turn(few(rig), |_| {
            ["typed", "kube-runtime"].map(|role| rig.role(&config, &format!("{role} {stream} {listeners}")))
        });
        let measure = format!("Events to {listeners} reading the typed Pod");
        report.row(
            (&measure, "/s"),
            &column(&ours, "rate"),
            ("kube-runtime", &column(&runtime, "rate")),
            AtLeast(if listeners == 1 { 1.8 } else { 1.0 }),
        );
    }
}

pub fn watched(rig: &Rig, report: &mut Report) {
    let config = rig.canned();
    let pods = rig.size.pods;
    let stream = format!("pods={pods},events={}", pods * 2);
    let [plain, analysed, watched] = rig.in_turn(rig.size.pairs.min(5), |_| {
        ["events", "analysed", "watched"].map(|role| rig.role(&config, &format!("{role} {stream} 1")))
    });
    report.row(
        ("CPU an event, with the analysis", "µs"),
        &column(&analysed, "micros"),
        ("ours, without", &column(&plain, "micros")),
        AtMost(1.2),
    );
    report.row(
        ("Events, with the explorer attached", "/s"),
        &column(&watched, "rate"),
        ("ours, serving nothing", &column(&plain, "rate")),
        AtLeast(0.95),
    );
}

pub fn micro(rig: &Rig, report: &mut Report) {
    let config = rig.canned();
    let args = format!("micro pods={} {}", rig.size.pods, rig.size.pods * 20);
    let [ours, go] = rig.in_turn(few(rig), |_| [rig.role(&config, &args), rig.go(&config, &args)]);
    for (measure, figure) in [("Lookups by index", "lookups"), ("Workqueue add, get and done", "keys")] {
        report.row((measure, "M/s"), &per(&ours, figure, 1e6), ("client-go", &per(&go, figure, 1e6)), AtLeast(1.0));
    }
}

pub fn growth(rig: &Rig, report: &mut Report) {
    let config = rig.canned();
    let sizes = [rig.size.pods * 3, rig.size.pods * 3 / 10];
    let [large, small] = rig.in_turn(few(rig), |_| {
        sizes.map(|pods| rig.tui(&config, &format!("dump pods {INDEXES} -o json -l pods={pods}")))
    });
    assert_eq!([&large, &small].map(|runs| runs[0]["objects"] as usize), sizes);
    let (at, beside) = (format!("at {} pods", sizes[0]), format!("ours, at {}", sizes[1]));
    for (what, unit, figure, scale) in [("Time", "µs", "seconds", 1e-6), ("Memory", "KiB", "peak", 1.0 / 1024.0)] {
        let [large, small] =
            [(&large, sizes[0]), (&small, sizes[1])].map(|(runs, pods)| per(runs, figure, pods as f64 * scale));
        report.row((&format!("{what} a pod, {at}"), unit), &large, (&beside, &small), AtMost(1.2));
    }
    let [large, small] = sizes.map(|pods| screens::frame_cost(rig, pods));
    report.row((&format!("CPU a frame, {at}"), "ms"), &large, (&beside, &small), AtMost(1.5));
    let [runs] = rig.in_turn(few(rig), |_| {
        [rig.role(&config, &format!("replace pods={},replace=5 {}", rig.size.pods, rig.size.pods * 5))]
    });
    report.row(
        ("Memory after five replacements", "MiB"),
        &column(&runs, "after"),
        ("ours, after the sync", &column(&runs, "before")),
        AtMost(1.3),
    );
}

pub fn churn(rig: &Rig, report: &mut Report) {
    let config = rig.canned();
    let pods = rig.size.pods;
    let keys = screens::key_latency(rig);
    let lags = rig.measure(&rig.role(&config, &format!("lag pods={pods},rate=1000 0")));
    for (at, phase) in screens::PHASES.iter().enumerate() {
        report.row(
            (&format!("p99 of a key, {phase}"), "ms"),
            &[keys[at + 1]],
            ("ours, with no events", &[keys[0]]),
            Target::None,
        );
    }
    for (at, phase) in screens::PHASES.iter().enumerate().skip(1) {
        report.row(
            (&format!("p99 of an event's delay, {phase}"), "ms"),
            &[lags[&at.to_string()]],
            ("ours, with churn alone", &[lags["0"]]),
            Target::None,
        );
    }
}

pub fn worst(rig: &Rig, report: &mut Report) {
    let config = rig.canned();
    let pods = rig.size.pods;
    let dump = |what: &str| rig.tui(&config, &format!("dump {INDEXES} -o json {what}"));
    let [lonely, typed, go, maps, go_maps] = rig.in_turn(few(rig), |_| {
        let [go, go_maps] =
            [format!("sync pods={pods} 0"), format!("maps pods={} 0", pods / 10)].map(|args| rig.go(&config, &args));
        let typed = rig.role(&config, &format!("decode-all pods={pods} 0"));
        [
            dump(&format!("pods -l pods={pods},lonely=1")),
            typed,
            go,
            dump(&format!("configmaps -l pods={}", pods / 10)),
            go_maps,
        ]
    });
    for (case, ours, theirs) in [
        ("pods with no siblings", &lonely, &go),
        ("incompressible ConfigMaps", &maps, &go_maps),
        ("a typed list of every pod", &typed, &go),
    ] {
        assert_eq!(ours[0]["objects"], theirs[0]["objects"]);
        for (what, unit, figure) in [("Peak memory", "MiB", "peak"), ("CPU", "s", "cpu")] {
            report.row(
                (&format!("{what}, {case}"), unit),
                &column(ours, figure),
                ("client-go", &column(theirs, figure)),
                if (case, figure) == ("incompressible ConfigMaps", "cpu") { AtMost(1.5) } else { Target::None },
            );
        }
    }
}
