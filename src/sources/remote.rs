//! The source for a program that runs a [`Server`](crate::inspect::Server).

use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::endpoint::{Endpoint, EndpointAnswer, PATIENCE};
use crate::inspect::api::{
    Capability, Command, Document, InspectError, InspectErrorKind, Page, Query, Snapshot, Source,
};
use crate::inspect::local::capabilities;
use crate::inspect::remote::protocol::{Addressed, ROOT, VERSION};

pub(crate) struct Remote(Endpoint);

impl Remote {
    /// `None` if something answers there, but no server of ours.
    pub async fn connect(endpoint: &Endpoint) -> Result<Option<Self>, InspectError> {
        let answer = endpoint.send(&format!("{}{ROOT}snapshot", endpoint.base), None, PATIENCE).await?;
        if answer.protocol.is_none() {
            return Ok(None);
        }
        decode::<Snapshot>(&answer)?;
        Ok(Some(Self(endpoint.clone())))
    }

    async fn call<T: DeserializeOwned>(
        &self,
        route: &str,
        body: Option<impl Serialize>,
        patience: Duration,
    ) -> Result<T, InspectError> {
        let body = body.map(|body| serde_json::to_vec(&body)).transpose();
        let body = body.map_err(|error| InspectErrorKind::Invalid.wrap(error))?;
        let answer = self.0.send(&format!("{}{ROOT}{route}", self.0.base), body, patience).await;
        decode(&answer.map_err(|error| error.during("no answer from the program"))?)
    }
}

fn decode<T: DeserializeOwned>(answer: &EndpointAnswer) -> Result<T, InspectError> {
    match answer.protocol.as_deref() {
        Some(VERSION) if answer.status.is_success() => serde_json::from_slice(&answer.body)
            .map_err(|error| InspectErrorKind::Unavailable.wrap(error).during("the answer is garbled")),
        Some(VERSION) => {
            let body: serde_json::Value = serde_json::from_slice(&answer.body).unwrap_or_default();
            let message = body["error"].as_str().map_or_else(|| answer.status.to_string(), str::to_owned);
            Err(match answer.status.as_u16() {
                401 | 403 => InspectErrorKind::Forbidden.error(message),
                _ => InspectErrorKind::Other.error(message),
            })
        }
        Some(other) => {
            Err(InspectErrorKind::Unsupported
                .error(format!("the program speaks protocol {other}, and this is {VERSION}")))
        }
        None => Err(InspectErrorKind::Unavailable.error("something else answers at that address now")),
    }
}

impl Source for Remote {
    fn snapshot(&self) -> BoxFuture<'_, Result<Snapshot, InspectError>> {
        async {
            let snapshot: Snapshot = self.call("snapshot", None::<()>, PATIENCE).await?;
            let capabilities = capabilities(snapshot.capabilities.takes_commands, &snapshot.informers)
                .without(&[Capability::Requests], "A program on this library does not count its requests.")
                .without(&[Capability::ProcessState], "A program on this library does not report its CPU limit.")
                .without(&[Capability::Comparison], "Its caches are compared with the server only by :verify.");
            Ok(Snapshot { capabilities, ..snapshot })
        }
        .boxed()
    }

    fn page(&self, query: Query) -> BoxFuture<'_, Result<Page, InspectError>> {
        self.call("page", Some(query), PATIENCE).boxed()
    }

    fn document(&self, informer: String, request: Document) -> BoxFuture<'_, Result<String, InspectError>> {
        self.call("document", Some(Addressed { informer, request }), PATIENCE * 12).boxed()
    }

    fn command(&self, informer: String, request: Command) -> BoxFuture<'_, Result<String, InspectError>> {
        self.call("command", Some(Addressed { informer, request }), PATIENCE).boxed()
    }
}
