//! The command line, and the config file beneath it.

pub mod config;
mod flags;
mod help;
pub mod time;
mod values;
pub mod watch_settings;

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};
use kinformer::parse_duration;
use kinformer::sources::pod::{DEFAULT_IMAGE, architectures};

pub use flags::{Flags, ListModeArg, Queue};
pub use values::{ForType, Period, Spec, Speed, namespace};

use flags::first_given;

/// Shows Kubernetes informers and controllers from the inside, and says what is wrong with them. It writes to a cluster only to put its agent beside a pod that you name, and asks first.
#[derive(Parser)]
#[command(name = "kinformer-tui", version, max_term_width = 110)]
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
    /// Print each event that a handler would get
    Tail(Tail),
    /// Print the findings and the state of a controller, a cluster or a recording, and exit
    Dump(DumpArgs),
    /// Look at a running controller, in a pod or on this machine, or at its saved metrics or goroutines
    Attach(AttachArgs),
    /// Learn how an informer works, in short lessons that need no cluster
    Learn(Learn),
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Delete the pod of --via node when standard input ends
    #[command(hide = true)]
    Janitor { pod_namespace: String, pod: String },
}

#[derive(Args)]
pub struct Explore {
    /// Types, as kubectl names them [default: pods deployments services configmaps]
    #[arg(value_name = "TYPE")]
    pub types: Vec<String>,
}

#[derive(Args, Clone)]
pub struct AttachArgs {
    /// deploy/NAME, pod/NAME, sts/NAME, ds/NAME or rs/NAME; a URL, HOST:PORT, :PORT or a Unix socket; or a saved page of metrics
    /// or goroutines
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
    /// List the names and titles of the lessons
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
    /// The controller's container [default: found by itself]
    #[arg(long, value_name = "NAME", help_heading = "Pod")]
    pub container: Option<String>,
    #[arg(long, value_name = "IMAGE", help_heading = "Pod")]
    #[arg(help = format!("The image that the agent runs in [default: {DEFAULT_IMAGE}]"))]
    pub image: Option<String>,
    /// Run the agent in a short-lived pod on the node, in place of an ephemeral container
    #[arg(long, value_enum, help_heading = "Pod")]
    pub via: Option<Via>,
    /// Add the agent's container or pod without asking
    #[arg(long, help_heading = "Pod")]
    pub yes: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Via {
    Node,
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
pub struct DumpArgs {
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
    /// Also say where the memory of each cache goes, and that of a Go program over time
    #[arg(long)]
    pub memory: bool,
    /// Also compare each cache with the server, and exit with status 1 if one differs
    #[arg(long, conflicts_with = "replay")]
    pub verify: bool,
    /// Dump another process, as attach would show it
    #[arg(long, value_name = "TARGET", help_heading = "Target")]
    pub attach: Option<String>,
    #[command(flatten)]
    pub reach: Reach,
    /// Start this, dump the Go controller that it runs, and end it
    #[arg(last = true, conflicts_with = "pid")]
    pub command: Vec<std::ffi::OsString>,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Output {
    #[default]
    Text,
    Json,
}

impl Reach {
    /// The first flag that only makes sense for a pod.
    pub fn pod_one(&self) -> Option<&'static str> {
        first_given([
            ("--container", self.container.is_some()),
            ("--image", self.image.is_some()),
            ("--via", self.via.is_some()),
        ])
    }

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

/// How the user has called us. kubectl runs a program of this file name as its plugin.
pub fn name() -> &'static str {
    let program = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    if program.file_stem().is_some_and(|name| name == "kubectl-kinformer") {
        "kubectl kinformer"
    } else {
        "kinformer-tui"
    }
}

pub fn parse() -> Cli {
    let agents = Some(architectures().join(", ")).filter(|names| !names.is_empty());
    let version = format!("{}\nagents for pods: {}", env!("CARGO_PKG_VERSION"), agents.as_deref().unwrap_or("none"));
    let command = help::arranged(Cli::command().bin_name(name()).long_version(&*version.leak()), name());
    let matches = command.clone().try_get_matches().unwrap_or_else(|error| refuse(&error));
    if let Some(complaint) = help::misplaced(&command, &matches) {
        crate::term::output::complain(&complaint);
        std::process::exit(2);
    }
    Cli::from_arg_matches(&matches).unwrap_or_else(|error| refuse(&error))
}

/// Exits with clap's help or complaint. A complaint quotes the user's words, so it is escaped.
fn refuse(error: &clap::Error) -> ! {
    if !error.use_stderr() {
        error.exit();
    }
    error.render().to_string().lines().for_each(crate::term::output::to_stderr);
    std::process::exit(2)
}
