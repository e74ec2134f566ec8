//! Asking where a type may be listed, so that a refusal in one place does not hide the others.

use std::time::Duration;

use futures::StreamExt;
use kinformer::ResourceType;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::{Resource, core::Request};

use crate::cli::Flags;

/// A server that takes longer gets the benefit of the doubt, and its informer says what is wrong.
const PATIENCE: Duration = Duration::from_secs(3);
const AT_ONCE: usize = 8;

/// Of these places, the ones in which a list is forbidden. An empty name stands for the whole cluster.
pub async fn forbidden_among(
    client: &kube::Client,
    resource: &ResourceType,
    places: Vec<String>,
    flags: &Flags,
) -> Vec<String> {
    let ask = async |place: String| is_forbidden(client, resource, &place, flags).await.then_some(place);
    let answers: Vec<Option<String>> = futures::stream::iter(places).map(ask).buffered(AT_ONCE).collect().await;
    answers.into_iter().flatten().collect()
}

async fn is_forbidden(client: &kube::Client, resource: &ResourceType, namespace: &str, flags: &Flags) -> bool {
    let kind = GroupVersionKind::gvk(&resource.group, &resource.version, &resource.kind);
    let api = ApiResource::from_gvk_with_plural(&kind, &resource.plural);
    let path = DynamicObject::url_path(&api, Some(namespace).filter(|name| !name.is_empty()));
    // A right can be for one name alone.
    let field_selector = flags.field_selector.as_ref().map(ToString::to_string);
    let one = ListParams { limit: Some(1), field_selector, ..ListParams::default() };
    let Ok(request) = Request::new(path).list_metadata(&one) else { return false };
    let answer = tokio::time::timeout(PATIENCE, client.send(request.map(Into::into))).await;
    matches!(answer, Ok(Ok(answer)) if answer.status() == http::StatusCode::FORBIDDEN)
}
