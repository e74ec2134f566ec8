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
    let uncompressed = rig.uncompressed();
    let dump = |more: &str| rig.tui(&config, &format!("dump pods {INDEXES} -o json --timeout 10m {more}"));
    // It also waits for the server's own cache.
    let bytes = rig.measure(&rig.role(&config, "download"))["bytes"];
    report.note(&format!(
        "The list is {:.0} MiB of JSON, {:.0} B a pod",
        bytes / 1_048_576.0,
        bytes / rig.size.pods as f64
    ));
    let without = format!("--kubeconfig {uncompressed:?}");
    let [ours, without, go, bare, bare_without] = rig.in_turn(rig.size.pairs.min(5), |_| {
        let [bare, bare_without] = ["download-gzip", "download"].map(|role| rig.role(&config, role));
        [dump(""), dump(&without), rig.go(&config, "sync '' 0"), bare, bare_without]
    });
    let [streaming, plain, runtime] = rig.in_turn(rig.size.pairs.min(3), |_| {
        let mut plain = rig.go(&config, "sync '' 0");
        plain.env("KUBE_FEATURE_WatchListClient", "false");
        [dump("--list-mode stream"), plain, rig.role(&config, "kube-runtime '' 0")]
    });
    for runs in [&ours, &without, &go, &streaming, &plain, &runtime] {
        assert!(column(runs, "objects").iter().all(|objects| *objects as usize == rig.size.pods), "{runs:?}");
    }
    for (measure, figure, target) in [
        (("Peak memory of `dump`", "MiB"), "peak", AtMost(1.0 / 12.0)),
        (("CPU to sync", "s"), "cpu", AtMost(0.5)),
        (("Time to synced", "s"), "seconds", AtMost(1.0)),
    ] {
        for (peer, runs, target) in [
            ("client-go", &go, target),
            ("client-go, plain LIST", &plain, Target::None),
            ("kube-runtime", &runtime, Target::None),
            ("ours, without compression", &without, Target::None),
        ] {
            report.row(measure, &column(&ours, figure), (peer, &column(runs, figure)), target);
        }
    }
    let time = column(&ours, "seconds");
    report.row(("Time to synced", "s"), &time, ("a bare download", &column(&bare, "seconds")), AtMost(1.1));
    report.row(
        ("Time to synced, without compression", "s"),
        &column(&without, "seconds"),
        ("a bare download, without", &column(&bare_without, "seconds")),
        AtMost(1.1),
    );
    report.row(
        ("Time to synced", "s"),
        &time,
        ("ours, `--list-mode stream`", &column(&streaming, "seconds")),
        Target::None,
    );
}
