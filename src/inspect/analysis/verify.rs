//! Comparing a cache with the server.

use super::findings::Mutation;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::StreamExt;

use crate::cluster::{Cluster, Failure, FailureKind, Frame, Request, WatchError};
use crate::informer::Informer;
use crate::inspect::api::{InspectError, InspectErrorKind, words};
use crate::object::{Encoder, Key, Scope};

/// A change that is on its way reaches the cache well within this.
const IN_FLIGHT: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(30);
const LISTED: usize = 500;

/// Each object's version.
pub(crate) type Versions = BTreeMap<Key, Box<str>>;

pub(crate) fn own_versions(informer: &Informer) -> Result<Versions, InspectError> {
    if !informer.has_synced() {
        return Err(InspectErrorKind::Unavailable.error("the cache has not synced, so there is nothing to compare yet"));
    }
    Ok(informer.lister().list().iter().map(|object| (object.key().clone(), object.resource_version().into())).collect())
}

/// Compares what `cached` gives with what the server has in the scope of `informer`.
///
/// A key counts only if the server disagrees twice, and the cache has not moved on it from before the first time.
/// `mutations` are given for a cache whose objects can be changed in place.
pub(crate) async fn verify<F: Future<Output = Result<Versions, InspectError>>>(
    informer: &Informer,
    cached: impl Fn() -> F,
    server: &Cluster,
    mutations: Option<&[Mutation]>,
) -> Result<String, InspectError> {
    let before = cached().await?;
    let mut served = served_versions(informer, server).await?;
    let mut suspects: BTreeSet<Key> =
        before.keys().chain(served.keys()).filter(|key| before.get(*key) != served.get(*key)).cloned().collect();
    if !suspects.is_empty() {
        informer.clock().sleep(IN_FLIGHT).await;
        served = served_versions(informer, server).await?;
        let after = cached().await?;
        suspects.retain(|key| before.get(key) == after.get(key) && after.get(key) != served.get(key));
    }
    let cache = words::plural(before.len(), "object");
    let server = words::count(served.len());
    let verdict = if suspects.is_empty() && mutations.is_none_or(<[_]>::is_empty) {
        AGREES
    } else {
        "The cache DIFFERS from the server."
    };
    let mut text =
        format!("{verdict}\n  {cache} in the cache, {server} on the server. Changes in flight do not count.\n");
    for (title, sides) in [("Missing", (false, true)), ("Extra", (true, false)), ("Outdated", (true, true))] {
        let keys: Vec<&Key> =
            suspects.iter().filter(|key| (before.contains_key(*key), served.contains_key(*key)) == sides).collect();
        text += &format!("\n{title}: {}\n", words::count(keys.len()));
        for key in keys.iter().take(LISTED) {
            let [cached, served] = [&before, &served].map(|side| side.get(*key).map_or("nothing", |version| version));
            text += &format!("  {key}  cached {cached}, served {served}\n");
        }
        text.extend((keys.len() > LISTED).then(|| format!("  and {} more\n", words::count(keys.len() - LISTED))));
    }
    if let Some(mutations) = mutations {
        text += &format!("\nChanged in the cache: {}\n", words::count(mutations.len()));
        text.extend(
            mutations
                .iter()
                .take(LISTED)
                .map(|one| format!("  {}  at {}, in {}\n", one.key, one.version, one.paths.join(", "))),
        );
    }
    Ok(text)
}

async fn served_versions(informer: &Informer, server: &Cluster) -> Result<Versions, InspectError> {
    let scope = Scope { metadata_only: true, ..informer.scope().clone() };
    let failed = |failure: Failure| InspectErrorKind::Unavailable.wrap(WatchError::new("list", &scope, &failure));
    let mut versions = Versions::new();
    let mut encoder = Encoder::default();
    let mut page = None;
    loop {
        let mut frames = server.collection(scope.clone()).open(&Request::List {
            version: None,
            limit: Some(500),
            page: page.take(),
        });
        while page.is_none() {
            let frame = informer.clock().timeout(PATIENCE, frames.next()).await.flatten();
            match frame.unwrap_or_else(|| Err(Failure::new(FailureKind::Silent, "no answer"))).map_err(failed)? {
                Frame::Item(json) => {
                    versions.extend(encoder.encode(&json).map(|o| (o.key().clone(), o.resource_version().into())))
                }
                Frame::PageEnd { next: None, .. } => return Ok(versions),
                Frame::PageEnd { next, .. } => page = next,
                _ => {}
            }
        }
    }
}

/// The first line of a comparison that has found no difference.
pub const AGREES: &str = "The cache agrees with the server.";
