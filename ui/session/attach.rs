//! A session on another process.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, bail};
use kinformer::inspect::Capability;
use kinformer::sources::pod::{PodReader, Workload};
use kinformer::sources::{Attach, FlightRecorder};
use kinformer::{Factory, Options, ResourceType};

use super::launch::{Launched, WithOutput};

use super::origin::Origin;
use super::pod::PodTarget;
use super::source_info::RecorderSlot;
use super::{Session, SourceInfo, SourceKind, indexes};
use crate::cli::{self, Flags, ForType, Reach, Spec};
use crate::term::output;
use crate::usage::Usage;

/// Figures and keys need far less than objects.
const DEFAULT_PAST_MIB: u32 = 16;

/// What is attached to. With a process or a command, the target is where its metrics are.
#[derive(Clone)]
pub struct Other {
    target: Option<String>,
    /// Those to watch in the cluster.
    types: Vec<String>,
    reach: Reach,
    command: Vec<OsString>,
    keeps_a_past: bool,
}

/// The kubeconfig's cluster, and the types that `--cluster` names in it.
struct Cluster {
    client: kube::Client,
    info: SourceInfo,
    types: Vec<ResourceType>,
    /// The one that `--cluster` keeps to.
    namespace: Option<String>,
}

/// All that it takes to open a session on a pod, also for a second time.
pub struct InAPod {
    other: Other,
    flags: Flags,
    /// They go on from one session to the next.
    recorder: FlightRecorder,
    recording: RecorderSlot,
    cluster: Cluster,
    pub target: PodTarget,
}

impl InAPod {
    /// `earlier` are the indexes that the last session had, if there was one.
    pub async fn open(self: &Arc<Self>, reader: PodReader, earlier: Option<Vec<ForType<Spec>>>) -> Result<Session> {
        let record = self.flags.record.clone().filter(|_| earlier.is_none());
        let flags = Flags { index: Vec::new(), record, ..self.flags.clone() };
        let program = Program::InAPod(reader, self.recording.clone());
        let session = self.other.open(&flags, Some(&self.cluster), program, &self.recorder).await?;
        let mut later = self.flags.index.clone();
        if earlier.is_none() && !session.source.snapshot().await?.informers.is_empty() {
            indexes::add_now(&*session.source, &std::mem::take(&mut later)).await?;
        }
        later.extend(earlier.unwrap_or_default());
        let _adding_indexes = Some(indexes::add_later(session.source.clone(), later));
        Ok(Session { again: Some(self.clone()), _adding_indexes, ..session })
    }
}

enum Program {
    Process(u32),
    Command(Arc<Launched>),
    InAPod(PodReader, RecorderSlot),
    AtTheTarget,
}

impl Other {
    pub fn to_explore(options: &cli::AttachArgs) -> Self {
        let cli::AttachArgs { target, types, reach, command } = options.clone();
        let mut other = Self { target, types, reach, command, keeps_a_past: true };
        // Where the TARGET can be left out, the first word may be a type.
        let may_be_a_type = other.reach.cluster && other.reads_memory();
        if let Some(name) =
            other.target.take_if(|word| may_be_a_type && !word.contains([':', '/']) && !is_a_socket(word))
        {
            other.types.insert(0, name);
        }
        other
    }

    /// None if the dump is of informers of our own.
    pub fn to_dump(options: &cli::DumpArgs) -> Result<Option<Self>, Usage> {
        let cli::DumpArgs { attach, types, reach, command, .. } = options.clone();
        let other = Self { target: attach, types, reach, command, keeps_a_past: false };
        let reach = &other.reach;
        if options.verify && !reach.cluster && (other.reads_memory() || other.workload()?.is_some()) {
            return Err(Usage("--verify needs --cluster, to compare the program's caches with the server".to_owned()));
        } else if other.target.is_some() || other.reads_memory() {
            return Ok(Some(other));
        } else if let Some(flag) = reach.pod_one() {
            return Err(Usage(format!("{flag} needs --attach deploy/NAME, or another workload")));
        }
        match reach.cluster.then_some("--cluster").or(reach.address_one()) {
            Some(flag) => Err(Usage(format!("{flag} needs --attach TARGET, --pid N or -- COMMAND"))),
            None => Ok(None),
        }
    }

