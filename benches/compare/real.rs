//! Syncing from the real server.

use crate::report::Target::{self, AtMost};
use crate::report::{Report, quantile};
use crate::rig::{INDEXES, Rig, column};

pub fn sync(rig: &Rig, report: &mut Report) {
    let config = rig.real().kubeconfig();
    let dump = |more: &str| rig.tui(&config, &format!("dump pods {INDEXES} -o json --timeout 10m {more}"));
    // It also waits for the server's own cache.
    let bytes = rig.measure(&rig.role(&config, "download"))["bytes"];
    report.note(&format!(
        "The list is {:.0} MiB of JSON, {:.0} B a pod",
        bytes / 1_048_576.0,
        bytes / rig.size.pods as f64
    ));
    let [ours, go, bare] =
        rig.in_turn(rig.size.pairs, |_| [dump(""), rig.go(&config, "sync '' 0"), rig.role(&config, "download")]);
    let [streaming, plain, runtime] = rig.in_turn(rig.size.pairs.min(3), |_| {
        let mut plain = rig.go(&config, "sync '' 0");
        plain.env("KUBE_FEATURE_WatchListClient", "false");
        [dump("--list-mode stream"), plain, rig.role(&config, "kube-runtime '' 0")]
    });
    for runs in [&ours, &go, &streaming, &plain, &runtime] {
        assert!(column(runs, "objects").iter().all(|objects| *objects as usize == rig.size.pods), "{runs:?}");
    }
    let [go_time, bare_time] = [&go, &bare].map(|runs| quantile(&column(runs, "seconds"), 0.5));
    let (beside_go, beside_bare) =
        if bare_time > go_time { (Target::None, AtMost(1.15)) } else { (AtMost(1.0), Target::None) };
    for (measure, figure, target) in [
        (("Peak memory of `dump`", "MiB"), "peak", AtMost(1.0 / 12.0)),
        (("CPU to sync", "s"), "cpu", AtMost(0.5)),
        (("Time to synced", "s"), "seconds", beside_go),
    ] {
        for (peer, runs, target) in [
            ("client-go", &go, target),
            ("client-go, plain LIST", &plain, Target::None),
            ("kube-runtime", &runtime, Target::None),
        ] {
            report.row(measure, &column(&ours, figure), (peer, &column(runs, figure)), target);
        }
    }
    let time = column(&ours, "seconds");
    report.row(("Time to synced", "s"), &time, ("a bare download", &column(&bare, "seconds")), beside_bare);
    report.row(
        ("Time to synced", "s"),
        &time,
        ("ours, `--list-mode stream`", &column(&streaming, "seconds")),
        Target::None,
    );
}
