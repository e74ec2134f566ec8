//! Looking at another process: finding out what kind of source it is.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::future::OptionFuture;
use kinformer_go_informers::ProcessReader;

use super::endpoint::{self, Endpoint, Trust};
use super::flight::FlightRecorder;
use super::go::GoSource;
use super::joined::{Beside, Joined};
use super::playback::Recorded;
use super::pod::PodReader;
use super::remote::Remote;
use super::text::{Live, Saved};
use crate::informer::Factory;
use crate::inspect::api::InspectErrorKind::Other;
use crate::inspect::api::{InspectError, Source};
use crate::object::ResourceType;

/// Connects to a program that runs a [`Server`](crate::inspect::Server), or to a Go controller's metrics and goroutine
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
    cluster: Option<Beside>,
    recorder: Option<FlightRecorder>,
}

/// The process that is to be read.
#[derive(Clone, Debug)]
enum Whom {
    Exactly(u32),
    /// The first one that runs an informer, of this process and its descendants.
    Under(u32),
    InAPod(PodReader),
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

    /// Reads a Go program through an agent in its pod.
    pub fn pod(reader: PodReader) -> Self {
        Self { process: Some(Whom::InAPod(reader)), ..Self::default() }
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

    /// Sends the bearer token in this file, to the target's own scheme, host and port alone.
    pub fn token_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.trust.token_file = Some(path.into());
        self
    }

    /// Also watches a cluster through `factory`: these types or, with none, those that the target caches. The
    /// target's informers then have the activity of their types, and are compared with the server. The factory's options
    /// give the namespace, where they name one.
    pub fn cluster(self, factory: &Factory, types: Vec<ResourceType>) -> Self {
        let beside = Beside { factory: factory.clone(), types };
        Self { cluster: Some(beside), ..self }
    }

    /// Keeps the program's past in this recorder. A saved file has none.
    pub fn flight_recorder(self, recorder: &FlightRecorder) -> Self {
        Self { recorder: Some(recorder.clone()), ..self }
    }

    /// Fails unless the target answers now. Later outages are errors of the source's calls, and heal by themselves.
    pub async fn connect(&self) -> Result<Arc<dyn Source>, InspectError> {
        let recorder = self.recorder.clone().unwrap_or_else(|| FlightRecorder::new(0));
        let memory = OptionFuture::from(self.process.as_ref().map(|whom| self.read_memory(whom, recorder.clone())))
            .await
            .transpose()?;
        let target: Arc<dyn Source> = match &memory {
            Some(process) => process.clone(),
            None if self.is_a_saved_file() => self.read_files().await?,
            None => self.detect().await.map_err(|error| self.at_target(error))?,
        };
        let source = match &self.cluster {
            Some(beside) => Arc::new(Joined::start(target, memory.clone(), beside.clone()).await?),
            None => target,
        };
        let has_a_past = memory.is_some() || (self.recorder.is_some() && !self.is_a_saved_file());
        Ok(if has_a_past { Arc::new(Recorded::start(source, memory, recorder).await) } else { source })
    }

    fn is_a_saved_file(&self) -> bool {
        Path::new(&self.target).exists() && !endpoint::is_socket(&self.target)
    }

    fn at_target(&self, error: InspectError) -> InspectError {
        error.during(&format!("cannot attach to {}", self.target))
    }

    async fn read_memory(&self, whom: &Whom, recorder: FlightRecorder) -> Result<Arc<GoSource>, InspectError> {
        let metrics = self.metrics_of(whom).await.map_err(|error| self.at_target(error))?;
        let (process, name) = match whom.clone() {
            Whom::Exactly(pid) => {
                (GoSource::start(move || ProcessReader::of(pid), metrics, recorder).await, format!("process {pid}"))
            }
            Whom::Under(pid) => {
                (GoSource::start(move || ProcessReader::under(pid), metrics, recorder).await, format!("process {pid}"))
            }
            Whom::InAPod(reader) => {
                let place = reader.place();
                (GoSource::start(|| Ok(reader), metrics, recorder).await, place)
            }
        };
        Ok(Arc::new(process.map_err(|error| error.during(&format!("cannot read {name}")))?))
    }

    async fn metrics_of(&self, whom: &Whom) -> Result<Option<Live>, InspectError> {
        if self.target.is_empty() {
            return Ok(None);
        }
        let live = Live::start(Endpoint::new(&self.target, &self.trust)?, Vec::new()).await;
        // A command has not opened its port yet.
        if matches!(whom, Whom::Exactly(_)) { live.answering().map(Some) } else { Ok(Some(live)) }
    }

    async fn read_files(&self) -> Result<Arc<dyn Source>, InspectError> {
        let paths: Vec<String> = [&self.target].into_iter().chain(&self.pprof).cloned().collect();
        let saved = tokio::task::spawn_blocking(move || Saved::read(paths)).await;
        Ok(Arc::new(saved.map_err(|error| Other.wrap(error))??))
    }

    async fn detect(&self) -> Result<Arc<dyn Source>, InspectError> {
        let endpoint = Endpoint::new(&self.target, &self.trust)?;
        if let Some(remote) = Remote::connect(&endpoint).await? {
            return Ok(Arc::new(remote));
        }
        let profiles = match &self.pprof {
            Some(address) => endpoint.of_profiles(address, &self.trust).map_err(|error| error.during(address))?,
            None => vec![endpoint.clone()],
        };
        Ok(Arc::new(Live::start(endpoint, profiles).await.answering()?))
    }
}