    /// Opens a session for `visit`. A command or a pod of ours is started before it, and ended whatever becomes of it.
    pub async fn visit(&self, flags: &Flags, visit: impl AsyncFnOnce(Session) -> Result<ExitCode>) -> Result<ExitCode> {
        let workload = self.workload()?;
        self.check(flags, workload.is_some())?;
        let recorder = FlightRecorder::new((self.past_mib(flags) as usize) << 20);
        if let Some(workload) = workload {
            // -n says where the pod is. The controller may well watch other namespaces.
            let cluster = self.connect_to_the_cluster(flags, None).await?;
            let target = PodTarget::new(cluster.client.clone(), &cluster.info, workload, &self.reach, flags);
            let pod = Arc::new(InAPod {
                other: self.clone(),
                flags: flags.clone(),
                recorder,
                recording: RecorderSlot::default(),
                cluster,
                target,
            });
            let outcome = async { visit(pod.open(pod.target.attach().await?, None).await?).await }.await;
            pod.target.clean_up().await;
            return outcome;
        }
        let namespace = flags.namespace.clone().filter(|name| !name.is_empty() && !flags.all_namespaces);
        let cluster =
            if self.reach.cluster { Some(self.connect_to_the_cluster(flags, namespace).await?) } else { None };
        let command = (!self.command.is_empty()).then(|| Launched::start(&self.command)).transpose()?.map(Arc::new);
        let program = self.reach.pid.map(Program::Process).or(command.clone().map(Program::Command));
        let program = program.unwrap_or(Program::AtTheTarget);
        let mut outcome = async { visit(self.open(flags, cluster.as_ref(), program, &recorder).await?).await }.await;
        if let Some(command) = command {
            if command.has_failed() {
                outcome = outcome.map(|_| ExitCode::FAILURE);
            }
            let ending = command.end(outcome.is_err()).await;
            // An error is the last word, and often says the same.
            if outcome.is_ok() {
                output::complain(&ending);
            }
        }
        outcome
    }

    /// A dump keeps the least: enough for the last state.
    fn past_mib(&self, flags: &Flags) -> u32 {
        if self.keeps_a_past { flags.past_mib.unwrap_or(DEFAULT_PAST_MIB) } else { 1 }
    }

    /// Of a process on this machine.
    fn reads_memory(&self) -> bool {
        self.reach.pid.is_some() || !self.command.is_empty()
    }

    /// A file of the same path wins.
    fn workload(&self) -> Result<Option<Workload>, Usage> {
        let target = self.target.as_deref().filter(|target| !Path::new(target).exists());
        target.and_then(Workload::parse).transpose().map_err(|error| Usage(error.to_string()))
    }

    /// Refuses flags that do not go with an attached process, before anything is started.
    fn check(&self, flags: &Flags, is_in_a_pod: bool) -> Result<(), Usage> {
        let reach = &self.reach;
        let refuse = |words: String| Err(Usage(words));
        // An index over a Go program's cache is computed here, as soon as it has one.
        let index = if reach.pid.is_some() || is_in_a_pod { Vec::new() } else { flags.index.clone() };
        if let Some(flag) = (Flags { index, record: None, ..flags.clone() }).local_one() {
            return refuse(format!("{flag} does not apply to an attached process, which has its own informers"));
        }
        let of_the_cluster = flags.cluster_one().filter(|_| !is_in_a_pod).or(self.types.first().map(String::as_str));
        if let Some(word) = of_the_cluster.filter(|_| !reach.cluster) {
            return refuse(format!("{word} does not apply to an attached process, unless you add --cluster"));
        }
        if (self.reads_memory() || is_in_a_pod) && reach.pprof.is_some() {
            return refuse("--pprof is not needed: stacks are read from the process".to_owned());
        }
        match (reach.address_one(), reach.pod_one()) {
            _ if is_in_a_pod && self.reads_memory() => {
                refuse("name either a pod or a process on this machine".to_owned())
            }
            _ if is_in_a_pod && flags.all_namespaces && !reach.cluster => {
                refuse("-A does not search for a workload; name its namespace with -n".to_owned())
            }
            (Some(flag), _) if is_in_a_pod => refuse(format!("{flag} is for a metrics address, and not for a pod")),
            (Some(flag), _) if self.target.is_none() => refuse(format!("{flag} needs a TARGET")),
            (_, Some(flag)) if !is_in_a_pod => {
                refuse(format!("{flag} is for a controller in a pod, as in deploy/NAME"))
            }
            _ => Ok(()),
        }
    }

