//! Every cell and every name of a type, with kubectl as the judge.

use std::collections::BTreeMap;

use kinformer::inspect::{Cell, Inspector, List, Page, Query, Source, words};
use kinformer::{Discovery, Factory, Options};
use serde_json::{Value, json};

use crate::support::apiserver::*;
use crate::support::pty::Pty;
use crate::support::*;

const BUILT_IN: &str = "pods services configmaps secrets nodes namespaces pvc pv events deployments statefulsets \
    replicasets daemonsets jobs cronjobs ingresses leases";

/// The cells of a table, by the object's name and the column's title.
type Cells = BTreeMap<(String, String), String>;

fn own_server() -> Option<ApiServer> {
    ApiServer::start(&tools::etcd("3.4")?)
}

/// Each moment in the objects is written as `~SECONDS` ago.
fn load(server: &ApiServer, yaml: &str) -> Vec<Value> {
    let now = jiff::Timestamp::from_second(jiff::Timestamp::now().as_second()).unwrap();
    let moment = |found: &regex::Captures<'_>| {
        format!("\"{}\"", now - jiff::SignedDuration::from_secs(found[1].parse().unwrap()))
    };
    let yaml = regex::Regex::new(r"~(-?\d+)").unwrap().replace_all(yaml, moment);
    let objects: Vec<Value> = serde_saphyr::from_str(&yaml).unwrap();
    server.send("create", objects.clone());
    objects
}

/// kubectl's columns begin where their titles do.
fn by_kubectl(server: &ApiServer, name: &str) -> (Vec<String>, Cells) {
    let table = server.kubectl(&format!("get {name} -o wide"));
    let (header, rows) = table.split_once('\n').unwrap();
    let titles: Vec<_> = regex::Regex::new(r"\S+( \S+)*").unwrap().find_iter(header).collect();
    let mut cells = Cells::new();
    for row in rows.lines() {
        let cell = |at: usize| {
            let width = titles.get(at + 1).map_or(usize::MAX, |next| next.start() - titles[at].start());
            row.chars().skip(titles[at].start()).take(width).collect::<String>().trim().to_owned()
        };
        let name = cell(titles.iter().position(|title| title.as_str() == "NAME").unwrap());
        for (at, title) in titles.iter().enumerate() {
            cells.insert((name.clone(), title.as_str().to_owned()), cell(at));
        }
    }
    (titles.iter().map(|title| title.as_str().to_owned()).collect(), cells)
}

async fn by_us(client: kube::Client, name: &str) -> Page {
    let resource = Discovery::fetch(client.clone()).await.unwrap().resolve(name).await.unwrap().remove(0);
    let factory = Factory::new(client);
    let informer = factory.dynamic(resource, Options::new().namespace("default"));
    factory.start();
    factory.wait_for_sync(PATIENCE).await.all().unwrap();
    Inspector::new(&factory).page(Query::new(informer.name(), List::Cache, 100)).await.unwrap()
}

fn shown(cell: &Cell) -> String {
    match cell {
        Cell::Text(text) | Cell::Status(text, _) => text.clone(),
        Cell::Count(count) => words::count(*count),
        Cell::Age(age) => words::age(*age),
        other => format!("{other:?}"),
    }
}

/// Compares the columns of the type, and returns their titles beside kubectl's. An age may tick between two looks.
async fn compare(server: &ApiServer, name: &str) -> (Vec<String>, Vec<String>) {
    let (titles, before) = by_kubectl(server, name);
    let mut page = by_us(server.client().await, name).await;
    let (_, after) = by_kubectl(server, name);
    // The last two are ours.
    page.columns.truncate(page.columns.len() - 2);
    assert_eq!(page.rows.len(), before.keys().filter(|(_, title)| title == "NAME").count(), "{name}");
    let mut wrong = Vec::new();
    for row in &page.rows {
        for (title, cell) in page.columns.iter().zip(&row.cells) {
            let place = (row.id.trim_start_matches("default/").to_owned(), title.clone());
            // The objects are seconds old, and the later of two columns with one title is compared.
            let is_left_out = (title == "AGE" && name != "gadgets") || (title == "NAME" && shown(cell) == place.0);
            if !is_left_out && before[&place] != shown(cell) && after[&place] != shown(cell) {
                wrong.push(format!("{place:?}: {:?}, and kubectl has {:?}", shown(cell), before[&place]));
            }
        }
    }
    assert!(wrong.is_empty(), "{name}: {wrong:#?}");
    (page.columns, titles)
}

