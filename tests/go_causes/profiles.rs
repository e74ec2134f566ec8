//! What a real program's metrics, profiles and log tell without its memory.

use super::*;

#[test]
fn a_busy_closure_is_one_handler_in_profiles_of_either_form_and_in_the_log() {
    const CLOSURE: &str = "main.runLoggingClosure.func1";
    let Some(program) = tools::go_target() else { return };
    let folder = scratch();
    let [metrics, pprof] = [(); 2].map(|()| format!("127.0.0.1:{}", free_port()));
    let _running = Daemon::spawn(&program, &words(&format!("- {metrics} {pprof}")), folder.path());
    until("the program", || std::net::TcpStream::connect(&metrics).ok());
    std::fs::write(folder.path().join("token"), "sesame").unwrap();
    let dump = |args: &str| run(tui(&["dump", "-o", "json", "--attach"]).args(words(args)).current_dir(folder.path()));

    // The program ends if its plain port is sent the token.
    for place in [pprof.replace("127.0.0.1", ""), format!("http://{pprof}")] {
        let args =
            format!("https://{metrics} --insecure-skip-tls-verify --token-file token --pprof {place} --after 6s");
        let live = dump_until(&["handler-always-busy"], || dump(&args));
        let process = &live["process"];
        assert_eq!([&process["noMetrics"], &process["noProfile"], &process["handlers"][1]], [&Value::Null; 3]);
        assert_eq!(
            (ids(&live["findings"]), &live["findings"][0]["subject"]),
            (vec!["handler-always-busy"], &json!(CLOSURE))
        );
    }

    for form in [0, 1] {
        std::fs::write(folder.path().join("saved"), fetch(&pprof, &format!("/debug/pprof/goroutine?debug={form}")))
            .unwrap();
        let process = &dump("saved").json()["process"];
        assert_eq!([&process["listeners"], &process["handlers"][0]["function"]], [&json!(1), &json!(CLOSURE)]);
    }

    let logged = dump_until(&["listener-falling-behind"], || dump("go-target.log"));
    assert_first(&logged, "listener-falling-behind", &["slow calls", "runLoggingClosure"]);
    assert!(logged["process"]["handlers"][0]["backlog"].as_u64() > Some(1024), "{}", logged["process"]);
}

#[test]
fn a_slow_step_is_placed_by_profiles_too() {
    let Some(server) = ApiServer::shared() else { return };
    let [metrics, pprof] = [(); 2].map(|()| format!("127.0.0.1:{}", free_port()));
    let args = format!("-fault slow -namespace profiled -metrics {metrics} -pprof {pprof}");
    let Some(_operator) = Operator::start(&server.kubeconfig(), &args) else { return };
    let dump =
        dump_until(&["workers-saturated"], || server.run(&format!("dump -o json --attach {metrics} --pprof {pprof}")));
    assert_first(&dump, "workers-saturated", &["main.askTheWarehouse (faults.go:", "a sleep"]);
}
