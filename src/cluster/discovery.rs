//! From the names that people type to the types that a server has.

use std::time::Duration;

use futures::future::{BoxFuture, Shared};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use serde_json::Value;

use super::failure::Failure;
use super::list_watch::{Cluster, JSON};
use crate::object::ResourceType;
use crate::support::debug_as_handle;
use crate::support::syntax::did_you_mean;

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";
const PATIENCE: Duration = Duration::from_secs(5);
/// How long a match waits for an earlier group, which might have a type of the same name.
const PRECEDENCE: Duration = Duration::from_millis(500);

/// The types that a server has. A group that fails or hangs keeps no other group's types from being found.
#[derive(Clone)]
pub struct Discovery {
    cluster: Cluster,
    /// Each version of each group, in the server's order of preference.
    groups: Vec<(String, Listing)>,
}

debug_as_handle!(Discovery);

type Listing = Shared<BoxFuture<'static, Result<Vec<Served>, String>>>;

#[derive(Clone)]
struct Served {
    resource: ResourceType,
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

async fn get(cluster: &Cluster, path: &str, accept: &str) -> Result<Value, String> {
    let describe = |failure: Failure| format!("{}: {}", failure.kind.label(), failure.message);
    let body = cluster.get(path, accept, PATIENCE).await.map_err(describe)?;
    serde_json::from_slice(&body).map_err(|_| format!("{path} is not JSON, so this is no Kubernetes API"))
}

/// Reads one type from either form of discovery.
fn served(api_version: &str, entry: &Value) -> Served {
    let either = |aggregated: &'_ Value, legacy: &str| aggregated.as_str().unwrap_or(text(&entry[legacy])).to_owned();
    let namespaced = entry["scope"] == "Namespaced" || entry["namespaced"] == true;
    let kind = either(&entry["responseKind"]["kind"], "kind");
    let plural = either(&entry["resource"], "name");
    let mut resource = ResourceType::new(api_version, &kind, &plural, namespaced);
    resource.aliases = strings(&entry["shortNames"]);
    resource.aliases.extend(Some(either(&entry["singularResource"], "singularName")).filter(|name| !name.is_empty()));
    let watchable = ["list", "watch"].iter().all(|verb| each(&entry["verbs"]).any(|has| has == verb));
    Served { resource, categories: strings(&entry["categories"]), watchable }
}

fn listing(api_version: &str, document: &Value) -> Result<Vec<Served>, String> {
    if document["freshness"] == "Stale" && each(&document["resources"]).next().is_none() {
        return Err("unavailable".to_owned());
    }
    let all = each(&document["resources"]).map(|entry| served(api_version, entry));
    Ok(all.filter(|served| !served.resource.plural.contains('/')).collect())
}

impl Discovery {
    /// Asks the server for its groups. It fails within seconds if the server cannot be reached.
    pub async fn fetch(client: kube::Client) -> Result<Self, DiscoveryError> {
        let cluster = Cluster(client);
        let (core, named) = tokio::join!(get(&cluster, "/api", AGGREGATED), get(&cluster, "/apis", AGGREGATED));
        let mut discovery = Self { cluster, groups: Vec::new() };
        discovery.add(&core.map_err(DiscoveryError::Server)?);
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
            let fetch = async move { listing(&name, &get(&cluster, &format!("/{root}/{name}"), JSON).await?) };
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

    fn preferred(&self, wanted: impl Fn(&Served) -> bool) -> Vec<ResourceType> {
        let mut seen = std::collections::HashSet::new();
        let all = self.known().filter(|served| served.watchable && wanted(served));
        all.map(|served| served.resource.clone()).filter(|resource| seen.insert(resource.to_string())).collect()
    }

    /// The type that kubectl would take `name` for, or the types of a category such as `all`.
    pub async fn resolve(&self, name: &str) -> Result<Vec<ResourceType>, DiscoveryError> {
        let mut pending: FuturesUnordered<_> = self.groups.iter().map(|(_, listing)| listing.clone()).collect();
        let mut impatient = std::pin::pin!(tokio::time::sleep(PRECEDENCE).fuse());
        let mut waited = false;
        let mut all_in = false;
        let mut found = loop {
            if let Some(served) = self.first_named(name, waited) {
                let resource = served.resource.clone();
                break served.watchable.then(|| vec![resource]).ok_or(DiscoveryError::NotWatchable(name.to_owned()))?;
            }
            let category = self.preferred(|served| served.categories.iter().any(|category| category == name));
            if (waited || all_in) && !category.is_empty() {
                break category;
            } else if all_in {
                return Err(self.unknown(name));
            }
            tokio::select! {
                next = pending.next() => all_in = next.is_none(),
                () = &mut impatient => waited = true,
            }
        };
        futures::future::join_all(found.iter_mut().map(|resource| self.add_columns(resource))).await;
        Ok(found)
    }

    /// The first match among the groups that have answered; unless `impatient`, only before the first that has not.
    fn first_named(&self, name: &str, impatient: bool) -> Option<&Served> {
        let settled =
            self.groups.iter().map(|(_, listing)| listing.peek()).take_while(|got| impatient || got.is_some());
        settled.flatten().flatten().flatten().find(|served| served.resource.is_named(name))
    }

    fn unknown(&self, name: &str) -> DiscoveryError {
        let types = self.preferred(|_| true);
        let names: Vec<String> = match name.contains('.') {
            true => types.iter().map(ToString::to_string).collect(),
            false => types.into_iter().map(|resource| resource.plural).collect(),
        };
        let hint = did_you_mean(name, names.iter().map(String::as_str));
        let failed = self.groups.iter().filter(|(_, listing)| listing.peek().is_some_and(Result::is_err));
        let failed = failed.map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
        let failed = if failed.is_empty() { failed } else { format!(" (these groups did not answer: {failed})") };
        DiscoveryError::Unknown(format!("the server has no type \"{name}\"{hint}{failed}"))
    }

    /// Printer columns are a nicety: without the right to read the definition, there are none.
    async fn add_columns(&self, resource: &mut ResourceType) {
        if !resource.group.contains('.') {
            return;
        }
        let path = format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{resource}");
        let definition = tokio::time::timeout(PATIENCE / 5, get(&self.cluster, &path, JSON)).await;
        let Ok(Ok(definition)) = definition else { return };
        let version = each(&definition["spec"]["versions"]).find(|version| version["name"] == *resource.version);
        let columns = version.into_iter().flat_map(|version| each(&version["additionalPrinterColumns"]));
        let shown = columns.filter(|column| column["priority"].as_i64().unwrap_or(0) == 0);
        resource.columns =
            shown.map(|column| (text(&column["name"]).into(), text(&column["jsonPath"]).into())).collect();
    }
}
