//! A live source with a flight recorder. While the program cannot be read, its lists are those of its last state.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::moment::Moment;
use crate::inspect::api::{Command, Document, InspectError, Page, Query, Snapshot, Source};
use crate::sources::flight::FlightRecorder;
use crate::sources::go::{GoSource, Tracker};

/// Between two snapshots of a program whose memory is not read.
const INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct Recorded {
    live: Arc<dyn Source>,
    /// It records by itself.
    memory: Option<Arc<GoSource>>,
    recorder: FlightRecorder,
    /// With the start of the outage that it comes before.
    last_state: Mutex<Option<(Duration, Arc<Moment>)>>,
    _sampling: Option<AbortOnDropHandle<()>>,
}

impl Recorded {
    pub async fn start(live: Arc<dyn Source>, memory: Option<Arc<GoSource>>, recorder: FlightRecorder) -> Self {
        let mut sampling = None;
        if memory.is_none() {
            let (live, recorder) = (live.clone(), recorder.clone());
            sample(&*live, &recorder).await;
            sampling = Some(AbortOnDropHandle::new(tokio::spawn(async move {
                loop {
                    tokio::time::sleep(INTERVAL).await;
                    sample(&*live, &recorder).await;
                }
            })));
        }
        Self { live, memory, recorder, last_state: Mutex::default(), _sampling: sampling }
    }

    /// What answers for lists and documents.
    async fn current(&self) -> Arc<dyn Source> {
        let past = self.recorder.past();
        let Some(outage) = past.outages().pop().filter(|outage| outage.end.is_none() && self.memory.is_some()) else {
            return self.live.clone();
        };
        let mut last_state = self.last_state.lock().await;
        if last_state.as_ref().is_none_or(|(start, _)| *start != outage.start) {
            *last_state =
                past.moment(outage.start, self.memory.clone()).await.ok().map(|moment| (outage.start, moment));
        }
        last_state.as_ref().map_or_else(|| self.live.clone(), |(_, moment)| moment.clone())
    }
}

async fn sample(live: &dyn Source, recorder: &FlightRecorder) {
    let outcome = live.snapshot().await;
    if let Some(mut tape) = recorder.running() {
        tape.figures::<Tracker>(outcome);
    }
}

impl Source for Recorded {
    fn snapshot(&self) -> BoxFuture<'_, Result<Snapshot, InspectError>> {
        async {
            let outcome = self.live.snapshot().await;
            // Whoever gets this error is to find the outage in the past.
            if let (Err(error), None, Some(mut tape)) = (&outcome, &self.memory, self.recorder.running()) {
                tape.figures::<Tracker>(Err(error.clone()));
            }
            let mut snapshot = outcome?;
            let past = self.recorder.past();
            snapshot.notes.extend(past.restarts_before(past.reach().end));
            Ok(snapshot)
        }
        .boxed()
    }

    fn page(&self, query: Query) -> BoxFuture<'_, Result<Page, InspectError>> {
        async { self.current().await.page(query).await }.boxed()
    }

    fn document(&self, informer: String, document: Document) -> BoxFuture<'_, Result<String, InspectError>> {
        async { self.current().await.document(informer, document).await }.boxed()
    }

    fn command(&self, informer: String, command: Command) -> BoxFuture<'_, Result<String, InspectError>> {
        async { self.current().await.command(informer, command).await }.boxed()
    }
}
