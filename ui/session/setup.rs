//! What to watch and how: the flags, turned into each type's informer.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use kinformer::inspect::{Command, ControllerModel, InformerSnapshot, Snapshot};
use kinformer::{Factory, Informer, Options, ResourceType, Scope, Transform, WatchError, did_you_mean};
use serde_json::json;

use super::wanted::Wanted;
use crate::cli::config::{self, Config};
use crate::cli::{Flags, ForType, ListModeArg, Queue, Spec, watch_settings};
use crate::usage::Usage;
use crate::{demo, yaml};

const DEFAULT_TYPES: [&str; 4] = ["pods", "deployments", "services", "configmaps"];
/// The listener that the explorer gives each type, so that no view opens empty.
pub const OWN_LISTENER: &str = "explorer";
const OWN_RESYNC: Duration = Duration::from_secs(30);
const DEFAULT_PAST_MIB: u32 = 64;

/// It is called for each new informer, before its start.
type Hook = Arc<dyn Fn(&Factory, &Informer) + Send + Sync>;

#[derive(Clone)]
pub struct Setup {
    pub flags: Flags,
    /// The types that were asked for; none for the source's own.
    pub types: Vec<String>,
    pub explorer: bool,
    pub config: Config,
    /// After a switch of namespace or context, what each type had. It takes the place of the flags.
    carried: Vec<(String, Vec<Command>)>,
    pub on_error: Arc<dyn Fn(&WatchError) + Send + Sync>,
    pub on_informer: Hook,
}

impl Setup {
    pub fn new(flags: &Flags, types: &[String], mut config: Config) -> Result<Self, Usage> {
        // Flags win over the file.
        config.resync.retain(|_| flags.resync.iter().all(|period| period.resource.is_some()));
        config
            .handlers
            .retain(|model| model.name().is_none() || flags.handler.iter().all(|other| other.name() != model.name()));
        config.controllers.retain(|model| flags.controller.iter().all(|other| other.name() != model.name()));
        let flags = config.beneath(flags, !types.is_empty());
        let types = if types.is_empty() { &config.types } else { types };
        let types = types.iter().flat_map(|names| names.split(',')).filter(|name| !name.is_empty());
        let setup = Self {
            flags,
            types: types.map(str::to_owned).collect(),
            explorer: false,
            config,
            carried: Vec::new(),
            on_error: Arc::new(|error| tracing::warn!("{error}")),
            on_informer: Arc::new(|_, _| {}),
        };
        if let Some(object) = setup.types.iter().find(|name| name.contains('/')) {
            let name = object.rsplit('/').next().unwrap_or_default();
            return Err(Usage(format!(
                "{object} is no type; for one object, add --field-selector metadata.name={name}. To look inside \
                 the controller that it runs: attach {object}"
            )));
        }
        Ok(setup)
    }

    pub fn for_explorer(self) -> Self {
        Self { explorer: true, ..self }
    }

    pub fn type_names(&self) -> Vec<String> {
        let default: &[&str] = match () {
            () if self.flags.all_types => &[],
            () if self.flags.demo => &demo::TYPES,
            () => &DEFAULT_TYPES,
        };
        if self.types.is_empty() { default.iter().map(|name| (*name).to_owned()).collect() } else { self.types.clone() }
    }

    /// Whether this scope is watched only because all types are.
    pub fn is_among_all(&self, scope: &Scope) -> bool {
        self.flags.all_types && scope.metadata_only
    }

    /// The bytes of the past, if anybody could ask for it. A dump of a replay just plays up to its moment.
    pub fn past_budget(&self) -> Option<usize> {
        let is_needed = self.explorer || (self.flags.at.is_some() && self.flags.replay.is_none());
        let mebibytes = self.flags.past_mib.unwrap_or(DEFAULT_PAST_MIB) as usize;
        (is_needed && mebibytes > 0).then_some(mebibytes << 20)
    }

