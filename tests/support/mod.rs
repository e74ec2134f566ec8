//! What the tests share.

pub mod apiserver;
pub mod etcd;
#[cfg(target_os = "linux")]
pub mod node;
pub mod proxy;
pub mod pty;
pub mod tools;

use std::process::{Command, Output, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use kinformer::inspect::{Command as Order, InformerSnapshot, Inspector, Source};
use kinformer::sim::Simulator;
use kinformer::{Cause, Clock, Event, Factory, Informer, ListenerOptions, Object, Options, ResourceType};
use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_kinformer-tui");
/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(180);

pub const fn secs(n: u64) -> Duration {
    Duration::from_secs(n)
}

/// How long a test goes on. `.ci/long` sets these variables.
pub fn length(variable: &str, usual: u64) -> u64 {
    std::env::var(variable).map_or(usual, |text| text.parse().unwrap())
}

pub fn scratch() -> tempfile::TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

/// A command that sees none of the user's configuration.
pub fn isolated(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    let home = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("home");
    command.env_clear().env("HOME", home).env("PATH", std::env::var_os("PATH").unwrap()).stdin(Stdio::null());
    command
}

pub fn tui(args: &[&str]) -> Command {
    let mut command = isolated(BINARY);
    command.args(args);
    command
}

/// A finished command.
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

pub fn run(command: &mut Command) -> Ran {
    command.output().unwrap().into()
}

impl From<Output> for Ran {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        Self {
            code: status.code().unwrap_or(-1),
            out: String::from_utf8(stdout).unwrap(),
            err: String::from_utf8(stderr).unwrap(),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{}{}", self.out, self.err);
        self.out
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    #[track_caller]
    pub fn fails(self, code: i32, words: &[&str]) -> String {
        assert_eq!(self.code, code, "{}{}", self.out, self.err);
        assert_has(&self.err, words);
        self.out + &self.err
    }
}

#[track_caller]
pub fn assert_has(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "no {word:?} in:\n{text}");
    }
}

/// Waits, in real time, until `probe` gives a value.
#[track_caller]
pub fn until<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Runs a `dump -o json` until it has findings with all of these ids. A slow machine may need more than one look.
#[track_caller]
pub fn dump_until(ids: &[&str], mut dump: impl FnMut() -> Ran) -> Value {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let dump = dump().json();
        if ids.iter().all(|id| dump["findings"].as_array().unwrap().iter().any(|one| one["id"] == *id)) {
            return dump;
        }
        assert!(Instant::now() < deadline, "never saw {ids:?} in {:#}", dump["findings"]);
    }
}

