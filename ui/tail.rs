//! `tail`: what a handler hears, a line each.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result};
use kinformer::{Cause, Event, ListenerOptions, Policy};

use crate::cli::Output;
use crate::session::Session;
use crate::session::setup::Setup;
use crate::term::{output, signals, text};
use crate::usage::Usage;

pub async fn run(mut setup: Setup, format: Output) -> Result<ExitCode> {
    if setup.types.is_empty() && !setup.flags.demo && setup.flags.replay.is_none() {
        return Err(Usage("tail needs a TYPE, as in: kinformer-tui tail pods".to_owned()).into());
    }
    setup.on_error = Arc::new(|error| {
        tracing::warn!("{error}");
        output::complain(&error.to_string());
    });
    let session = Session::open(setup).await?;
    session.about.warning.iter().for_each(|warning| output::complain(warning));
    session.complain_if_recording_fails();
    session.runtime.clone().spawn(follow(session, format)).await?
}

async fn follow(session: Session, format: Output) -> Result<ExitCode> {
    let factory = &session.local()?.factory;
    let (lines, mut waiting) = tokio::sync::mpsc::channel::<String>(1024);
    let informers = factory.informers();
    let width = informers.iter().map(|informer| informer.name().len()).max().unwrap_or(0);
    for informer in informers {
        let name = informer.name().to_owned();
        let clock = factory.clock().clone();
        let lines = lines.clone();
        // It blocks the informer, so that a slow reader delays lines and loses none.
        let options = ListenerOptions::new("tail").policy(Policy::Block).limit(10_000);
        informer.listen(options, move |event: Event| {
            let line = match format {
                Output::Json => event.summary(&name).to_string(),
                Output::Text => {
                    let time = text::time_of_day(clock.date().duration_since(UNIX_EPOCH).unwrap_or_default());
                    let (verb, detail) = describe(&event);
                    format!("{time}  {verb:6}  {name:width$}  {}  {detail}", event.key())
                }
            };
            let lines = lines.clone();
            async move { _ = lines.send(line).await }
        });
    }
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
