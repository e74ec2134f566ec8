//! The simulator's routes.

use std::convert::Infallible;

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use http::{Method, Request, Response};
use http_body::Frame;
use http_body_util::StreamBody;
use kube::client::Body;
use serde_json::{Value, json};

use super::exchange::{Chunks, Params};
use super::state::ServerState;
use super::watch::{self, Filter};
use super::{Refusal, Simulator};
use crate::object::{Key, ResourceType};

const REMEMBERED: usize = 10_000;

type Answer = Response<StreamBody<BoxStream<'static, std::io::Result<Frame<Bytes>>>>>;

pub(super) async fn answer(server: Simulator, request: Request<Body>) -> Result<Answer, Infallible> {
    let (head, body) = request.into_parts();
    let body = body.collect_bytes().await.unwrap_or_default();
    let (code, chunks) = match route(&server, &head, &body) {
        Ok(chunks) => (if head.method == Method::POST { 201 } else { 200 }, chunks),
        Err(refusal) => (refusal.code, whole(&refusal.status())),
    };
    let mut response = Response::new(StreamBody::new(chunks.map(|chunk| chunk.map(Frame::data)).boxed()));
    *response.status_mut() = code.try_into().unwrap_or(http::StatusCode::INTERNAL_SERVER_ERROR);
    Ok(response)
}

impl Refusal {
    pub(super) fn status(&self) -> Value {
        let Self { code, reason, message } = self;
        json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "reason": reason, "message": message})
    }

    pub(super) fn bad_request(problem: impl ToString) -> Self {
        Self::new(400, "BadRequest", problem.to_string())
    }
}

fn whole(body: &Value) -> Chunks {
    futures::stream::iter([Ok(body.to_string().into())]).boxed()
}

fn route(server: &Simulator, head: &http::request::Parts, body: &[u8]) -> Result<Chunks, Refusal> {
    let mut requests = server.0.requests.lock();
    requests.push_back(format!("{} {}", head.method, head.uri));
    let excess = requests.len().saturating_sub(REMEMBERED);
    requests.drain(..excess);
    drop(requests);

    let mut state = server.0.state.lock();
    if let (code, times @ 1..) = &mut state.refusing {
        *times -= 1;
        return Err(Refusal::new(*code, "Simulated", "a simulated failure"));
    }
    let not_found = || Refusal::new(404, "NotFound", "the server could not find the requested resource");
    let parts: Vec<&str> = head.uri.path().split('/').filter(|part| !part.is_empty()).collect();
    let (api_version, rest) = match parts[..] {
        ["api"] => return Ok(whole(&json!({"kind": "APIVersions", "versions": ["v1"]}))),
        ["apis"] => return Ok(whole(&groups(&state))),
        ["apis", "apiextensions.k8s.io", "v1", "customresourcedefinitions", name] => {
            return Ok(whole(&definition(&state.kinds[state.find(name)?].resource)));
        }
        ["api", version, ref rest @ ..] => (version.to_owned(), rest),
        ["apis", group, version, ref rest @ ..] => (format!("{group}/{version}"), rest),
        _ => return Err(not_found()),
    };
    let (namespace, plural, rest) = match rest {
        [] => return Ok(whole(&resources(&state, &api_version))),
        ["namespaces", namespace, plural, rest @ ..] if *plural != "status" => (Some(*namespace), *plural, rest),
        [plural, rest @ ..] => (None, *plural, rest),
    };
    let is_it = |resource: &ResourceType| resource.plural == plural && resource.api_version() == api_version;
    let kind = state.kinds.iter().position(|kind| is_it(&kind.resource)).ok_or_else(not_found)?;
    let params: Params = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
    if head.method == Method::GET && rest.is_empty() {
        let accept = head.headers.get(http::header::ACCEPT).and_then(|accept| accept.to_str().ok());
        let filter =
            Filter::new(kind, namespace, &params, accept.is_some_and(|a| a.contains("PartialObjectMetadata")))?;
        return match params.get("watch").is_some_and(|watch| watch == "true" || watch == "1") {
            true => watch::watch(server, &mut state, filter, &params),
            false => watch::list(&state, &filter, &params),
        };
    }
    let date = server.timestamp();
    let delete_options: Value = match head.method {
        Method::DELETE => serde_json::from_slice(body).unwrap_or_default(),
        _ => Value::Null,
    };
    if let [name] = rest {
        check_preconditions(&state, kind, &Key::new(namespace, name), &delete_options["preconditions"])?;
    }
    state.dry_run = params.contains_key("dryRun") || delete_options["dryRun"][0].is_string();
    let result = one_object(&mut state, kind, namespace, rest, head, body, &date);
    state.dry_run = false;
    server.0.changed.send_replace(());
    result.map(|object| whole(&object))
}

