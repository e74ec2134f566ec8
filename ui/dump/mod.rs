//! `dump`: the pipeline's state, once.

mod content;
mod json;
mod plain;
mod settle;
mod witness;

use std::collections::HashMap;
use std::process::ExitCode;
use std::time::Duration;
use tokio::time::{Instant, sleep_until};

use anyhow::{Context, Result, anyhow};
use futures::{StreamExt, stream};
use kinformer::inspect::{AGREES, Document, InformerSnapshot, List, Query, Snapshot, Source, Term, too_soon};
use serde_json::Value;

use crate::cli::{DumpArgs, Flags, Output};
use crate::report::{self, Interest};
use crate::session::pages::{ALL_TYPES, first_rows};
use crate::session::travel::Goal;
use crate::session::{Session, SourceInfo, SourceKind};
use crate::term::{output, signals, text};
use content::{Dump, KnownRows, Lists, error, is_among_all, size, was_stopped};

/// How many rows of a list the plain form names.
const LARGEST: usize = 5;
/// How many rows of a ranking JSON has.
const TOP: usize = 10;
const VERIFIED_AT_ONCE: usize = 4;
/// `--where` gets this long even if `--timeout` has passed.
const LEAST_PATIENCE: Duration = Duration::from_secs(2);

pub async fn run(session: Session, options: DumpArgs, flags: Flags) -> Result<ExitCode> {
    session.about.warning.iter().for_each(|warning| output::complain(warning));
    session.complain_if_recording_fails();
    session.runtime.clone().spawn(async move { dump(&session, &options, &flags).await }).await?
}

/// The snapshot at the end of the wait. It keeps `watched_since` up to date.
async fn observe(
    session: &Session,
    options: &DumpArgs,
    flags: &Flags,
    watched_since: &mut Option<Duration>,
) -> Result<Snapshot> {
    settle::settle(session, options, flags.at, watched_since).await?;
    session.about.time.iter().for_each(|time| time.set_paused(true));
    if let Some(when) = flags.at.filter(|_| session.about.length.is_none()) {
        session.travel(Goal::At(when)).await.context("--at")?;
    }
    if session.about.is_in_a_pod && witness::look(session).await?.1 {
        *watched_since = None;
    }
    session.hold_the_program();
    Ok(session.snapshot().await?)
}

/// The snapshot that is to be printed, and why the wait was cut short, if it was.
async fn observe_or_give_up(
    session: &Session,
    options: &DumpArgs,
    flags: &Flags,
    watched_since: &mut Option<Duration>,
) -> Result<(Snapshot, Result<()>)> {
    let mut error = tokio::select! {
        outcome = observe(session, options, flags, watched_since) => match outcome {
            Ok(snapshot) => return Ok((snapshot, Ok(()))),
            Err(error) if session.about.kind == SourceKind::Attached => error,
            Err(error) => return Err(error),
        },
        () = signals::told_to_end() => anyhow!("interrupted; this is the state so far"),
    };
    session.about.time.iter().for_each(|time| time.set_paused(true));
    let Some(mut snapshot) = witness::last_state(session).await else { return Err(error) };
    match &snapshot.ending {
        Some(ending) => error = anyhow!("{ending}"),
        None => snapshot.notes.insert(0, format!("The dump was cut short: {error}")),
    }
    Ok((snapshot, Err(error)))
}

