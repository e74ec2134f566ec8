//! A program that is not ours: kube-controller-manager, stripped and position-independent.

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn kube_controller_manager_holds_what_the_server_has() {
    let Some((program, etcd)) = tools::kubernetes("kube-controller-manager").zip(tools::kubernetes("etcd")) else {
        return;
    };
    let Some(server) = ApiServer::start(&etcd) else { return };
    let args = words("--kubeconfig=kubeconfig --secure-port=0 --leader-elect=false");
    let daemon = Daemon::spawn(&program, &args, server.folder.path());
    server.install("Gadget");
    server.apply([deployment("default/web")]);
    server.kubectl("scale deployment web --replicas=3");
    let source = &*Attach::process_under(daemon.pid()).connect().await.unwrap();
    let has_rolled_out = |seen: &Snapshot| {
        let has_all = seen.informers.len() > 40 && seen.informers.iter().all(|one| one.is_live());
        let is_idle = seen.controllers.iter().all(|one| one.depth == Some(0) && one.in_work == Some(0));
        Some(
            has_all
                && is_idle
                && seen.informer("pods")?.store.objects == 3
                && seen.informer("gadgets (metadata)")?.synced,
        )
    };
    let seen = when(source, "the pods", has_rolled_out).await;
    assert_eq!(seen.notes, [""; 0]);
    let pods = seen.informer("pods").unwrap();
    assert_eq!(pods.scope_in_words.as_deref(), Some("all namespaces"));
    assert!(pods.listeners.iter().any(|one| one.name.starts_with("replicaset.")), "{:?}", pods.listeners);
    let sets = seen.controllers.iter().find(|one| one.name == "replicaset").unwrap();
    assert!(sets.workers == Some(5) && sets.adds.total > Some(0), "{sets:?}");

    for kind in ["pods", "replicasets", "deployments", "clusterroles", "namespaces", "services", "flowschemas"] {
        let informer = seen.informers.iter().find(|one| one.scope.resource.plural == kind).unwrap();
        for mut theirs in served(&server, &format!("{kind} -A"))["items"].as_array().unwrap().clone() {
            let metadata = theirs["metadata"].as_object_mut().unwrap();
            // Its informers drop these.
            metadata.remove("managedFields");
            let parts = ["namespace", "name"].into_iter().filter_map(|part| metadata.get(part)?.as_str());
            let key = parts.collect::<Vec<_>>().join("/");
            let mut ours = cached(source, &informer.name, &key).await;
            ours["metadata"].as_object_mut().unwrap().remove("managedFields");
            assert_eq!(ours, theirs, "{kind} {key}");
        }
    }

    assert_eq!(source.snapshot().await.unwrap().findings, []);
    server.kill();
    let is_said = |seen: &Snapshot| {
        let is_named = seen.findings.iter().any(|one| one.id == "watch-failing" && one.resource == "pods");
        Some(is_named && !seen.informer("pods")?.is_live())
    };
    when(source, "that the watch is down", is_said).await;
    let blames_the_server = |seen: &Snapshot| {
        let (first, rest) = seen.findings.split_first()?;
        let follows = |one: &kinformer::inspect::Finding| one.caused_by.as_deref() == Some("watch-failing");
        Some(
            first.subject == "the API server" && rest.iter().filter(|one| follows(one)).count() == seen.informers.len(),
        )
    };
    when(source, "that all of it has one cause", blames_the_server).await;
}
