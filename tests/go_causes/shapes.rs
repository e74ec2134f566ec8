//! Programs that are built differently. What is there is read, and what cannot be read is named.

use super::zoo::Zoo;
use super::*;

fn field<'a>(list: &'a Value, name: &str) -> Vec<&'a Value> {
    list.as_array().unwrap().iter().map(|one| &one[name]).collect()
}

#[test]
fn a_reflector_with_no_informer_is_listed_with_its_store() {
    let Some(zoo) = Zoo::start("bare-reflector") else { return };
    let dump = zoo.dump_when("--after 0s", |_| true);
    assert_eq!([&dump["informers"][0]["resource"], &dump["informers"][0]["objects"]], [&json!("pods"), &json!(120)]);
    assert_has(&run(&mut zoo.command("dump --after 0s")).ok(), &["a reflector with no informer"]);
}

#[test]
fn a_store_and_a_watch_that_cannot_be_read_are_named() {
    let Some(zoo) = Zoo::start("fine-own-parts") else { return };
    let dump = zoo.dump_when("--after 1s", |dump| dump["process"]["reflectors"][0]["state"] == "watching");
    assert_eq!(dump["process"]["reflectors"][0]["store"], "main.tally");
    assert_has(&dump["unjudged"].to_string(), &["main.tally", "1 RetryWatcher"]);
}

#[test]
fn a_queue_whose_workers_are_all_busy_is_found_behind_another() {
    let Some(zoo) = Zoo::start("two-lanes") else { return };
    let dump = zoo.dump_when("--after 2s", |dump| !dump["controllers"][1].is_null());
    assert_eq!(field(&dump["controllers"], "name"), ["main.(*ferry).cross", "main.(*lanes).feed"]);
    assert_eq!(field(&dump["controllers"], "depth"), [500, 0]);
    assert_eq!(field(&dump["controllers"], "workers"), [2, 1]);
}

#[test]
fn a_handler_has_the_name_of_the_users_function_inside_any_wrapper() {
    let Some(zoo) = Zoo::start("fine-wrappers") else { return };
    let listeners = &zoo.dump_when("--after 0s", |_| true)["informers"][0]["listeners"];
    let text = |value: &&Value| value.as_str().unwrap().to_owned();
    let [names, positions] = ["name", "position"].map(|name| Vec::from_iter(field(listeners, name).iter().map(text)));
    assert_has(
        &names.join(" "),
        &["main.(*herder).herd", "main.fineWrappers.func1 (caches.go:", "main.noticeNewtAgain"],
    );
    assert_eq!(
        Vec::from_iter(positions.iter().map(|at| at.split(':').next().unwrap())),
        ["caches.go", "caches.go", "informers.go"]
    );
}

#[test]
fn of_very_many_listeners_the_total_is_given() {
    let Some(zoo) = Zoo::start("fine-many-handlers") else { return };
    let dump = zoo.dump_when("--after 0s", |_| true);
    assert_eq!([&dump["informers"][0]["go"]["listeners"], &dump["process"]["listeners"]], [2001, 2001]);
    assert_has(&dump["unjudged"].to_string(), &["Of the 2,001 listeners of pods"]);
}

#[test]
fn a_search_is_exact_while_every_object_keeps_changing() {
    let Some(zoo) = Zoo::start("fine-storm") else { return };
    for _ in 0..3 {
        let pods = &zoo.dump_when("--after 0s --where reed=reed-3", |_| true)["informers"][0];
        assert_eq!((pods["matches"].as_array().unwrap().len(), &pods["matchNote"]), (417, &Value::Null));
    }
}

#[test]
fn a_search_in_a_hidden_value_is_refused() {
    let Some(zoo) = Zoo::start("secret-shapes") else { return };
    let search = "dump --after 0s --where field:spec.manifests[0].stringData.password=CANARY-nested";
    let Ran { code, out, err } = run(&mut zoo.command(search));
    assert_has(&err, &["parcels", "Secret values are hidden"]);
    assert!(code == 1 && !out.contains("CANARY-slim"), "{out}");
}