    /// A flag for a type that is not watched is a typo more often than not.
    pub fn check_types(&self, watched: &[ResourceType]) -> Result<(), Usage> {
        let indexes = self.flags.index.iter().map(|index| ("--index", index.resource.as_deref()));
        let resyncs = self.flags.resync.iter().map(|resync| ("--resync", resync.resource.as_deref()));
        let handlers = self.flags.handler.iter().map(|model| ("--handler", model.resource()));
        let controllers = self.flags.controller.iter().map(|model| ("--controller", model.resource()));
        for (flag, name) in indexes.chain(resyncs).chain(handlers).chain(controllers) {
            if let Some(name) = name.filter(|name| !watched.iter().any(|resource| resource.is_named(name))) {
                let all: Vec<&str> = watched.iter().map(|resource| resource.plural.as_str()).collect();
                let others = match self.flags.all_types {
                    true => format!("the server has no such type{}", did_you_mean(name, all)),
                    false => format!("the types are {}", all.join(", ")),
                };
                return Err(Usage(format!("{flag} names the type \"{name}\", but {others}")));
            }
        }
        Ok(())
    }

    /// The types that the config file has settings for.
    pub fn configured_types(&self) -> Vec<&str> {
        let Config { indexes, resync, handlers, controllers, .. } = &self.config;
        let names = indexes
            .iter()
            .map(|index| index.resource.as_deref())
            .chain(resync.iter().map(|period| period.resource.as_deref()));
        names
            .chain(handlers.iter().map(|model| model.resource()))
            .chain(controllers.iter().map(|model| model.resource()))
            .flatten()
            .collect()
    }

    /// A type's own period wins over one for all, and a later one over an earlier.
    pub fn resync(&self, resource: &ResourceType) -> Option<Duration> {
        let periods = self.config.resync.iter().chain(&self.flags.resync).filter(|period| period.applies_to(resource));
        periods.max_by_key(|period| period.resource.is_some()).map(|period| period.value.0)
    }

    pub fn options(&self, resource: &ResourceType, namespace: Option<&str>, wanted: Wanted) -> Options {
        let flags = &self.flags;
        let on_error = self.on_error.clone();
        let mut options = Options::new()
            .namespace(namespace.unwrap_or_default())
            .labels(&flags.selector.clone().unwrap_or_default())
            .fields(&flags.field_selector.clone().unwrap_or_default())
            .metadata_only(flags.metadata_only || wanted == Wanted::AmongAll)
            .resync(self.resync(resource).unwrap_or_default())
            .queue(if flags.queue == Some(Queue::Keyed) {
                kinformer::QueueKind::Keyed
            } else {
                kinformer::QueueKind::Ordered
            })
            .list_mode(if flags.list_mode == Some(ListModeArg::Stream) {
                kinformer::ListMode::Stream
            } else {
                kinformer::ListMode::List
            })
            .on_error(move |error| on_error(error));
        if let Some(timeout) = flags.watch_timeout {
            options = options.watch_timeout(timeout);
        }
        if !flags.show_secrets {
            options = options.transform(Transform::hide_secret_values());
        }
        if flags.strip_managed_fields { options.transform(Transform::strip_managed_fields()) } else { options }
    }

