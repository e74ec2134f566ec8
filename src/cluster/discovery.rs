//! From the names that people type to the types that a server has.

use std::sync::Arc;
use std::time::Duration;

use futures::future::{BoxFuture, Shared};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

use super::client::{Cluster, JSON};
use super::failure::{Failure, FailureKind};
use super::names::{self, Fit};
use crate::object::ResourceType;
use crate::support::debug_as_handle;
use crate::support::syntax::did_you_mean;

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";
/// As in kubectl.
const PATIENCE: Duration = Duration::from_secs(32);
const MOST_TRIES: u32 = 10;
/// How long a match waits for the other groups, one of which might fit better.
const PRECEDENCE: Duration = Duration::from_secs(2);
const DEFINITION_PATIENCE: Duration = Duration::from_secs(10);
const DEFINITIONS_AT_ONCE: usize = 16;

/// The types that a server has. A group that fails or hangs keeps no other group's types from being found.
#[derive(Clone)]
pub struct Discovery {
    cluster: Cluster,
    /// Each version of each group, in the server's order of preference.
    groups: Vec<(String, Listing)>,
    definitions: Arc<Semaphore>,
}

debug_as_handle!(Discovery);

type Listing = Shared<BoxFuture<'static, Result<Vec<Served>, String>>>;

#[derive(Clone)]
struct Served {
    resource: ResourceType,
    singular: String,
    categories: Vec<String>,
    watchable: bool,
}

/// Why a type could not be found.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DiscoveryError {
    /// The server did not say what it serves.
    #[error("{0}")]
    Server(String),
    /// No type has this name. The text offers the nearest ones.
    #[error("{0}")]
    Unknown(String),
    /// The type cannot be listed and watched.
    #[error("{0} cannot be listed and watched, so no informer can hold it")]
    NotWatchable(String),
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn strings(list: &Value) -> Vec<String> {
    each(list).map(|value| text(value).to_owned()).collect()
}

/// Like kubectl, it asks again where the server says to, or the connection breaks.
async fn get(cluster: &Cluster, path: &str, accept: &str, patience: Duration) -> Result<Value, Failure> {
    let mut tries = 0;
    let body = loop {
        let failure = match cluster.get(path, accept, patience).await {
            Ok(body) => break body,
            Err(failure) => failure,
        };
        tries += 1;
        let wait = match failure.kind {
            FailureKind::Throttled => failure.retry_after.or(Some(Duration::from_secs(1))),
            FailureKind::Server => failure.retry_after,
            FailureKind::Cut if tries == 1 => Some(Duration::ZERO),
            _ => None,
        };
        tokio::time::sleep(wait.filter(|wait| tries < MOST_TRIES && *wait <= patience).ok_or(failure)?).await;
    };
    serde_json::from_slice(&body)
        .map_err(|_| Failure::unreadable(format!("{path} is not JSON, so this is no Kubernetes API")))
}

async fn get_listing(cluster: &Cluster, path: &str, accept: &str) -> Result<Value, String> {
    get(cluster, path, accept, PATIENCE).await.map_err(|failure| describe(&failure))
}

fn describe(failure: &Failure) -> String {
    format!("{}: {}", failure.kind.label(), failure.message)
}

/// Reads one type from either form of discovery.
fn served(api_version: &str, entry: &Value) -> Served {
    let either = |aggregated: &'_ Value, legacy: &str| aggregated.as_str().unwrap_or(text(&entry[legacy])).to_owned();
    let namespaced = entry["scope"] == "Namespaced" || entry["namespaced"] == true;
    let kind = either(&entry["responseKind"]["kind"], "kind");
    let plural = either(&entry["resource"], "name");
    let mut resource = ResourceType::new(api_version, &kind, &plural, namespaced);
    resource.aliases = strings(&entry["shortNames"]);
    let singular = either(&entry["singularResource"], "singularName");
    resource.aliases.extend(Some(singular.clone()).filter(|name| !name.is_empty()));
    let watchable = ["list", "watch"].iter().all(|verb| each(&entry["verbs"]).any(|has| has == verb));
    Served { resource, singular, categories: strings(&entry["categories"]), watchable }
}

fn listing(api_version: &str, document: &Value) -> Result<Vec<Served>, String> {
    if document["freshness"] == "Stale" && each(&document["resources"]).next().is_none() {
        return Err("unavailable".to_owned());
    }
    let all = each(&document["resources"]).map(|entry| served(api_version, entry));
    Ok(all.filter(|served| !served.resource.plural.contains('/')).collect())
}

impl Discovery {
    /// Asks the server for its groups. Like kubectl, it gives each answer 32 s.
    pub async fn fetch(client: kube::Client) -> Result<Self, DiscoveryError> {
        let cluster = Cluster(client);
        let (core, named) =
            tokio::join!(get_listing(&cluster, "/api", AGGREGATED), get_listing(&cluster, "/apis", AGGREGATED));
        let core = core.map_err(DiscoveryError::Server)?;
        let definitions = Arc::new(Semaphore::new(DEFINITIONS_AT_ONCE));
        let mut discovery = Self { cluster, groups: Vec::new(), definitions };
        discovery.add(&core);
        match named {
            Ok(named) => discovery.add(&named),
            Err(why) => discovery.groups.push(("/apis".to_owned(), std::future::ready(Err(why)).boxed().shared())),
        }
        Ok(discovery)
    }