#[test]
fn a_process_is_followed_through_exec_and_nothing_looks_live_after_its_exit() {
    let Some(zoo) = Zoo::start("fine-exec") else { return };
    let mut ui = Pty::spawn(&zoo.command("attach"), 120, 30);
    ui.sees(&["What matters", "7 objects"]).send("1");
    let signal = |signal| nix::sys::signal::kill(nix::unistd::Pid::from_raw(zoo.pid as i32), signal).unwrap();
    signal(nix::sys::signal::SIGUSR1);
    ui.sees(&["300 objects", "watching"]);
    signal(nix::sys::signal::SIGKILL);
    ui.sees(&["has exited", "disconnected"]).loses("watching");
}

#[test]
fn the_informers_of_a_cache_for_two_namespaces_are_named_by_those() {
    let Some(zoo) = Zoo::start("fine-namespaces") else { return };
    let dump = zoo.dump_when("--after 0s", |dump| !dump["informers"][1].is_null());
    assert_eq!(field(&dump["informers"], "resource"), ["configmaps in default", "configmaps in marsh"]);
}

#[test]
#[ignore = "another toolchain, so .ci/long runs it"]
fn go_1_20_with_client_go_0_24() {
    let Some(zoo) = tools::oldest_controller().map(|program| Zoo::run(&program, "")) else { return };
    let dump =
        dump_until(&["handler-stuck", "reconcile-stuck"], || run(&mut zoo.command("dump -o json --where reed=1")));
    let (process, pods, queue) = (&dump["process"], &dump["informers"][0], &dump["controllers"][0]);
    assert_has(&format!("{} {}", process["goVersion"], process["clientGoVersion"]), &["go1.20", "v0.24.17"]);
    assert_eq!((&pods["objects"], pods["matches"].as_array().unwrap().len()), (&json!(30), 10));
    assert_eq!(pods["indexes"][0]["buckets"], json!({"0": 10, "1": 10, "2": 10}));
    assert_eq!(field(&pods["listeners"], "name"), ["main.(*keeper).enqueue", "main.neverReturn"]);
    assert_eq!(field(&pods["listeners"], "backlog"), [0, 29]);
    assert_eq!([&queue["depth"], &queue["workers"]], [26, 1]);
    zoo.assert_agrees("live", &process["memory"]["liveHeapBytes"]);
    assert_has(
        &named(&dump["findings"], "id", "reconcile-stuck").to_string(),
        &["marsh/newt-3", "main.(*keeper).tend"],
    );
    assert_has(&queue["keys"].to_string(), &["marsh/late"]);
}

#[test]
fn the_dump_of_a_program_that_dies_has_its_last_state_and_its_report() {
    let Some(program) = tools::zoo() else { return };
    let dump = "dump -o json --after 10m --report report.md --profile profile --";
    // A slow machine may need longer than the program's life to find the fault.
    let (dump, folder) = until("a finding before the end", || {
        let folder = scratch();
        let zoo = words("-fault hung-call -life 8s");
        let ran = run(tui(&[]).args(words(dump)).arg(&program).args(zoo).current_dir(folder.path()));
        assert_has(&ran.err, &["the command has ended"]);
        assert_eq!(ran.code, 1);
        serde_json::from_str::<Value>(&ran.out).ok().filter(|dump| dump["findings"] != json!([])).zip(Some(folder))
    });
    assert_first(&dump, "reconcile-stuck", &["askWithNoDeadline"]);
    assert_eq!([&dump["informers"][0]["objects"], &dump["informers"][0]["live"]], [&json!(50), &json!(false)]);
    let report = std::fs::read_to_string(folder.path().join("report.md")).unwrap();
    assert_has(&report, &["reconcile-stuck", "the last state that was seen"]);
    assert!(folder.path().join("profile").exists());
}
