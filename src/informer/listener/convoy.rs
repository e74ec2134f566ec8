//! Keeping the listeners that decode close together, so that each object is decoded once.
//!
//! An informer keeps only its last decodes, so listeners share them only while they are near each other in the stream.
//! Once apart they would stay apart, each as slow as the other. So a listener with a long backlog sleeps while another
//! one, which decodes the same type and is quick, catches up. One that is slow, stuck or paused is left behind.

use std::any::TypeId;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;

/// A listener this many events behind is still with the others.
const NEAR: u64 = 16;
/// A listener waits for no other that is further behind than one part in this many of its own backlog.
const BACKLOG_PER_WAIT: u64 = 4;
/// The longest wait for another listener's turn to end, since its handler may have blocked.
const PATIENCE: Duration = Duration::from_millis(50);
/// The wait may take this much more for each listener, as all of them may have a turn first.
const TURN_TIME: Duration = Duration::from_millis(5);

/// The async listeners of one informer.
#[derive(Default)]
pub(crate) struct Convoy(Mutex<Vec<Seat>>);

struct Seat {
    /// While it is worth waiting for, where it is.
    progress: Option<ConvoyPosition>,
    /// Rung when that changes. It also tells the seat from the others.
    moved: Arc<Notify>,
}

/// Where a quick listener is, at the end of a turn.
#[derive(Clone, Copy)]
pub(super) struct ConvoyPosition {
    /// In the informer's stream of events.
    pub position: u64,
    pub decodes_as: TypeId,
}

/// A listener's place in the convoy, until this is dropped.
pub(super) struct Rider {
    convoy: Arc<Convoy>,
    moved: Arc<Notify>,
}

impl Convoy {
    pub(super) fn join(self: &Arc<Self>) -> Rider {
        let moved = Arc::new(Notify::new());
        self.0.lock().push(Seat { progress: None, moved: moved.clone() });
        Rider { convoy: self.clone(), moved }
    }

    fn set(&self, moved: &Arc<Notify>, progress: Option<ConvoyPosition>) {
        if let Some(seat) = self.0.lock().iter_mut().find(|seat| Arc::ptr_eq(&seat.moved, moved)) {
            seat.progress = progress;
        }
        moved.notify_waiters();
    }
}

impl Rider {
    /// Tells the others not to wait for this listener, until its next [`let_others_catch_up`](Self::let_others_catch_up).
    pub fn step_aside(&self) {
        self.convoy.set(&self.moved, None);
    }

    /// Whether no other listener is worth waiting for.
    pub fn is_alone(&self) -> bool {
        self.convoy.0.lock().iter().all(|seat| seat.progress.is_none() || Arc::ptr_eq(&seat.moved, &self.moved))
    }

    /// Ends a turn, and waits for those who are close behind.
    pub async fn let_others_catch_up(&self, own: ConvoyPosition, backlog: usize) {
        self.convoy.set(&self.moved, Some(own));
        tokio::task::yield_now().await;
        let reach = backlog as u64 / BACKLOG_PER_WAIT;
        loop {
            let (straggler, has_moved, patience) = {
                let seats = self.convoy.0.lock();
                let gap = |seat: &Seat| {
                    let other = seat.progress.filter(|other| other.decodes_as == own.decodes_as)?;
                    own.position.checked_sub(other.position).filter(|gap| *gap > NEAR && *gap <= reach)
                };
                let Some(last) = seats.iter().filter(|seat| gap(seat).is_some()).max_by_key(|seat| gap(seat)) else {
                    return;
                };
                (last.moved.clone(), last.moved.clone().notified_owned(), PATIENCE + TURN_TIME * seats.len() as u32)
            };
            if tokio::time::timeout(patience, has_moved).await.is_err() {
                self.convoy.set(&straggler, None);
            }
        }
    }
}

impl Drop for Rider {
    fn drop(&mut self) {
        self.convoy.0.lock().retain(|seat| !Arc::ptr_eq(&seat.moved, &self.moved));
        self.moved.notify_waiters();
    }
}
