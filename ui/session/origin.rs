//! Where this process's informers read from: a cluster, the demo, or a recording.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use kinformer::record::Recording;
use kinformer::sim::Simulator;
use kinformer::{Clock, ConnectError, Connector, Discovery, DiscoveryError, ResourceType, did_you_mean};

use super::notices::Notices;
use super::source_info::{SourceInfo, SourceKind};
use crate::cli::Flags;
use crate::demo::Demo;
use crate::usage::Usage;

#[derive(Clone)]
pub enum Origin {
    Server(LiveServer),
    Recording(Recording),
}

#[derive(Clone)]
pub struct LiveServer {
    pub client: kube::Client,
    pub clock: Clock,
    pub simulator: Option<Simulator>,
    pub discovery: Discovery,
    /// Keeps the demo's world going.
    _demo: Option<Arc<Demo>>,
}

impl Origin {
    pub async fn open(flags: &Flags, interactive: bool) -> Result<(Self, SourceInfo)> {
        match &flags.replay {
            Some(path) => Self::replay(path),
            None if flags.demo => Self::demo(Clock::new()).await,
            None => Self::cluster(flags, interactive).await,
        }
    }

    pub async fn cluster(flags: &Flags, interactive: bool) -> Result<(Self, SourceInfo)> {
        let notices = Notices::new(flags);
        let hearer = notices.clone();
        let connector = connector(flags).interactive(interactive).on_notice(move |notice| hearer.hear(notice));
        let connection = connector.connect().await.map_err(|error| match error {
            ConnectError::NoConfig(_) => {
                anyhow!("{error}. Name one with --kubeconfig, or try --demo, which needs no cluster")
            }
            _ => error.into(),
        })?;
        let server = connection.server;
        let context = connection.context;
        let client = connection.client;
        tracing::info!("connecting to {server} (context {context})");
        let discovery = Discovery::fetch(client.clone()).await;
        let discovery =
            discovery.with_context(|| format!("cannot use the API server at {server} (context {context})"))?;
        let contexts = connection.contexts;
        let about = SourceInfo {
            kind: SourceKind::Cluster,
            place: context,
            contexts,
            notices,
            client: Some(client.clone()),
            ..SourceInfo::default()
        };
        Ok((Self::Server(LiveServer { client, discovery, clock: Clock::new(), simulator: None, _demo: None }), about))
    }

    pub async fn demo(clock: Clock) -> Result<(Self, SourceInfo)> {
        let demo = Demo::start(clock.clone())?;
        let server = LiveServer::simulated(demo.server.clone(), clock).await?;
        let about =
            SourceInfo { kind: SourceKind::Demo, place: "simulated cluster".to_owned(), ..SourceInfo::default() };
        Ok((Self::Server(LiveServer { _demo: Some(Arc::new(demo)), ..server }), about))
    }

    fn replay(path: &Path) -> Result<(Self, SourceInfo)> {
        let recording = Recording::open(path).map_err(|error| Usage(error.to_string()))?;
        let mut about =
            SourceInfo { kind: SourceKind::Replay, place: recording.source().to_owned(), ..SourceInfo::default() };
        about.length = Some(recording.length());
        if !recording.is_complete() {
            let length = crate::term::text::time(recording.length());
            about.warning = Some(format!(
                "{} is cut off or damaged; it plays up to its last whole event, at {length}",
                path.display()
            ));
        }
        Ok((Self::Recording(recording), about))
    }

    /// The client of a real cluster.
    pub fn cluster_client(&self) -> Option<&kube::Client> {
        match self {
            Self::Server(server) if server.simulator.is_none() => Some(&server.client),
            _ => None,
        }
    }

    pub fn recording(&self) -> Option<&Recording> {
        if let Self::Recording(recording) = self { Some(recording) } else { None }
    }

    /// Every type that can be watched.
    pub async fn types(&self) -> Vec<ResourceType> {
        match self {
            Self::Server(server) => server.discovery.types().await,
            Self::Recording(recording) => recording.scopes().map(|scope| scope.resource.clone()).collect(),
        }
    }

    /// With `afresh`, the server is asked again for a type that may have been installed since the start.
    pub async fn resolve(&self, name: &str, afresh: bool) -> Result<Vec<ResourceType>> {
        let Self::Server(server) = self else {
            let all = self.types().await;
            let fitting = all.iter().filter(|resource| resource.is_named(name));
            let Some(found) = fitting.min_by_key(|resource| resource.plural != name) else {
                let known: Vec<&str> = all.iter().map(|resource| resource.plural.as_str()).collect();
                bail!(
                    "the recording has no \"{name}\" (its types: {}){}",
                    known.join(", "),
                    did_you_mean(name, known.clone())
                );
            };
            return Ok(vec![found.clone()]);
        };
        Ok(match server.discovery.resolve(name).await {
            Err(DiscoveryError::Unknown(_)) if afresh => {
                Discovery::fetch(server.client.clone()).await?.resolve(name).await?
            }
            found => found?,
        })
    }
}

pub(super) fn connector(flags: &Flags) -> Connector {
    let mut connector = flags.kubeconfig.iter().fold(Connector::new(), Connector::kubeconfig);
    connector = flags.context.iter().fold(connector, Connector::context);
    flags.as_user.iter().fold(connector, |connector, user| connector.impersonate(user, flags.as_group.clone()))
}

impl LiveServer {
    pub async fn simulated(simulator: Simulator, clock: Clock) -> Result<Self> {
        let client = simulator.client();
        Ok(Self {
            discovery: Discovery::fetch(client.clone()).await?,
            client,
            clock,
            simulator: Some(simulator),
            _demo: None,
        })
    }
}
