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

use super::apply::Apply;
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
        Err(refusal) => {
            if refusal.code == Refusal::UNSUPPORTED && refusal.reason != "Simulated" {
                server
                    .0
                    .unsupported
                    .lock()
                    .get_or_insert_with(|| format!("{} {}: {refusal}", head.method, head.uri.path()));
            }
            (refusal.code, whole(&refusal.status()))
        }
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
    let unknown = || match head.method {
        Method::GET => not_found(),
        _ => Refusal::unsupported(format!(
            "writing {plural} of {api_version}, unless Simulator::install has added that type"
        )),
    };
    let kind = state.kinds.iter().position(|kind| is_it(&kind.resource)).ok_or_else(unknown)?;
    let params = params(head);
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
    let (key, status_only) = match path {
        [] if head.method == Method::POST => return create(state, kind, namespace, sent()?, date),
        [] => return Err(Refusal::unsupported("deleting a collection")),
        [name] => (Key::new(namespace, name), false),
        [name, "status"] => (Key::new(namespace, name), true),
        [_, subresource, ..] => return Err(Refusal::unsupported(format!("the subresource {subresource}"))),
    };
    let form = head.headers.get(http::header::CONTENT_TYPE).and_then(|form| form.to_str().ok()).unwrap_or_default();
    if head.method == Method::PATCH && form == "application/apply-patch+yaml" {
        return apply(state, kind, &key, status_only, &params(head), &sent()?, date);
    }
    let old = state.get(kind, &key)?;
    let mut new = old.clone();
    match (&head.method, form) {
        (&Method::GET, _) => return Ok(old),
        (&Method::DELETE, _) => return state.delete(kind, &key, date),
        (&Method::PUT, _) => new = sent()?,
        (&Method::PATCH, "application/merge-patch+json") => json_patch::merge(&mut new, &sent()?),
        (&Method::PATCH, "application/json-patch+json") => patch(&mut new, body)?,
        (method, form) => return Err(Refusal::unsupported(format!("{method} with {form}"))),
    }
    check_the_version(&key, &old, &new)?;
    let (rest, status) = if status_only { (old, new) } else { (new, old) };
    state.write(kind, &key, with_status(rest, status.get("status")), date)
}

fn params(head: &http::request::Parts) -> Params {
    form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).into_owned().collect()
}

fn apply(
    state: &mut ServerState,
    kind: usize,
    key: &Key,
    is_of_the_status: bool,
    params: &Params,
    sent: &Value,
    date: &str,
) -> Result<Value, Refusal> {
    let manager =
        params.get("fieldManager").ok_or_else(|| Refusal::new(422, "Invalid", "an apply needs a fieldManager"))?;
    let resource = &state.kinds[kind].resource;
    if sent["apiVersion"] != resource.api_version() || sent["kind"] != resource.kind {
        return Err(Refusal::bad_request("an apply needs the apiVersion and the kind of its type"));
    }
    let live = state.get(kind, key).or_else(|refusal| if is_of_the_status { Err(refusal) } else { Ok(json!({})) })?;
    if sent["metadata"]["name"].as_str().map_or(live["metadata"].is_null(), |name| name != key.name()) {
        return Err(Refusal::bad_request("the name of the object has to be the one in the URL"));
    }

    check_the_version(key, &live, sent)?;
    let request = Apply { manager, force: params.get("force").is_some_and(|force| force == "true"), is_of_the_status };
    let mut applied = state.kinds[kind].applied.get(key).cloned().unwrap_or_default();
    let written = state.write(kind, key, applied.apply(&request, &live, sent)?, date)?;
    if !state.dry_run && state.kinds[kind].objects.contains_key(key) {
        state.kinds[kind].applied.insert(key.clone(), applied);
    }
    Ok(written)
}

/// A JSON patch. As on the real server, a test for null passes where the field is missing.
fn patch(object: &mut Value, body: &[u8]) -> Result<(), Refusal> {
    let operations: json_patch::Patch = serde_json::from_slice(body).map_err(Refusal::bad_request)?;
    for operation in operations.0 {
        let is_missing = object.pointer(operation.path().as_str()).is_none();
        if !(is_missing && matches!(&operation, json_patch::PatchOperation::Test(test) if test.value.is_null())) {
            json_patch::patch(object, &[operation]).map_err(|error| Refusal::new(422, "Invalid", error.to_string()))?;
        }
    }
    Ok(())
}

/// A write that names a version has to name the present one.
fn check_the_version(key: &Key, old: &Value, new: &Value) -> Result<(), Refusal> {
    let version = &new["metadata"]["resourceVersion"];
    if version.as_str().is_some_and(|version| !version.is_empty()) && *version != old["metadata"]["resourceVersion"] {
        return Err(Refusal::new(409, "Conflict", format!("{key} has been modified; apply your change to the latest")));
    }
    Ok(())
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
