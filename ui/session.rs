//! One source that is being looked at, and the informers that this process runs on it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use kinformer::inspect::{Inspector, Source};
use kinformer::{Clock, ConnectError, Connector, Discovery, DiscoveryError, Factory, Informer, ResourceType};

use crate::cli::Flags;
use crate::demo::Demo;
use crate::setup::Setup;

/// Models and `tail` stop at once, so this is only a bound.
const STOP_PATIENCE: Duration = Duration::from_millis(300);

pub struct Session {
    pub source: Arc<dyn Source>,
    pub about: About,
    pub factory: Factory,
    origin: Origin,
    setup: Setup,
    namespace: Option<String>,
}

/// What the header says of the source.
#[derive(Clone, Default)]
pub struct About {
    /// `cluster` or `demo`.
    pub kind: &'static str,
    pub place: String,
    pub scope: String,
    pub contexts: Vec<String>,
}

#[derive(Clone)]
struct Origin {
    client: kube::Client,
    discovery: Discovery,
    clock: Clock,
    about: About,
    demo: Option<Arc<Demo>>,
}

pub enum Switch {
    /// To one namespace, or to all.
    Namespace(Option<String>),
    Context(String),
}

impl Origin {
    async fn open(flags: &Flags, interactive: bool) -> Result<Self> {
        let clock = Clock::new();
        if flags.demo {
            return Self::demo(clock).await;
        }
        let mut connector = Connector::new().interactive(interactive);
        connector = flags.kubeconfig.iter().fold(connector, Connector::kubeconfig);
        connector = flags.context.iter().fold(connector, Connector::context);
        connector = flags.as_user.iter().fold(connector, |c, user| c.impersonate(user, flags.as_group.clone()));
        let connection = connector.connect().await.map_err(|error| match error {
            ConnectError::NoConfig(_) => {
                anyhow!("{error}. Name one with --kubeconfig, or try --demo, which needs no cluster")
            }
            _ => error.into(),
        })?;
        let (server, context) = (connection.server, connection.context);
        tracing::info!("connecting to {server} (context {context})");
        let discovery = Discovery::fetch(connection.client.clone()).await;
        let discovery =
            discovery.with_context(|| format!("cannot use the API server at {server} (context {context})"))?;
        let about = About { kind: "cluster", place: context, contexts: connection.contexts, ..About::default() };
        Ok(Self { client: connection.client, discovery, clock, about, demo: None })
    }

    async fn demo(clock: Clock) -> Result<Self> {
        let demo = Demo::start(clock.clone())?;
        let client = demo.server.client();
        let about = About { kind: "demo", place: "simulated cluster".to_owned(), ..About::default() };
        Ok(Self {
            discovery: Discovery::fetch(client.clone()).await?,
            client,
            clock,
            about,
            demo: Some(Arc::new(demo)),
        })
    }

    async fn resolve(&self, names: &[String]) -> Vec<Result<Vec<ResourceType>, DiscoveryError>> {
        futures::future::join_all(names.iter().map(|name| self.discovery.resolve(name))).await
    }
}

impl Session {
    /// Connects and makes the informers. They run after [`start`](Self::start).
    pub async fn open(setup: Setup) -> Result<Self> {
        Self::open_checked(Origin::open(&setup.flags, true).await?, setup).await
    }

    /// The demo on a clock of the test's.
    #[cfg(test)]
    pub async fn demo(setup: Setup, clock: Clock) -> Result<Self> {
        Self::open_checked(Origin::demo(clock).await?, setup).await
    }

    async fn open_checked(origin: Origin, setup: Setup) -> Result<Self> {
        let types = origin.resolve(&setup.type_names()).await.into_iter().collect::<Result<Vec<_>, _>>()?.concat();
        setup.check_types(&types)?;
        Self::on(origin, setup, types).await
    }

