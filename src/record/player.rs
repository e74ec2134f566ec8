//! Reading a recording, and handing each line to its informer when it is due.
//!
//! All the informers that exist when the first of them starts share one pass over the file. One that is made later
//! gets a pass of its own, and catches up.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::task::AbortOnDropHandle;

use super::format::{LineReader, RecordLine};
use super::reading::read_ahead;
use super::recording::Recording;
use super::track::Track;
use crate::cluster::{Failure, FailureKind, Verb};
use crate::informer::{Feed, Feeder, Order};
use crate::intake::{Intake, Reason};
use crate::support::clock::Clock;

/// The bytes that may wait for informers whose queues are full. Past that, the whole pass waits.
const BUDGET: usize = 64 << 20;
/// Lines that are handed out before the informers get a turn.
const TURN: usize = 64;

/// A line on its way to an informer, with its part of the budget.
type Parcel = (RecordLine, OwnedSemaphorePermit);

#[derive(Clone)]
pub(super) struct Player {
    recording: Recording,
    clock: Clock,
    /// Only the last can be one that has not begun.
    passes: Arc<Mutex<Vec<Weak<Pass>>>>,
}

/// One pass over the file. It ends when the last of its informers is gone.
struct Pass {
    stage: Mutex<PlayerState>,
    progress: Arc<Progress>,
}

enum PlayerState {
    /// The way to each informer, by the position of its scope in the recording.
    Gathering(HashMap<usize, UnboundedSender<Parcel>>),
    Reading {
        _task: AbortOnDropHandle<()>,
    },
}

struct Progress {
    /// When the next line is due; none after the last.
    next_due: Mutex<Option<Duration>>,
    budget: Arc<Semaphore>,
}

impl Feed for Player {
    fn feeder(&self, order: Order<'_>) -> Feeder {
        let Some(position) = self.recording.contents.position_of_scope(order.scope) else {
            let failure = Failure::new(FailureKind::NotServed, "the recording does not hold it");
            return Box::new(|intake| refuse(intake, failure).boxed());
        };
        let (sender, parcels) = unbounded_channel();
        let pass = self.join_next_pass(position, sender);
        let player = self.clone();
        Box::new(move |intake| player.feed(intake, pass, parcels).boxed())
    }
}

impl Player {
    pub fn new(recording: Recording, clock: Clock) -> Self {
        Self { recording, clock, passes: Arc::default() }
    }

    pub fn next_due(&self) -> Option<Duration> {
        let due = |pass: Arc<Pass>| {
            let is_behind = pass.progress.budget.available_permits() < BUDGET;
            if is_behind { Some(self.clock.now()) } else { *pass.progress.next_due.lock() }
        };
        self.passes.lock().iter().filter_map(Weak::upgrade).filter_map(due).min()
    }

    fn join_next_pass(&self, position: usize, sender: UnboundedSender<Parcel>) -> Arc<Pass> {
        let mut passes = self.passes.lock();
        passes.retain(|pass| pass.strong_count() > 0);
        if let Some(last) = passes.last().and_then(Weak::upgrade)
            && let PlayerState::Gathering(senders) = &mut *last.stage.lock()
        {
            senders.insert(position, sender);
            return last.clone();
        }
        let stage = Mutex::new(PlayerState::Gathering(HashMap::from([(position, sender)])));
        let progress =
            Progress { next_due: Mutex::new(Some(Duration::ZERO)), budget: Arc::new(Semaphore::new(BUDGET)) };
        let pass = Arc::new(Pass { stage, progress: Arc::new(progress) });
        passes.push(Arc::downgrade(&pass));
        pass
    }

    /// Runs for as long as one informer does.
    async fn feed(self, intake: Intake, pass: Arc<Pass>, mut parcels: UnboundedReceiver<Parcel>) {
        if let Err(failure) = self.begin(&pass) {
            drop(pass);
            return refuse(intake, failure).await;
        }
        let mut track = Track::new(intake, self.recording.contents.version);
        while let Some((line, _part_of_budget)) = parcels.recv().await {
            track.play(line).await;
        }
        std::future::pending().await
    }

    /// Starts to read, unless another informer of the pass has done that.
    fn begin(&self, pass: &Pass) -> Result<(), Failure> {
        let mut stage = pass.stage.lock();
        if let PlayerState::Gathering(senders) = &mut *stage {
            let reader = LineReader::open(&self.recording.path);
            let (reader, _) = reader.map_err(|error| Failure::caused_by(FailureKind::Unreadable, error))?;
            let reading = self.clone().read(reader, std::mem::take(senders), pass.progress.clone());
            *stage = PlayerState::Reading { _task: AbortOnDropHandle::new(tokio::spawn(reading)) };
        }
        Ok(())
    }

    async fn read(self, reader: LineReader, senders: HashMap<usize, UnboundedSender<Parcel>>, progress: Arc<Progress>) {
        let sender_of = |stream| {
            let sender = senders.get(&self.recording.contents.position_of_stream(stream)?)?;
            (!sender.is_closed()).then_some(sender)
        };
        let mut handed_out = 0;
        let contents = self.recording.contents.clone();
        let positions: HashSet<usize> = senders.keys().copied().collect();
        let is_wanted = move |stream| contents.position_of_stream(stream).is_some_and(|at| positions.contains(&at));
        for line in read_ahead(reader, is_wanted).filter(|line| sender_of(line.stream).is_some()) {
            *progress.next_due.lock() = Some(line.at);
            self.clock.sleep_until(line.at).await;
            let weight = line.weight().min(BUDGET) as u32;
            let part = progress.budget.clone().acquire_many_owned(weight).await.expect("the budget is never closed");
            if let Some(sender) = sender_of(line.stream) {
                let _ = sender.send((line, part));
            }
            handed_out += 1;
            if handed_out % TURN == 0 {
                tokio::task::yield_now().await;
            }
        }
        *progress.next_due.lock() = None;
    }
}

/// Shows an informer as failing, for good.
async fn refuse(mut intake: Intake, failure: Failure) {
    intake.begin(Verb::List, Reason::Start);
    intake.end(Some(failure));
    intake.back_off(None);
    std::future::pending().await
}
