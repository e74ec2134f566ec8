//! Pods of each shape are read, with consent, and with as few containers as can be.

use super::*;

#[test]
fn the_kubebuilder_pod_is_read_after_a_yes_and_not_before() {
    let Some(shop) = Shop::new("pod-kubebuilder", "privileged") else { return };
    shop.deployment("op", 1);
    shop.start("op-1", json!({}));
    let said = unwrapped(&shop.dump("deploy/op").fails(2, &["Add --yes"]));
    let facts = [
        "busybox:1.37.0",
        "root, with only the capabilities SYS_PTRACE, DAC_OVERRIDE",
        "stays listed",
        "memory limit of 128 MiB",
    ];
    assert_has(&said, &facts);
    let mut ui = shop.attach("deploy/op");
    ui.sees(&["Add this container? [y/N]"]).send("\r").sees(&["not yes"]);
    assert_eq!((ui.ends_cleanly(), shop.added("op-1")), (1, vec![]));

    let mut ui = shop.attach("deployments.apps/op");
    ui.sees(&["[y/N]"]).send("y\r").sees(&["attached pod-kubebuilder/op-1", CONNECTED, STUCK]);
    ui.send("2").sees(&["map-11"]).send("y").sees(&["binaryData"]).send("q:index team\r").sees(&["computed the index"]);
    ui.send("5j").sees(&["waits on a mutex", "informers.go:"]).send("8").sees(&["handler-stuck"]);
    assert_eq!(shop.agents("op-1").len(), 1);
    assert_eq!(ui.send("q").ends_cleanly(), 0);
    until("the agent's end", || shop.agents("op-1").is_empty().then_some(()));

    assert_has(&shop.reads("pod/op-1"), &["Nothing is added now"]);
    assert_eq!(shop.added("op-1"), ["manager as 0:0"]);
    assert_eq!(shop.get("op-1")["status"]["containerStatuses"][0]["restartCount"], 0);
}

#[test]
fn under_restricted_it_has_indexes_questions_the_cluster_and_reports() {
    let Some(shop) = Shop::new("pod-restricted", "restricted") else { return };
    shop.start("op", json!({}));
    let folder = scratch();
    let report = folder.path().join("ticket.md");
    let flags = "-o json --cluster --index configmaps=team --index secrets=field:data.password";
    let dump = until("the finding", || {
        let _ = std::fs::remove_file(&report);
        let ran = run(shop.command(&format!("dump --attach pod/op --yes {flags}")).arg("--report").arg(&report));
        let dump: Value = serde_json::from_str(&ran.out).expect(&ran.err);
        dump["findings"].to_string().contains("handler-stuck").then_some(dump)
    });
    let maps = &dump["informers"][0];
    assert_eq!(json!([maps["objects"], maps["indexes"][2]["buckets"]["red"]]), json!([MAPS, 4]));
    assert!(!dump["unjudged"].to_string().contains("add --cluster"), "{}", dump["unjudged"]);
    let report = std::fs::read_to_string(report).unwrap();
    assert_has(&report, &["handler-stuck", "pod-restricted/op"]);
    assert!(SECRET.iter().all(|secret| !(dump.to_string() + &report).contains(secret)));
    assert_has(&shop.dump("pod/op --yes --where team=blue").out, &["map-01", "map-10"]);
    assert_eq!(shop.added("op"), ["manager as 65532:65532"]);
}

#[test]
fn a_user_that_only_the_image_knows_takes_one_more_container_and_then_no_more() {
    let Some(shop) = Shop::new("pod-odd-user", "restricted") else { return };
    let mut manager = shop.manager();
    manager["image"] = "odd-user:1".into();
    shop.start("op", json!({"containers": [manager]}));
    assert_has(&shop.reads("pod/op"), &["runs as user 1234 and group 4321"]);
    shop.reads("pod/op");
    assert_eq!(shop.added("op"), ["manager as 65532:65532", "manager as 1234:4321"]);
}

