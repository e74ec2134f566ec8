//! `dump`: the pipeline's state, once.

mod json;
mod plain;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use kinformer::FailureKind;
use kinformer::inspect::{Cell, Command, InformerSnapshot, List, Query, ReflectorState, Snapshot, Source};

use crate::cli::{Dump, Output};
use crate::output;
use crate::session::{About, Session};
use crate::setup::Setup;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(10);
/// How many of an index's buckets the plain form names.
const LARGEST: usize = 5;

/// An index's buckets with their sizes, largest first; none where the source does not tell.
type Buckets = Option<Vec<(String, u64)>>;

struct Report<'a> {
    about: &'a About,
    snapshot: Snapshot,
    /// By informer, and then by index.
    buckets: Vec<Vec<Buckets>>,
}

pub async fn run(setup: Setup, options: &Dump) -> Result<ExitCode> {
    let session = Session::open(setup.clone()).await?;
    let source = &*session.source;
    for informer in source.snapshot().await?.informers {
        // A resync needs somebody to hear it.
        if informer.listeners.is_empty() && setup.resync(&informer.scope.resource).is_some_and(|p| !p.is_zero()) {
            source.command(informer.name, Command::SetHandler("name=dump".to_owned())).await?;
        }
    }
    session.start();
    let refused = |informer: &InformerSnapshot| {
        use FailureKind::{Forbidden, NotServed, Rejected, Unauthorized, Unreadable};
        let kind = informer.reflector.error.as_ref().map(|error| error.kind);
        options.timeout.is_none() && matches!(kind, Some(Forbidden | NotServed | Rejected | Unauthorized | Unreadable))
    };
    wait(source, options.timeout.unwrap_or(DEFAULT_TIMEOUT), |informer| informer.synced || refused(informer)).await?;
    // Whether the watch is allowed shows a moment after the list.
    wait(source, Duration::from_secs(1), |informer| informer.reflector.state != ReflectorState::Connecting).await?;
    session.factory.clock().sleep(options.after.unwrap_or_default()).await;

    let snapshot = source.snapshot().await?;
    let mut buckets = Vec::new();
    for informer in &snapshot.informers {
        let most = if options.output == Output::Json { usize::MAX } else { LARGEST };
        let each = informer.store.indexes.iter().map(|index| read_buckets(source, &informer.name, &index.name, most));
        buckets.push(futures::future::join_all(each).await);
    }
    let report = Report { about: &session.about, snapshot, buckets };
    let lines =
        if options.output == Output::Json { vec![json::render(&report).to_string()] } else { plain::render(&report) };
    output::all_to_stdout(lines.iter().map(String::as_str)).context("cannot write the output")?;
    let failed: Vec<_> = report.snapshot.informers.iter().filter(|informer| !informer.synced).collect();
    for informer in &failed {
        output::complain(&format!("{} did not sync: {}", informer.name, error(informer).unwrap_or_default()));
    }
    Ok(if failed.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn error(informer: &InformerSnapshot) -> Option<String> {
    let late = || {
        (!informer.synced).then(|| format!("the list did not end in time ({} objects came)", informer.reflector.listed))
    };
    informer.reflector.error.as_ref().map(ToString::to_string).or_else(late)
}

async fn wait(source: &dyn Source, patience: Duration, is_done: impl Fn(&InformerSnapshot) -> bool) -> Result<()> {
    let deadline = tokio::time::Instant::now() + patience;
    while !source.snapshot().await?.informers.iter().all(&is_done) && tokio::time::Instant::now() < deadline {
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}

async fn read_buckets(source: &dyn Source, informer: &str, index: &str, most: usize) -> Buckets {
    let page = source.page(Query::new(informer, List::Buckets(index.to_owned()), most)).await.ok()?;
    let size =
        |cells: &[Cell]| cells.iter().find_map(|cell| if let Cell::Count(size) = cell { Some(*size) } else { None });
    page.rows.into_iter().map(|row| Some((row.id, size(&row.cells)?))).collect()
}
