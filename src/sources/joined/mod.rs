//! A program and its cluster as one source. The program shows the symptom, and the cluster shows who writes what.

mod comparison;
mod contents;
mod difference;
mod lag;
mod watches;

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::cluster::Cluster;
use crate::informer::{Factory, Informer};
use crate::inspect::analysis::findings::{self, Board, Differences};
use crate::inspect::analysis::verify::verify;
use crate::inspect::api::InspectErrorKind::{Invalid, Unavailable};
use crate::inspect::api::words::plural;
use crate::inspect::api::{
    Capability, Command, Document, InformerSnapshot, InspectError, List, Page, Query, Snapshot, Source,
};
use crate::inspect::local::Inspector;
use crate::sources::cluster_view::{ClusterView, TypeView};
use crate::sources::flight::{Entry, Sight};
use crate::sources::go::GoSource;

use comparison::Comparison;
use contents::Contents;
use watches::{Links, Watches};

pub(super) use watches::Beside;

/// The least time between two rounds, and how many times a round's length it rests.
const INTERVAL: Duration = Duration::from_millis(500);
const REST: u32 = 20;
/// The recorder gets the first rows of the hot keys, the changed paths and the writers this often.
const BETWEEN_RANKINGS: Duration = Duration::from_secs(3);
const RANKED: usize = 10;
const OBJECTS_AT_ONCE: usize = 1000;
/// How long `:verify` waits for our own list of a type.
const FIRST_LIST: Duration = Duration::from_secs(120);
const LONGEST_REST: Duration = Duration::from_secs(5);

pub(super) struct Joined {
    shared: Arc<Shared>,
    _task: AbortOnDropHandle<()>,
}

struct Shared {
    target: Arc<dyn Source>,
    /// The same, if it is a Go program's memory.
    memory: Option<Arc<GoSource>>,
    factory: Factory,
    cluster: Inspector,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    links: Links,
    differences: Differences,
    /// Which contents are not compared in full.
    content_gaps: Vec<String>,
    board: Board,
    /// The last one, and when it was made.
    view: Option<(Instant, Arc<ClusterView>)>,
}

impl Joined {
    pub async fn start(
        target: Arc<dyn Source>,
        memory: Option<Arc<GoSource>>,
        beside: Beside,
    ) -> Result<Self, InspectError> {
        let first = target.snapshot().await?;
        if !first.capabilities.has(Capability::Rates) {
            return Err(Invalid.error("a saved file cannot be compared with a live cluster"));
        } else if !first.capabilities.has(Capability::Informers) && beside.types.is_empty() {
            return Err(
                Invalid.error("metrics do not say which types the program caches; name them, or read its memory")
            );
        }
        let factory = beside.factory.clone();
        let cluster = Inspector::new(&factory);
        let mut watches = Watches::new(beside);
        let state = Mutex::new(State { links: watches.follow(&first).await, ..State::default() });
        let shared = Arc::new(Shared { target, memory, factory, cluster, state });
        let task = tokio::spawn(keep_up(Arc::downgrade(&shared), watches));
        Ok(Self { shared, _task: AbortOnDropHandle::new(task) })
    }
}

/// Follows the target's informers, compares their caches, and runs the rules, also while nobody asks.
async fn keep_up(shared: Weak<Shared>, mut watches: Watches) {
    let mut comparison = Comparison::default();
    let mut rest = INTERVAL;
    let mut ranked = Instant::now();
    loop {
        tokio::time::sleep(rest).await;
        let Some(shared) = shared.upgrade() else { return };
        let Ok(snapshot) = shared.target.snapshot().await else { continue };
        let links = watches.follow(&snapshot).await;
        let started = Instant::now();

        shared.memory.iter().for_each(|memory| memory.hear_from(links.ours.clone()));
        let compared = match &shared.memory {
            Some(memory) => comparison.round(&snapshot, &links.ours, memory).await,
            None => Default::default(),
        };
        rest = (started.elapsed() * REST).clamp(INTERVAL, LONGEST_REST);
        {
            let mut state = shared.state.lock();
            state.links = links;
            (state.differences, state.content_gaps) = compared;
            shared.renew_the_view(snapshot, &mut state);
        }
        if ranked.elapsed() >= BETWEEN_RANKINGS {
            shared.record_the_rankings().await;
            ranked = Instant::now();
        }
    }
}

