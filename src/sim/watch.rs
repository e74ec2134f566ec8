//! The simulator's lists and watches.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use serde_json::json;

use super::exchange::{Chunks, Params};
use super::state::{ServerState, Stored};
use super::{Fault, Refusal, Simulator};
use crate::object::{FieldSelector, Object, ResourceType, Selector, raw};

const BOOKMARK_EVERY: Duration = Duration::from_secs(60);

/// What one request asks for.
pub(super) struct Filter {
    kind: usize,
    namespace: Option<String>,
    labels: Selector,
    fields: FieldSelector,
    metadata_only: bool,
}

impl Filter {
    pub fn new(kind: usize, namespace: Option<&str>, params: &Params, metadata_only: bool) -> Result<Self, Refusal> {
        let param = |name| params.get(name).map_or("", String::as_str);
        let labels = param("labelSelector").parse().map_err(Refusal::bad_request)?;
        let fields = param("fieldSelector").parse().map_err(Refusal::bad_request)?;
        Ok(Self { kind, namespace: namespace.map(str::to_owned), labels, fields, metadata_only })
    }

    fn matches(&self, object: &Object) -> bool {
        self.namespace.as_deref().is_none_or(|namespace| object.namespace() == Some(namespace))
            && self.labels.matches(object)
            && self.fields.matches(object)
    }

    fn all<'a>(&'a self, state: &'a ServerState) -> impl Iterator<Item = &'a Stored> {
        state.kinds[self.kind].objects.values().filter(|stored| self.matches(&stored.object))
    }