async fn dump(session: &Session, options: &DumpArgs, flags: &Flags) -> Result<ExitCode> {
    let began = Instant::now();
    let mut watched_since = None;
    let (mut snapshot, ending) = observe_or_give_up(session, options, flags, &mut watched_since).await?;
    let watched = watched_since.map(|since| snapshot.now.saturating_sub(since)).unwrap_or_default();
    snapshot.notes.extend(too_soon(&snapshot, watched));
    let keys = read_keys(&*session.shown(), &snapshot).await;
    // A program's recording is also to have the buckets that are read here.
    let mut recorded = if session.about.is_another_program { Ok(false) } else { session.finish().await };
    let mut lists = Vec::new();
    let deadline = options.timeout.map(|timeout| (began + timeout).max(Instant::now() + LEAST_PATIENCE));
    for informer in &snapshot.informers {
        lists.push(read_lists(&*session.shown(), informer, options, &flags.terms, deadline).await);
    }
    if options.verify {
        let verify = |one: &InformerSnapshot| session.source.document(one.name.clone(), Document::Verification);
        let mut answers =
            stream::iter(snapshot.informers.iter().map(verify).collect::<Vec<_>>()).buffered(VERIFIED_AT_ONCE);
        for lists in &mut lists {
            lists.verification = answers.next().await.map(|answer| answer.map_err(|error| error.to_string()));
        }
    }
    recorded = recorded.and(session.finish().await);
    let writers = session.page(Query::new(ALL_TYPES, List::Managers, TOP)).await.ok();
    let interest = Interest { terms: flags.terms.clone(), ..Interest::default() };
    let reported = report::write_files(flags, session, &snapshot, &interest).await;
    let unanswered = unanswered(&session.about, &snapshot, &lists);
    snapshot.notes.extend(unanswered.iter().cloned());
    let report = Dump {
        about: &session.about,
        snapshot,
        lists,
        keys,
        writers,
        terms: &flags.terms,
        shows_memory: options.memory,
    };
    let lines = match options.output {
        Output::Json => vec![json::render(&report).to_string()],
        Output::Text if flags.ascii => {
            plain::render(&report).iter().map(|line| line.chars().map(crate::term::fallback::ascii).collect()).collect()
        }
        Output::Text => plain::render(&report),
    };
    output::to_stdout(&lines).context("cannot write the output")?;
    recorded?;
    reported?;
    ending?;
    let informers = &report.snapshot.informers;
    let findings = report.snapshot.findings.len() + report.snapshot.cleared.len();
    let unsynced = informers.iter().filter(|informer| !informer.synced && !was_stopped(informer));
    let mut failures: Vec<_> =
        unsynced.map(|one| format!("{} did not sync: {}", one.name, error(one).unwrap_or_default())).collect();
    failures.extend((options.fail_on_findings && findings > 0).then(|| text::plural(findings, "finding")));
    // A part that could not be read may hold anything.
    failures.extend(report.snapshot.process.iter().flat_map(|process| process.unread.clone()));
    failures.extend(unanswered);
    for (one, lists) in informers.iter().zip(&report.lists) {
        failures.extend(match &lists.verification {
            Some(Ok(text)) if !text.contains(AGREES) => {
                Some(format!("the cache of {} differs from the server", one.name))
            }
            Some(Err(why)) => Some(format!("--verify has no answer for {}: {why}", one.name)),
            _ => None,
        });
    }
    let is_named = |one: &&InformerSnapshot| !report.is_among_all(one);
    for one in informers.iter().filter(is_named) {
        let namespaces = report.about.gaps.forbidden_namespaces(&one.scope.resource);
        failures.extend(
            (!namespaces.is_empty()).then(|| format!("{} are forbidden in {}", one.name, namespaces.join(", "))),
        );
    }
    failures.iter().for_each(|failure| output::complain(failure));
    Ok(if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Why `--where` has no answer for some types. Those that only `--all-types` has brought count only if none has one.
fn unanswered(about: &SourceInfo, snapshot: &Snapshot, lists: &[Lists]) -> Vec<String> {
    let has_an_answer = lists.iter().any(|lists| matches!(lists.matches, Some(Ok(_))));
    let failed =
        snapshot.informers.iter().zip(lists).filter_map(|(one, lists)| Some((one, lists.matches.clone()?.err()?)));
    let (among_all, named): (Vec<_>, Vec<_>) = failed.partition(|(one, _)| is_among_all(about, snapshot, one));
    let first_among_all = among_all.into_iter().take(usize::from(!has_an_answer));
    named
        .into_iter()
        .chain(first_among_all)
        .map(|(one, why)| format!("--where has no answer for {}: {why}", one.name))
        .collect()
}

async fn read_keys(source: &dyn Source, snapshot: &Snapshot) -> HashMap<String, Value> {
    let mut all = HashMap::new();
    for controller in &snapshot.controllers {
        let json = source.document(String::new(), Document::Keys(controller.name.clone())).await.ok();
        all.insert(controller.name.clone(), json.and_then(|json| json.parse().ok()).unwrap_or_default());
    }
    all
}

async fn read_lists(
    source: &dyn Source,
    informer: &InformerSnapshot,
    options: &DumpArgs,
    terms: &[Term],
    deadline: Option<Instant>,
) -> Lists {
    let read = async |list, most| first_rows(source, &informer.name, list, most).await.ok().map(|page| page.rows);
    let (all, top) = if options.output == Output::Json { (usize::MAX, TOP) } else { (LARGEST, 3) };
    let mut buckets = Vec::new();
    for index in &informer.store.indexes {
        buckets.push(read(List::Buckets(index.name.clone()), all).await);
    }
    let matches = match terms {
        [] => None,
        _ => {
            let answer = first_rows(source, &informer.name, List::Where(terms.to_vec()), usize::MAX);
            let too_late = async {
                match deadline {
                    Some(deadline) => sleep_until(deadline).await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                answer = answer => Some(answer.map_err(|error| error.to_string())),
                () = too_late => Some(Err("the search did not end within --timeout".to_owned())),
            }
        }
    };
    Lists {
        verification: None,
        matches,
        buckets,
        hot_keys: read(List::HotKeys, top).await,
        paths: read(List::ChangedPaths, top).await,
        managers: read(List::Managers, top).await,
        memory: if options.memory { read(List::Memory, usize::MAX).await } else { None },
    }
}
