//! List and watch over a `kube::Client`.

use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use http::header::{ACCEPT, ACCEPT_ENCODING, RETRY_AFTER, USER_AGENT};
use kube::client::Body;

use super::body::{self, Pieces};
use super::connect::{ConnectError, MayBeCompressed, explain_tls};
use super::failure::{Failure, FailureKind};
use super::frames::{Frame, Frames, ListWatch, Request, Verb};
use super::namespaces::Namespaces;
use super::scanner::LARGEST;
use super::wire::{Decoder, refusal};
use super::{paging, rollback};
use crate::object::Scope;
use crate::support::error::find_cause;

pub(super) const JSON: &str = "application/json";
pub(super) const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

#[derive(Clone)]
pub(crate) struct Cluster(pub kube::Client);

/// One scope of a cluster.
#[derive(Clone)]
struct Collection {
    cluster: Cluster,
    scope: Scope,
}

impl Cluster {
    pub fn collection(&self, scope: Scope) -> Box<dyn ListWatch> {
        if scope.namespaces().len() < 2 {
            return Box::new(Collection { cluster: self.clone(), scope });
        }
        let one = |name: &str| {
            (name.to_owned(), self.collection(Scope { namespace: Some(name.to_owned()), ..scope.clone() }))
        };
        Box::new(Namespaces::new(scope.namespaces().into_iter().map(one)))
    }

    /// The body of an answer that is a success.
    async fn send(&self, path: &str, accept: &str, verb: Verb) -> Result<Pieces, Failure> {
        let request = http::Request::get(path).header(ACCEPT, accept).header(USER_AGENT, super::USER_AGENT);
        // kube's gzip, should a user's own client have it, reads only the first member of a watch.
        let request = request.header(ACCEPT_ENCODING, if verb == Verb::List { "gzip" } else { "identity" });
        let request = if verb == Verb::Watch { request } else { request.extension(MayBeCompressed) };
        let request = request.body(Body::empty()).map_err(|error| Failure::caused_by(FailureKind::Rejected, error))?;
        let answer = self.0.send(request).await.map_err(unreachable)?;
        let status = answer.status();
        let retry_after = answer.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let pieces = body::pieces(answer);
        if status.is_success() {
            return Ok(pieces);
        }
        let mut failure = refusal(Some(status), &body::collect(pieces, 1 << 20).await.unwrap_or_default());
        failure.retry_after = retry_after.map(Duration::from_secs).or(failure.retry_after);
        Err(failure)
    }

    /// A whole answer, within `patience` of real time.
    pub(super) async fn get(&self, path: &str, accept: &str, patience: Duration) -> Result<Bytes, Failure> {
        let answer = async { body::collect(self.send(path, accept, Verb::List).await?, LARGEST).await };
        let silent = |_| Failure::new(FailureKind::Silent, format!("no answer in {} s", patience.as_secs()));
        tokio::time::timeout(patience, answer).await.map_err(silent)?
    }
}

fn unreachable(error: kube::Error) -> Failure {
    let plain_words = find_cause(&error).and_then(explain_tls);
    let kind =
        if find_cause::<ConnectError>(&error).is_some() { FailureKind::Unauthorized } else { FailureKind::Unreachable };
    let failure = Failure::caused_by(kind, error);
    Failure { message: plain_words.unwrap_or(failure.message), ..failure }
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
        Request::PatientList => {}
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
        if *request == Request::PatientList {
            return paging::list(self.clone());
        }
        let Self { cluster, scope } = self.clone();
        let url = url(&scope, request);
        let request = request.clone();
        let is_list = request.verb() == Verb::List;
        let accept = match (self.scope.metadata_only, is_list) {
            (false, _) => JSON,
            (true, true) => METADATA_LIST,
            (true, false) => "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json",
        };
        let frames = async_stream::try_stream! {
            let mut pieces = cluster.send(&url, accept, request.verb()).await?;
            if let Request::Watch { version, landmarks: Some(landmarks), .. } = &request {
                rollback::check(&cluster, &scope, version, landmarks).await?;
            }
            yield Frame::Opened;
            let mut decoder = if is_list { Decoder::for_list() } else { Decoder::default() };
            while let Some(piece) = pieces.next().await {
                decoder.feed(&piece?);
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