#[test]
fn a_root_pod_behind_an_init_is_read_under_baseline() {
    let Some(shop) = Shop::new("pod-root", "baseline") else { return };
    let init = json!({"name": "main", "image": "with-shell:1", "args": shop.manager()["args"],
        "command": ["sh", "-c", "/manager \"$@\" & wait", "init"]});
    shop.start("op", json!({"securityContext": null, "containers": [init]}));
    assert_has(&shop.reads("pod/op"), &["root, with the runtime's default capabilities"]);
    assert_eq!(shop.added("op"), ["main as 0:0"]);
}

#[test]
fn the_controller_is_found_beside_sidecars() {
    let Some(shop) = Shop::new("pod-sidecar", "privileged") else { return };
    let mut unmarked = shop.manager();
    unmarked["name"] = "second".into();
    shop.start("usual", json!({"containers": [sleeper("kube-rbac-proxy"), sleeper("logs"), shop.manager()]}));
    shop.start("apart", json!({"containers": [sleeper("first"), unmarked]}));
    shop.start("shared", json!({"containers": [sleeper("first"), unmarked], "shareProcessNamespace": true}));
    shop.reads("pod/usual");
    assert_has(&shop.reads("pod/apart"), &["In the container first, busybox is not a Go program"]);
    shop.reads("pod/shared");
    assert_has(&shop.reads("pod/apart --container second"), &["the container second", "Nothing is added"]);
    assert_eq!(shop.added("usual"), ["manager as 0:0"]);
    assert_eq!(shop.added("apart"), ["first as 0:0", "second as 0:0"]);
    assert_eq!(shop.added("shared"), ["first as 0:0"]);
    shop.dump("pod/shared --yes --container first").fails(1, &["is not a Go program", "--container picks another"]);
    shop.dump("pod/usual --container mangler")
        .fails(1, &["no container mangler; it has kube-rbac-proxy, logs, manager"]);
}

#[test]
fn a_pod_that_sees_the_whole_node_has_only_its_own_processes_read() {
    let Some(shop) = Shop::new("pod-host-pid", "privileged") else { return };
    shop.start("neighbour", json!({}));
    shop.server.apply([shop.pod("op", json!({"hostPID": true, "containers": [sleeper("manager")]}))]);
    shop.kubectl("wait --for=condition=Ready --timeout=180s pod/op");
    shop.dump("pod/op --yes").fails(1, &["in the container manager, busybox is not a Go program. Only"]);
}

#[test]
fn of_several_replicas_the_leader_is_taken() {
    let Some(shop) = Shop::new("pod-leader", "restricted") else { return };
    shop.deployment("op", 2);
    shop.start("op-a", json!({}));
    shop.start("op-b", json!({}));
    assert_has(&unwrapped(&shop.dump("deploy/op").err), &["has 2 pods, and no Lease shows a leader. Taking op-a"]);
    let spec = json!({"holderIdentity": "op-b_5c1e", "leaseDurationSeconds": 3600,
        "renewTime": format!("{:.6}", jiff::Timestamp::now())});
    shop.server.apply([object("coordination.k8s.io/v1", "Lease", "pod-leader/lock", json!({"spec": spec}))]);
    assert_has(&shop.reads("deploy/op"), &["Taking the leader, op-b, which holds the Lease lock"]);
    assert_eq!([shop.added("op-a").len(), shop.added("op-b").len()], [0, 1]);
}