    fn add(&mut self, root: &Value) {
        for group in each(&root["items"]) {
            for version in each(&group["versions"]) {
                let name = format!("{}/{}", text(&group["metadata"]["name"]), text(&version["version"]));
                let name = name.trim_start_matches('/');
                self.groups.push((name.to_owned(), std::future::ready(listing(name, version)).boxed().shared()));
            }
        }
        let mut legacy = strings(&root["versions"]);
        for group in each(&root["groups"]) {
            let preferred = &group["preferredVersion"];
            let others = each(&group["versions"]).filter(|version| version["version"] != preferred["version"]);
            legacy.extend(
                [preferred].into_iter().chain(others).filter_map(|v| v["groupVersion"].as_str()).map(Into::into),
            );
        }
        for name in legacy {
            let cluster = self.cluster.clone();
            let root = if name.contains('/') { "apis" } else { "api" };
            let api_version = name.clone();
            let fetch = async move { listing(&name, &get_listing(&cluster, &format!("/{root}/{name}"), JSON).await?) };
            self.groups.push((api_version, fetch.boxed().shared()));
        }
    }

    fn known(&self) -> impl Iterator<Item = &Served> {
        self.groups.iter().filter_map(|(_, listing)| listing.peek()?.as_ref().ok()).flatten()
    }

    /// Every type that can be watched, each in its preferred version.
    pub async fn types(&self) -> Vec<ResourceType> {
        futures::future::join_all(self.groups.iter().map(|(_, listing)| listing.clone())).await;
        self.preferred(|_| true)
    }

    /// The groups, such as `metrics.k8s.io/v1beta1`, that were asked for their types and did not answer.
    pub fn failed_groups(&self) -> Vec<&str> {
        let failed = self.groups.iter().filter(|(_, listing)| listing.peek().is_some_and(Result::is_err));
        failed.map(|(name, _)| name.as_str()).collect()
    }

    fn preferred(&self, wanted: impl Fn(&Served) -> bool) -> Vec<ResourceType> {
        let mut seen = std::collections::HashSet::new();
        let all = self.known().filter(|served| served.watchable && wanted(served));
        all.map(|served| served.resource.clone()).filter(|resource| seen.insert(resource.to_string())).collect()
    }

    /// The type that kubectl would take `name` for, or the types of a category such as `all`.
    pub async fn resolve(&self, name: &str) -> Result<Vec<ResourceType>, DiscoveryError> {
        let listings = self.groups.iter().map(|(_, listing)| listing.clone());
        let mut pending: FuturesUnordered<_> =
            listings.filter(|listing| listing.clone().now_or_never().is_none()).collect();
        // When to stop waiting for groups that might fit better.
        let mut deadline = None;
        let mut found = loop {
            let has_waited = pending.is_empty() || deadline.is_some_and(|at| Instant::now() >= at);
            let category = self.preferred(|served| served.categories.iter().any(|category| category == name));
            let best = self.best_named(name);
            match best {
                _ if has_waited && !category.is_empty() => break category,
                Some(served) if has_waited || Self::is_unbeatable(served, name) => {
                    let found = served.watchable.then(|| vec![served.resource.clone()]);
                    break found.ok_or(DiscoveryError::NotWatchable(name.to_owned()))?;
                }
                None if has_waited => return Err(self.unknown(name)),
                None if category.is_empty() => _ = pending.next().await,
                _ => _ = timeout_at(*deadline.get_or_insert(Instant::now() + PRECEDENCE), pending.next()).await,
            }
        };
        futures::future::join_all(found.iter_mut().map(|resource| self.add_columns(resource))).await;
        Ok(found)
    }

    /// The best match among the groups that have answered.
    fn best_named(&self, name: &str) -> Option<&Served> {
        let fitting = self.known().filter_map(|served| Some((served.fit(name)?, served)));
        fitting.min_by_key(|(fit, _)| *fit).map(|(_, served)| served)
    }

    /// The core group comes first, so its own names need not wait for others.
    fn is_unbeatable(served: &Served, name: &str) -> bool {
        served.resource.group.is_empty() && served.fit(name) == Some(Fit::Name)
    }

    fn unknown(&self, name: &str) -> DiscoveryError {
        let types = self.preferred(|_| true);
        let names: Vec<String> = match name.contains('.') {
            true => types.iter().map(ToString::to_string).collect(),
            false => types.into_iter().map(|resource| resource.plural).collect(),
        };
        let hint = did_you_mean(name, names.iter().map(String::as_str));
        let failed = self.failed_groups().join(", ");
        let failed = if failed.is_empty() { failed } else { format!(" (these groups did not answer: {failed})") };
        DiscoveryError::Unknown(format!("the server has no type \"{name}\"{hint}{failed}"))
    }

    /// Only a custom resource's definition has them, which not everybody may read.
    async fn add_columns(&self, resource: &mut ResourceType) {
        if !resource.group.contains('.') {
            return;
        }
        let path = format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{resource}");
        let _turn = self.definitions.acquire().await;
        let definition = match get(&self.cluster, &path, JSON, DEFINITION_PATIENCE).await {
            Ok(definition) => definition,
            Err(failure) => {
                let is_built_in = failure.kind == FailureKind::NotServed || resource.group.ends_with(".k8s.io");
                resource.columns_unknown = (!is_built_in).then(|| describe(&failure));
                return;
            }
        };
        let version = each(&definition["spec"]["versions"]).find(|version| version["name"] == *resource.version);
        let columns = version.into_iter().flat_map(|version| each(&version["additionalPrinterColumns"]));
        for column in columns.filter(|column| column["priority"].as_i64().unwrap_or(0) == 0) {
            resource.columns.push((text(&column["name"]).into(), text(&column["jsonPath"]).into()));
            resource.column_types.push(text(&column["type"]).into());
        }
    }
}

impl Served {
    fn fit(&self, name: &str) -> Option<Fit> {
        names::fit(&self.resource, &self.singular, name)
    }
}
