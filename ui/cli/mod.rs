//! The command line, and the config file beneath it.

pub mod config;
pub mod time;
mod values;

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use kinformer::inspect::{ControllerModel, HandlerModel, Term};
use kinformer::{FieldSelector, Selector, parse_duration};

pub use values::{ForType, Period, Spec, Speed, namespace};

use time::When;
use values::watch_timeout;

const EXAMPLES: &str = "Examples:
  kinformer-tui --demo                              a simulated cluster
  kinformer-tui pods deployments -A                 two types, in all namespaces
  kinformer-tui --all-types -A                      every type, the noisiest first
  kinformer-tui dump pods -A --where field:spec.nodeName=node-3 --report ticket.md
  kinformer-tui pods --index app --index field:spec.nodeName
  kinformer-tui pods --handler name=audit,delay=10ms
  kinformer-tui tail cm -o json                     what a handler hears
  kinformer-tui dump pods -A --after 30s            the pipeline's state after 30 s
  kinformer-tui pods -A --record pods.rec           to play later with --replay pods.rec
  kinformer-tui attach --pid 4242                   inside a running Go controller
  kinformer-tui attach -- go run .                  the same, for one that it starts
  kinformer-tui dump --pid 4242 --cluster           what is wrong with it, from both sides
  kinformer-tui attach :8080 --pprof :8082          a Go controller's metrics and profiles
  kinformer-tui learn                               short lessons, with no cluster";

/// Shows Kubernetes informers at work: caches, index buckets, delta queues, listener backlog and resync timers.
///
/// It never writes to a cluster.
#[derive(Parser)]
#[command(name = "kinformer-tui", version, after_help = EXAMPLES, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub mode: Option<Mode>,
    #[command(flatten)]
    pub explore: Explore,
    #[command(flatten)]
    pub flags: Flags,
}

