//! Files as people have them after an incident.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::*;

const DUMP: &str = include_str!("fixtures/go-dump.txt");
const METRICS: &str = include_str!("fixtures/go-metrics.txt");
const LOCK: [&str; 2] = ["sync.runtime_SemacquireMutex", "sync.(*Mutex).Lock"];
const ON_ADD: &str = "k8s.io/client-go/tools/cache.ResourceEventHandlerFuncs.OnAdd";
const RUN: &str = "k8s.io/client-go/tools/cache.(*processorListener).run";

fn dump_with(args: &[&str], files: &[(&str, &[u8])]) -> Ran {
    let folder = scratch();
    for (name, bytes) in files {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    run(tui(&["dump"]).args(args).current_dir(folder.path()))
}

fn read(text: impl AsRef<[u8]>) -> Value {
    dump_with(&["-o", "json", "--attach", "saved"], &[("saved", text.as_ref())]).json()
}

fn ids(dump: &Value) -> Vec<&str> {
    dump["findings"].as_array().unwrap().iter().map(|finding| finding["id"].as_str().unwrap()).collect()
}

fn message(dump: &Value) -> &str {
    dump["findings"][0]["message"].as_str().unwrap()
}

/// One goroutine of a dump, innermost function first.
fn goroutine(id: usize, state: &str, functions: &[&[&str]]) -> String {
    let frames: String = functions.concat().iter().map(|name| format!("{name}(0x1)\n\t/src/a.go:40 +0x1d\n")).collect();
    format!("goroutine {id} [{state}]:\n{frames}created by main.main in goroutine 1\n\t/src/main.go:9 +0x2a\n\n")
}

fn gzip(text: &str) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(text.as_bytes()).unwrap();
    packer.finish().unwrap()
}

