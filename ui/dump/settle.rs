//! How long `dump` waits: for the sync, and then for as long as was asked or as the rules need.

use std::time::Duration;

use anyhow::{Result, bail};
use kinformer::FailureKind;
use kinformer::inspect::{Capability, Command, InformerSnapshot, LONGEST_RULE_TIME, ReflectorState, Snapshot};
use tokio::time::{Instant, sleep, sleep_until};

use super::witness::look;
use crate::cli::DumpArgs;
use crate::cli::time::When;
use crate::session::travel::{Goal, SETTLING};
use crate::session::{Session, SourceKind, overview};
use crate::term::text::time;
use crate::usage::Usage;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
/// A command that has only just begun gets this long to start more informers, and our watches of the cluster to sync.
const START: Duration = Duration::from_secs(3);

/// A cache counts as stale until its watch is open, which can take seconds on a slow link or a busy machine.
const FIRST_WATCH: Duration = Duration::from_secs(10);
const LAST_SURVEY: Duration = Duration::from_millis(1200);
const POLL: Duration = Duration::from_millis(10);
const GLANCE: Duration = Duration::from_secs(1);
const SLOW_POLL: Duration = Duration::from_millis(200);

/// It keeps `watched_since`, a time on the source's clock, up to date, because it can be interrupted.
pub(super) async fn settle(
    session: &Session,
    options: &DumpArgs,
    at: Option<When>,
    watched_since: &mut Option<Duration>,
) -> Result<()> {
    if session.about.is_another_program && session.about.length.is_some() {
        *watched_since = Some(Duration::ZERO);
        if let Some(when) = at.or(options.after.map(When::FromStart)) {
            let flag = if at.is_some() { "--at" } else { "--after" };
            session.resolve(when).map_err(|error| Usage(format!("{flag}: {error}")))?;
            session.travel(Goal::At(when)).await?;
        }
        return Ok(());
    }
    add_listeners_for_resyncs(session).await?;
    let in_a_replay = at.filter(|_| session.about.length.is_some());
    let moment =
        in_a_replay.map(|when| session.resolve(when)).transpose().map_err(|error| Usage(format!("--at: {error}")))?;
    moment.into_iter().for_each(|moment| session.hurry_to(moment));
    session.start();
    if session.about.length.is_some() && options.after.is_none() {
        *watched_since = Some(Duration::ZERO);
        match moment {
            Some(moment) => session.local()?.factory.clock().sleep_until(moment + SETTLING).await,
            None => session.replayed().await,
        }
        return Ok(());
    }
    let patience = options.timeout.unwrap_or(DEFAULT_TIMEOUT);
    let has_begun = |snapshot: &Snapshot| snapshot.informers.iter().any(|one| one.synced);
    if session.about.has_output && !wait(session, patience, has_begun).await? {
        bail!("the command has synced no informer in {}; --timeout gives it longer", time(patience));
    }
    wait(session, patience, |snapshot| snapshot.informers.iter().all(|one| is_done(one, options))).await?;
    // Whether the watch is allowed shows a moment after the list.
    let is_decided = |informer: &InformerSnapshot| informer.reflector.state != ReflectorState::Connecting;
    // Another program's watch may hang, and that must not lengthen the dump.
    let patience = if session.about.is_another_program { GLANCE } else { FIRST_WATCH.min(patience) };
    wait(session, patience, |snapshot| snapshot.informers.iter().all(is_decided)).await?;

    let (first, _) = look(session).await?;
    let counts_by_itself = first.capabilities.has(Capability::WatchHistory);
    if (first.capabilities.has(Capability::Rates) && !counts_by_itself) || session.about.has_cluster {
        if options.after.is_none() && (session.about.has_output || session.about.has_cluster) {
            wait_for_the_start(session).await?;
        }
        return watch_a_program(session, options.after.unwrap_or(LONGEST_RULE_TIME), watched_since).await;
    }
    // A program on this library has run the rules since its own start.
    *watched_since = Some(if session.local().is_ok() { first.now } else { Duration::ZERO });
    let after = options.after.unwrap_or_default();
    if session.about.kind == SourceKind::Attached {
        // It may not be there at the end.
        let end = Instant::now() + after;
        while Instant::now() < end {
            sleep_until(end.min(Instant::now() + GLANCE)).await;
            look(session).await?;
        }
    } else {
        sleep(after).await;
    }
    if let Some(When::FromStart(moment)) = at {
        session.local()?.factory.clock().sleep_until(moment).await;
    }
    Ok(())
}

/// A resync needs somebody to hear it.
async fn add_listeners_for_resyncs(session: &Session) -> Result<()> {
    for informer in look(session).await?.0.informers {
        let period = session.local().ok().and_then(|local| local.setup.resync(&informer.scope.resource));
        if informer.listeners.is_empty() && period.is_some_and(|period| !period.is_zero()) {
            session.source.command(informer.name, Command::SetHandler("name=dump".to_owned())).await?;
        }
    }
    Ok(())
}

/// Whether there is no use in waiting longer for its sync.
fn is_done(informer: &InformerSnapshot, options: &DumpArgs) -> bool {
    use FailureKind::{Forbidden, NotServed, Rejected, Unauthorized, Unreadable};
    let kind = informer.reflector.error.as_ref().map(|error| error.kind);
    let is_refused = matches!(kind, Some(Forbidden | NotServed | Rejected | Unauthorized | Unreadable));
    // Where its lists cannot be seen, an informer that does not sync is something to report, and not to wait for.
    informer.synced || (options.timeout.is_none() && (is_refused || informer.reflector.history.is_none()))
}

/// Until no more informers, and no more of our watches beside them, come into view.
async fn wait_for_the_start(session: &Session) -> Result<()> {
    let end = Instant::now() + START;
    let mut earlier = 0;
    while Instant::now() < end {
        let in_view =
            look(session).await?.0.informers.iter().map(|one| 1 + usize::from(one.sees_cluster)).sum::<usize>();
        if std::mem::replace(&mut earlier, in_view) == in_view {
            break;
        }
        sleep(3 * SLOW_POLL).await;
    }
    Ok(())
}

/// For this long, whatever the program does. Only a new connection begins the time again, once, as it does the rules.
async fn watch_a_program(session: &Session, length: Duration, since: &mut Option<Duration>) -> Result<()> {
    let latest_end = Instant::now() + 2 * length;
    let mut end = Instant::now() + length;
    loop {
        let (snapshot, has_reconnected) = look(session).await?;
        if has_reconnected {
            (end, *since) = (latest_end.min(Instant::now() + length), None);
        }
        let since = *since.get_or_insert(snapshot.now);
        // The last survey is a moment old.
        if snapshot.now >= since + length || Instant::now() >= end + LAST_SURVEY {
            return Ok(());
        }
        sleep(SLOW_POLL).await;
    }
}

/// Says whether it came to hold.
async fn wait(session: &Session, patience: Duration, holds: impl Fn(&Snapshot) -> bool) -> Result<bool> {
    let deadline = Instant::now() + patience;
    loop {
        let (snapshot, _) = look(session).await?;
        if holds(&snapshot) {
            return Ok(true);
        } else if Instant::now() >= deadline {
            return Ok(false);
        }
        sleep(if overview::has_many_types(&snapshot) { SLOW_POLL } else { POLL }).await;
    }
}
