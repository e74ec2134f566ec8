//! A session on another process.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use kinformer::inspect::{Capability, Command, Source};
use kinformer::sources::Attach;
use kinformer::{Factory, Options, ResourceType};

use super::launch::{Launched, WithOutput};
use super::notices::Notices;
use super::origin::Origin;
use super::samples::{self, Samples};
use super::{Session, SourceInfo, SourceKind};
use crate::cli::{self, Flags, ForType, Reach, Spec};
use crate::term::output;
use crate::usage::Usage;

/// Figures alone need far less than objects.
const DEFAULT_PAST_MIB: u32 = 16;

/// What is attached to. With a process or a command, the target is where its metrics are.
pub struct Other<'a> {
    target: Option<&'a str>,
    /// Those to watch in the cluster.
    types: Vec<&'a str>,
    reach: &'a Reach,
    command: &'a [OsString],
    keeps_a_past: bool,
}

/// The side that `--cluster` adds.
struct Cluster {
    factory: Factory,
    types: Vec<ResourceType>,
    notices: Notices,
    /// For the header.
    words: String,
}

impl<'a> Other<'a> {
    pub fn to_explore(options: &'a cli::AttachArgs) -> Self {
        let cli::AttachArgs { target, types, reach, command } = options;
        let mut other = Self {
            target: target.as_deref(),
            types: types.iter().map(String::as_str).collect(),
            reach,
            command,
            keeps_a_past: true,
        };
        // Where the TARGET can be left out, the first word may be a type.
        let may_be_a_type = reach.cluster && other.reads_memory();
        if let Some(name) =
            other.target.take_if(|word| may_be_a_type && !word.contains([':', '/']) && !is_a_socket(word))
        {
            other.types.insert(0, name);
        }
        other
    }

    /// None if the dump is of informers of our own.
    pub fn to_dump(options: &'a cli::DumpArgs) -> Result<Option<Self>, Usage> {
        let cli::DumpArgs { attach, types, reach, command, .. } = options;
        let other = Self {
            target: attach.as_deref(),
            types: types.iter().map(String::as_str).collect(),
            reach,
            command,
            keeps_a_past: false,
        };
        if other.target.is_some() || other.reads_memory() {
            return Ok(Some(other));
        }
        match reach.cluster.then_some("--cluster").or(reach.address_one()) {
            Some(flag) => Err(Usage(format!("{flag} needs --attach TARGET, --pid N or -- COMMAND"))),
            None => Ok(None),
        }
    }

    /// Opens a session for `visit`. A command is started before it, and ended whatever becomes of the visit.
    pub async fn visit(&self, flags: &Flags, visit: impl AsyncFnOnce(Session) -> Result<ExitCode>) -> Result<ExitCode> {
        self.check(flags)?;
        let cluster = if self.reach.cluster { Some(self.connect_to_the_cluster(flags).await?) } else { None };
        let command = (!self.command.is_empty()).then(|| Launched::start(self.command)).transpose()?.map(Arc::new);
        let mut outcome = async { visit(self.open(flags, cluster, command.clone()).await?).await }.await;
        if let Some(command) = command {
            if command.has_failed() {
                outcome = outcome.map(|_| ExitCode::FAILURE);
            }
            let ending = command.end().await;
            // An error is the last word, and often says the same.
            if outcome.is_ok() {
                output::complain(&ending);
            }
        }
        outcome
    }

    fn reads_memory(&self) -> bool {
        self.reach.pid.is_some() || !self.command.is_empty()
    }

    /// Refuses flags that do not go with an attached process, before anything is started.
    fn check(&self, flags: &Flags) -> Result<(), Usage> {
        let reach = self.reach;
        // An index over a Go program's cache is computed here, as soon as it has one.
        let without_indexes = Flags { index: Vec::new(), ..flags.clone() };
        if let Some(flag) = if reach.pid.is_some() { without_indexes.local_one() } else { flags.local_one() } {
            return Err(Usage(format!("{flag} does not apply to an attached process, which has its own informers")));
        }
        if let Some(word) = flags.cluster_one().or(self.types.first().copied()).filter(|_| !reach.cluster) {
            return Err(Usage(format!("{word} does not apply to an attached process, unless you add --cluster")));
        }
        if self.reads_memory() && reach.pprof.is_some() {
            return Err(Usage("--pprof is not needed: stacks are read from the process".to_owned()));
        }
        if let Some(flag) = reach.address_one().filter(|_| self.target.is_none()) {
            return Err(Usage(format!("{flag} needs a TARGET")));
        }
        Ok(())
    }