    async fn connect_to_the_cluster(&self, flags: &Flags, namespace: Option<String>) -> Result<Cluster> {
        let (origin, info) = Origin::cluster(flags, true).await?;
        let Origin::Server(server) = &origin else { bail!("--cluster needs a server") };
        let mut types = Vec::new();
        for name in self.types.iter().flat_map(|names| names.split(',')).filter(|name| !name.is_empty()) {
            types.extend(origin.resolve(name, false).await?);
        }
        Ok(Cluster { client: server.client.clone(), info, types, namespace })
    }

    async fn open(
        &self,
        flags: &Flags,
        cluster: Option<&Cluster>,
        program: Program,
        recorder: &FlightRecorder,
    ) -> Result<Session> {
        let reach = &self.reach;
        let address = self.target.as_deref().unwrap_or_default();
        let attach = match &program {
            Program::Process(pid) => Attach::process(*pid).metrics(address),
            Program::Command(command) => Attach::process_under(command.pid).metrics(address),
            Program::InAPod(reader, _) => Attach::pod(reader.clone()),
            Program::AtTheTarget => Attach::new(address),
        };
        let mut attach = attach.insecure(reach.insecure_skip_tls_verify).flight_recorder(recorder);
        attach = reach.pprof.iter().fold(attach, Attach::pprof);
        attach = reach.certificate_authority.iter().fold(attach, Attach::certificate_authority);
        attach = reach.token_file.iter().fold(attach, Attach::token_file);
        if let Some(cluster) = cluster.filter(|_| reach.cluster) {
            attach = attach.cluster(&cluster.factory(), cluster.types.clone());
        }
        let mut source = attach.connect().await?;
        let snapshot = source.snapshot().await?;
        let charts_backlog = snapshot.capabilities.lacks(Capability::WatchHistory);
        let is_saved = snapshot.capabilities.lacks(Capability::Rates);
        let kind = match &snapshot.process {
            _ if is_saved => "",
            Some(_) => "Go",
            None if snapshot.capabilities.takes_commands => "takes commands",
            None => "read-only",
        };
        let client = cluster.map(|cluster| cluster.client.clone());
        let notices = cluster.map(|cluster| cluster.info.notices.clone()).unwrap_or_default();
        let scope = match cluster {
            Some(cluster) if reach.cluster => format!("{kind} · {}", cluster.in_words()),
            Some(cluster) => format!("{kind} · in {}", cluster.info.place),
            None => kind.to_owned(),
        };
        let executable = snapshot.process.and_then(|process| process.executable).unwrap_or_default();
        let place = match &program {
            Program::Process(pid) => format!("{executable} ({pid})"),
            Program::Command(command) => command.words.clone(),
            Program::InAPod(reader, _) => reader.place(),
            Program::AtTheTarget => address.to_owned(),
        };
        indexes::add_now(&*source, &flags.index).await?;
        let has_output = matches!(program, Program::Command(_));
        let is_in_a_pod = matches!(program, Program::InAPod(..));
        let recording =
            if let Program::InAPod(_, recording) = &program { recording.clone() } else { RecorderSlot::default() };
        if let Program::Command(command) = program {
            source = Arc::new(WithOutput { controller: source, command, recorder: recorder.clone() });
        }
        let has_cluster = reach.cluster;
        let about = SourceInfo {
            kind: SourceKind::Attached,
            place,
            scope,
            has_output,
            is_in_a_pod,
            has_cluster,
            has_consent: reach.yes,
            is_another_program: true,
            recorder: recording,
            notices,
            client,
            charts_backlog,
            ..SourceInfo::default()
        };
        let flight_recorder = (!is_saved).then(|| recorder.clone());
        let program_past = (!is_saved && self.past_mib(flags) > 0).then(|| recorder.past());
        let session = Session { flight_recorder, program_past, ..Session::new(source, about, None) };
        if let Some(path) = &flags.record {
            session.record(path).await.map_err(Usage::from)?;
        }
        Ok(session)
    }
}

impl Cluster {
    fn factory(&self) -> Factory {
        let options = Options::new().namespace(self.namespace.as_deref().unwrap_or_default());
        Factory::builder(self.client.clone()).options(options.on_error(|error| tracing::warn!("{error}"))).build()
    }

    /// For the header.
    fn in_words(&self) -> String {
        let scope = self.namespace.as_ref().map(|name| format!(", namespace {name}")).unwrap_or_default();
        format!("with cluster {}{scope}", self.info.place)
    }
}

fn is_a_socket(path: &str) -> bool {
    Path::new(path).metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}