#[test]
fn where_no_container_may_read_a_pod_on_the_node_does_and_is_always_deleted() {
    let Some(shop) = Shop::new("pod-via-node", "restricted") else { return };
    shop.start("op", json!({}));
    shop.tell("op", "/hide");
    shop.dump("pod/op --yes").fails(1, &["is not dumpable", "violates PodSecurity", "Add --via node"]);
    // The context's namespace admits it, and is this test's own.
    shop.server.apply([namespace("pod-via-node-tools")]);
    let mut config = shop.server.config(json!({}), json!({"token": ADMIN_TOKEN}));
    config["contexts"][0]["context"]["namespace"] = "pod-via-node-tools".into();
    std::fs::write(shop.server.path("tools"), config.to_string()).unwrap();
    let target = format!("pod/op --via node --kubeconfig {}", shop.server.path("tools").display());
    let pods = || shop.server.kubectl("get pods -n pod-via-node-tools -o name").lines().count();

    assert_has(
        &unwrapped(&shop.dump(&target).fails(2, &["--yes"])),
        &["in the namespace pod-via-node-tools", "hostPID"],
    );
    shop.reads(&target);
    assert_eq!(pods(), 0);
    shop.dump(&format!("{target} --yes --image absent:1")).fails(1, &["cannot pull the image"]);
    assert_eq!(pods(), 0);
    let mut ui = shop.attach(&target);
    ui.sees(&["Create this pod? [y/N]"]).send("y\r").sees(&[STUCK]);
    assert_eq!(pods(), 1);
    ui.signal(nix::sys::signal::SIGKILL);
    until("the pod's deletion", || (pods() == 0).then_some(()));
    assert_eq!(shop.added("op").len(), 1);
}

#[test]
fn a_program_with_file_capabilities_takes_the_right_to_trace() {
    let Some(shop) = Shop::new("pod-capable", "restricted") else { return };
    let mut manager = shop.manager();
    let context = json!({"runAsUser": 101, "runAsGroup": 82, "capabilities": {"add": ["NET_BIND_SERVICE"]}});
    json_patch::merge(&mut manager, &json!({"image": "capable:1", "securityContext": context}));
    shop.start("op", json!({"containers": [manager]}));
    shop.dump("pod/op --yes").fails(1, &["as file capabilities give", "Add --via node"]);
    shop.enforce("privileged");
    until("the new level", || shop.dump("pod/op --yes").out.contains(STUCK).then_some(()));
    assert_eq!(shop.added("op"), ["manager as 101:82", "manager as 0:0"]);
}

#[test]
fn a_static_pod_is_read_from_its_node() {
    let Some(shop) = Shop::new("pod-static", "privileged") else { return };
    let manifest = shop.server.path("static/op.json");
    std::fs::write(&manifest, shop.pod("op", json!({"nodeName": null})).to_string()).unwrap();
    shop.wait_for_the_judge("op-node");

    shop.dump("pod/op-node --yes").fails(1, &["is a static pod", "Add --via node"]);
    shop.reads("pod/op-node --via node");
    std::fs::remove_file(manifest).unwrap();
}

#[test]
fn the_server_is_asked_whether_the_pods_account_may_list_a_failing_type() {
    let Some(shop) = Shop::new("pod-account", "restricted") else { return };
    let mut manager = shop.manager();
    manager["env"] = json!([{"name": "TRIAL", "value": "mute"}]);
    shop.server.apply([shop.pod("op", json!({"containers": [manager]}))]);
    shop.tell("op", "/");
    let why = || {
        let ran = run(&mut shop.command("dump -o json --after 6s --attach pod/op --yes"));
        let first = serde_json::from_str::<Value>(&ran.out).expect(&ran.err)["findings"][0].take();
        (first["id"] == "watch-failing").then(|| first["message"].to_string())
    };
    // The account may not list ConfigMaps either, so the program, which does, must be somebody else.
    assert!(!until("the finding", why).contains("service account"));
    shop.kubectl("create role maps --verb=list,watch --resource=configmaps");
    shop.kubectl("create rolebinding maps --role=maps --serviceaccount=pod-account:default");
    let words = "the pod's service account, pod-account/default, may not list services in the namespace pod-account";
    until("the refusal", || why().filter(|message| message.contains(words)));
}
