//! A session on another process.

use std::sync::Arc;

use anyhow::{Context, Result};
use kinformer::inspect::{Attach, Command, Source};
use tokio::runtime::Handle;

use super::launch::{Launched, WithOutput};
use super::{About, Session, SourceKind};
use crate::cli::{Flags, ForType, Reach, Spec};
use crate::usage::Usage;

/// What is attached to. With a process or a command, the target is where its metrics are.
pub struct Other<'a> {
    pub target: Option<&'a str>,
    pub reach: &'a Reach,
    pub command: Option<Arc<Launched>>,
}

/// Refuses flags that do not go with an attached process, before anything is started.
pub fn check_flags(flags: &Flags, target: Option<&str>, reach: &Reach, has_command: bool) -> Result<(), Usage> {
    let reads_memory = reach.pid.is_some() || has_command;
    // An index over a Go program's cache is computed here, as soon as it has one.
    let without_indexes = Flags { index: Vec::new(), ..flags.clone() };
    if let Some(flag) = if reach.pid.is_some() { without_indexes.local_one() } else { flags.local_one() } {
        return Err(Usage(format!("{flag} does not apply to an attached process, which has its own informers")));
    }
    if reads_memory && reach.pprof.is_some() {
        return Err(Usage("--pprof is not needed: stacks are read from the process".to_owned()));
    }
    if target.is_none() && *reach != (Reach { pid: reach.pid, ..Reach::default() }) {
        return Err(Usage("the flags of a target need a TARGET".to_owned()));
    }
    Ok(())
}

impl Session {
    pub async fn attach(Other { target, reach, command }: Other<'_>, flags: &Flags) -> Result<Self> {
        let address = target.unwrap_or_default();
        let attach = match (reach.pid, &command) {
            (Some(pid), _) => Attach::process(pid).metrics(address),
            (None, Some(command)) => Attach::process_under(command.pid).metrics(address),
            (None, None) => Attach::new(address),
        };
        let mut attach = attach.insecure(reach.insecure_skip_tls_verify);
        attach = reach.pprof.iter().fold(attach, Attach::pprof);
        attach = reach.certificate_authority.iter().fold(attach, Attach::certificate_authority);
        let mut source = reach.token_file.iter().fold(attach, Attach::token_file).connect().await?;
        let snapshot = source.snapshot().await?;
        let scope = match &snapshot.process {
            Some(process) if process.saved => "",
            Some(_) => "Go",
            None if snapshot.takes_commands => "takes commands",
            None => "read-only",
        };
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
        let about =
            About { kind: SourceKind::Attached, place, scope: scope.to_owned(), has_output, ..About::default() };
        Ok(Self { source, about, runtime: Handle::current(), local: None })
    }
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