#[test]
fn a_dump_inside_any_log_reads_like_the_clean_one() {
    let clean = read(DUMP);
    assert_eq!((ids(&clean), &clean["notes"]), (vec!["handler-blocked"], &json!([])));
    assert_has(message(&clean), &["(*Stock).onPod", "42 minutes", "stock.go:40", "a mutex"]);
    let each_line = |wrap: fn(&str) -> String| DUMP.lines().map(|line| wrap(line) + "\n").collect::<String>();
    let logs = [
        each_line(|line| format!("Jan 02 03:04:05 node-1 shop[77]: {line}")),
        each_line(|line| json!({"log": format!("{line}\n"), "stream": "stderr"}).to_string()),
        each_line(|line| format!("2026-01-02T03:04:05.123456789Z stderr F {line}")),
        each_line(|line| format!("[pod/shop-5d8/manager] {line}")),
        each_line(|line| format!("\x1b[36mshop-1  |\x1b[0m {line}")),
        each_line(|line| format!("<30>Jan 2 03:04:05 node-1 shop: {}", line.replace('\t', "#011"))),
        each_line(|line| format!("time=2026-01-02T03:04:05Z level=error msg={line:?} pod=shop")),
        each_line(|line| format!("\"2026-01-02\",\"shop\",\"{line}\"")),
        each_line(|line| format!("{line}\nI0102 03:04:05.000000 1 main.go:7] still here")),
        json!({"level": "error", "msg": "stacks", "stacks": DUMP}).to_string(),
        format!("starting\n{}\nexit status 2\n", DUMP.replace('\t', "        ")),
        DUMP.replace('\n', "\r"),
        DUMP.replace([' ', '\t'], "\u{a0}"),
    ];
    for log in logs {
        assert_eq!(read(&log), clean, "{log}");
    }
    assert_eq!(read(gzip(DUMP)), clean);
    let utf16: Vec<u8> = format!("\u{feff}{DUMP}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(utf16), clean);
}

#[test]
fn the_handler_of_an_unshared_informer_holds_up_its_queue_too() {
    let from_the_queue =
        ["k8s.io/client-go/tools/cache.processDeltas", "k8s.io/client-go/tools/cache.(*controller).processLoop"];
    let dump = read(goroutine(7, "sync.Mutex.Lock, 417 minutes", &[&LOCK, &["shop.onPod", ON_ADD], &from_the_queue]));
    assert_eq!((ids(&dump), &dump["process"]["listeners"]), (vec!["handler-blocked"], &json!(1)));
    assert_has(message(&dump), &["shop.onPod", "417 minutes", "holds up the delta queue"]);
}

#[test]
fn a_dump_that_is_cut_off_keeps_its_handler_and_says_so() {
    let cut = &DUMP[..DUMP.find(RUN).unwrap()];
    let dump = read(cut);
    assert_eq!(dump["findings"][0]["subject"], "example.com/shop.(*Stock).onPod");
    assert_has(dump["notes"][0].as_str().unwrap(), &["cut off"]);
    assert_has(&dump_with(&["--attach", "saved"], &[("saved", cut.as_bytes())]).ok(), &["note: The dump is cut off"]);
}

#[test]
fn two_dumps_are_two_samples() {
    let dump = read(format!("{DUMP}later\n{}", DUMP.replace("42 minutes", "43 minutes")));
    assert_eq!([&dump["process"]["samples"], &dump["process"]["listeners"]], [2, 2]);
    assert_has(message(&dump), &["43 minutes"]);
}

#[test]
fn listeners_that_are_stuck_in_one_function_are_counted_with_the_longest_wait() {
    let stuck = |id, minutes| {
        goroutine(id, &format!("sync.Mutex.Lock, {minutes} minutes"), &[&LOCK, &["shop.onPod", ON_ADD, RUN]])
    };
    assert_has(message(&read([stuck(7, 2), stuck(8, 300), stuck(9, 41)].concat())), &["3 listeners", "300 minutes"]);
}

#[test]
fn a_stuck_reconciler_is_named_and_an_idle_worker_is_not() {
    let framework = "sigs.k8s.io/controller-runtime/pkg/internal/controller.(*Controller[...])";
    let [handler, next] = ["reconcileHandler", "processNextWorkItem"].map(|method| format!("{framework}.{method}"));
    let stuck =
        goroutine(9, "sync.Mutex.Lock, 90 minutes", &[&LOCK, &["shop.(*Reconciler).Reconcile", &handler, &next]]);
    let get = "k8s.io/client-go/util/workqueue.(*Typed[...]).Get";
    let idle = goroutine(10, "sync.Cond.Wait, 500 minutes", &[&["sync.(*Cond).Wait", get, &next]]);
    let dump = read(stuck + &idle);
    assert_eq!(ids(&dump), ["reconcile-stuck"]);
    assert_has(message(&dump), &["shop.(*Reconciler).Reconcile", "1 worker", "90 minutes", "a.go:40"]);
}

#[test]
fn metrics_with_a_prefix_other_line_ends_or_an_earlier_scrape_read_like_the_clean_ones() {
    let clean = read(METRICS);
    assert_eq!((&clean["controllers"][0]["depth"], ids(&clean)), (&json!(40), vec!["reconcile-stuck"]));
    let prefixed: String = METRICS.lines().map(|line| format!("shop_operator_{line}\n")).collect();
    let with_a_lookalike = format!("{METRICS}go_sched_goroutines_not_in_go_goroutines 1\n");
    for page in [with_a_lookalike, prefixed, METRICS.replace('\n', "\r"), METRICS.replace(" 40\n", " 7\n") + METRICS] {
        let dump = read(&page);
        for part in ["controllers", "findings", "process"] {
            assert_eq!(dump[part], clean[part], "{page}");
        }
    }
}

#[test]
fn a_queue_under_names_that_we_do_not_know_gets_a_note() {
    let dump = read("argo_workflows_queue_depth_count{queue_name=\"orders\"} 48000\ngo_goroutines 80\n");
    assert_has(&dump["notes"].to_string(), &["argo_workflows_queue_depth_count"]);
}

#[test]
fn a_negative_depth_is_unknown() {
    let dump = read("workqueue_depth{name=\"orders\"} -2\nworkqueue_adds_total{name=\"orders\"} 900\n");
    assert_eq!([&dump["controllers"][0]["depth"], &dump["controllers"][0]["adds"]], [&Value::Null, &json!(900)]);
    assert_has(&dump["notes"].to_string(), &["orders"]);
}

#[test]
fn a_controller_whose_reconciles_mostly_fail_is_named() {
    let page = |errors: u32| {
        format!(
            "controller_runtime_reconcile_total{{controller=\"a\",result=\"error\"}} {errors}\n\
             controller_runtime_reconcile_total{{controller=\"a\",result=\"success\"}} 100\n\
             controller_runtime_reconcile_errors_total{{controller=\"a\"}} {errors}\nworkqueue_depth{{name=\"a\"}} 0\n"
        )
    };
    assert_has(message(&read(page(900))), &["900 of all 1,000 reconciles failed"]);
    assert_eq!(ids(&read(page(30))), [""; 0]);
}

#[test]
fn no_queue_is_dropped_from_a_long_page() {
    let others = (0..210_000).map(|at| format!("rest_client_requests_total{{code=\"200\",host=\"{at}\"}} 1\n"));
    let queues = (0..5000).map(|at| format!("workqueue_depth{{name=\"q{at}\"}} 0\n"));
    let dump = read(others.chain(queues).collect::<String>() + METRICS);
    assert_eq!(dump["controllers"].as_array().unwrap().len(), 5001);
    assert_eq!([&dump["process"]["requests"], &dump["findings"][0]["subject"]], [&json!(210_070), &json!("web")]);
}

#[test]
fn of_two_files_the_bad_one_is_blamed() {
    let files = [("good", METRICS.as_bytes()), ("bad", b"<html>404</html>")];
    for args in [["--attach", "good", "--pprof", "bad"], ["--attach", "bad", "--pprof", "good"]] {
        let said = dump_with(&args, &files).fails(1, &["cannot attach to bad"]);
        assert!(!said.contains("good"), "{said}");
    }
}

#[test]
fn a_slow_delta_queue_is_named_from_client_gos_trace() {
    let line = |depth: u32| {
        format!(
            "I0102 03:04:05.000000 1 trace.go:236] Trace[1298498081]: \"DeltaFIFO Pop Process\" ID:shop/web,Depth:{depth},\
             Reason:slow event handlers blocking the queue (02-Jan-2026 03:04:04.700) (total time: 300ms):\n\
             Trace[1298498081]: [300.4ms] [300.4ms] END\n"
        )
    };
    let dump = read(line(40) + &line(95));
    assert_eq!(ids(&dump), ["listener-blocking"]);
    assert_has(message(&dump), &["2 slow calls", "300ms", "40 at first", "95 at last"]);
}

#[test]
fn conflicts_are_named_only_if_they_are_many_and_never_before_another_cause() {
    let page = |conflicts: u32, successes: u32| {
        format!(
            "{METRICS}rest_client_requests_total{{code=\"409\",method=\"PUT\"}} {conflicts}\n\
             rest_client_requests_total{{code=\"200\",method=\"PUT\"}} {successes}\n"
        )
    };
    assert_eq!(ids(&read(page(60, 60))), ["reconcile-stuck", "write-conflicts"]);
    for (conflicts, successes) in [(12, 20), (100, 900)] {
        assert_eq!(ids(&read(page(conflicts, successes))), ["reconcile-stuck"]);
    }
}

#[test]
fn a_rule_is_named_as_not_judged_if_the_metrics_lack_what_it_needs() {
    let folder = scratch();
    let unjudged = |page: &str| {
        std::fs::write(folder.path().join("metrics"), page).unwrap();
        run(tui(&["dump", "-o", "json", "--attach", "metrics"]).current_dir(folder.path())).json()["unjudged"]
            .to_string()
    };
    let queue = "workqueue_depth{name=\"a\"} 2\n";
    assert_has(&unjudged(queue), &["reconciles-failing. Its metrics do not count errors", "listener-blocking"]);
    assert_has(&unjudged("go_goroutines 7\n"), &["reconcile-stuck", "reconciles-failing", "workqueue metrics"]);
    let with_errors = format!("{queue}controller_runtime_reconcile_errors_total{{controller=\"a\"}} 0\n");
    assert!(!unjudged(&with_errors).contains("reconciles-failing"));
}

#[test]
fn a_create_that_finds_its_object_there_is_no_conflict_and_harmless_conflicts_are_no_finding() {
    let page = |method: &str, refused: u32| {
        format!(
            "workqueue_depth{{name=\"a\"}} 0\nrest_client_requests_total{{code=\"409\",method=\"{method}\"}} {refused}\n\
             rest_client_requests_total{{code=\"200\",method=\"PUT\"}} 100\n"
        )
    };
    assert_eq!(ids(&read(page("PUT", 100))), ["write-conflicts"]);
    for harmless in [page("POST", 100), page("PUT", 30)] {
        assert_eq!(ids(&read(harmless)), [""; 0]);
    }
}

#[test]
fn the_queues_of_prometheus_and_a_page_with_worker_gauges_alone_are_read() {
    let prometheus = read("prometheus_sd_kubernetes_workqueue_depth{queue_name=\"pod\"} 7\n");
    assert_eq!(json!([prometheus["controllers"][0]["name"], prometheus["controllers"][0]["depth"]]), json!(["pod", 7]));
    let gauges = read(
        "controller_runtime_active_workers{controller=\"a\"} 1\ncontroller_runtime_max_concurrent_reconciles{controller=\"a\"} 4\n",
    );
    assert_eq!(json!([gauges["controllers"][0]["workers"], gauges["controllers"][0]["depth"]]), json!([4, null]));
}

#[test]
fn goroutines_that_wait_for_a_lock_in_a_dump_are_not_always_in_a_deadlock() {
    let worker = |id, state: &str, calls: &[&str]| goroutine(id, state, &[&LOCK, calls, &["shop.processNextItem"]]);
    let at_one_line = |state| worker(1, state, &["shop.count"]) + &worker(2, state, &["shop.count"]);
    let undecided = read(at_one_line("sync.Mutex.Lock"));
    assert_eq!(ids(&undecided), [""; 0]);
    assert_has(&undecided["notes"].to_string(), &["2 workers waited for a lock at a.go:40"]);
    assert_eq!(ids(&read(at_one_line("sync.Mutex.Lock, 9 minutes"))), ["reconcile-stuck"]);
    let for_ever = goroutine(1, "select (no cases), 2 minutes", &[&["shop.wait", "shop.processNextItem"]]);
    assert_has(message(&read(for_ever)), &["for up to 2 minutes, with a wait that cannot end"]);

    let in_cache = |method: &str| format!("k8s.io/client-go/tools/cache.{method}");
    let [get, update, pop] =
        ["(*threadSafeMap).Get", "(*threadSafeMap).Update", "(*controller).processLoop"].map(in_cache);
    let indexing =
        goroutine(3, "runnable", &[&["shop.byOwner", &update, &in_cache("(*sharedIndexInformer).HandleDeltas"), &pop]]);
    let dump = read(
        worker(1, "sync.RWMutex.RLock", &[&get, "shop.a"])
            + &worker(2, "sync.RWMutex.RLock", &[&get, "shop.b"])
            + &indexing,
    );
    assert_eq!(ids(&dump), ["slow-index"]);
    assert_has(message(&dump), &["shop.byOwner", "2 goroutines"]);
}