    fn body(&self, stored: &Stored) -> Bytes {
        if !self.metadata_only {
            return stored.json.clone();
        }
        let json = stored.object.json();
        let metadata = raw::member(&json, "metadata").unwrap_or("{}");
        format!(r#"{{"kind":"PartialObjectMetadata","apiVersion":"meta.k8s.io/v1","metadata":{metadata}}}"#).into()
    }
}

/// The version that the request names; 0 for none.
fn asked(state: &ServerState, params: &Params) -> Result<u64, Refusal> {
    let version = params.get("resourceVersion").filter(|version| !version.is_empty());
    match version.map_or(Ok(0), |version| version.parse()).map_err(Refusal::bad_request)? {
        ahead if ahead > state.version => {
            Err(Refusal::new(504, "Timeout", format!("Too large resource version: {ahead}")))
        }
        version => Ok(version),
    }
}

/// Like a watch cache, it answers in one piece whatever the limit.
pub(super) fn list(state: &ServerState, filter: &Filter, params: &Params) -> Result<Chunks, Refusal> {
    asked(state, params)?;
    let resource = &state.kinds[filter.kind].resource;
    let kind = json!(format!("{}List", resource.kind));
    let api_version = json!(resource.api_version());
    let metadata = json!({"resourceVersion": state.version.to_string()});
    let mut chunks =
        vec![format!(r#"{{"kind":{kind},"apiVersion":{api_version},"metadata":{metadata},"items":["#).into()];
    for (at, stored) in filter.all(state).enumerate() {
        chunks.extend((at > 0).then_some(Bytes::from_static(b",")).into_iter().chain([filter.body(stored)]));
    }
    chunks.push(Bytes::from_static(b"]}"));
    Ok(futures::stream::iter(chunks).map(Ok).boxed())
}

fn event(change: &str, object: &[u8]) -> Bytes {
    [br#"{"type":""#, change.as_bytes(), br#"","object":"#, object, b"}\n"].concat().into()
}

fn bookmark(resource: &ResourceType, version: u64, ends_list: bool) -> Bytes {
    let annotations = if ends_list { json!({"k8s.io/initial-events-end": "true"}) } else { json!({}) };
    let metadata = json!({"resourceVersion": version.to_string(), "annotations": annotations});
    let object = json!({"kind": resource.kind, "apiVersion": resource.api_version(), "metadata": metadata});
    event("BOOKMARK", object.to_string().as_bytes())
}

/// The events after version `sent`; none if that has expired.
fn since(state: &ServerState, filter: &Filter, sent: u64) -> Option<Vec<Bytes>> {
    let newer = state.history.range(state.history.partition_point(|change| change.version <= sent)..);
    let events = newer.filter(|change| change.kind == filter.kind).filter_map(|change| {
        let before = change.old.as_ref().filter(|old| filter.matches(&old.object));
        let is_in_scope = !change.deleted && filter.matches(&change.new.object);
        match (before, is_in_scope) {
            (None, false) => None,
            (None, true) => Some(event("ADDED", &filter.body(&change.new))),
            (Some(_), true) => Some(event("MODIFIED", &filter.body(&change.new))),
            // An object that leaves is sent as it last was in scope, under the version of its leaving.
            (Some(before), false) => Some(event("DELETED", &filter.body(&before.at_version(change.version)))),
        }
    });
    (sent >= state.floor).then(|| events.collect())
}

pub(super) fn watch(
    server: &Simulator,
    state: &mut ServerState,
    filter: Filter,
    params: &Params,
) -> Result<Chunks, Refusal> {
    let is_set = |name| params.get(name).is_some_and(|value| value == "true");
    let streaming = is_set("sendInitialEvents");
    let allows_bookmarks = is_set("allowWatchBookmarks");
    let resource = state.kinds[filter.kind].resource.clone();
    let mut sent = asked(state, params)?;
    let mut events = Vec::new();
    if streaming || sent == 0 {
        sent = state.version;
        events.extend(filter.all(state).map(|stored| event("ADDED", &filter.body(stored))));
        events.extend(streaming.then(|| bookmark(&resource, sent, true)));
    }
    let fault = Arc::new(OnceLock::new());
    state.watches.retain(|watch| watch.strong_count() > 0);
    state.watches.push(Arc::downgrade(&fault));
    let server = server.clone();
    let mut bookmarks = state.bookmarks;
    let mut changed = server.0.changed.subscribe();
    let seconds = params.get("timeoutSeconds").and_then(|seconds| seconds.parse::<u32>().ok()).unwrap_or(1800);
    let now = server.0.clock.now();
    let end = now + Duration::from_secs(seconds.into());
    let mut next_bookmark = now + BOOKMARK_EVERY;
    let chunks = async_stream::stream! {
        loop {
            let now = server.0.clock.now();
            let expired = {
                let state = server.0.state.lock();
                let newer = since(&state, &filter, sent);
                if fault.get().is_none() && let Some(newer) = &newer {
                    events.extend_from_slice(newer);
                    sent = state.version;
                    if bookmarks != state.bookmarks || now >= next_bookmark.min(end) {
                        bookmarks = state.bookmarks;
                        next_bookmark = now + BOOKMARK_EVERY;
                        events.extend(allows_bookmarks.then(|| bookmark(&resource, sent, false)));
                    }
                }
                newer.is_none()
            };
            // What a fault finds on its way is lost.
            for event in std::mem::take(&mut events).into_iter().take_while(|_| fault.get().is_none()) {
                yield Ok(event);
            }
            match fault.get() {
                Some(Fault::Freeze) => std::future::pending().await,
                Some(Fault::Cut) => {
                    yield Ok(Bytes::from_static(br#"{"type":"MODIFIED","object":{"ki"#));
                    yield Err(std::io::ErrorKind::ConnectionReset.into());
                }
                Some(Fault::Close) => {}
                fault if expired || fault.is_some() => {
                    let status = Refusal::new(410, "Expired", format!("too old resource version: {sent}")).status();
                    yield Ok(event("ERROR", status.to_string().as_bytes()));
                }
                _ if now >= end => {}
                _ => {
                    let wait = next_bookmark.min(end).saturating_sub(server.0.clock.now());
                    server.0.clock.timeout(wait, changed.changed()).await;
                    continue;
                }
            }
            return;
        }
    };
    Ok(chunks.boxed())
}
