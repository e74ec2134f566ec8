//! Requests to the API server, with their failures sorted into kinds.

use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, ACCEPT_ENCODING, RETRY_AFTER, USER_AGENT};
use kube::client::Body;

use super::body::{self, Pieces};
use super::connect::{ConnectError, IsRetriedByItsSender, MayBeCompressed, MayBeLarge, explain_tls};
use super::failure::{Failure, FailureKind};
use super::frames::Verb;
use super::scanner::LARGEST;
use super::wire::refusal;
use crate::support::error::find_cause;

pub(super) const JSON: &str = "application/json";

pub(super) const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

#[derive(Clone)]
pub(crate) struct Cluster(pub kube::Client);

impl Cluster {
    /// The body of an answer that is a success.
    pub(super) async fn send(&self, path: &str, accept: &str, verb: Verb) -> Result<Pieces, Failure> {
        self.send_as(http::Request::get(path), accept, verb).await
    }

    /// The same, for a list of whole objects.
    pub(super) async fn send_for_a_large_list(&self, path: &str) -> Result<Pieces, Failure> {
        self.send_as(http::Request::get(path).extension(MayBeLarge), JSON, Verb::List).await
    }

    async fn send_as(&self, request: http::request::Builder, accept: &str, verb: Verb) -> Result<Pieces, Failure> {
        let request = request.header(ACCEPT, accept).header(USER_AGENT, super::USER_AGENT);
        let request = request.extension(IsRetriedByItsSender);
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