    async fn connect_to_the_cluster(&self, flags: &Flags) -> Result<Cluster> {
        let (origin, about) = Origin::cluster(flags, true).await?;
        let Origin::Server(server) = &origin else { bail!("--cluster needs a server") };
        let mut types = Vec::new();
        for name in self.types.iter().flat_map(|names| names.split(',')).filter(|name| !name.is_empty()) {
            types.extend(origin.resolve(name, false).await?);
        }
        let namespace = flags.namespace.as_deref().filter(|name| !name.is_empty() && !flags.all_namespaces);
        let options =
            Options::new().namespace(namespace.unwrap_or_default()).on_error(|error| tracing::warn!("{error}"));
        let factory = Factory::builder(server.client.clone()).options(options).build();
        let scope = namespace.map(|name| format!(", namespace {name}")).unwrap_or_default();
        let words = format!("with cluster {}{scope}", about.place);
        Ok(Cluster { factory, types, notices: about.notices, words })
    }

    async fn open(&self, flags: &Flags, cluster: Option<Cluster>, command: Option<Arc<Launched>>) -> Result<Session> {
        let reach = self.reach;
        let address = self.target.unwrap_or_default();
        let attach = match (reach.pid, &command) {
            (Some(pid), _) => Attach::process(pid).metrics(address),
            (None, Some(command)) => Attach::process_under(command.pid).metrics(address),
            (None, None) => Attach::new(address),
        };
        let mut attach = attach.insecure(reach.insecure_skip_tls_verify);
        attach = reach.pprof.iter().fold(attach, Attach::pprof);
        attach = reach.certificate_authority.iter().fold(attach, Attach::certificate_authority);
        attach = reach.token_file.iter().fold(attach, Attach::token_file);
        if let Some(cluster) = &cluster {
            attach = attach.cluster(&cluster.factory, cluster.types.clone());
        }
        let mut source = attach.connect().await?;
        let snapshot = source.snapshot().await?;
        let charts_backlog = samples::charts_backlog(&snapshot);
        let is_saved = snapshot.capabilities.lacks(Capability::Rates);
        let kind = match &snapshot.process {
            _ if is_saved => "",
            Some(_) => "Go",
            None if snapshot.capabilities.takes_commands => "takes commands",
            None => "read-only",
        };
        let client = cluster.as_ref().map(|cluster| cluster.factory.client());
        let notices = cluster.as_ref().map(|cluster| cluster.notices.clone()).unwrap_or_default();
        let scope = cluster.map_or_else(|| kind.to_owned(), |cluster| format!("{kind} · {}", cluster.words));
        let executable = snapshot.process.and_then(|process| process.executable).unwrap_or_default();
        let place = match (reach.pid, &command) {
            (Some(pid), _) => format!("{executable} ({pid})"),
            (None, Some(command)) => command.words.clone(),
            (None, None) => address.to_owned(),
        };
        add_indexes(&*source, &flags.index).await?;
        let has_output = command.is_some();
        if let Some(command) = command {
            source = Arc::new(WithOutput { controller: source, command });
        }
        let has_cluster = reach.cluster;
        let about = SourceInfo {
            kind: SourceKind::Attached,
            place,
            scope,
            has_output,
            has_cluster,
            notices,
            client,
            charts_backlog,
            ..SourceInfo::default()
        };
        let budget = (flags.past_mib.unwrap_or(DEFAULT_PAST_MIB) as usize) << 20;
        let samples = (self.keeps_a_past && budget > 0 && !is_saved).then(|| Samples::start(source.clone(), budget));
        Ok(Session { samples, ..Session::new(source, about, None) })
    }
}

fn is_a_socket(path: &str) -> bool {
    Path::new(path).metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// An index with no type is for every informer.
async fn add_indexes(source: &dyn Source, indexes: &[ForType<Spec>]) -> Result<()> {
    for ForType { resource, value: Spec(spec) } in indexes {
        let mut informers = source.snapshot().await?.informers;
        if let Some(name) = resource {
            informers.retain(|one| one.name == *name || one.scope.resource.is_named(name));
            informers.first().with_context(|| format!("--index: the process has no informer of {name}"))?;
        }
        for informer in informers {
            source.command(informer.name, Command::AddIndex(spec.clone())).await?;
        }
    }
    Ok(())
}