/// Waits, on tokio's clock, until `holds`.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let deadline = tokio::time::Instant::now() + PATIENCE;
    while !holds().await {
        assert!(tokio::time::Instant::now() < deadline, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// On the paused clock, this returns only when every task is idle.
pub async fn settle() {
    tokio::time::sleep(Duration::from_millis(1)).await;
}

fn word(event: &Event) -> &'static str {
    match event {
        Event::Add { initial: true, .. } => "initial",
        Event::Add { .. } => "add",
        Event::Update { cause: Cause::Resync, .. } => "resync",
        Event::Update { cause: Cause::Relist, .. } => "relist",
        Event::Update { .. } => "update",
        Event::Delete { tombstone: true, .. } => "tombstone",
        Event::Delete { .. } => "delete",
    }
}

/// The events that a handler has heard.
#[derive(Clone, Default)]
pub struct Heard(pub Arc<Mutex<Vec<Event>>>);

impl Heard {
    pub fn on(informer: &Informer, options: impl Into<ListenerOptions>) -> Self {
        Self::slowly(informer, options, Duration::ZERO)
    }

    pub fn slowly(informer: &Informer, options: impl Into<ListenerOptions>, delay: Duration) -> Self {
        let heard = Self::default();
        let log = heard.clone();
        informer.listen(options, move |event| {
            log.0.lock().unwrap().push(event);
            async move {
                if !delay.is_zero() {
                    tokio::time::sleep(delay).await;
                }
            }
        });
        heard
    }

    /// What was heard since the last call, as in `update b`.
    pub fn take(&self) -> Vec<String> {
        let events = std::mem::take(&mut *self.0.lock().unwrap());
        events.iter().map(|event| format!("{} {}", word(event), event.key().name())).collect()
    }
}

/// Text that hardly compresses.
pub fn noise(length: usize) -> String {
    std::iter::repeat_with(fastrand::alphanumeric).take(length).collect()
}

pub fn configmaps() -> ResourceType {
    ResourceType::new("v1", "ConfigMap", "configmaps", true)
}

pub fn names<K>(objects: impl IntoIterator<Item = Object<K>>) -> Vec<String> {
    let mut names: Vec<String> = objects.into_iter().map(|object| object.name().to_owned()).collect();
    names.sort();
    names
}

/// An informer of ConfigMaps on the simulator.
pub struct Rig {
    pub server: Simulator,
    pub factory: Factory,
    pub informer: Informer,
    pub inspector: Inspector,
}

impl Rig {
    /// Not yet started, with these objects on the server.
    pub fn new(options: Options, names: &[&str]) -> Self {
        Self::on_clock(Clock::new(), options, names)
    }

    pub fn on_clock(clock: Clock, options: Options, names: &[&str]) -> Self {
        let server = Simulator::with_clock(clock.clone());
        let factory = Factory::builder(server.client()).clock(clock).build();
        let rig = Self {
            informer: factory.dynamic(configmaps(), options),
            inspector: Inspector::new(&factory),
            server,
            factory,
        };
        names.iter().for_each(|name| rig.put(name, 0));
        rig
    }

    pub async fn start(&self) {
        self.factory.start();
        self.factory.wait_for_sync(PATIENCE).await.all().unwrap();
        settle().await;
    }

    pub fn put(&self, name: &str, value: usize) {
        self.server.put("cm", &format!("ns/{name}"), json!({"data": {"n": value.to_string()}})).unwrap();
    }

    pub fn delete(&self, name: &str) {
        self.server.delete("cm", &format!("ns/{name}")).unwrap();
    }

    pub async fn order(&self, command: Order) {
        self.inspector.command("configmaps".to_owned(), command).await.unwrap();
        settle().await;
    }

    pub async fn stats(&self) -> InformerSnapshot {
        self.inspector.snapshot().await.unwrap().informers.remove(0)
    }

    /// Each finding as `ID SUBJECT`.
    pub async fn found(&self) -> Vec<String> {
        let findings = self.inspector.snapshot().await.unwrap().findings;
        findings.iter().map(|finding| format!("{} {}", finding.id, finding.subject)).collect()
    }

    /// What the finding with this id says.
    pub async fn says(&self, id: &str) -> String {
        let findings = self.inspector.snapshot().await.unwrap().findings;
        let finding =
            findings.iter().find(|finding| finding.id == id).unwrap_or_else(|| panic!("no {id} in {findings:#?}"));
        format!("{} {}", finding.message, finding.advice)
    }

    pub async fn model(&self, model: &str) {
        self.order(Order::SetHandler(model.to_owned())).await;
    }

    /// Updates 100 keys in turn, `rate` times a second.
    pub async fn churn(&self, rate: u32, seconds: u32) {
        let mut ticks = tokio::time::interval(secs(1) / rate);
        for at in 0..rate * seconds {
            ticks.tick().await;
            self.put(&(at % 100).to_string(), fastrand::usize(..));
        }
        ticks.tick().await;
    }

    /// How often the whole collection was asked for.
    pub fn lists(&self) -> usize {
        self.server
            .requests()
            .iter()
            .filter(|url| !url.contains("watch=true") || url.contains("sendInitialEvents"))
            .filter(|url| !url.contains("limit=1&fieldSelector="))
            .count()
    }
}

/// A program from examples/, which `cargo test` builds beside the tests.
pub fn example(name: &str) -> std::path::PathBuf {
    let path = std::path::Path::new(BINARY).with_file_name("examples").join(name);
    assert!(path.exists(), "run `cargo build --examples` first, or `cargo test` without naming a target");
    path
}

/// The body of a page, as bytes.
pub fn fetch(address: &str, path: &str) -> Vec<u8> {
    use std::io::{Read, Write};
    let mut stream = std::net::TcpStream::connect(address).unwrap();
    let mut answer = Vec::new();
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
    stream.read_to_end(&mut answer).unwrap();
    answer.split_off(answer.windows(4).position(|four| four == b"\r\n\r\n").unwrap() + 4)
}
