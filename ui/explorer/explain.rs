//! What the selected stage or table is, in a few plain sentences with its own numbers.

use kinformer::inspect::InformerSnapshot;

use super::app::App;
use super::pane::PaneId;
use crate::learn::Stage;
use crate::text::{self, bytes, count, percent, plural, rate, time};

/// A title, and paragraphs.
pub fn explain(app: &App) -> (&'static str, Vec<String>) {
    let (title, what, go) = general(app);
    let now = particular(app, title).into_iter();
    (
        title,
        [what.to_owned()]
            .into_iter()
            .chain(now)
            .chain((!go.is_empty()).then(|| format!("In client-go: {go}.")))
            .collect(),
    )
}

#[rustfmt::skip]
fn general(app: &App) -> (&'static str, &'static str, &'static str) {
    match (app.active(), app.stage) {
        (PaneId::Events, Some(Stage::Reflector | Stage::Server)) => ("Reflector", "It lists the type once, and then keeps a watch open. A watch that ends is resumed from the last version; only an expired version makes it list again. \"Heard\" is the time since the server last sent anything.", "Reflector"),
        (PaneId::Events, Some(Stage::Queue)) | (PaneId::Waiting | PaneId::Popped, _) => ("Delta queue", "Changes wait here between the reflector and the cache, usually for microseconds. It backs up behind a slow index, and not behind a slow handler, unless that one's policy is block.", "RealFIFO (ordered) or DeltaFIFO (keyed)"),
        (PaneId::Events, Some(Stage::Cache)) | (PaneId::Cache, _) => ("Cache", "This process's copy of every object in scope. Code reads it in place of the server, so a read is free and can be a moment behind. It changes before any handler is told.", "Indexer, and the listers on it"),
        (PaneId::Listeners, _) if app.snapshot.process.is_some() => ("Handlers of a Go program", "About four times a second, a goroutine profile shows which listeners are inside their handler. BUSY is the share of those samples. A handler near 100% cannot keep up, and its backlog grows unseen.", "processorListener.run"),
        (PaneId::Events, Some(Stage::Listeners | Stage::Workqueue)) | (PaneId::Listeners | PaneId::Backlog, _) => ("Listener", "Each handler has a listener, with a backlog of its own. IN and OUT are events a second, and OLDEST is how far behind it is. Half of the handler's calls take less than P50, and 99 in 100 less than P99. A model stands in for a handler, on the real events.", "processorListener"),
        (PaneId::Events, None) => ("Pipeline", "Changes flow from the API server through the reflector and the delta queue into the cache, and then to each listener. The ticker shows them as the listeners get them. Pick a stage with h or l, and press e again.", "SharedIndexInformer"),
        (PaneId::Indexes | PaneId::Buckets | PaneId::Bucket | PaneId::Labels, _) => ("Index", "A function from an object to some values, with a bucket of objects for each value. It turns a scan of the cache into one lookup. COVERS is the share of objects that are in any bucket.", "Indexers, ByIndex"),
        (PaneId::Resync, _) => ("Resync", "Every PERIOD, the cache is replayed to one listener as updates that change nothing. The server is not asked. LAST TOOK runs until the handler was through; real changes wait behind it.", "resyncPeriod"),
        (PaneId::Controllers | PaneId::Work, _) => ("Controller", "Its handlers only put keys on a workqueue, which holds a waiting key once; further adds are folded. Workers take keys and reconcile them. A key that fails goes into backoff, for twice as long each time.", "workqueue.TypedRateLimitingInterface"),
        (PaneId::Findings, _) => ("Findings", "Small rules over the numbers of the other views. One appears after a few seconds of steady trouble, and goes five seconds after its cause.", ""),
        (PaneId::HotKeys | PaneId::Paths | PaneId::Managers, _) => ("Activity", "Who changes what, over the last minute. Paths and writers come from comparing a sample of the updates. The budget is the longest that a handler may take and still keep up.", "GenerationChangedPredicate drops what is not spec"),
        (PaneId::Memory, _) => ("Memory", "JSON is the objects' size on the wire, and held is their size here, compressed. A Go cache takes more than the JSON, so its saving is nearer to the JSON's.", "SetTransform, and metadata informers"),
    }
}

fn particular(app: &App, title: &str) -> Option<String> {
    if title == "Controller" {
        let one = app.controller()?;
        let capacity = one
            .workers
            .zip(one.work)
            .map(|(workers, work)| workers as f64 / work.mean.as_secs_f64())
            .filter(|most| most.is_finite());
        let capacity =
            capacity.map(|most| format!(" At its present pace it can reconcile {}.", rate(most))).unwrap_or_default();
        return Some(format!("{} has {} waiting.{capacity}", one.name, plural(one.depth?, "key")));
    }
    let InformerSnapshot { name, reflector, queue, store, listeners, .. } = app.informer()?;
    Some(match title {
        "Reflector" => format!(
            "For {name} it is {}, at version {}, with {} and {} so far.",
            text::state(reflector),
            reflector.version,
            plural(reflector.resumes, "resume"),
            plural(reflector.relists.total, "relist")
        ),
        "Delta queue" => format!(
            "For {name} it holds {}, so the cache is {} behind the reflector.",
            plural(queue.depth, "delta"),
            time(queue.oldest.unwrap_or_default())
        ),
        "Cache" => format!(
            "It holds {} {name} in {}; as JSON they are {}.",
            count(store.objects),
            bytes(store.held_bytes),
            bytes(store.json_bytes)
        ),
        "Index" => {
            let index = store.indexes.get(app.pane(PaneId::Indexes).page.cursor)?;
            format!(
                "{} puts {} of the {name} into {}.",
                index.name,
                percent(index.covered as f64 / store.objects.max(1) as f64),
                plural(index.buckets, "bucket")
            )
        }
        "Listener" | "Resync" => {
            let one = app
                .listener()
                .filter(|_| app.active() != PaneId::Events)
                .or(listeners.iter().max_by_key(|one| one.backlog))?;
            let resync = one
                .resync
                .period
                .map_or_else(|| "never resyncs".to_owned(), |period| format!("resyncs every {}", time(period)));
            format!(
                "{} receives {} and handles {}, has {} waiting, and {resync}.",
                one.name,
                rate(one.received.per_second),
                rate(one.handled.per_second),
                count(one.backlog)
            )
        }
        _ => return None,
    })
}