impl Shared {
    /// Makes a new view and records it, unless the recorder is held.
    fn renew_the_view(&self, snapshot: Snapshot, state: &mut State) {
        let view = Arc::new(self.view(snapshot, state));
        if let Some(recorder) = self.memory.as_ref().and_then(|memory| memory.recorder()) {
            let Some(mut tape) = recorder.running() else { return };
            if tape.contents.cluster.as_ref() != Some(&view) {
                tape.note(&Entry::Cluster(view.clone()));
            }
        }
        state.view = Some((Instant::now(), view));
    }

    async fn record_the_rankings(&self) {
        let Some(recorder) = self.memory.as_ref().and_then(|memory| memory.recorder()) else { return };
        let links: Vec<_> = {
            let links = &self.state.lock().links;
            links.ours.iter().chain(&links.alone).map(|(name, ours)| (name.clone(), ours.name().to_owned())).collect()
        };
        for (informer, ours) in links {
            for list in [List::HotKeys, List::ChangedPaths, List::Managers] {
                if let Ok(page) = self.cluster.page(Query::new(&ours, list.clone(), RANKED)).await {
                    recorder.tape().sight(Sight::Rows { informer: informer.clone(), list, page });
                }
            }
        }
    }

    /// The cluster's side of a snapshot of the target.
    fn view(&self, mut snapshot: Snapshot, state: &mut State) -> ClusterView {
        let cluster = self.cluster.take_snapshot();
        let mut view = ClusterView::of(&self.factory);
        for (name, ours) in &state.links.ours {
            let ours = cluster.informer(ours.name()).filter(|ours| ours.is_live());
            view.types.extend(ours.map(|ours| (name.clone(), TypeView::of(ours))));
        }
        for (name, ours) in &state.links.alone {
            let informer = cluster.informer(ours.name()).cloned();
            view.alone.extend(informer.map(|informer| InformerSnapshot { name: name.clone(), ..informer }));
        }
        view.content_gaps = self.memory.as_ref().map(|_| state.content_gaps.clone());
        view.add_the_figures(&mut snapshot);
        let mut holding = findings::of_differences(&state.differences);
        let mut judged = Vec::new();
        // Of several informers of one type, one that a controller listens to is judged.
        let mut informers: Vec<&InformerSnapshot> = snapshot.informers.iter().collect();
        informers.sort_by_key(|informer| informer.listeners.is_empty());
        for informer in informers {
            let Some(ours) = state.links.of(&informer.name).filter(|ours| !judged.contains(&ours.name())) else {
                continue;
            };
            judged.push(ours.name());
            holding.extend(self.cluster.judge_writes(ours.name(), informer, &snapshot, &state.board));
        }
        state.board.review(snapshot.now, holding);
        let mut found = Snapshot { notes: state.links.notes.clone(), ..Snapshot::default() };
        found.notes.extend(cluster.informers.iter().filter(|ours| !ours.is_live()).map(why_not_live));
        state.board.copy_to(&mut found);
        ClusterView { findings: found.findings, cleared: found.cleared, notes: found.notes, ..view }
    }

    /// Our informer for one of the snapshot's, and whether the target has none of its own.
    fn ours(&self, name: &str) -> Option<(Informer, bool)> {
        let links = &self.state.lock().links;
        Some((links.of(name)?.clone(), !links.ours.contains_key(name)))
    }

    /// Contents are compared with our own cache of the type. Before its first list, no difference could be found.
    async fn wait_for_our_copy(&self, ours: &Informer) -> Result<(), InspectError> {
        let deadline = Instant::now() + FIRST_LIST;
        while !ours.has_synced() {
            let state = self.cluster.snapshot().await?.informer(ours.name()).cloned().unwrap_or_default();
            if state.reflector.error.is_some() || Instant::now() >= deadline {
                return Err(Unavailable.error(format!("nothing was compared: {}", why_not_watched(&state))));
            }
            tokio::time::sleep(INTERVAL).await;
        }
        Ok(())
    }

