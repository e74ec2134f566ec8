//! Looking at another process: finding out what kind of source it is.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::api::InspectErrorKind::Invalid;
use super::api::{InspectError, Source};
use super::remote::Remote;
use super::remote::endpoint::{self, Endpoint, LARGEST, Trust};
use crate::go::process::{Process, Whom};
use crate::go::text::{Live, Saved};

/// Connects to a program that runs a [`Server`](super::Server), or to a Go controller's metrics and goroutine
/// profiles, or reads a saved page of either. It tells them apart by itself, and never reads a kubeconfig.
///
/// On Linux it can also read a Go controller's informers and workqueues from its [`process`](Self::process).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Attach {
    target: String,
    pprof: Option<String>,
    trust: Trust,
    process: Option<Whom>,
}

impl Attach {
    /// `target` is a URL, `HOST:PORT`, `:PORT`, `unix:PATH`, or the path of a socket or a file.
    pub fn new(target: impl Into<String>) -> Self {
        Self { target: target.into(), ..Self::default() }
    }

    /// Reads the memory of a Go program, which needs the right to trace it. The process is never stopped or changed.
    pub fn process(pid: u32) -> Self {
        Self { process: Some(Whom::Exactly(pid)), ..Self::default() }
    }

    /// As [`process`](Self::process), for whichever of this process and its descendants runs informers. The source
    /// waits for one, and for the next if that one exits.
    pub fn process_under(pid: u32) -> Self {
        Self { process: Some(Whom::Under(pid)), ..Self::default() }
    }

    /// Where the process serves its metrics, which are then joined to what is read.
    pub fn metrics(self, target: impl Into<String>) -> Self {
        Self { target: target.into(), ..self }
    }

    /// Where a Go program serves profiles, if not beside its metrics. With a saved page, a saved dump.
    pub fn pprof(self, target: impl Into<String>) -> Self {
        Self { pprof: Some(target.into()), ..self }
    }

    /// Trusts the certificates in this PEM file, and no others.
    pub fn certificate_authority(mut self, path: impl Into<PathBuf>) -> Self {
        self.trust.authority = Some(path.into());
        self
    }

    /// Does not check the target's certificate.
    pub fn insecure(mut self, insecure: bool) -> Self {
        self.trust.insecure = insecure;
        self
    }

    /// Sends the bearer token in this file, to the target's host alone.
    pub fn token_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.trust.token_file = Some(path.into());
        self
    }

    /// Fails unless the target answers now. Later outages are errors of the source's calls, and heal by themselves.
    pub async fn connect(&self) -> Result<Arc<dyn Source>, InspectError> {
        let at_target = |error: InspectError| error.during(&format!("cannot attach to {}", self.target));
        let Some(whom) = self.process else { return self.detect().await.map_err(at_target) };
        let metrics = self.metrics_of(whom).await.map_err(at_target)?;
        let (Whom::Exactly(pid) | Whom::Under(pid)) = whom;
        let process = Process::start(whom, metrics).await;
        Ok(Arc::new(process.map_err(|error| error.during(&format!("cannot read process {pid}")))?))
    }

    async fn metrics_of(&self, whom: Whom) -> Result<Option<Live>, InspectError> {
        if self.target.is_empty() {
            return Ok(None);
        }
        let live = Live::start(Endpoint::new(&self.target, &self.trust)?, None).await;
        // A command has not opened its port yet.
        if matches!(whom, Whom::Exactly(_)) { live.answering().map(Some) } else { Ok(Some(live)) }
    }

    async fn detect(&self) -> Result<Arc<dyn Source>, InspectError> {
        if Path::new(&self.target).exists() && !endpoint::is_socket(&self.target) {
            let texts = [&self.target]
                .into_iter()
                .chain(&self.pprof)
                .map(|path| read_saved(path))
                .collect::<Result<Vec<_>, _>>()?;
            return Ok(Arc::new(Saved::read(&texts)?));
        }
        let endpoint = Endpoint::new(&self.target, &self.trust)?;
        if let Some(remote) = Remote::connect(&endpoint).await? {
            return Ok(Arc::new(remote));
        }
        let profiles = self.pprof.as_ref().map(|target| Endpoint::new(target, &self.trust)).transpose()?;
        let profiles = profiles.map_or_else(|| endpoint.clone(), |profiles| profiles.trusted_like(&endpoint));
        Ok(Arc::new(Live::start(endpoint, Some(profiles)).await.answering()?))
    }
}

fn read_saved(path: &str) -> Result<String, InspectError> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(LARGEST as u64 + 1).read_to_end(&mut bytes));
    match read.map_err(|error| Invalid.wrap(error).during(&format!("cannot read {path}")))? {
        size if size > LARGEST => {
            Err(Invalid.error(format!("{path} is larger than the limit of {} MiB", LARGEST >> 20)))
        }
        _ if bytes.starts_with(&[0x1f, 0x8b]) => {
            Err(Invalid.error(format!("{path} is compressed or a binary profile; save one with ?debug=1 or ?debug=2")))
        }
        // A dump inside a log can sit beside any bytes.
        _ => Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned()),
    }
}
