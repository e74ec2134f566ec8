//! A real etcd on loopback, which can be compacted, saved and restored.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::apiserver::{Daemon, free_port, words};
use super::{Ran, isolated, run, tools};

pub struct Etcd {
    program: PathBuf,
    client: String,
    peer: String,
    data: PathBuf,
    folder: PathBuf,
    running: Mutex<Option<Daemon>>,
}

impl Etcd {
    pub fn start(program: &Path, port: u16, data: &Path, folder: &Path) -> Self {
        let etcd = Self {
            program: program.into(),
            client: format!("http://127.0.0.1:{port}"),
            peer: format!("http://127.0.0.1:{}", free_port()),
            data: data.into(),
            folder: folder.into(),
            running: Mutex::default(),
        };
        etcd.spawn();
        etcd
    }

    /// The flags that a restore needs too.
    fn identity(&self) -> String {
        let Self { peer, data, .. } = self;
        let data = shell_words::quote(data.to_str().unwrap());
        format!("--data-dir={data} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}")
    }

    fn spawn(&self) {
        let Self { client, peer, .. } = self;
        let args = format!(
            "--quota-backend-bytes=8000000000 --listen-client-urls={client} --advertise-client-urls={client} \
             --listen-peer-urls={peer} --unsafe-no-fsync {}",
            self.identity()
        );
        *self.running.lock().unwrap() = Some(Daemon::spawn(&self.program, &words(&args), &self.folder));
    }

    fn control(&self, args: &str) -> Ran {
        let mut command = isolated(tools::kubernetes("etcdctl").unwrap());
        run(command.arg(format!("--endpoints={}", self.client)).args(words(args)).current_dir(&self.folder))
    }

    pub fn compact(&self) {
        self.control(&format!("compact {}", self.control("put tick 1 -w json").json()["header"]["revision"])).ok();
    }

    pub fn save(&self) {
        self.control("snapshot save snapshot.db").ok();
    }

    /// Goes back to what was saved last, or to nothing if nothing was.
    pub fn restore(&self) {
        self.running.lock().unwrap().take();
        std::fs::remove_dir_all(&self.data).unwrap();
        if self.folder.join("snapshot.db").exists() {
            self.control(&format!("snapshot restore snapshot.db {}", self.identity())).ok();
        }
        self.spawn();
    }
}
