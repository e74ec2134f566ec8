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

use anyhow::{Context, Result};
use kinformer::inspect::{Document, InformerSnapshot, InspectError, List, Query, Snapshot, Source, Term, too_soon};
use serde_json::Value;

use crate::cli::{DumpArgs, Flags, Output};
use crate::report::{self, Interest};
use crate::session::pages::{ALL_TYPES, first_rows};
use crate::session::travel::Goal;
use crate::session::{Session, SourceInfo};
use crate::term::{output, signals, text};
use content::Dump;
use content::KnownRows;
use content::Lists;
use content::error;
use content::is_among_all;
use content::size;
use content::was_stopped;
use witness::Witness;

/// How many rows of a list the plain form names.
const LARGEST: usize = 5;
/// How many rows of a ranking JSON has.
const TOP: usize = 10;
/// `--where` gets this long even if `--timeout` has passed.
const LEAST_PATIENCE: Duration = Duration::from_secs(2);

pub async fn run(session: Session, options: DumpArgs, flags: Flags) -> Result<ExitCode> {
    session.about.warning.iter().for_each(|warning| output::complain(warning));
    session.complain_if_recording_fails();
    session.runtime.clone().spawn(async move { dump(&session, &options, &flags).await }).await?
}

/// The snapshot at the end of the wait. It keeps `watched_since` up to date.
async fn observe(
    witness: &Witness<'_>,
    options: &DumpArgs,
    flags: &Flags,
    watched_since: &mut Option<Duration>,
) -> Result<Snapshot> {
    let session = witness.session;
    tokio::select! {
        settled = settle::settle(witness, options, flags.at, watched_since) => settled?,
        () = signals::told_to_end() => output::complain("interrupted; this is the state so far"),
    }
    if let Some(time) = &session.about.time {
        time.set_paused(true);
    }
    if let Some(when) = flags.at.filter(|_| session.about.length.is_none()) {
        session.travel(Goal::At(when)).await.context("--at")?;
    }
    if session.about.is_in_a_pod && witness.look().await?.1 {
        *watched_since = None;
    }
    Ok(session.snapshot().await?)
}

async fn dump(session: &Session, options: &DumpArgs, flags: &Flags) -> Result<ExitCode> {
    let began = Instant::now();
    let mut watched_since = None;
    let witness = Witness::of(session);
    let (mut snapshot, ending) = match observe(&witness, options, flags, &mut watched_since).await {
        Ok(snapshot) => (snapshot, Ok(())),
        Err(error) => match error.downcast_ref::<InspectError>().and_then(|error| witness.last_state(error)) {
            Some(snapshot) => (snapshot, Err(error)),
            None => return Err(error),
        },
    };
    let watched = watched_since.map(|since| snapshot.now.saturating_sub(since)).unwrap_or_default();
    snapshot.notes.extend(too_soon(&snapshot, watched));
    let keys = read_keys(&*session.shown(), &snapshot).await;
    let recorded = session.finish().await;
    let mut lists = Vec::new();
    let deadline = options.timeout.map(|timeout| (began + timeout).max(Instant::now() + LEAST_PATIENCE));
    for informer in &snapshot.informers {
        lists.push(read_lists(&*session.shown(), informer, options, &flags.terms, deadline).await);
    }
    let writers = session.page(Query::new(ALL_TYPES, List::Managers, TOP)).await.ok();
    let interest = Interest { terms: flags.terms.clone(), ..Interest::default() };
    let reported = report::write_files(flags, session, &snapshot, &interest).await;
    let unanswered = unanswered(&session.about, &snapshot, &lists);
    snapshot.notes.extend(unanswered.iter().cloned());
    let report = Dump { about: &session.about, snapshot, lists, keys, writers, terms: &flags.terms };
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
        matches,
        buckets,
        hot_keys: read(List::HotKeys, top).await,
        paths: read(List::ChangedPaths, top).await,
        managers: read(List::Managers, top).await,
        memory: if options.memory { read(List::Memory, usize::MAX).await } else { None },
    }
}