    async fn on(origin: Origin, setup: Setup, types: Vec<ResourceType>) -> Result<Self> {
        let flags = &setup.flags;
        let namespace = match flags.namespace.clone().filter(|name| !name.is_empty()) {
            _ if flags.all_namespaces => None,
            None if origin.demo.is_none() => Some(origin.client.default_namespace().to_owned()),
            named => named,
        };
        let mut scope =
            vec![namespace.as_ref().map_or_else(|| "all namespaces".to_owned(), |name| format!("namespace {name}"))];
        scope.extend(flags.selector.iter().map(ToString::to_string));
        scope.extend(flags.field_selector.iter().map(ToString::to_string));
        scope.extend(flags.metadata_only.then(|| "metadata only".to_owned()));
        let factory = Factory::builder(origin.client.clone()).clock(origin.clock.clone()).build();
        // Unless they are to be shown, Secret values never enter these caches.
        let source = Arc::new(Inspector::new(&factory).showing_secrets());
        let about = About { scope: scope.join(" · "), ..origin.about.clone() };
        let session = Self { source, about, factory, origin, setup, namespace };
        for resource in types {
            session.add(resource).await?;
        }
        Ok(session)
    }

    async fn add(&self, resource: ResourceType) -> Result<Informer> {
        if let Some(known) = self.factory.informers().into_iter().find(|known| known.scope().resource == resource) {
            return Ok(known);
        }
        let (options, commands) =
            (self.setup.options(&resource, self.namespace.as_deref()), self.setup.commands(&resource));
        let informer = self.factory.dynamic(resource, options);
        for command in commands {
            self.source.command(informer.name().to_owned(), command).await?;
        }
        Ok(informer)
    }

    pub fn start(&self) {
        self.factory.start();
    }

    /// The names that `watch` takes.
    pub async fn type_names(&self) -> Vec<String> {
        self.origin.discovery.types().await.iter().map(ToString::to_string).collect()
    }

    /// Starts an informer for each of the types, and returns the last one's name.
    pub async fn watch(&self, names: &str) -> Result<String> {
        let mut last = String::new();
        for name in names.replace(',', " ").split_whitespace().collect::<Vec<_>>() {
            let found = match self.origin.discovery.resolve(name).await {
                // Its definition may have been installed since the start.
                Err(DiscoveryError::Unknown(_)) => {
                    Discovery::fetch(self.origin.client.clone()).await?.resolve(name).await
                }
                found => found,
            };
            for resource in found? {
                self.add(resource).await?.name().clone_into(&mut last);
            }
            self.start();
        }
        Ok(last)
    }

    pub async fn unwatch(&self, name: &str) -> Result<()> {
        let informer = self.factory.informers().into_iter().find(|informer| informer.name() == name);
        Ok(self.factory.stop(&informer.with_context(|| format!("{name} is not being watched"))?, STOP_PATIENCE).await?)
    }

    /// The same types, indexes and models somewhere else, and the types that are not served there. This session goes on.
    pub async fn switch(&self, to: Switch) -> Result<(Self, Vec<String>)> {
        let mut setup = self.setup.as_it_stands(&self.source.snapshot().await?);
        let origin = match to {
            Switch::Namespace(name) => {
                (setup.flags.all_namespaces, setup.flags.namespace) = (name.is_none(), name);
                self.origin.clone()
            }
            Switch::Context(_) if self.about.kind != "cluster" => bail!("the {} has no contexts", self.about.kind),
            Switch::Context(name) => {
                (setup.flags.context, setup.flags.namespace) = (Some(name), None);
                Origin::open(&setup.flags, false).await?
            }
        };
        let (mut types, mut missing) = (Vec::new(), Vec::new());
        for (name, found) in setup.types.iter().zip(origin.resolve(&setup.types).await) {
            found.map_or_else(|_| missing.push(name.clone()), |found| types.extend(found));
        }
        let session = Self::on(origin, setup, types).await?;
        session.start();
        Ok((session, missing))
    }

    pub async fn close(&self) {
        if let Err(stuck) = self.factory.shutdown(STOP_PATIENCE).await {
            tracing::warn!("{stuck}");
        }
    }
}
