//! A whole operator. Each Website has a ConfigMap with its page, which is written with server-side apply. A finalizer
//! takes the page down when the Website is deleted, and Events say what has happened.
//!
//! ```sh
//! kubectl apply -f examples/website.yaml
//! INSPECT=unix:website.sock PROBES=127.0.0.1:8081 cargo run --example website -- default
//! kinformer-tui attach website.sock
//! ```

use std::time::Duration;

use futures::TryFutureExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kinformer::controller::{Controller, Descriptor, Error, LeaderElection, Manager, Outcome};
use kinformer::inspect::Server;
use kinformer::{Connector, Factory, Key, Lister, Options, Predicate};
use kube::api::{Api, DeleteParams, Patch, PatchParams};
use kube::runtime::controller::Action;
use kube::runtime::events::{Event, EventType, Recorder};
use kube::runtime::finalizer;
use kube::{CustomResource, Resource, ResourceExt};
use serde::{Deserialize, Serialize};
use serde_json::json;

const MANAGER: &str = "website";
const FINALIZER: &str = "example.com/take-down";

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
    events: Recorder,
}

#[derive(Debug, thiserror::Error)]
enum SiteError {
    #[error("the ConfigMap {0} belongs to somebody else")]
    Taken(Key),
    #[error(transparent)]
    Kube(#[from] kube::Error),
}

async fn reconcile(context: Context, key: Key) -> Result<Outcome, Error> {
    let Some(site) = context.sites.get(&key) else { return Ok(Outcome::Done) };
    println!("reconciling {key}");
    let sites = Api::namespaced(context.client.clone(), key.namespace().unwrap_or_default());
    // kube's helper adds the finalizer before the first `Apply`, and removes it after `Cleanup`.
    let step = async |event| match event {
        finalizer::Event::Apply(site) => context.publish(&key, &site, &sites).await,
        finalizer::Event::Cleanup(site) => context.take_down(&key, &site).await,
    };
    finalizer(&sites, FINALIZER, site.decode()?, |event| step(event).map_ok(|()| Action::await_change())).await?;
    Ok(Outcome::Done)
}

impl Context {
    async fn publish(&self, key: &Key, site: &Website, sites: &Api<Website>) -> Result<(), SiteError> {
        if self.is_taken(key, site) {
            return Err(SiteError::Taken(key.clone()));
        }
        // An apply that changes nothing is no write, so it does not trigger another reconcile.
        let params = PatchParams::apply(MANAGER).force();
        let page = json!({"apiVersion": "v1", "kind": "ConfigMap",
            "metadata": {"name": key.name(), "ownerReferences": [site.controller_owner_ref(&())]},
            "data": {"index.txt": format!("Welcome to {}", site.spec.title)}});
        self.pages_of(site).patch(key.name(), &params, &Patch::Apply(page)).await?;

        let status = Some(WebsiteStatus { observed_generation: site.metadata.generation });
        if site.status != status {
            self.tell(site, "Published").await?;
            let patch = json!({"apiVersion": "example.com/v1", "kind": "Website", "metadata": {"name": key.name()}, "status": status});
            sites.patch_status(key.name(), &params, &Patch::Apply(patch)).await?;
        }
        Ok(())
    }

    /// It may run more than once. Whatever else a site has, such as a DNS record, would be removed here.
    async fn take_down(&self, key: &Key, site: &Website) -> Result<(), SiteError> {
        if self.is_taken(key, site) {
            return Ok(());
        }
        match self.pages_of(site).delete(key.name(), &DeleteParams::default()).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
            Err(error) => Err(error.into()),
            Ok(_) => self.tell(site, "TakenDown").await,
        }
    }

    fn is_taken(&self, key: &Key, site: &Website) -> bool {
        self.pages
            .get(key)
            .is_some_and(|page| page.owners().all(|owner| Some(owner.uid) != site.metadata.uid.as_deref()))
    }

    fn pages_of(&self, site: &Website) -> Api<ConfigMap> {
        Api::namespaced(self.client.clone(), &site.namespace().unwrap_or_default())
    }

    /// `kubectl describe` shows the Event.
    async fn tell(&self, site: &Website, reason: &str) -> Result<(), SiteError> {
        let (reason, action, note) = (reason.to_owned(), "Reconcile".to_owned(), Some(site.spec.title.clone()));
        let event = Event { type_: EventType::Normal, reason, note, action, secondary: None };
        Ok(self.events.publish(&event, &site.object_ref(&())).await?)
    }
}

pub fn descriptor() -> Descriptor {
    Descriptor::new("website", |factory| {
        let sites = factory.informer::<Website>();
        let pages = factory.informer::<ConfigMap>();
        let events = Recorder::new(factory.client(), MANAGER.into());
        let context = Context { client: factory.client(), sites: sites.lister(), pages: pages.lister(), events };
        // Adding the finalizer does not change the generation, and has to trigger the reconcile that follows it.
        Ok(Controller::of(&sites, Predicate::version_changed())
            .owns(&pages, Predicate::version_changed())
            .workers(2)
            .timeout(Duration::from_secs(30))
            .backoff(Duration::from_millis(5), Duration::from_secs(60))
            .reconcile(move |key| reconcile(context.clone(), key)))
    })
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    // The library logs failed reconciles and watches.
    tracing_subscriber::fmt().with_max_level(tracing::Level::WARN).init();
    let client = Connector::new().interactive(true).connect().await?.client;
    let namespace = std::env::args().nth(1).unwrap_or_else(|| client.default_namespace().to_owned());
    let factory = Factory::builder(client).options(Options::new().namespace(&namespace)).build();
    let _inspect = std::env::var("INSPECT").ok().map(|address| Server::new(&factory).serve(&address)).transpose()?;
    let election = LeaderElection::new(namespace, "website").duration(Duration::from_secs(8));
    let manager = Manager::new(&factory).register(descriptor()).leader_election(election);
    Ok(std::env::var("PROBES").into_iter().fold(manager, Manager::health_probes).run().await?)
}
