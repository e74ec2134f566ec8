//! The flags that can stand before or after a subcommand. `help.rs` says which subcommand uses which.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use kinformer::inspect::{ControllerModel, HandlerModel, Term};
use kinformer::{FieldSelector, Selector};

use super::time::When;
use super::values::{ForType, Period, Spec, Speed, namespace, watch_timeout};

#[derive(Args, Clone, Default)]
pub struct Flags {
    /// The kubeconfig to use
    #[arg(long, global = true, value_name = "FILE", help_heading = "Cluster")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, global = true, value_name = "NAME", help_heading = "Cluster")]
    pub context: Option<String>,
    /// One namespace, or several as in a,b,c [default: the context's]
    #[arg(short, long, global = true, value_name = "NAME", value_parser = namespace, help_heading = "Cluster")]
    pub namespace: Option<String>,
    /// All namespaces
    #[arg(short = 'A', long, global = true, help_heading = "Cluster")]
    pub all_namespaces: bool,
    /// Every type that can be listed and watched; metadata only, except for the types also named
    #[arg(long, global = true, help_heading = "Cluster")]
    pub all_types: bool,
    /// Only objects with these labels, as in app=web
    #[arg(short = 'l', long, global = true, help_heading = "Cluster")]
    pub selector: Option<Selector>,
    /// Only objects with these fields, as in status.phase=Running
    #[arg(long, global = true, value_name = "SELECTOR", help_heading = "Cluster")]
    pub field_selector: Option<FieldSelector>,
    /// Act as this user
    #[arg(long = "as", global = true, value_name = "USER", help_heading = "Cluster")]
    pub as_user: Option<String>,
    /// Act as a member of this group; repeat it for more
    #[arg(long, global = true, value_name = "GROUP", requires = "as_user", help_heading = "Cluster")]
    pub as_group: Vec<String>,

