//! List and watch over a `kube::Client`.

use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use http::header::{ACCEPT, ACCEPT_ENCODING, RETRY_AFTER, USER_AGENT};
use http_body_util::{BodyExt, Limited};
use kube::client::Body;

use super::connect::ConnectError;
use super::failure::{Failure, FailureKind};
use super::frames::{Frame, Frames, ListWatch, Request};
use super::scanner::LARGEST;
use super::wire::{Decoder, refusal};
use crate::object::Scope;

pub(super) const JSON: &str = "application/json";

#[derive(Clone)]
pub(crate) struct Cluster(pub kube::Client);

/// One scope of a cluster.
struct Collection {
    cluster: Cluster,
    scope: Scope,
}

impl Cluster {
    pub fn collection(&self, scope: Scope) -> Box<dyn ListWatch> {
        Box::new(Collection { cluster: self.clone(), scope })
    }

    /// The body of an answer that is a success.
    async fn send(&self, path: &str, accept: &str, is_watch: bool) -> Result<Body, Failure> {
        let mut request = http::Request::get(path).header(ACCEPT, accept).header(USER_AGENT, super::USER_AGENT);
        if is_watch {
            // kube's gzip, should a user's build enable it, reads only the first member of a watch.
            request = request.header(ACCEPT_ENCODING, "identity");
        }
        let request = request.body(Body::empty()).map_err(|error| Failure::caused_by(FailureKind::Rejected, error))?;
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
        let answer =
            tokio::time::timeout(patience, async { collect(self.send(path, accept, false).await?, LARGEST).await });
        let silent = |_| Failure::new(FailureKind::Silent, format!("no answer in {} s", patience.as_secs()));
        answer.await.map_err(silent)?
    }
}

async fn collect(body: Body, limit: usize) -> Result<Bytes, Failure> {
    let collected = Limited::new(body, limit).collect().await;
    collected.map(|all| all.to_bytes()).map_err(|error| Failure::caused_by(FailureKind::Cut, error))
}

fn unreachable(error: kube::Error) -> Failure {
    match &error {
        kube::Error::Service(inner) if inner.is::<ConnectError>() => {
            Failure::caused_by(FailureKind::Unauthorized, error)
        }
        _ => Failure::caused_by(FailureKind::Unreachable, error),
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

impl ListWatch for Collection {
    fn open(&self, request: &Request) -> Frames {
        let cluster = self.cluster.clone();
        let url = url(&self.scope, request);
        let is_list = matches!(request, Request::List { .. });
        let accept = match (self.scope.metadata_only, is_list) {
            (false, _) => JSON,
            (true, true) => "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json",
            (true, false) => "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json",
        };
        let frames = async_stream::try_stream! {
            let mut body = cluster.send(&url, accept, !is_list).await?;
            yield Frame::Opened;
            let mut decoder = if is_list { Decoder::for_list() } else { Decoder::default() };
            while let Some(piece) = body.frame().await {
                let piece = piece.map_err(|error| Failure::caused_by(FailureKind::Cut, error))?;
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
