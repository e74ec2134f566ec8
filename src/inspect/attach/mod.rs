//! Looking at another process.

pub(super) mod endpoint;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::serve::{Addressed, ROOT, VERSION};
use super::{Command, Document, InspectError, Page, Query, Snapshot, Source, go};
use endpoint::{Endpoint, LARGEST, PATIENCE};

/// Connects to a program that runs a [`Server`](super::Server), or to a Go controller's metrics and goroutine
/// profiles, or reads a saved page of either. It tells them apart by itself, and never reads a kubeconfig.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Attach {
    target: String,
    pprof: Option<String>,
    authority: Option<PathBuf>,
    insecure: bool,
    token_file: Option<PathBuf>,
}

impl Attach {
    /// `target` is a URL, `HOST:PORT`, `:PORT`, `unix:PATH`, or the path of a socket or a file.
    pub fn new(target: impl Into<String>) -> Self {
        Self { target: target.into(), ..Self::default() }
    }

    /// Where a Go program serves profiles, if not beside its metrics. With a saved page, a saved dump.
    pub fn pprof(self, target: impl Into<String>) -> Self {
        Self { pprof: Some(target.into()), ..self }
    }

    /// Trusts the certificates in this PEM file, and no others.
    pub fn certificate_authority(self, path: impl Into<PathBuf>) -> Self {
        Self { authority: Some(path.into()), ..self }
    }

    /// Does not check the target's certificate.
    pub fn insecure(self, insecure: bool) -> Self {
        Self { insecure, ..self }
    }

    /// Sends the bearer token in this file, to the target's host alone.
    pub fn token_file(self, path: impl Into<PathBuf>) -> Self {
        Self { token_file: Some(path.into()), ..self }
    }

    /// Fails unless the target answers now. Later outages are errors of the source's calls, and heal by themselves.
    pub async fn connect(&self) -> Result<Arc<dyn Source>, InspectError> {
        self.detect().await.map_err(|why| InspectError::new(format!("cannot attach to {}: {why}", self.target)))
    }

    async fn detect(&self) -> Result<Arc<dyn Source>, String> {
        if Path::new(&self.target).exists() && !endpoint::is_socket(&self.target) {
            let texts = [&self.target]
                .into_iter()
                .chain(&self.pprof)
                .map(|path| read_saved(path))
                .collect::<Result<Vec<_>, _>>()?;
            return Ok(Arc::new(go::Saved::read(&texts)?));
        }
        let endpoint = Endpoint::new(&self.target, self)?;
        if endpoint.send(&format!("{}{ROOT}snapshot", endpoint.base), None, PATIENCE).await?.protocol.is_some() {
            let remote = Remote(endpoint);
            remote.snapshot().await.map_err(|error| error.to_string())?;
            return Ok(Arc::new(remote));
        }
        let profiles = self.pprof.as_ref().map(|target| Endpoint::new(target, self)).transpose()?;
        let profiles = profiles.map_or_else(|| endpoint.clone(), |profiles| profiles.trusted_like(&endpoint));
        Ok(Arc::new(go::Live::start(endpoint, profiles).await?))
    }
}

fn read_saved(path: &str) -> Result<String, String> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(LARGEST as u64 + 1).read_to_end(&mut bytes));
    match read.map_err(|error| format!("cannot read {path}: {error}"))? {
        size if size > LARGEST => Err(format!("{path} is larger than the limit of {} MiB", LARGEST >> 20)),
        _ if bytes.starts_with(&[0x1f, 0x8b]) => {
            Err(format!("{path} is compressed or a binary profile; save one with ?debug=1 or ?debug=2"))
        }
        // A dump inside a log can sit beside any bytes.
        _ => Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned()),
    }
}

/// A program that runs a server of ours.
struct Remote(Endpoint);

impl Remote {
    async fn call<T: DeserializeOwned>(
        &self,
        route: &str,
        body: Option<impl Serialize>,
        patience: Duration,
    ) -> Result<T, InspectError> {
        let body = body.map(|body| serde_json::to_vec(&body)).transpose().map_err(InspectError::new)?;
        let answer = self.0.send(&format!("{}{ROOT}{route}", self.0.base), body, patience).await;
        let answer = answer.map_err(|why| InspectError::new(format!("no answer from the program: {why}")))?;
        let refusal =
            || serde_json::from_slice::<serde_json::Value>(&answer.body).ok()?["error"].as_str().map(str::to_owned);
        Err(InspectError::new(match answer.protocol.as_deref() {
            Some(VERSION) if answer.status.is_success() => {
                return serde_json::from_slice(&answer.body)
                    .map_err(|error| InspectError::new(format!("the answer is garbled: {error}")));
            }
            Some(VERSION) => refusal().unwrap_or_else(|| answer.status.to_string()),
            Some(other) => format!("the program speaks protocol {other}, and this is {VERSION}"),
            None => "something else answers at that address now".to_owned(),
        }))
    }
}

impl Source for Remote {
    fn snapshot(&self) -> BoxFuture<'_, Result<Snapshot, InspectError>> {
        self.call("snapshot", None::<()>, PATIENCE).boxed()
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
