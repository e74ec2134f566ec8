//! A kube-runtime `Controller` on kinformer's informers. A ConfigMap with the label `roster=APP` is kept listing the
//! pods that have the label `app=APP`.
//!
//! ```sh
//! kubectl create configmap web && kubectl label configmap web roster=web
//! INSPECT=unix:roster.sock cargo run --example roster -- default
//! kinformer-tui attach roster.sock
//! ```

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use kinformer::inspect::Server;
use kinformer::{Connector, Factory, IndexError, Informer, Lister, Options};
use kube::ResourceExt;
use kube::api::{Api, Patch, PatchParams};
use kube::runtime::WatchStreamExt;
use kube::runtime::controller::{Action, Controller};
use kube::runtime::reflector::{self, ObjectRef};
use serde_json::json;

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Index(#[from] IndexError),
    #[error(transparent)]
    Kube(#[from] kube::Error),
}

struct Context {
    api: Api<ConfigMap>,
    pods: Lister<Pod>,
}

async fn reconcile(roster: Arc<ConfigMap>, context: Arc<Context>) -> Result<Action, Error> {
    // One lookup in an index, where a plain controller would ask the server or scan a store.
    let pods = context.pods.by_index("label:app", &roster.labels()["roster"])?;
    let mut names: Vec<&str> = pods.iter().map(|pod| pod.name()).collect();
    names.sort_unstable();
    let names = names.join(" ");

    if roster.data.as_ref().and_then(|data| data.get("pods")) != Some(&names) {
        let patch = Patch::Merge(json!({"data": {"pods": names}}));
        context.api.patch(&roster.name_any(), &PatchParams::default(), &patch).await?;
    }
    Ok(Action::await_change())
}

fn retry(_: Arc<ConfigMap>, _: &Error, _: Arc<Context>) -> Action {
    Action::requeue(Duration::from_secs(5))
}

/// It joins late, and shares the controller's watch.
async fn log(pods: Informer<Pod>) {
    let mut events = pods.stream("log");
    while let Some(event) = events.next().await {
        println!("{event:?}");
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // The library logs failed watches.
    tracing_subscriber::fmt().with_max_level(tracing::Level::WARN).init();
    let client = Connector::new().interactive(true).connect().await?.client;
    let namespace = std::env::args().nth(1).unwrap_or_else(|| client.default_namespace().to_owned());
    let factory = Factory::builder(client.clone()).options(Options::new().namespace(&namespace)).build();
    let _inspect = std::env::var("INSPECT").ok().map(|address| Server::new(&factory).serve(&address)).transpose()?;

    let rosters = factory.informer_with::<ConfigMap>(factory.options().labels(&"roster".parse()?));
    let pods = factory.informer::<Pod>();
    pods.add_index("label:app".parse()?)?;
    // A Controller waits only for its own store, and this one reads the pods too.
    factory.start();
    factory.wait_for_sync(Duration::from_secs(60)).await.all()?;
    tokio::spawn(log(pods.clone()));

    let (store, writer) = reflector::store();
    let known = store.clone();
    // A pod may have left one roster for another, so all are looked at.
    let all_rosters = move |_: Pod| Vec::from_iter(known.state().iter().map(|roster| ObjectRef::from_obj(&**roster)));
    let context = Context { api: Api::namespaced(client, &namespace), pods: pods.lister() };

    // These two lines were `Controller::new(api, config)` and `.watches(api, config, all_rosters)`.
    Controller::for_stream(rosters.watcher("roster").reflect(writer).applied_objects(), store)
        .watches_stream(pods.watcher("roster").touched_objects(), all_rosters)
        .shutdown_on_signal()
        .run(reconcile, retry, Arc::new(context))
        .for_each(async |outcome| match outcome {
            Ok((roster, _)) => println!("reconciled {}", roster.name),
            Err(error) => eprintln!("{error:?}"),
        })
        .await;
    Ok(())
}
