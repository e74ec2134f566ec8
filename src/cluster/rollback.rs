//! Noticing that a server has gone back in time, as it does when etcd is restored from a backup or emptied.
//!
//! Such a server accepts a watch from a version that it has not reached, and stays silent. If it has passed that
//! version again, it sends the changes of another history. So it is asked about the objects that
//! changed last. In a quiet collection those are older than the backup, and the same in both histories. Then, after a
//! long absence, the metadata of all objects is compared.

use std::time::Duration;

use futures::StreamExt;
use serde_json::Value;

use super::client::{Cluster, METADATA_LIST};
use super::failure::{Failure, FailureKind};
use super::frames::{Fingerprint, Frame, KnownHistory, Landmark, ListWatch, Request};
use crate::object::{Key, Scope, raw};

const PATIENCE: Duration = Duration::from_secs(10);
const PAGE: u32 = 500;
/// A name to ask for where no object is known.
const ANY_NAME: &str = "kinformer";

/// What the server has at one version.
struct Sighting {
    of_the_server: String,
    of_the_object: Option<String>,
}

/// Fails as too large if the server's past is not ours, and as expired if it no longer has that past. A server that
/// refuses the question gets the benefit of the doubt. `metadata` lists the scope's metadata.
pub(super) async fn check(
    cluster: &Cluster,
    scope: &Scope,
    metadata: &dyn ListWatch,
    version: &str,
    history: &KnownHistory,
) -> Result<(), Failure> {
    use FailureKind::{Cut, Expired, Silent, Throttled, TooLarge, Unreachable};
    let comparison = async {
        compare(cluster, scope, version, &history.landmarks).await?;
        // If the last change was at this very version, the landmarks have proved the whole history.
        match history.fingerprint.as_ref().filter(|ours| version.parse().is_ok_and(|at: u64| at > ours.newest)) {
            Some(ours) => compare_all(metadata, version, ours).await,
            None => Ok(()),
        }
    };
    match comparison.await {
        Err(failure) if matches!(failure.kind, TooLarge | Expired | Unreachable | Cut | Silent | Throttled) => {
            Err(failure)
        }
        Err(failure) => {
            tracing::info!("cannot check the version of {scope}: {}", failure.message);
            Ok(())
        }
        Ok(()) => Ok(()),
    }
}

fn went_back(evidence: String) -> Failure {
    Failure::new(FailureKind::TooLarge, format!("the server has gone back in time, as after a restore: {evidence}"))
}

/// At our version, the server has to have the keys that we have, and no change that we have not heard of.
async fn compare_all(metadata: &dyn ListWatch, version: &str, ours: &Fingerprint) -> Result<(), Failure> {
    let mut theirs = Fingerprint::default();
    // With a limit, the server takes the version as exact.
    let mut page = metadata.open(&Request::List { version: Some(version.to_owned()), limit: Some(PAGE), page: None });
    loop {
        let cut = || Err(Failure::new(FailureKind::Cut, "the answer ended in the middle"));
        match page.next().await.unwrap_or_else(cut)? {
            Frame::Item(json) => {
                let json = String::from_utf8_lossy(&json);
                let field = |name| raw::plain(raw::member(raw::member(&json, "metadata")?, name)?);
                theirs.toggle(&Key::new(field("namespace").as_deref(), &field("name").unwrap_or_default()));
                theirs.note_version(&field("resourceVersion").unwrap_or_default());
            }
            // An extension server may answer for another version, which says nothing about ours.
            Frame::PageEnd { version: answered, .. } if answered != version => return Ok(()),
            Frame::PageEnd { next: None, .. } => break,
            Frame::PageEnd { next, .. } => {
                page = metadata.open(&Request::List { version: None, limit: Some(PAGE), page: next })
            }
            _ => {}
        }
    }
    let agrees = theirs.newest <= ours.newest && theirs.has_the_keys_of(ours);
    agrees.then_some(()).ok_or_else(|| went_back(format!("at version {version} it has other objects than we had")))
}

async fn compare(cluster: &Cluster, scope: &Scope, version: &str, landmarks: &[Landmark]) -> Result<(), Failure> {
    let first = landmarks.first();
    let now = look(cluster, scope, first.map(|landmark| &landmark.key), None).await?;
    // Only an extension server's versions may be no numbers.
    if let (Ok(ours), Ok(theirs)) = (version.parse::<u64>(), now.of_the_server.parse::<u64>())
        && theirs < ours
    {
        return Err(went_back(format!("it is at version {theirs}, and we had {ours}")));
    }
    for landmark in landmarks {
        if Some(landmark) == first && now.of_the_object == landmark.version {
            continue;
        }
        let then = look(cluster, scope, Some(&landmark.key), Some(version)).await?;
        if then.of_the_server == version && then.of_the_object != landmark.version {
            return Err(went_back(format!("{} is not as it was at version {version}", landmark.key)));
        }
    }
    Ok(())
}

/// It lists by name, since an informer need not have the right to get.
async fn look(cluster: &Cluster, scope: &Scope, key: Option<&Key>, version: Option<&str>) -> Result<Sighting, Failure> {
    let name = key.map_or(ANY_NAME, Key::name);
    let escaped = name.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
    let by_name = format!("metadata.name={escaped}");
    // A right to list can be for one name alone, which a second one would not have.
    let fields = match scope.fields.as_str() {
        "" => by_name,
        own if own.starts_with("metadata.name=") => own.to_owned(),
        own => format!("{own},{by_name}"),
    };
    let mut pairs = vec![("limit", "1"), ("fieldSelector", &fields)];
    pairs.extend((!scope.labels.is_empty()).then_some(("labelSelector", scope.labels.as_str())));
    pairs.extend(
        version.into_iter().flat_map(|version| [("resourceVersion", version), ("resourceVersionMatch", "Exact")]),
    );
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    let path = scope.resource.path(scope.namespace.as_deref().or(key.and_then(Key::namespace)));
    let body = cluster.get(&format!("{path}?{query}"), METADATA_LIST, PATIENCE).await?;
    let list: Value =
        serde_json::from_slice(&body).map_err(|error| Failure::caused_by(FailureKind::Unreadable, error))?;
    let version_of = |object: &Value| object["metadata"]["resourceVersion"].as_str().map(str::to_owned);
    let object = list["items"].as_array().into_iter().flatten().find(|item| item["metadata"]["name"] == name);
    Ok(Sighting { of_the_server: version_of(&list).unwrap_or_default(), of_the_object: object.and_then(version_of) })
}