/// A delete can require that the object still has a UID, or a version.
fn check_preconditions(state: &ServerState, kind: usize, key: &Key, preconditions: &Value) -> Result<(), Refusal> {
    for field in ["uid", "resourceVersion"] {
        if let Some(required) = preconditions[field].as_str()
            && state.get(kind, key)?["metadata"][field] != required
        {
            return Err(Refusal::new(409, "Conflict", format!("the {field} of {key} is not {required}")));
        }
    }
    Ok(())
}

fn one_object(
    state: &mut ServerState,
    kind: usize,
    namespace: Option<&str>,
    path: &[&str],
    head: &http::request::Parts,
    body: &[u8],
    date: &str,
) -> Result<Value, Refusal> {
    let sent =
        || serde_json::from_slice::<serde_json::Map<_, _>>(body).map(Value::Object).map_err(Refusal::bad_request);
    let unsupported = || Refusal::new(405, "MethodNotAllowed", "the simulator does not support this request");
    let (key, status_only) = match path {
        [] if head.method == Method::POST => return create(state, kind, namespace, sent()?, date),
        [name] => (Key::new(namespace, name), false),
        [name, "status"] => (Key::new(namespace, name), true),
        _ => return Err(unsupported()),
    };
    let is_merge = head.headers.get(http::header::CONTENT_TYPE).is_some_and(|t| t == "application/merge-patch+json");
    if head.method == Method::PATCH && !is_merge {
        return Err(Refusal::new(415, "UnsupportedMediaType", "the simulator takes merge patches only"));
    }
    let old = state.get(kind, &key)?;
    let mut new = old.clone();
    match head.method {
        Method::GET => return Ok(old),
        Method::DELETE => return state.delete(kind, &key, date),
        Method::PUT => new = sent()?,
        Method::PATCH => json_patch::merge(&mut new, &sent()?),
        _ => return Err(unsupported()),
    }
    let version = &new["metadata"]["resourceVersion"];
    if version.as_str().is_some_and(|version| !version.is_empty()) && *version != old["metadata"]["resourceVersion"] {
        return Err(Refusal::new(409, "Conflict", format!("{key} has been modified; apply your change to the latest")));
    }
    let (rest, status) = if status_only { (old, new) } else { (new, old) };
    state.write(kind, &key, with_status(rest, status.get("status")), date)
}

/// Every type behaves as if it had the status subresource.
fn with_status(mut object: Value, status: Option<&Value>) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.remove("status");
        members.extend(status.map(|status| ("status".to_owned(), status.clone())));
    }
    object
}

fn create(
    state: &mut ServerState,
    kind: usize,
    namespace: Option<&str>,
    object: Value,
    date: &str,
) -> Result<Value, Refusal> {
    let generated = object["metadata"]["generateName"].as_str().map(|start| format!("{start}{:05x}", state.version));
    let name = object["metadata"]["name"].as_str().map(str::to_owned).or(generated).unwrap_or_default();
    let key = Key::new(namespace, &name);
    if state.get(kind, &key).is_ok() {
        return Err(Refusal::new(409, "AlreadyExists", format!("{key} already exists")));
    }
    state.write(kind, &key, with_status(object, None), date)
}

fn groups(state: &ServerState) -> Value {
    let mut groups: Vec<Value> = Vec::new();
    for resource in state.kinds.iter().map(|kind| &kind.resource).filter(|resource| !resource.group.is_empty()) {
        let version = json!({"groupVersion": resource.api_version(), "version": resource.version});
        let group = json!({"name": resource.group, "versions": [version], "preferredVersion": version});
        if !groups.contains(&group) {
            groups.push(group);
        }
    }
    json!({"kind": "APIGroupList", "apiVersion": "v1", "groups": groups})
}

fn resources(state: &ServerState, api_version: &str) -> Value {
    let served = state.kinds.iter().map(|kind| &kind.resource).filter(|r| r.api_version() == api_version);
    let served = served.map(|resource| {
        json!({"name": resource.plural, "singularName": resource.kind.to_lowercase(), "kind": resource.kind,
            "namespaced": resource.namespaced, "shortNames": resource.aliases,
            "verbs": ["create", "delete", "get", "list", "patch", "update", "watch"]})
    });
    json!({"kind": "APIResourceList", "groupVersion": api_version, "resources": served.collect::<Vec<_>>()})
}

/// As much of a CustomResourceDefinition as printer columns need.
fn definition(resource: &ResourceType) -> Value {
    let columns: Vec<_> =
        resource.columns.iter().map(|(name, path)| json!({"name": name, "jsonPath": path, "type": "string"})).collect();
    json!({"spec": {"versions": [{"name": resource.version, "additionalPrinterColumns": columns}]}})
}
