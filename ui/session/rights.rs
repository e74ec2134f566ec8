//! Asking where a type may be listed, so that a refusal in one place does not hide the others.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kinformer::ResourceType;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::{Resource, core::Request};
use parking_lot::Mutex;

use crate::cli::Flags;
use crate::term::text::plural;

/// A server that takes longer gets the benefit of the doubt, and its informer says what is wrong.
const PATIENCE: Duration = Duration::from_secs(3);
const AT_ONCE: usize = 8;
const MOST_NAMES: usize = 5;

/// What is not watched, although it was asked for.
#[derive(Clone, Default)]
pub struct Gaps(pub(super) Arc<Mutex<Refusals>>);

#[derive(Default)]
pub(super) struct Refusals {
    /// Of all types, those that are forbidden wherever they were asked for.
    pub types: Vec<String>,
    /// By type, the namespaces that are left out of its informer.
    pub namespaces: BTreeMap<String, Vec<String>>,
    /// Why the list of all types is incomplete or old.
    pub discovery: Option<String>,
}

impl Gaps {
    pub fn forbidden_types(&self) -> Vec<String> {
        self.0.lock().types.clone()
    }

    pub fn is_partly_forbidden(&self, resource: &ResourceType) -> bool {
        self.0.lock().namespaces.contains_key(&resource.to_string())
    }

    pub fn notes(&self) -> Vec<String> {
        let refusals = self.0.lock();
        let mut notes = Vec::from_iter(refusals.discovery.clone());
        if !refusals.types.is_empty() {
            let types = &refusals.types;
            notes.push(format!("Forbidden, so not watched: {} ({}).", plural(types.len(), "type"), some_of(types)));
        }
        let mut by_namespace = BTreeMap::<&str, Vec<String>>::new();
        for (name, namespaces) in &refusals.namespaces {
            namespaces.iter().for_each(|namespace| by_namespace.entry(namespace).or_default().push(name.clone()));
        }
        for (namespace, types) in by_namespace {
            notes.push(format!("Forbidden in the namespace {namespace}, so not watched there: {}.", some_of(&types)));
        }
        notes
    }
}

/// The first few names, and how many more there are.
pub fn some_of(names: &[String]) -> String {
    match names.split_at_checked(MOST_NAMES) {
        Some((first, more)) if !more.is_empty() => format!("{} and {} more", first.join(", "), more.len()),
        _ => names.join(", "),
    }
}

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