#[derive(Subcommand)]
pub enum Mode {
    #[command(skip)]
    Explore(Explore),
    /// Print what a handler hears, a line each
    Tail(Tail),
    /// Wait for sync, print the pipeline's state, and exit
    Dump(Dump),
    /// Look at a running controller, in Rust or Go, or at its saved metrics or goroutines
    Attach(Attach),
    /// Take a short lesson on the pipeline, with no cluster
    Learn(Learn),
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Explore {
    /// Types, as kubectl names them [default: pods deployments services configmaps]
    #[arg(value_name = "TYPE")]
    pub types: Vec<String>,
}

#[derive(Args)]
pub struct Attach {
    /// A URL, HOST:PORT, :PORT, a Unix socket, or a saved page of metrics or goroutines
    #[arg(required_unless_present_any = ["pid", "command"])]
    pub target: Option<String>,
    /// With --cluster, the types to watch [default: those that the target caches]
    #[arg(value_name = "TYPE")]
    pub types: Vec<String>,
    #[command(flatten)]
    pub reach: Reach,
    /// Start this, and read the memory of the Go controller that it runs; quitting ends it
    #[arg(last = true, conflicts_with = "pid")]
    pub command: Vec<std::ffi::OsString>,
}

#[derive(Args)]
pub struct Learn {
    /// Its name or number, or a file of your own [default: the first]
    pub lesson: Option<PathBuf>,
    /// Play it with no terminal, and say which of its claims are wrong
    #[arg(long, requires = "lesson", conflicts_with = "list")]
    pub check: bool,
    /// Name the lessons
    #[arg(long)]
    pub list: bool,
}

/// How a target is reached.
#[derive(Args, Clone, Default)]
pub struct Reach {
    /// Read the memory of this Go controller; a TARGET then adds its metrics
    #[arg(long, value_name = "N", help_heading = "Target")]
    pub pid: Option<u32>,
    /// Also watch, through the kubeconfig, the types that the target caches, or those named
    #[arg(long, help_heading = "Target")]
    pub cluster: bool,
    /// Where a Go program serves its profiles, if not beside its metrics
    #[arg(long, value_name = "URL", help_heading = "Target")]
    pub pprof: Option<String>,
    /// Check the target's certificate against this file
    #[arg(long, value_name = "FILE", help_heading = "Target")]
    pub certificate_authority: Option<PathBuf>,
    /// Do not check the target's certificate
    #[arg(long, conflicts_with = "certificate_authority", help_heading = "Target")]
    pub insecure_skip_tls_verify: bool,
    /// Send the bearer token in this file
    #[arg(long, value_name = "FILE", help_heading = "Target")]
    pub token_file: Option<PathBuf>,
}

#[derive(Args)]
pub struct Tail {
    /// Types, as kubectl names them
    #[arg(value_name = "TYPE")]
    pub types: Vec<String>,
    /// The form of the output
    #[arg(short, long, value_enum, default_value_t)]
    pub output: Output,
    /// Add the paths that each event changed, and their writer
    #[arg(long)]
    pub changes: bool,
}

#[derive(Args, Clone)]
pub struct Dump {
    /// Types, as kubectl names them [default: pods deployments services configmaps]
    #[arg(value_name = "TYPE")]
    pub types: Vec<String>,
    /// The form of the output
    #[arg(short, long, value_enum, default_value_t)]
    pub output: Output,
    /// Keep running this long after the sync [default: 0; a replay to its end; 10s for a Go program]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub after: Option<Duration>,
    /// Wait this long for the sync [default: 2m, and no longer for a type that the server refuses]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub timeout: Option<Duration>,
    /// Exit with status 1 if there is a finding
    #[arg(long)]
    pub fail_on_findings: bool,
    /// Also say where each cache's memory goes
    #[arg(long)]
    pub memory: bool,
    /// Dump another process, as attach would show it
    #[arg(long, value_name = "TARGET", help_heading = "Target")]
    pub attach: Option<String>,
    #[command(flatten)]
    pub reach: Reach,
    /// Start this, dump the Go controller that it runs, and end it
    #[arg(last = true, conflicts_with = "pid")]
    pub command: Vec<std::ffi::OsString>,
}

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
    /// Play a recording through the pipeline
    #[arg(long, global = true, value_name = "FILE", help_heading = "Source", conflicts_with_all = [
        "demo", "record", "kubeconfig", "context", "as_user", "namespace", "selector", "field_selector", "metadata_only",
        "all_types",
    ])]
    pub replay: Option<PathBuf>,
    /// How fast time runs in the demo or a replay [default: 1, and max for tail and dump of a replay]
    #[arg(long, global = true, value_name = "N|max", help_heading = "Source")]
    pub speed: Option<Speed>,
    /// Save the lists and watches to a new file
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
    /// How much memory the past may take, for all types together; 0 keeps none [default: 64, and 16 for attach]
    #[arg(long, global = true, value_name = "MIB", value_parser = clap::value_parser!(u32).range(..=1 << 20), help_heading = "Questions")]
    pub past_mib: Option<u32>,

    /// Add an index: KEY, label:KEY, annotation:KEY, field:PATH or owner
    #[arg(long, global = true, value_name = "[TYPE=]SPEC", help_heading = "Informers")]
    pub index: Vec<ForType<Spec>>,
    /// The resync period; 0 is off [default: 30s for the explorer's own listener, else off]
    #[arg(long, global = true, value_name = "[TYPE=]DURATION", help_heading = "Informers")]
    pub resync: Vec<ForType<Period>>,
    /// The kind of delta queue
    #[arg(long, global = true, value_enum, default_value_t, help_heading = "Informers")]
    pub queue: Queue,
    /// How a whole collection is read
    #[arg(long, global = true, value_enum, default_value_t, value_name = "MODE", help_heading = "Informers")]
    pub list_mode: ListMode,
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

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Output {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Queue {
    #[default]
    Ordered,
    Keyed,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum ListMode {
    #[default]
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
        ];
        first_given(given)
    }

    /// The first flag that asks something of a cache.
    pub fn questioning_one(&self) -> Option<&'static str> {
        first_given([
            ("--where", !self.terms.is_empty()),
            ("--at", self.at.is_some()),
            ("--report", self.report.is_some()),
        ])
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

impl Reach {
    /// The first flag that only makes sense for a target with an address.
    pub fn address_one(&self) -> Option<&'static str> {
        first_given([
            ("--pprof", self.pprof.is_some()),
            ("--certificate-authority", self.certificate_authority.is_some()),
            ("--insecure-skip-tls-verify", self.insecure_skip_tls_verify),
            ("--token-file", self.token_file.is_some()),
        ])
    }
}

fn first_given(flags: impl IntoIterator<Item = (&'static str, bool)>) -> Option<&'static str> {
    flags.into_iter().find(|(_, given)| *given).map(|(flag, _)| flag)
}

/// Exits with clap's help or complaint. A complaint quotes the user's words, so it is escaped.
pub fn refuse(error: &clap::Error) -> ! {
    if !error.use_stderr() {
        error.exit();
    }
    error.render().to_string().lines().for_each(crate::term::output::to_stderr);
    std::process::exit(2)
}
