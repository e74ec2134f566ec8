//! `dump`: the pipeline's state, once.

mod go;
mod json;
mod plain;
mod settle;

use std::process::ExitCode;

use anyhow::{Context, Result};
use kinformer::inspect::{InformerSnapshot, List, Query, ReflectorState, Row, Snapshot, Source};

use crate::cli::{Dump, Output};
use crate::session::{About, Session, coverage};
use crate::term::{output, signals, text};

/// How many rows of a list the plain form names.
const LARGEST: usize = 5;

/// A list's rows; none where the source does not tell.
type Rows = Option<Vec<Row>>;

struct Report<'a> {
    about: &'a About,
    snapshot: Snapshot,
    /// By informer.
    lists: Vec<Lists>,
}

struct Lists {
    /// By index.
    buckets: Vec<Rows>,
    hot_keys: Rows,
    paths: Rows,
    managers: Rows,
    memory: Rows,
}

pub async fn run(session: Session, options: Dump, ascii: bool) -> Result<ExitCode> {
    session.about.warning.iter().for_each(|warning| output::complain(warning));
    session.complain_if_recording_fails();
    session.runtime.clone().spawn(async move { report(&session, &options, ascii).await }).await?
}

async fn report(session: &Session, options: &Dump, ascii: bool) -> Result<ExitCode> {
    let source = &*session.source;
    let mut watched_since = None;
    tokio::select! {
        settled = settle::settle(session, options, &mut watched_since) => settled?,
        () = signals::told_to_end() => output::complain("interrupted; this is the state so far"),
    }
    if let Some(time) = &session.about.time {
        time.set_paused(true);
    }
    let mut snapshot = session.snapshot().await?;
    let watched = watched_since.map(|since| snapshot.now.saturating_sub(since)).unwrap_or_default();
    let too_soon = coverage::too_soon(&snapshot, watched);
    snapshot.notes.extend(too_soon);
    let recorded = session.finish().await;
    let mut lists = Vec::new();
    for informer in &snapshot.informers {
        lists.push(read_lists(source, informer, options).await);
    }
    let report = Report { about: &session.about, snapshot, lists };
    let lines = match options.output {
        Output::Json => vec![json::render(&report).to_string()],
        Output::Text if ascii => {
            plain::render(&report).iter().map(|line| line.chars().map(crate::term::fallback::ascii).collect()).collect()
        }
        Output::Text => plain::render(&report),
    };
    output::to_stdout(&lines).context("cannot write the output")?;
    recorded?;
    let informers = &report.snapshot.informers;
    let findings = report.snapshot.findings.len() + report.snapshot.cleared.len();
    let unsynced = informers.iter().filter(|informer| !informer.synced && !was_stopped(informer));
    let mut failures: Vec<_> =
        unsynced.map(|one| format!("{} did not sync: {}", one.name, error(one).unwrap_or_default())).collect();
    failures.extend((options.fail_on_findings && findings > 0).then(|| text::plural(findings, "finding")));
    // A part that could not be read may hold anything.
    failures.extend(report.snapshot.process.iter().flat_map(|process| process.unread.clone()));
    failures.iter().for_each(|failure| output::complain(failure));
    Ok(if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Whether it ran, and was stopped, as happens in a replay.
fn was_stopped(informer: &InformerSnapshot) -> bool {
    informer.reflector.state == ReflectorState::Stopped && !informer.reflector.history.is_empty()
}

fn error(informer: &InformerSnapshot) -> Option<String> {
    let late = || {
        (!informer.synced && !was_stopped(informer)).then(|| match informer.go {
            Some(_) => "its first list is not in its cache yet".to_owned(),
            None => format!("the list did not end in time ({} objects came)", informer.reflector.listed),
        })
    };
    informer.reflector.error.as_ref().map(ToString::to_string).or_else(late)
}

async fn read_lists(source: &dyn Source, informer: &InformerSnapshot, options: &Dump) -> Lists {
    let read = async |list, most| rows(source, &informer.name, list, most).await;
    let (all, top) = if options.output == Output::Json { (usize::MAX, 10) } else { (LARGEST, 3) };
    let mut buckets = Vec::new();
    for index in &informer.store.indexes {
        buckets.push(read(List::Buckets(index.name.clone()), all).await);
    }
    Lists {
        buckets,
        hot_keys: read(List::HotKeys, top).await,
        paths: read(List::ChangedPaths, top).await,
        managers: read(List::Managers, top).await,
        memory: if options.memory { read(List::Memory, usize::MAX).await } else { None },
    }
}

/// A source may give fewer rows at a time than it is asked for.
async fn rows(source: &dyn Source, informer: &str, list: List, most: usize) -> Rows {
    let mut query = Query::new(informer, list, most);
    let mut rows = Vec::new();
    loop {
        query.window.position = rows.len();
        let page = source.page(query.clone()).await.ok()?;
        rows.extend(page.rows.into_iter().skip(query.window.position.saturating_sub(page.start)));
        if rows.len() >= page.total.min(most) || rows.len() == query.window.position {
            return Some(rows);
        }
    }
}

/// The number in a row of buckets, keys, paths or managers.
fn size(row: &Row) -> u64 {
    row.cells
        .iter()
        .find_map(|cell| if let kinformer::inspect::Cell::Count(size) = cell { Some(*size) } else { None })
        .unwrap_or(0)
}
