//! Filters and terms, and taking the answers away.

use base64::prelude::{BASE64_STANDARD, Engine};
use kinformer::inspect::{Command, List, Page, Query, Server, Source, Term};
use kinformer::sources::Attach;
use kinformer::{Options, ResourceType};
use serde_json::{Value, json};

use crate::support::apiserver::*;
use crate::support::pty::Pty;
use crate::support::*;

fn asking(informer: &str, terms: &str) -> Query {
    Query::new(informer, List::Where(Term::parse_all(terms).unwrap()), 10_000)
}

pub async fn finished(source: &dyn Source, query: &Query) -> Page {
    loop {
        let page = source.page(query.clone()).await.unwrap();
        if page.progress.is_none() {
            return page;
        }
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
}

fn numbers(page: &Page) -> Vec<usize> {
    page.rows.iter().map(|row| row.id.rsplit('-').next().unwrap().parse().unwrap()).collect()
}

fn pods_rig(count: usize) -> Rig {
    let rig = Rig::new(Options::new(), &[]);
    rig.factory.dynamic(ResourceType::new("v1", "Pod", "pods", true), Options::new());
    for at in 0..count {
        let labels = if at % 5 == 0 { json!({}) } else { json!({"app": format!("app{}", at % 2)}) };
        let containers = json!([{"name": "a", "image": format!("web:{}", at % 3)}, {"name": "b", "image": "proxy"}]);
        let pod = json!({"metadata": {"labels": labels}, "spec": {"nodeName": format!("node-{}", at % 7), "containers": containers},
            "status": {"phase": if at % 11 == 0 { "Pending" } else { "Running" }}});
        rig.server.put("pods", &format!("shop/pod-{at:04}"), pod).unwrap();
    }
    rig
}

#[tokio::test(flavor = "multi_thread")]
async fn terms_give_the_same_answer_by_index_and_by_scan() {
    let rig = pods_rig(300);
    rig.start().await;
    let query = asking("pods", "app!=app1 field:spec.containers[*].image=web:2 field:spec.nodeName=node-3");
    let expected: Vec<usize> =
        (0..300).filter(|at| (at % 5 == 0 || at % 2 == 0) && at % 3 == 2 && at % 7 == 3).collect();
    let mut means = Vec::new();
    for spec in ["owner", "app", "field:spec.nodeName", "field:spec.containers[*].image"] {
        rig.factory.informers()[1].add_index(spec.parse().unwrap()).unwrap();
        let page = finished(&rig.inspector, &query).await;
        assert_eq!(numbers(&page), expected);
        means.push(page.lookup.unwrap().to_string().split(',').next().unwrap().to_owned());
    }
    let scans = [
        "a scan of 300 objects",
        "the index label:app and a scan of 180 objects",
        "2 indexes and a scan of 25 objects",
    ];
    assert_eq!(means, [&scans[..], &["3 indexes"]].concat());
    let slip = finished(&rig.inspector, &asking("pods", "field:spec.node=node-3")).await;
    assert_has(&slip.note.unwrap(), &["No object that was scanned has field:spec.node."]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_filter_reads_every_column_and_follows_changes() {
    let rig = pods_rig(3000);
    rig.start().await;
    let found = async |filter: &str, in_columns: bool| {
        let mut query = Query::new("pods", List::Cache, 10_000);
        query.filter = filter.to_owned();
        query.in_columns = in_columns;
        numbers(&finished(&rig.inspector, &query).await)
    };
    let those = |holds: fn(&usize) -> bool| (0..3000).filter(holds).collect::<Vec<_>>();
    assert_eq!(found("node-3", true).await, those(|at| at % 7 == 3));
    assert_eq!(found("pending !node-3|node-4", true).await, those(|at| at % 11 == 0 && ![3, 4].contains(&(at % 7))));
    assert_eq!(found("shop/pod-001", true).await, those(|at| (10..20).contains(at)));
    assert_eq!(found("pd2999", true).await, [2999], "with no such text, close names");
    assert_eq!(found("node-3", false).await, [0; 0], "as it was released, a filter is of keys alone");
    rig.server.put("pods", "shop/pod-0001", json!({"status": {"phase": "Pending"}})).unwrap();
    eventually("the changed pod", async || found("pending", true).await.contains(&1)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_term_that_cannot_be_answered_is_refused() {
    let rig = pods_rig(3);
    let secrets = ResourceType::new("v1", "Secret", "secrets", true);
    rig.factory.dynamic(secrets, Options::new().transform(kinformer::Transform::hide_secret_values()));
    rig.factory.dynamic(ResourceType::new("v1", "Service", "services", true), Options::new().metadata_only(true));
    rig.server.put("secrets", "shop/s", json!({"data": {"key": "YQ=="}})).unwrap();
    let refusal = async |source: &dyn Source, informer, terms| {
        source.page(asking(informer, terms)).await.unwrap_err().to_string()
    };
    assert_has(&refusal(&rig.inspector, "pods", "app=app1").await, &["has not synced"]);
    rig.start().await;
    assert_has(&refusal(&rig.inspector, "services", "field:spec.type=NodePort").await, &["only the metadata"]);
    assert_has(&refusal(&rig.inspector, "secrets", "field:data.key=YQ==").await, &["withheld"]);
    let showing = rig.inspector.clone().showing_secrets();
    showing.command("secrets".to_owned(), Command::AddIndex("field:data.key".to_owned())).await.unwrap();
    assert_has(&refusal(&showing, "secrets", "field:data.key=YQ==").await, &["Secret values are hidden"]);

    let serving = Server::new(&rig.factory).serve("127.0.0.1:0").unwrap();
    let without_bodies = Attach::new(serving.address()).connect().await.unwrap();
    assert_has(&refusal(&*without_bodies, "pods", "field:spec.nodeName=node-1").await, &["withheld"]);
    assert_eq!(numbers(&finished(&*without_bodies, &asking("pods", "app=app1")).await), [1]);
    let mut by_node = Query::new("pods", List::Cache, 10);
    by_node.filter = "running".to_owned();
    by_node.in_columns = true;
    assert_eq!(finished(&*without_bodies, &by_node).await.total, 0, "a column that is withheld is not searched");
}

fn last_copy(ui: &Pty) -> String {
    let raw = String::from_utf8_lossy(&ui.raw.lock().unwrap()).into_owned();
    let encoded = raw.rsplit_once("\x1b]52;c;").unwrap().1.split('\x07').next().unwrap();
    String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap()
}

#[test]
fn from_a_question_to_a_ticket() {
    let Some(server) = ApiServer::shared() else { return };
    let on = |name: &str, node: &str| {
        let mut pod = pod(&format!("asked/{name}"), json!({"app": &name[..2]}));
        pod["spec"]["nodeName"] = node.into();
        pod
    };
    server.apply([namespace("asked"), on("db-1", "node-3"), on("db-2", "node-4"), on("ui-1", "node-3")]);
    let folder = scratch();
    let mut ui = Pty::spawn(server.tui("pods -n asked --report end.md").current_dir(folder.path()), 130, 36);
    ui.sees(&["live"]).send("2/node-3\r").sees(&["1 of 2", "ui-1"]).loses("db-2").send("c").sees(&["sent the row"]);
    assert!(last_copy(&ui).starts_with("db-1\t0/1\tPending\t0\tnode-3\t"), "{}", last_copy(&ui));

    ui.send(":where app=db field:spec.nodeName\r").sees(&["nodeName▸", "expected = or !=", "live"]);
    ui.send(":where app=db field:spec.nodeName!=node-3\r").sees(&[
        "1 of 3 where",
        "db-2",
        "answered by a scan of 3 objects",
    ]);
    ui.send("I").sees(&["answered by the index label:app and a scan of 2 objects"]);
    ui.send("y/image: e\rc").sees(&["lines to the terminal's clipboard"]);
    assert_eq!(serde_yaml::from_str::<Value>(&last_copy(&ui)).unwrap()["spec"]["nodeName"], "node-4");
    ui.send("i").sees(&["field:spec.containers[*].image 1 100%", "example.com/main:1 3"]);
    ui.send("ll:sort -node\r").sees(&["NODE▼", "▸db-2"]).send("hh/app\r").sees(&["/app", "db 2", "ui 1"]);

    std::fs::write(folder.path().join("old.md"), "mine").unwrap();
    let read = |name: &str| std::fs::read_to_string(folder.path().join(name)).unwrap();
    ui.send("2:report old.md\r").sees(&["Replace it?"]).send("n").sees(&["not saved"]);
    assert_eq!(read("old.md"), "mine");
    ui.send(":report old.md\r").sees(&["Replace it?"]).send("y").sees(&["wrote old.md"]).send("q");
    assert_eq!(ui.ends_cleanly(), 0);
    for name in ["old.md", "end.md"] {
        assert_has(
            &read(name),
            &["cluster, test · namespace asked", "Kubernetes v1.", "pods where app=db", "| db-2 | 0/1 |"],
        );
    }
    run(server.tui("dump pods --report end.md").current_dir(folder.path())).fails(2, &["end.md: it exists"]);
}

#[test]
fn a_report_holds_no_secret_value_and_obeys_no_text() {
    let Some(server) = ApiServer::shared() else { return };
    let secret = object("v1", "Secret", "ticket/key", json!({"stringData": {"password": "hunter2"}}));
    let message = "![x](http://h) <img src=x> | @all";
    let event = json!({"involvedObject": {"namespace": "ticket"}, "message": message, "type": "Normal"});
    server.apply([namespace("ticket"), secret, object("v1", "Event", "ticket/e", event)]);
    let folder = scratch();
    let mut ui = Pty::spawn(server.tui("secrets events -n ticket --show-secrets").current_dir(folder.path()), 130, 36);
    ui.sees(&["live"])
        .send(":where field:data.password=aHVudGVyMg==\r")
        .sees(&["1 of 1"])
        .send("y")
        .sees(&["password: aHVudGVyMg=="]);
    ui.send(":report a.md\r")
        .sees(&["wrote a.md"])
        .send("q:index field:data.password\r")
        .sees(&["Objects · aHVudGVyMg=="]);
    ui.send(":report b.md\r")
        .sees(&["wrote b.md"])
        .send(":where\r\t")
        .sees(&["<img"])
        .send(":report c.md\r")
        .sees(&["wrote c.md"]);
    let read = |name: &str| std::fs::read_to_string(folder.path().join(name)).unwrap();
    for report in ["a.md", "b.md"].map(read) {
        assert!(
            report.contains("could hold Secret values") && !report.contains("aHVu") && !report.contains("hunter"),
            "{report}"
        );
    }
    assert_has(&read("c.md"), &["`![x](http://h)` &lt;img src=x&gt; &#124; `@all`"]);
}

#[test]
fn a_report_has_each_finding_with_its_evidence() {
    let folder = scratch();
    run(tui(&["dump", "--demo", "--speed", "max", "--after", "7s", "--report", "r.md"]).current_dir(folder.path()))
        .ok();
    let report = std::fs::read_to_string(folder.path().join("r.md")).unwrap();
    let parts =
        ["### listener-falling-behind in pods · audit", "**Evidence:** audit (model) handles", "| audit (model) |"];
    assert_has(&report, &parts);
    assert_has(&report, &["| WRITER |", "Hot keys:", "## Controllers"]);
}

#[test]
fn tail_adds_the_changed_paths_and_the_writer() {
    let Some(server) = ApiServer::shared() else { return };
    server.apply([namespace("tailed")]);
    server.kubectl("create configmap flags -n tailed --from-literal a=1");
    let tails = ["-o json", "--metadata-only"].map(|flags| {
        let mut tail = Pty::spawn(&server.tui(&format!("tail cm -n tailed --changes {flags}")), 300, 10);
        tail.sees(&["tailed/flags"]);
        tail
    });
    server.kubectl(r#"patch configmap flags -n tailed --field-manager alice -p '{"data":{"a":"2"}}'"#);
    let [mut whole, mut metadata] = tails;
    whole.sees(&[r#""changed":["data.a"]"#, r#""manager":"alice""#]);
    metadata.sees(&["(outside metadata) by alice"]);
}
