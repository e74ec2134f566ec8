//! Each failure names its cause and the next step.

use super::*;

#[test]
fn what_is_not_running_is_refused_before_anything_is_added() {
    let Some(shop) = Shop::new("pod-failures", "privileged") else { return };
    let mut crashes = sleeper("manager");
    crashes["command"] = json!(["sh", "-c", "exit 7"]);
    shop.server.apply([
        shop.pod("homeless", json!({"nodeName": null})),
        shop.pod("crashing", json!({"containers": [sleeper("logs"), crashes]})),
        shop.pod("imageless", json!({"containers": [{"name": "manager", "image": "absent:1"}]})),
    ]);
    shop.dump("deploy/wbe --yes").fails(1, &["there is no deployment/wbe in the namespace pod-failures"]);
    shop.dump("pod/crashign --yes").fails(1, &["did you mean crashing?"]);
    shop.dump("sts/op --yes").fails(1, &["no statefulset/op", "name that with -n"]);
    shop.dump("deploy/web --yes").fails(1, &["scaled to 0 replicas"]);
    shop.dump("pod/homeless --yes").fails(1, &["has no node yet", "kubectl describe pod -n pod-failures homeless"]);
    let comes_to =
        |pod: &str, words: &str| until(words, || Some(shop.dump(pod).err).filter(|said| said.contains(words)));
    assert_has(
        &comes_to("pod/crashing", "is in a crash loop"),
        &["exit code 7", "kubectl logs -n pod-failures crashing -c manager"],
    );
    comes_to("pod/imageless", "its image cannot be pulled");
    assert_eq!(["homeless", "crashing", "imageless"].map(|pod| shop.added(pod).len()), [0; 3]);
}

#[test]
fn an_image_that_cannot_be_pulled_or_run_is_named_and_is_not_added_twice() {
    let Some(shop) = Shop::new("pod-images", "restricted") else { return };
    shop.start("op", json!({}));
    for _ in 0..2 {
        shop.dump("pod/op --yes --image absent:1").fails(1, &["cannot pull the image", "with --image"]);
    }
    assert_eq!(shop.added("op").len(), 1);
    shop.dump("pod/op --yes --image distroless:1").fails(1, &["Its image needs sh"]);
    shop.reads("pod/op --image with-shell:1");
}

#[test]
fn a_refusal_by_admission_is_quoted() {
    let Some(shop) = Shop::new("pod-admission", "privileged") else { return };
    shop.start("op", json!({"securityContext": null}));
    // The pod was admitted before, and Pod Security judges the whole of it at each addition.
    shop.enforce("restricted");
    let said = until("the new level", || Some(shop.dump("pod/op")).filter(|ran| ran.code == 1)).err;
    assert_has(&said, &["admission refuses the container", "violates PodSecurity", "runAsNonRoot", "Add --via node"]);
    assert_eq!(shop.added("op").len(), 0);
}

#[test]
fn a_viewer_is_told_the_missing_rules_and_the_readmes_rules_are_enough() {
    let Some(shop) = Shop::new("pod-viewer", "restricted") else { return };
    let mut manager = shop.manager();
    manager["ports"] = json!([{"name": "metrics", "containerPort": 9090}]);
    shop.deployment("op", 1);
    shop.start("op-1", json!({"containers": [manager]}));
    let exec = r#"{apiGroups: [""], resources: [pods/exec], verbs: [get, create]}"#;
    let patch = r#"{apiGroups: [""], resources: [pods/ephemeralcontainers], verbs: [patch]}"#;
    let get = r#"{apiGroups: ["apps"], resources: [deployments], verbs: [get]}"#;
    shop.dump("deploy/op --yes --as nobody")
        .fails(1, &[exec, patch, get, "kubectl port-forward -n pod-viewer deployment/op 8080"]);

    shop.kubectl("create role viewer --verb=get,list --resource=pods,deployments");
    shop.kubectl("create rolebinding viewer --role=viewer --user=viewer");
    let said =
        until("the role", || Some(shop.dump("deploy/op --yes --as viewer").err).filter(|said| !said.contains(get)));
    assert_has(
        &said,
        &[exec, patch, "verbs: [create, delete]", "port-forward -n pod-viewer pod/op-1 9090", "attach :9090"],
    );
    assert_eq!(shop.added("op-1").len(), 0);

    let page = include_str!("../../../docs/pods.md");
    let block = page.split("```yaml\n").skip(1).find(|block| block.contains("ephemeralcontainers")).unwrap();
    let mut role: Value = serde_yaml::from_str(block.split("```").next().unwrap()).unwrap();
    role["metadata"] = json!({"name": "readme", "namespace": shop.namespace});
    shop.server.apply([role]);
    shop.kubectl("create rolebinding readme --role=readme --user=author");
    until("the role", || (shop.dump("deploy/op --as author").code == 2).then_some(()));
    shop.reads("deploy/op --as author");
}

#[test]
fn flags_that_do_not_fit_are_refused_and_a_file_wins_over_a_workload() {
    let dump = |args: &str| run(tui(&["dump"]).args(words(args)));
    dump("--attach pod/a --pid 1").fails(2, &["either a pod or a process"]);
    dump("--attach pod/a --token-file x").fails(2, &["not for a pod"]);
    dump("--attach :1 --via node").fails(2, &["--via is for a controller in a pod"]);
    dump("--attach deploy/A_b").fails(2, &["cannot be the name of a Deployment"]);
    dump("--container a").fails(2, &["needs --attach deploy/NAME"]);
    dump("--attach pod/a").fails(1, &["there is no kubeconfig"]);
    let folder = scratch();
    std::fs::create_dir(folder.path().join("deploy")).unwrap();
    std::fs::write(folder.path().join("deploy/a"), "workqueue_depth{name=\"saved\"} 3\n").unwrap();
    assert_has(&run(tui(&["dump", "--attach", "deploy/a"]).current_dir(&folder)).ok(), &["saved"]);
}

#[test]
fn it_works_as_a_plugin_of_kubectl() {
    let Some(kubectl) = tools::kubernetes("kubectl") else { return };
    let folder = scratch();
    std::os::unix::fs::symlink(BINARY, folder.path().join("kubectl-kinformer")).unwrap();
    let plugin =
        |args: &str| run(isolated(&kubectl).env("PATH", folder.path()).arg("kinformer").args(words(args))).ok();
    assert_has(&plugin("--help"), &["Usage: kubectl kinformer", "kubectl kinformer attach deploy/my-operator"]);
    assert_has(&plugin("dump --demo -n shop"), &["simulated cluster"]);
}