    async fn verify(&self, name: &str, ours: &Informer, memory: &GoSource) -> Result<String, InspectError> {
        let namespace = ours.scope().namespace.as_deref();
        let cached = || async {
            let mut versions = memory.versions(name).await?;
            versions.retain(|key, _| ours.scope().covers(key.namespace().unwrap_or_default()));
            Ok(versions)
        };
        self.wait_for_our_copy(ours).await?;
        let theirs = self.target.snapshot().await?.informer(name).cloned().unwrap_or_default();
        let mut contents = Contents::default();
        while contents.passes == 0 {
            contents.advance(&theirs, ours, memory, OBJECTS_AT_ONCE, Duration::ZERO).await?;
        }
        let mut text =
            verify(ours, cached, &Cluster(self.factory.client()), Some(&contents.mutations(&theirs))).await?;
        if let Some(namespace) = namespace {
            text.insert_str(0, &format!("Only what is in {namespace} is compared.\n"));
        }
        if let left_out @ 1.. = contents.tally.left_out() {
            let objects = plural(left_out, "object");
            text += &format!(
                "\nOnly the versions of {objects} were compared, as our own watch did not have the same ones.\n"
            );
        }
        if theirs.has_unknown_selectors {
            text += "\nThe program's selectors are unknown, so what is missing may be left out on purpose.\n";
        }
        Ok(text)
    }
}

fn why_not_watched(ours: &InformerSnapshot) -> String {
    ours.reflector.error.as_ref().map_or_else(|| "it is still being listed".to_owned(), ToString::to_string)
}

fn why_not_live(ours: &InformerSnapshot) -> String {
    let why = why_not_watched(ours);
    format!("The cluster's {} are not being watched, so their writers are not judged: {why}", ours.name)
}

impl Source for Joined {
    fn snapshot(&self) -> BoxFuture<'_, Result<Snapshot, InspectError>> {
        async {
            let mut snapshot = self.shared.target.snapshot().await?;
            let state = &mut *self.shared.state.lock();
            if state.view.as_ref().is_none_or(|(made, _)| made.elapsed() >= 2 * INTERVAL) {
                self.shared.renew_the_view(snapshot.clone(), state);
            }
            state.view.iter().for_each(|(_, view)| view.add_to(&mut snapshot));
            Ok(snapshot)
        }
        .boxed()
    }

    fn page(&self, query: Query) -> BoxFuture<'_, Result<Page, InspectError>> {
        let is_of_the_past =
            matches!(query.list, List::Events(_) | List::HotKeys | List::ChangedPaths | List::Managers);
        let is_of_a_type = !matches!(query.list, List::Workqueue(_));
        match self.shared.ours(&query.informer) {
            Some((ours, is_alone)) if is_of_the_past || (is_alone && is_of_a_type) => {
                self.shared.cluster.page(Query { informer: ours.name().to_owned(), ..query })
            }
            _ => self.shared.target.page(query),
        }
    }

    fn document(&self, informer: String, document: Document) -> BoxFuture<'_, Result<String, InspectError>> {
        let shared = &*self.shared;
        let Some((ours, is_alone)) = shared.ours(&informer) else { return shared.target.document(informer, document) };
        match (&document, &shared.memory) {
            _ if is_alone => shared.cluster.document(ours.name().to_owned(), document),
            (Document::History(_), _) => shared.cluster.document(ours.name().to_owned(), document),
            (Document::Verification, Some(memory)) => {
                async move { shared.verify(&informer, &ours, memory).await }.boxed()
            }
            _ => shared.target.document(informer, document),
        }
    }

    fn command(&self, informer: String, command: Command) -> BoxFuture<'_, Result<String, InspectError>> {
        match (self.shared.ours(&informer), &command) {
            (Some((ours, true)), Command::AddIndex(_) | Command::DropIndex(_)) => {
                self.shared.cluster.command(ours.name().to_owned(), command)
            }
            _ => self.shared.target.command(informer, command),
        }
    }
}
