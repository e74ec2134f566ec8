//! The servers and programs of a run.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;

use serde_json::{Value, json};

use crate::support::apiserver::{ApiServer, Daemon, free_port, words};
use crate::support::{self, BINARY, isolated, run, tools};

pub const INDEXES: &str = "-A --index app --index team";

#[derive(Clone, Copy)]
pub struct Size {
    pub pods: usize,
    pub pairs: usize,
}

/// What one run of a program printed, with its `seconds`, `cpu` and `peak` in MiB.
pub type Figures = BTreeMap<String, f64>;

pub struct Rig {
    pub size: Size,
    /// etcd's data and a saved list, which are kept between runs.
    home: PathBuf,
    go: PathBuf,

    real: RefCell<Option<Rc<ApiServer>>>,
    canned: RefCell<Option<Daemon>>,
}

pub fn column(runs: &[Figures], name: &str) -> Vec<f64> {
    runs.iter().map(|figures| figures[name]).collect()
}

/// Whether a peer is about to take the machine down.
pub fn is_memory_short() -> bool {
    kibibytes("/proc/meminfo", "MemAvailable:") < 1e6
}

pub fn kibibytes(file: &str, field: &str) -> f64 {
    let text = std::fs::read_to_string(file).unwrap_or_default();
    text.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse().ok()).unwrap_or(f64::NAN)
}

impl Rig {
    pub fn new(size: Size) -> Self {
        let home = tools::home().join(format!("bench-{}", size.pods));
        let go = tools::home().join("go-peer");
        std::fs::create_dir_all(&home).expect("target/ can be written");
        let mut build = Command::new("go");
        build
            .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/go"))
            .args(["build", "-buildvcs=false", "-o"])
            .arg(&go);
        tools::install(&mut build).expect("the benchmark needs Go");
        Self { size, home, go, real: RefCell::default(), canned: RefCell::default() }
    }

    /// The real server, loaded. Only one of the two servers runs at a time.
    pub fn real(&self) -> Rc<ApiServer> {
        self.canned.take();
        let start = || {
            let etcd = tools::etcd("3.5").expect("streaming lists need etcd 3.5");
            let server = ApiServer::with_flags(&etcd, Some(&self.home.join("etcd")), "")
                .expect("the benchmark needs kube-apiserver");
            if !self.home.join("pods.json").exists() {
                eprintln!("creating {} pods, once", self.size.pods);
                run(&mut self.role(&server.kubeconfig(), &format!("load {}", self.size.pods))).ok();
                run(self.role(&server.kubeconfig(), "download").arg(self.home.join("partial"))).ok();
                std::fs::rename(self.home.join("partial"), self.home.join("pods.json")).expect("the list was saved");
            }
            Rc::new(server)
        };
        self.real.borrow_mut().get_or_insert_with(start).clone()
    }

    pub fn stop_servers(&self) {
        self.canned.take();
        self.real.take();
    }

    pub fn go_program(&self) -> &Path {
        &self.go
    }

    /// A kubeconfig for the canned server, which has the real one's pods.
    pub fn canned(&self) -> PathBuf {
        let list = self.home.join("pods.json");
        let kubeconfig = self.home.join("canned");
        if !list.exists() {
            self.real();
        }
        self.real.take();
        self.canned.borrow_mut().get_or_insert_with(|| {
            let address = format!("127.0.0.1:{}", free_port());
            let server = Daemon::spawn(&self.go, &["serve".to_owned(), list.display().to_string(), address.clone()], &self.home);
            let config = json!({"current-context": "canned", "contexts": [{"name": "canned", "context": {"cluster": "canned", "user": "nobody"}}],
                "clusters": [{"name": "canned", "cluster": {"server": format!("http://{address}")}}], "users": [{"name": "nobody", "user": {}}]});
            std::fs::write(&kubeconfig, config.to_string()).expect("target/ can be written");
            support::until("the canned server", || std::net::TcpStream::connect(&address).ok());
            server
        });
        kubeconfig
    }

    /// The first pods of the saved list, which [`canned`](Self::canned) has made.
    pub fn some_pods(&self, most: usize) -> Vec<Value> {
        #[derive(serde::Deserialize)]
        struct List<'a> {
            #[serde(borrow)]
            items: Vec<&'a serde_json::value::RawValue>,
        }
        let text = std::fs::read_to_string(self.home.join("pods.json")).expect("the list was saved");
        let list: List<'_> = serde_json::from_str(&text).expect("it is a list");
        list.items.iter().take(most).flat_map(|pod| serde_json::from_str(pod.get())).collect()
    }

    fn command(program: impl AsRef<std::ffi::OsStr>, kubeconfig: &Path, args: &str) -> Command {
        let mut command = isolated(program);
        command.env("KUBECONFIG", kubeconfig).args(words(args));
        command
    }

    pub fn tui(&self, kubeconfig: &Path, args: &str) -> Command {
        Self::command(BINARY, kubeconfig, args)
    }

    pub fn go(&self, kubeconfig: &Path, args: &str) -> Command {
        Self::command(&self.go, kubeconfig, args)
    }

    pub fn role(&self, kubeconfig: &Path, args: &str) -> Command {
        Self::command(
            std::env::current_exe().expect("the benchmark knows its own path"),
            kubeconfig,
            &format!("role {args}"),
        )
    }

    pub fn measure(&self, command: &Command) -> Figures {
        let mut measured = self.role("".as_ref(), "measure");
        measured
            .arg(command.get_program())
            .args(command.get_args())
            .envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        serde_json::from_value(run(&mut measured).json()).expect("figures are numbers")
    }

    /// Runs the commands in turn, `rounds` times over, so that a drift of the machine falls on all alike.
    pub fn in_turn<const N: usize>(
        &self,
        rounds: usize,
        commands: impl Fn(usize) -> [Command; N],
    ) -> [Vec<Figures>; N] {
        let mut all = [const { Vec::new() }; N];
        for round in 0..rounds {
            all.iter_mut().zip(commands(round)).for_each(|(runs, command)| runs.push(self.measure(&command)));
        }
        all
    }
}
