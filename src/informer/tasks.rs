//! The tasks of one informer, and how they are ended.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

/// What a shutdown calls a stage that is stuck. Only the user's code can hold one up.
pub(super) const STAGE: &str = "an index or transform";
/// An abort takes effect at the next await, which a task that blocks its thread may never reach.
const ABORT_PATIENCE: Duration = Duration::from_millis(100);

pub(super) struct Tasks {
    runtime: Handle,
    all: Mutex<Vec<Task>>,
}

struct Task {
    /// For a task that ends by itself after a stop, the name of what it runs. A stage has none.
    name: Option<String>,
    handle: JoinHandle<()>,
}

impl Tasks {
    pub fn new(runtime: Handle) -> Self {
        Self { runtime, all: Mutex::default() }
    }

    /// Runs a task until it is aborted.
    pub fn spawn_stage(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.spawn(None, task);
    }

    /// Runs a task that ends by itself after a stop, once it has finished the work in hand.
    pub fn spawn_finishing(&self, name: &str, task: impl Future<Output = ()> + Send + 'static) {
        self.spawn(Some(name.to_owned()), task);
    }

    fn spawn(&self, name: Option<String>, task: impl Future<Output = ()> + Send + 'static) {
        let mut all = self.all.lock();
        all.retain(|task| !task.handle.is_finished());
        all.push(Task { name, handle: self.runtime.spawn(task) });
    }

    pub fn abort_stages(&self) {
        for stage in self.all.lock().iter().filter(|task| task.name.is_none()) {
            stage.handle.abort();
        }
    }

    pub fn abort_all(&self) {
        for task in self.all.lock().iter() {
            task.handle.abort();
        }
    }

    /// Waits for every task. It aborts and names those that take longer than `patience`.
    pub async fn join(&self, patience: Duration) -> Vec<String> {
        let join = async |mut task: Task| {
            if tokio::time::timeout(patience, &mut task.handle).await.is_ok() {
                return None;
            }
            task.handle.abort();
            let _ = tokio::time::timeout(ABORT_PATIENCE, task.handle).await;
            Some(task.name.unwrap_or_else(|| STAGE.to_owned()))
        };
        let all = std::mem::take(&mut *self.all.lock());
        futures::future::join_all(all.into_iter().map(join)).await.into_iter().flatten().collect()
    }
}
