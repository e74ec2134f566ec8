//! A whole controller: each Website owns a ConfigMap that holds its page.
//!
//! ```sh
//! kubectl apply -f examples/website.yaml
//! INSPECT=unix:website.sock cargo run --example website -- default
//! kinformer-tui attach website.sock
//! ```

use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use kinformer::controller::{Controller, Descriptor, Error, LeaderElection, Manager, Outcome};
use kinformer::inspect::Server;
use kinformer::{Connector, Factory, Key, Lister, Options, Predicate};
use kube::api::{Api, Patch, PatchParams, PostParams};
use kube::{CustomResource, Resource};
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize)]
#[kube(
    group = "example.com",
    version = "v1",
    kind = "Website",
    namespaced,
    status = "WebsiteStatus",
    schema = "disabled"
)]
pub struct WebsiteSpec {
    title: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WebsiteStatus {
    observed_generation: Option<i64>,
}

/// It reads from the caches, and writes with the client.
#[derive(Clone)]
struct Context {
    client: kube::Client,
    sites: Lister<Website>,
    pages: Lister<ConfigMap>,
}

async fn reconcile(Context { client, sites, pages }: Context, key: Key) -> Result<Outcome, Error> {
    // The garbage collector removes the page of a site that is gone.
    let Some(site) = sites.get(&key) else { return Ok(Outcome::Done) };
    let site = site.decode()?;
    let namespace = key.namespace().unwrap_or_default();
    println!("reconciling {key}");

    let data = Some([("index.txt".to_owned(), format!("Welcome to {}", site.spec.title))].into());
    let api = Api::<ConfigMap>::namespaced(client.clone(), namespace);
    match pages.get(&key) {
        Some(page) if page.owners().all(|owner| Some(owner.uid) != site.metadata.uid.as_deref()) => {
            return Err(format!("the ConfigMap {key} belongs to somebody else").into());
        }
        Some(page) if page.decode()?.data == data => {}
        Some(page) => {
            let page = ConfigMap { data, ..ConfigMap::clone(&*page.decode()?) };
            api.replace(key.name(), &PostParams::default(), &page).await?;
        }
        None => {
            let mut page = ConfigMap { data, ..ConfigMap::default() };
            page.metadata.name = Some(key.name().to_owned());
            page.metadata.owner_references = site.controller_owner_ref(&()).map(|owner| vec![owner]);
            api.create(&PostParams::default(), &page).await?;
        }
    }

    let status = Some(WebsiteStatus { observed_generation: site.metadata.generation });
    if site.status != status {
        let patch = Patch::Merge(json!({"status": status}));
        Api::<Website>::namespaced(client, namespace).patch_status(key.name(), &PatchParams::default(), &patch).await?;
    }
    Ok(Outcome::Done)
}

pub fn descriptor() -> Descriptor {
    Descriptor::new("website", |factory| {
        let sites = factory.informer::<Website>();
        let pages = factory.informer::<ConfigMap>();
        let context = Context { client: factory.client(), sites: sites.lister(), pages: pages.lister() };
        // Its own write to the status leaves the generation alone, and so does not wake it.
        let builder =
            Controller::of(&sites, Predicate::generation_changed()).owns(&pages, Predicate::version_changed());
        Ok(builder.workers(2).reconcile(move |key| reconcile(context.clone(), key)))
    })
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    let client = Connector::new().interactive(true).connect().await?.client;
    let namespace = std::env::args().nth(1).unwrap_or_else(|| client.default_namespace().to_owned());
    let factory = Factory::builder(client).options(Options::new().namespace(&namespace)).build();
    let _inspect = std::env::var("INSPECT").ok().map(|address| Server::new(&factory).serve(&address)).transpose()?;
    let election = LeaderElection::new(namespace, "website").duration(Duration::from_secs(8));
    Ok(Manager::new(&factory).register(descriptor()).leader_election(election).run().await?)
}
