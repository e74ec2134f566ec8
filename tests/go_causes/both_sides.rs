//! `--cluster`: the process and the cluster in one session.

use super::*;
use crate::support::proxy::{Protocol, Proxy};

#[test]
fn a_slow_loop_shows_from_each_side_and_in_a_replay() {
    let Some(server) = ApiServer::shared() else { return };
    let args = "-fault loop -pause 500ms -namespace slow-loop";
    let Some(Operator { pid, _daemon, _folder }) = Operator::start(&server.kubeconfig(), args) else { return };
    let recording = server.path("slow-loop.rec");
    let (both, inside, (outside, replayed)) = std::thread::scope(|scope| {
        let both = scope.spawn(|| {
            dump_until(&["write-loop", "keys-starved"], || server.run(&format!("dump -o json --pid {pid} --cluster")))
        });
        // A kubeconfig that cannot be read is no obstacle, since it is not read.
        let inside = scope.spawn(|| {
            dump_until(&["keys-starved"], || {
                run(tui(&["dump", "-o", "json", "--pid", &pid.to_string()]).env("KUBECONFIG", "/"))
            })
        });
        // A slow server can stretch a round to the rule's limit, and a replay is not judged at the very same moments.
        let outside: (Value, Value) = until("the loop in a dump and in its replay", || {
            let _ = std::fs::remove_file(&recording);
            let dump = |args: &str| server.run(&format!("dump -o json {args} {}", recording.display())).json();
            let dumps = [dump("shops -n slow-loop --after 10s --record"), dump("--replay")];
            dumps.iter().all(|dump| ids(&dump["findings"]).contains(&"write-loop")).then(|| dumps.into())
        });
        (both.join().unwrap(), inside.join().unwrap(), outside)
    });

    for dump in [&both, &outside, &replayed] {
        assert_first(dump, "write-loop", &["shop-operator", "status.lastChecked", "slow-loop/shop-"]);
    }
    assert_eq!(named(&both["findings"], "id", "keys-starved")["causedBy"], "write-loop");
    let shops = named(&both["informers"], "resource", "shops");
    assert_eq!([&shops["managers"][0]["manager"], &shops["listeners"][0]["name"]], ["shop-operator", "shop"]);
    assert_eq!([&both["informers"][3], &both["notes"]], [&Value::Null, &json!([])]);

    assert_first(&inside, "keys-starved", &["priority -100", "--cluster"]);
    assert_eq!(inside["findings"][0]["resource"], "shops");
    assert!(inside["controllers"][0]["oldestMs"].as_u64() > Some(5000), "{}", inside["controllers"]);
    assert_has(&inside["unjudged"].to_string(), &["--cluster"]);

    let mut ui = Pty::spawn(&server.tui(&format!("attach --pid {pid} --cluster shops,events -n slow-loop")), 120, 30);
    ui.sees(&["with cluster test"]).send("1").sees(&["events (cluster)"]).send("8").sees(&[
        "write-loop",
        "╰ keys-starved",
        "Not covered",
    ]);
    ui.send("\r").sees(&["history", "by shop-operator", "+ lastChecked:"]);
    ui.send("q").sees(&["Hot keys", "status.lastChecked"]);
}

#[test]
fn a_cache_behind_a_frozen_proxy_is_named_and_compared() {
    let Some(server) = ApiServer::shared() else { return };
    let proxy = Proxy::start("127.0.0.1", Protocol::Plain, server.port).unwrap();
    let address = json!({"server": format!("https://127.0.0.1:{}", proxy.port)});
    std::fs::write(server.path("frozen"), server.config(address, json!({"token": ADMIN_TOKEN})).to_string()).unwrap();
    let Some(operator) = Operator::start(&server.path("frozen"), "-fault failing -namespace frozen") else { return };
    until("its ConfigMaps", || {
        (server.kubectl("get configmaps -n frozen").matches("shop-").count() == 20).then_some(())
    });
    proxy.freeze();
    server.kubectl("label configmap shop-07 -n frozen changed=yes");
    let dump = dump_until(&["cache-behind-server"], || {
        server.run(&format!("dump -o json --pid {} --cluster configmaps", operator.pid))
    });
    let finding = named(&dump["findings"], "id", "cache-behind-server");
    assert_has(finding["message"].as_str().unwrap(), &["configmaps", "frozen/shop-07"]);

    let mut ui = Pty::spawn(&server.tui(&format!("attach --pid {} --cluster", operator.pid)), 120, 30);
    ui.sees(&["configmaps"]).send(":verify\r").sees(&[
        "DIFFERS",
        "frozen/shop-07",
        "Only the versions of 1 object were compared",
    ]);
}

#[test]
fn a_type_that_we_may_not_watch_gets_a_note() {
    let Some(server) = ApiServer::shared() else { return };
    let Some(operator) = Operator::start(&server.kubeconfig(), "-namespace forbidden") else { return };
    let dump = server.run(&format!("dump -o json --pid {} --cluster --as nobody --after 3s", operator.pid)).json();
    assert_has(&dump["notes"].to_string(), &["shops", "not being watched", "forbidden", "too briefly"]);
    assert_eq!(named(&dump["informers"], "resource", "shops")["updates"], Value::Null);
}

#[test]
fn what_a_narrower_watch_leaves_out_is_named() {
    let Some(server) = ApiServer::shared() else { return };
    let Some(operator) = Operator::start(&server.kubeconfig(), "-namespace narrow") else { return };
    let dump = |more: &str| server.run(&format!("dump --pid {} --after 3s --cluster {more}", operator.pid)).out;
    let text = dump("shops -n narrow");
    assert_has(&text, &["not judged: ", "write-loop", "--cluster sees no changes in configmaps"]);
    assert!(!text.contains("a sample of 0%"), "{text}");
    assert_has(&dump("-n default"), &["--cluster sees no changes outside the namespace default"]);
}

#[test]
fn the_flags_of_a_cluster_need_the_flag_for_one() {
    for args in ["dump --pid 1 pods", "dump --pid 1 -n shop", "dump --attach :1 --context test"] {
        run(tui(&[]).args(words(args))).fails(2, &["--cluster"]);
    }
    run(&mut tui(&["dump", "--cluster"])).fails(2, &["--cluster needs", "--pid"]);
}