#[tokio::test(flavor = "multi_thread")]
async fn built_in_types_have_kubectls_cells() {
    let Some(server) = own_server() else { return };
    let objects = load(&server, &[include_str!("pods.yaml"), include_str!("others.yaml")].concat());
    for object in objects.iter().filter(|object| object["status"].is_object()) {
        let kind = object["kind"].as_str().unwrap();
        let name = object["metadata"]["name"].as_str().unwrap();
        let patch = json!({"status": object["status"]});
        server.kubectl(&format!("patch {kind} {name} --subresource=status --type=merge -p '{patch}'"));
    }
    server.kubectl("delete pods,jobs,pvc,pv,namespaces -l doomed --wait=false");
    for name in BUILT_IN.split_whitespace() {
        let (ours, _) = compare(&server, name).await;
        assert!(ours.len() > 2, "{name} has no columns");
    }
}

fn definition(plural: &str, group: &str, names: Value, columns: &[Value]) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version =
        json!({"name": "v1", "served": true, "storage": true, "schema": schema, "additionalPrinterColumns": columns});
    let mut spec = json!({"group": group, "scope": "Namespaced", "names": names, "versions": [version]});
    spec["names"]["plural"] = plural.into();
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("{plural}.{group}"), json!({"spec": spec}))
}

fn install(server: &ApiServer, definitions: impl IntoIterator<Item = Value>) {
    server.send("create", definitions);
    let is_served = |definition: &Value| definition["status"].to_string().contains("InitialNamesAccepted");
    until("the types", || {
        let all = run(&mut server.kubectl_command("get crd -o json")).json();
        all["items"].as_array().unwrap().iter().all(is_served).then_some(())
    });
}

#[tokio::test(flavor = "multi_thread")]
async fn custom_resources_have_kubectls_columns_and_cells() {
    let Some(server) = own_server() else { return };
    let column = |(at, line): (usize, &str)| {
        let (kind, path) = line.split_once(' ').unwrap();
        let (kind, name) =
            kind.split_once('=').map_or((kind, format!("C{at}")), |(kind, name)| (kind, name.to_owned()));
        json!({"name": name, "type": kind, "jsonPath": path})
    };
    let columns: Vec<Value> = include_str!("paths.txt").lines().enumerate().map(column).collect();
    let broken = [json!({"name": "Broken", "type": "string", "jsonPath": ".spec[oops"})];
    install(
        &server,
        [
            definition("gadgets", "example.com", json!({"kind": "Gadget"}), &columns),
            definition("brokens", "example.com", json!({"kind": "Broken"}), &broken),
        ],
    );
    load(&server, include_str!("gadgets.yaml"));
    let (ours, theirs) = compare(&server, "gadgets").await;
    assert_eq!(ours, theirs);

    let mut ui = Pty::spawn(&server.tui("brokens"), 120, 24);
    ui.sees(&["live"]).send("2").sees(&[
        "BROKEN AGE",
        "b ?",
        "BROKEN is ?: a bracket that is never closed in .spec[oops",
    ]);
    server.kubectl("create role read --verb=list,watch --resource=gadgets");
    server.kubectl("create rolebinding read --role=read --user=reader");
    let mut ui = Pty::spawn(&server.tui("gadgets --as reader"), 120, 24);
    ui.sees(&["live"]).send("2").sees(&["full ?", "the type's definition was not read (forbidden"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_name_means_the_type_that_it_means_to_kubectl_and_300_types_keep_their_columns() {
    let Some(server) = own_server() else { return };
    let colour = [json!({"name": "Colour", "type": "string", "jsonPath": ".spec.colour"})];
    let types = [
        ("things", "a.example.com", json!({"kind": "Thing", "shortNames": ["doodads", "doodad", "po", "both"]})),
        ("doodads", "b.example.com", json!({"kind": "Doodad", "shortNames": ["both", "deploy"]})),
        ("services", "b.example.com", json!({"kind": "Service"})),
        ("things", "c.example.com", json!({"kind": "Thing", "singular": "item"})),
    ];
    let many = (0..300).map(|n| {
        definition(
            &format!("k{n}s"),
            "many.example.com",
            json!({"kind": format!("K{n}"), "categories": ["many"]}),
            &colour,
        )
    });
    install(&server, types.map(|(plural, group, names)| definition(plural, group, names, &[])).into_iter().chain(many));
    until("discovery", || (server.kubectl("api-resources").matches(".example.com").count() == 304).then_some(()));
    let discovery = Discovery::fetch(server.client().await).await.unwrap();
    let names = "doodads doodad Doodad things thing item po both deploy services svc service services.b things.c \
        things.c.example.com things.v1.c.example.com Thing.c.example.com doodads.a.example.com doodads.a both.b";
    for name in names.split_whitespace() {
        let asked = run(&mut server.kubectl_command(&format!("get {name} -v 6"))).err;
        let ours = discovery.resolve(name).await.unwrap().remove(0);
        assert_has(&asked, &[&format!("/{}/namespaces/default/{}?", ours.api_version(), ours.plural)]);
    }
    let many = discovery.resolve("many").await.unwrap();
    assert_eq!(many.iter().filter(|resource| resource.columns.len() == 1).count(), 300);
}
