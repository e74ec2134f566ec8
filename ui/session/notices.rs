//! What a cluster has to say beside its objects: warnings, an exec plugin's words, and a namespace that is missing.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Namespace;
use kinformer::ConnectionNotice;
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::cli::Flags;
use crate::term::{output, terminal};

/// Of a plugin's words, only the last stay on the screen.
const PLUGIN_BYTES: usize = 280;
/// How long the start waits to hear whether the namespace exists.
const FIRST_PATIENCE: Duration = Duration::from_secs(1);
const RECHECK: Duration = Duration::from_secs(5);

/// They are kept for the screen. Where there is none, they are also printed as they come.
#[derive(Clone, Default)]
pub struct Notices(Arc<Mutex<Heard>>);

#[derive(Default)]
struct Heard {
    warnings: Vec<String>,
    plugin: String,
    ignores_deprecations: bool,
}

fn print(line: &str) {
    tracing::warn!("{line}");
    if !terminal::is_taken() {
        output::complain(line);
    }
}

impl Notices {
    /// Whoever asks for all types has not chosen the deprecated ones.
    pub fn new(flags: &Flags) -> Self {
        Self(Arc::new(Mutex::new(Heard { ignores_deprecations: flags.all_types, ..Heard::default() })))
    }

    pub fn hear(&self, notice: ConnectionNotice) {
        match notice {
            ConnectionNotice::Warning(text)
                if self.0.lock().ignores_deprecations && text.contains(" is deprecated") =>
            {
                tracing::info!("{text}");
            }
            ConnectionNotice::Warning(text) => {
                let warning = format!("The server warns: {text}");
                print(&warning);
                self.0.lock().warnings.push(warning);
            }
            ConnectionNotice::PluginSaid(text) => {
                // It may hold a code to sign in with, so it is not for the log.
                if !terminal::is_taken() {
                    text.lines().for_each(output::to_stderr);
                }
                let said = &mut self.0.lock().plugin;
                said.push_str(&text);
                said.drain(..said.ceil_char_boundary(said.len().saturating_sub(PLUGIN_BYTES)));
            }
            ConnectionNotice::PluginEnded => self.0.lock().plugin.clear(),
            _ => {}
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        self.0.lock().warnings.clone()
    }

    /// What an exec plugin that still runs has printed.
    pub fn plugin(&self) -> Option<String> {
        let words = self.0.lock().plugin.split_whitespace().collect::<Vec<_>>().join(" ");
        (!words.is_empty()).then(|| format!("The exec plugin says: {words}"))
    }
}

/// A list in a namespace that does not exist is just empty, so the server is asked. It may refuse to say.
pub struct NamespaceCheck {
    note: tokio::sync::watch::Receiver<Option<String>>,
    _task: AbortOnDropHandle<()>,
}

impl NamespaceCheck {
    pub async fn start(client: kube::Client, name: String) -> Self {
        let (tell, mut note) = tokio::sync::watch::channel(None);
        let task = tokio::spawn(async move {
            let words = format!("The namespace {name} does not exist.");
            while is_missing(&client, &name).await {
                if tell.borrow().is_none() {
                    print(&words);
                }
                tell.send_replace(Some(words.clone()));
                sleep(RECHECK).await;
            }
            tell.send_replace(None);
        });
        let _ = timeout(FIRST_PATIENCE, note.changed()).await;
        Self { note, _task: AbortOnDropHandle::new(task) }
    }

    pub fn note(&self) -> Option<String> {
        self.note.borrow().clone()
    }
}

async fn is_missing(client: &kube::Client, name: &str) -> bool {
    match kube::Api::<Namespace>::all(client.clone()).get_metadata(name).await {
        // A 404 without the name is of a path that is not served.
        Err(kube::Error::Api(status)) => status.code == 404 && status.details.is_some_and(|about| about.name == name),
        _ => false,
    }
}
