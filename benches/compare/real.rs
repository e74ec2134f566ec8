//! Syncing from the real server.

use std::sync::atomic::Ordering::SeqCst;

use serde_json::json;

use crate::report::Report;
use crate::report::Target::{self, AtMost};
use crate::rig::{INDEXES, Rig, Size, column};

const SLOW_LINK_PODS: usize = 5000;
/// 20 Mbit/s.
const SLOW_LINK_BYTES: u64 = 2_500_000;

pub fn slow_link(rig: &Rig, report: &mut Report) {
    let rig = Rig::new(Size { pods: rig.size.pods.min(SLOW_LINK_PODS), ..rig.size });
    let server = rig.real();
    // It waits for the server's own cache.
    rig.measure(&rig.role(&server.kubeconfig(), "download"));
    let (proxy, config) = server.behind_a_proxy(json!({}));
    proxy.bytes_per_second.store(SLOW_LINK_BYTES, SeqCst);
    let [ours, go, plain] = rig.in_turn(rig.size.pairs.min(3), |_| {
        let mut plain = rig.go(&config, "sync '' 0");
        plain.env("KUBE_FEATURE_WatchListClient", "false");
        [rig.tui(&config, &format!("dump pods {INDEXES} -o json --timeout 10m")), rig.go(&config, "sync '' 0"), plain]
    });
    let measure = format!("Time to synced, {} pods over 20 Mbit/s", rig.size.pods);
    for (peer, runs, target) in [("client-go", go, AtMost(1.0)), ("client-go, plain LIST", plain, Target::None)] {
        report.row((&measure, "s"), &column(&ours, "seconds"), (peer, &column(&runs, "seconds")), target);
    }
}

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
    let [ours, go, plain, bare] = rig.in_turn(rig.size.pairs.min(5), |_| {
        let mut plain = rig.go(&config, "sync '' 0");
        plain.env("KUBE_FEATURE_WatchListClient", "false");
        [dump(""), rig.go(&config, "sync '' 0"), plain, rig.role(&config, "download-gzip")]
    });
    let [streaming, runtime] =
        rig.in_turn(rig.size.pairs.min(3), |_| [dump("--list-mode stream"), rig.role(&config, "kube-runtime '' 0")]);
    for runs in [&ours, &go, &streaming, &plain, &runtime] {
        assert!(column(runs, "objects").iter().all(|objects| *objects as usize == rig.size.pods), "{runs:?}");
    }
    for (measure, figure, target) in [
        (("Peak memory of `dump`", "MiB"), "peak", AtMost(1.0 / 24.0)),
        (("CPU to sync", "s"), "cpu", AtMost(0.45)),
        (("Time to synced", "s"), "seconds", AtMost(0.9)),
    ] {
        for (peer, runs, target) in [
            ("client-go", &go, target),
            ("client-go, plain LIST", &plain, target),
            ("kube-runtime", &runtime, Target::None),
        ] {
            report.row(measure, &column(&ours, figure), (peer, &column(runs, figure)), target);
        }
    }
    let time = column(&ours, "seconds");
    report.row(("Time to synced", "s"), &time, ("a compressed download", &column(&bare, "seconds")), AtMost(1.1));
    report.row(
        ("Time to synced", "s"),
        &time,
        ("ours, `--list-mode stream`", &column(&streaming, "seconds")),
        Target::None,
    );
}
