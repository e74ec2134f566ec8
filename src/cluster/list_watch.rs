//! List and watch over a `kube::Client`.

use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use http::header::{ACCEPT, ACCEPT_ENCODING, RETRY_AFTER, USER_AGENT};
use http_body_util::{BodyExt, Limited};
use kube::client::Body;

use super::ConnectError;
use super::scanner::LARGEST;
use super::wire::{Decoder, refusal};
use crate::Scope;
use crate::reflector::{Failure, FailureKind, Frame, Frames, ListWatch, Request};
use crate::task::root_cause;

pub(super) const JSON: &str = "application/json";

#[derive(Clone)]
pub(crate) struct Cluster(pub kube::Client);

impl Cluster {
    /// The body of an answer that is a success.
    async fn send(&self, path: &str, accept: &str) -> Result<Body, Failure> {
        // kube's gzip, should a user's build enable it, reads only the first member of a watch.
        let request = http::Request::get(path)
            .header(ACCEPT, accept)
            .header(ACCEPT_ENCODING, if path.contains("watch=true") { "identity" } else { "" })
            .header(USER_AGENT, super::USER_AGENT)
            .body(Body::empty());
        let mut request = request.map_err(|error| Failure::new(FailureKind::Rejected, error.to_string()))?;
        if request.headers()[ACCEPT_ENCODING].is_empty() {
            request.headers_mut().remove(ACCEPT_ENCODING);
        }
        let (head, body) = self.0.send(request).await.map_err(unreachable)?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let mut failure = refusal(Some(head.status), &collect(body, 1 << 20).await.unwrap_or_default());
        let header = head.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        failure.retry_after = header.map(Duration::from_secs).or(failure.retry_after);
        Err(failure)
    }

    /// A whole answer, within `patience` of real time.
    pub(super) async fn get(&self, path: &str, accept: &str, patience: Duration) -> Result<Bytes, Failure> {
        let answer = tokio::time::timeout(patience, async { collect(self.send(path, accept).await?, LARGEST).await });
        let silent = |_| Failure::new(FailureKind::Silent, format!("no answer in {} s", patience.as_secs()));
        answer.await.map_err(silent)?
    }
}

async fn collect(body: Body, limit: usize) -> Result<Bytes, Failure> {
    let collected = Limited::new(body, limit).collect().await;
    collected.map(|all| all.to_bytes()).map_err(|error| Failure::new(FailureKind::Cut, root_cause(&*error)))
}

fn unreachable(error: kube::Error) -> Failure {
    match &error {
        kube::Error::Service(inner) if inner.is::<ConnectError>() => {
            Failure::new(FailureKind::Unauthorized, inner.to_string())
        }
        _ => Failure::new(FailureKind::Unreachable, root_cause(&error)),
    }
}

fn url(scope: &Scope, request: &Request) -> String {
    let mut query = form_urlencoded::Serializer::new(String::new());
    let mut add = |name, value: Option<&str>| {
        value.filter(|value| !value.is_empty()).map(|value| query.append_pair(name, value));
    };
    add("labelSelector", Some(&scope.labels));
    add("fieldSelector", Some(&scope.fields));
    match request {
        Request::List { version, limit, page } => {
            add("resourceVersion", version.as_deref());
            add("limit", limit.map(|limit| limit.to_string()).as_deref());
            add("continue", page.as_deref());
        }
        Request::Stream { version, .. } => {
            add("resourceVersion", version.as_deref());
            add("resourceVersionMatch", Some("NotOlderThan"));
            add("sendInitialEvents", Some("true"));
        }
        Request::Watch { version, .. } => add("resourceVersion", Some(version)),
    }
    if let Request::Stream { timeout, .. } | Request::Watch { timeout, .. } = request {
        add("watch", Some("true"));
        add("allowWatchBookmarks", Some("true"));
        add("timeoutSeconds", Some(&timeout.as_secs().to_string()));
    }
    format!("{}?{}", scope.resource.path(scope.namespace.as_deref()), query.finish())
}

impl ListWatch for Cluster {
    fn open(&self, scope: &Scope, request: &Request) -> Frames {
        let (cluster, url, is_list) = (self.clone(), url(scope, request), matches!(request, Request::List { .. }));
        let accept = match (scope.metadata_only, is_list) {
            (false, _) => JSON,
            (true, true) => "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json",
            (true, false) => "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json",
        };
        let frames = async_stream::try_stream! {
            let mut body = cluster.send(&url, accept).await?;
            yield Frame::Opened;
            let mut decoder = if is_list { Decoder::for_list() } else { Decoder::default() };
            while let Some(piece) = body.frame().await {
                let piece = piece.map_err(|error| Failure::new(FailureKind::Cut, root_cause(&error)))?;
                decoder.feed(piece.data_ref().map_or(&[], |data| data));
                while let Some(frame) = decoder.next()? {
                    yield frame;
                }
            }
            if let Some(frame) = decoder.finish()? {
                yield frame;
            }
        };
        frames.boxed()
    }
}
