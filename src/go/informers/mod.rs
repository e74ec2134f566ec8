//! client-go's and controller-runtime's structures in a running program, followed by their fields' names.
//!
//! They are found from the stacks of the goroutines that run them. So the heap is never searched, and an informer
//! that has stopped is gone at once, though its memory may lie about for long.

mod backlog;
mod census;
mod deltas;
mod failures;
mod handler;
mod informer;
mod kind;
mod layout;
mod listener;
mod pace;
mod scope;
mod store;
mod survey;
mod trail;
mod workers;
mod workqueue;

pub(crate) use backlog::Backlog;
pub(crate) use deltas::Deltas;
pub(crate) use informer::Handle;
pub(crate) use kind::Holding;
pub(crate) use layout::open;
pub(crate) use store::GoStore;
pub(crate) use survey::{Seen, Survey};
pub(crate) use trail::Ages;
pub(crate) use workqueue::{Standing, Workqueue, key_text};

use crate::go::objects::Identity;

/// A delta or a notification that waits.
pub(crate) struct Item {
    /// Such as `add` or `Updated`.
    pub kind: String,
    pub object: Identity,
}