    /// What gives a new informer its indexes and models.
    pub fn commands(&self, resource: &ResourceType, wanted: Wanted, is_first: bool) -> Vec<Command> {
        if let Some((_, commands)) = self.carried.iter().find(|(name, _)| *name == resource.to_string()) {
            return commands.clone();
        }
        let mut commands = Vec::new();
        if self.explorer && wanted == Wanted::ByName {
            let period = self.resync(resource).unwrap_or(OWN_RESYNC).as_millis();
            let period =
                if period.is_multiple_of(1000) { format!("{}s", period / 1000) } else { format!("{period}ms") };
            commands.push(Command::SetHandler(format!("name={OWN_LISTENER},resync={period}")));
        }
        if self.flags.demo && self.config.types.is_empty() && wanted == Wanted::ByName {
            commands.extend(demo::commands(resource));
        }
        for ForType { value: Spec(spec), .. } in
            self.config.indexes.iter().chain(&self.flags.index).filter(|index| index.applies_to(resource))
        {
            let command = Command::AddIndex(spec.clone());
            if spec != "namespace" && !commands.contains(&command) {
                commands.push(command);
            }
        }
        let models = self
            .config
            .handlers
            .iter()
            .chain(&self.flags.handler)
            .filter(|model| model.resource().is_none_or(|name| resource.is_named(name)));
        commands.extend(models.map(|model| Command::SetHandler(model.to_string())));
        // A controller has one primary type: the one that it names, or else the first.
        let is_for_it = |model: &&ControllerModel| model.resource().map_or(is_first, |name| resource.is_named(name));
        commands.extend(
            self.config
                .controllers
                .iter()
                .chain(&self.flags.controller)
                .filter(is_for_it)
                .map(|model| Command::SetController(model.to_string())),
        );
        commands
    }

    /// This set-up with the types, indexes and models that are running now.
    pub fn as_it_stands(&self, snapshot: &Snapshot) -> Self {
        let carry = |one: &InformerSnapshot| (one.scope.resource.to_string(), commands_for(snapshot, &one.name));
        let named = snapshot.informers.iter().filter(|one| !self.is_among_all(&one.scope));
        let is_worth_carrying = |one: &&InformerSnapshot| {
            !self.is_among_all(&one.scope) || one.store.indexes.len() > 1 || !one.listeners.is_empty()
        };
        Self {
            flags: Flags { at: None, ..self.flags.clone() },
            types: named.map(|one| one.scope.resource.to_string()).collect(),
            carried: snapshot.informers.iter().filter(is_worth_carrying).map(carry).collect(),
            ..self.clone()
        }
    }
}

/// What gives another informer the indexes and models that this one has.
pub(super) fn commands_for(snapshot: &Snapshot, name: &str) -> Vec<Command> {
    let Some(informer) = snapshot.informer(name) else { return Vec::new() };
    let indexes = informer.store.indexes.iter().skip(1).map(|index| Command::AddIndex(index.name.clone()));
    let models = informer.listeners.iter().filter_map(|listener| listener.model.clone().map(Command::SetHandler));
    let own = snapshot.controllers.iter().filter(|one| one.primary() == Some(name));
    let controllers = own.filter_map(|one| one.model.clone().map(Command::SetController));
    indexes.chain(models).chain(controllers).collect()
}

/// The config file that sets up what is running, but for the types that only `--all-types` has brought.
pub fn as_config(setup: &Setup, snapshot: &Snapshot, theme: &str, ascii: bool) -> Result<String> {
    let mut types = Vec::new();
    let mut indexes = Vec::new();
    let mut handlers = Vec::new();
    let mut controllers = Vec::new();
    for informer in snapshot.informers.iter().filter(|one| !setup.is_among_all(&one.scope)) {
        let name = informer.scope.resource.to_string();
        indexes.extend(informer.store.indexes.iter().skip(1).map(|index| format!("{name}={}", index.name)));
        let models = informer.listeners.iter().filter_map(|listener| listener.model.as_ref());
        let usual = format!("name={OWN_LISTENER},resync=30s");
        handlers.extend(models.filter(|model| **model != usual).map(|model| format!("type={name},{model}")));
        let own = snapshot.controllers.iter().filter(|one| one.primary() == Some(&informer.name));
        controllers.extend(own.filter_map(|one| Some(format!("type={name},{}", one.model.as_ref()?))));
        types.push(name);
    }
    let parts = [
        json!({"version": config::VERSION}),
        json!({"watch": watch_settings::section_of(&setup.flags)}),
        json!({"types": types}),
        json!({"indexes": indexes}),
        json!({"handlers": handlers}),
        json!({"controllers": controllers}),
        json!({"theme": theme}),
        json!({"ascii": ascii}),
    ];
    parts.iter().map(yaml::write).collect()
}
