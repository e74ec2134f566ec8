//! One controller with no manager, on informers that somebody else starts and stops.

use std::sync::Arc;

use tokio_util::task::AbortOnDropHandle;

use super::builder::Controller;
use super::state::{ControllerState, Registry};
use super::workers::Running;
use crate::informer::{Factory, Listener};

/// A controller that runs until this is dropped, or its primary informer stops.
pub(crate) struct Unmanaged {
    state: Arc<ControllerState>,
    listeners: Vec<Listener>,
    registry: Arc<Registry>,
    _task: AbortOnDropHandle<()>,
}

impl Unmanaged {
    /// It listens at once, under the name `listener`. Its workers start when its primary type has synced.
    pub fn start(factory: &Factory, name: &str, listener: &str, controller: Controller) -> Self {
        let primary = &controller.builder.triggers[0].informer;
        let synced = primary.until_synced();
        let stopped = primary.until_stopped();
        let mut running = Running::listen(name, listener, controller, factory.clock());
        let state = running.state.clone();
        let listeners = running.listeners.clone();
        let registry = factory.extension::<Registry>();
        registry.enter(&state, factory);
        let task = factory.runtime().spawn(async move {
            synced.await;
            running.start();
            stopped.await;
        });
        Self { state, listeners, registry, _task: AbortOnDropHandle::new(task) }
    }
}

/// Its names are free at once, though its workers end a moment later.
impl Drop for Unmanaged {
    fn drop(&mut self) {
        self.listeners.iter().for_each(Listener::remove);
        self.registry.remove(&self.state);
    }
}
