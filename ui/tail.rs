//! `tail`: what a handler hears, a line each.

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result};
use kinformer::inspect::Changes;
use kinformer::{Cause, Clock, Event, Informer, ListenerOptions, Policy};
use tokio::sync::mpsc::{Receiver, Sender, channel};

use crate::cli::{Output, Tail};
use crate::session::Session;
use crate::session::setup::Setup;
use crate::term::{output, signals, text};
use crate::usage::Usage;

/// Names up to this length are aligned.
const WIDEST_NAME: usize = 24;

/// Makes the lines of every informer.
struct Writer {
    options: Tail,
    /// That of the longest name so far.
    width: AtomicUsize,
    lines: Sender<String>,
}

pub async fn run(mut setup: Setup, options: Tail) -> Result<ExitCode> {
    let flags = &setup.flags;
    if setup.types.is_empty() && !flags.demo && !flags.all_types && flags.replay.is_none() {
        return Err(Usage("tail needs a TYPE, as in: kinformer-tui tail pods".to_owned()).into());
    }
    let (lines, waiting) = channel(1024);
    let writer = Arc::new(Writer { options, width: AtomicUsize::new(0), lines });
    setup.on_informer = Arc::new(move |factory, informer| writer.clone().listen(informer, factory.clock().clone()));
    setup.on_error = Arc::new(|error| {
        tracing::warn!("{error}");
        output::complain(&error.to_string());
    });
    let session = Session::open(setup).await?;
    session.about.warning.iter().for_each(|warning| output::complain(warning));
    session.about.gaps.notes().iter().for_each(|note| output::complain(note));
    session.complain_if_recording_fails();
    session.runtime.clone().spawn(follow(session, waiting)).await?
}

impl Writer {
    fn listen(self: Arc<Self>, informer: &Informer, clock: Clock) {
        self.width.fetch_max(informer.name().len().min(WIDEST_NAME), Relaxed);
        let name = informer.name().to_owned();
        let scope = informer.scope().clone();
        // It blocks the informer, so that a slow reader delays lines and loses none.
        let options = ListenerOptions::new("tail").policy(Policy::Block).limit(10_000);
        informer.listen(options, move |event: Event| {
            let changes = self.options.changes.then(|| Changes::of(&event, &scope));
            let line = match self.options.output {
                Output::Json => json_line(&name, &event, changes),
                Output::Text => {
                    let time = text::time_of_day(clock.date().duration_since(UNIX_EPOCH).unwrap_or_default());
                    let width = self.width.load(Relaxed);
                    let (verb, detail) = describe(&event);
                    let changes = changes.map(in_words).unwrap_or_default();
                    format!("{time}  {verb:6}  {name:width$}  {}  {detail}{changes}", event.key())
                }
            };
            let lines = self.lines.clone();
            async move { _ = lines.send(line).await }
        });
    }
}

fn json_line(name: &str, event: &Event, changes: Option<Changes>) -> String {
    let mut line = event.summary(name);
    if let Some(changes) = changes {
        line["changed"] = changes.paths.into();
        line["manager"] = changes.manager.into();
    }
    line.to_string()
}

fn in_words(changes: Changes) -> String {
    let paths = (!changes.paths.is_empty()).then(|| format!("  {}", changes.paths.join(", ")));
    paths.into_iter().chain(changes.manager.map(|manager| format!("  by {manager}"))).collect()
}

async fn follow(session: Session, mut waiting: Receiver<String>) -> Result<ExitCode> {
    session.start();
    // Writing is a blocking task, so virtual time waits for a slow reader too.
    let print = async {
        let mut some = Vec::new();
        while waiting.recv_many(&mut some, 1024).await > 0 {
            let some = std::mem::take(&mut some);
            if !tokio::task::spawn_blocking(move || output::to_stdout(&some)).await?? {
                break;
            }
        }
        Ok::<_, std::io::Error>(())
    };
    tokio::select! {
        printed = print => printed.context("cannot write the output")?,
        () = output::stdout_closed() => {}
        () = signals::told_to_end() => {}
        () = session.replayed() => {}
    }
    session.finish().await?;
    Ok(ExitCode::SUCCESS)
}

fn describe(event: &Event) -> (&'static str, String) {
    let version = event.object().resource_version();
    let noted = |note: &str, applies: bool| if applies { format!("{version} ({note})") } else { version.to_owned() };
    match event {
        Event::Add { initial, .. } => ("add", noted("initial", *initial)),
        Event::Delete { tombstone, .. } => ("delete", noted("tombstone", *tombstone)),
        Event::Update { old, cause, .. } => {
            let new = noted(if *cause == Cause::Resync { "resync" } else { "relist" }, *cause != Cause::Watch);
            ("update", format!("{} -> {new}", old.resource_version()))
        }
    }
}