    /// Use a simulated cluster
    #[arg(long, global = true, conflicts_with_all = ["kubeconfig", "context", "as_user"], help_heading = "Source")]
    pub demo: bool,
    /// Open a recording
    #[arg(long, global = true, value_name = "FILE", help_heading = "Source", conflicts_with_all = [
        "demo", "record", "kubeconfig", "context", "as_user", "namespace", "selector", "field_selector", "metadata_only",
        "all_types",
    ])]
    pub replay: Option<PathBuf>,
    /// How fast time runs in the demo or a replay [default: 1, and max for tail and dump of a replay]
    #[arg(long, global = true, value_name = "N|max", help_heading = "Source")]
    pub speed: Option<Speed>,
    /// Save the lists and watches, or all that is read of an attached program, to a new file
    #[arg(long, global = true, value_name = "FILE", help_heading = "Source")]
    pub record: Option<PathBuf>,

    /// List the objects for which an index SPEC gives this value; also SPEC!=VALUE. Several all have to hold
    #[arg(long = "where", global = true, value_name = "SPEC=VALUE", help_heading = "Questions")]
    pub terms: Vec<Term>,
    /// The state at 90s from the start, -2m from the end, or a clock time such as 14:03:20
    #[arg(long, global = true, value_name = "TIME", allow_hyphen_values = true, help_heading = "Questions")]
    pub at: Option<When>,
    /// Write Markdown for a ticket to this new file; the explorer does so when it ends
    #[arg(long, global = true, value_name = "FILE", help_heading = "Questions")]
    pub report: Option<PathBuf>,
    /// Write a Go program's sampled stacks to this new file, for go tool pprof; the explorer does so when it ends
    #[arg(long, global = true, value_name = "FILE", help_heading = "Questions")]
    pub profile: Option<PathBuf>,
    /// How much memory the past may take, for all types together; 0 keeps none [default: 64, and 16 for attach]
    #[arg(long, global = true, value_name = "MIB", value_parser = clap::value_parser!(u32).range(..=1 << 20), help_heading = "Questions")]
    pub past_mib: Option<u32>,

    /// Add an index: KEY, label:KEY, annotation:KEY, field:PATH or owner
    #[arg(long, global = true, value_name = "[TYPE=]SPEC", help_heading = "Informers")]
    pub index: Vec<ForType<Spec>>,
    /// The resync period; 0 is off [default: 30s for the explorer's own listener, else off]
    #[arg(long, global = true, value_name = "[TYPE=]DURATION", help_heading = "Informers")]
    pub resync: Vec<ForType<Period>>,
    /// The kind of delta queue [default: ordered]
    #[arg(long, global = true, value_enum, help_heading = "Informers")]
    pub queue: Option<Queue>,
    /// How a whole collection is read [default: list]
    #[arg(long, global = true, value_enum, value_name = "MODE", help_heading = "Informers")]
    pub list_mode: Option<ListModeArg>,
    /// Renew each watch this often, which bounds how long a frozen one goes unnoticed [default: 60s]
    #[arg(long, global = true, value_name = "DURATION", value_parser = watch_timeout, help_heading = "Informers")]
    pub watch_timeout: Option<Duration>,
    /// Fetch and cache only metadata
    #[arg(long, global = true, help_heading = "Informers")]
    pub metadata_only: bool,
    /// Drop metadata.managedFields before caching
    #[arg(long, global = true, help_heading = "Informers")]
    pub strip_managed_fields: bool,

    /// Add a model handler, as in name=audit,type=pods,delay=10ms. More: jitter, panic, filter, policy, limit, resync,
    /// exec, timeout
    #[arg(long, global = true, value_name = "MODEL", help_heading = "Models")]
    pub handler: Vec<HandlerModel>,
    /// Add a model controller, as in name=web,type=deployments,workers=2,delay=50ms. More: jitter, fail, filter
    #[arg(long, global = true, value_name = "MODEL", help_heading = "Models")]
    pub controller: Vec<ControllerModel>,

    /// The config file [default: kinformer/config.yaml in ~/.config or XDG_CONFIG_HOME]
    #[arg(long, global = true, value_name = "FILE", help_heading = "Other")]
    pub config: Option<PathBuf>,
    /// Draw with ASCII alone
    #[arg(long, global = true, help_heading = "Other")]
    pub ascii: bool,
    /// default, dark, light, high-contrast, monochrome, or a theme file
    #[arg(long, global = true, value_name = "NAME|FILE", help_heading = "Other")]
    pub theme: Option<String>,
    /// Cache and show the values of Secrets
    #[arg(long, global = true, help_heading = "Other")]
    pub show_secrets: bool,
    /// Append a log to this file
    #[arg(long, global = true, value_name = "FILE", help_heading = "Other")]
    pub log_file: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Queue {
    Ordered,
    Keyed,
}

#[derive(Clone, Copy, PartialEq, ValueEnum, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ListModeArg {
    List,
    Stream,
}

impl Flags {
    /// The first flag that is about informers of this process.
    pub fn local_one(&self) -> Option<&'static str> {
        let given = [
            ("--demo", self.demo),
            ("--replay", self.replay.is_some()),
            ("--record", self.record.is_some()),
            ("--speed", self.speed.is_some()),
            ("--selector", self.selector.is_some()),
            ("--field-selector", self.field_selector.is_some()),
            ("--index", !self.index.is_empty()),
            ("--resync", !self.resync.is_empty()),
            ("--handler", !self.handler.is_empty()),
            ("--controller", !self.controller.is_empty()),
            ("--show-secrets", self.show_secrets),
            ("--all-types", self.all_types),
            ("--at", self.at.is_some()),
            ("--queue", self.queue.is_some()),
            ("--list-mode", self.list_mode.is_some()),
            ("--watch-timeout", self.watch_timeout.is_some()),
            ("--metadata-only", self.metadata_only),
            ("--strip-managed-fields", self.strip_managed_fields),
        ];
        first_given(given)
    }

    /// The first flag that says how to reach a cluster.
    pub fn cluster_one(&self) -> Option<&'static str> {
        first_given([
            ("--kubeconfig", self.kubeconfig.is_some()),
            ("--context", self.context.is_some()),
            ("--as", self.as_user.is_some()),
            ("--namespace", self.namespace.is_some()),
        ])
    }
}

pub(super) fn first_given(flags: impl IntoIterator<Item = (&'static str, bool)>) -> Option<&'static str> {
    flags.into_iter().find(|(_, given)| *given).map(|(flag, _)| flag)
}
