//! Running other people's code on the runtime: it may be slow, and it may panic.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tokio::runtime::{Handle, RuntimeFlavor};

use super::error::clip;

/// Runs `work` here. If it may be `slow`, this thread's other tasks first move to another thread.
///
/// Call it only in a task of our own: tokio refuses the move inside a user's `LocalSet`.
pub(crate) fn run_here<T>(slow: bool, work: impl FnOnce() -> T) -> T {
    let can_move = || Handle::try_current().is_ok_and(|handle| handle.runtime_flavor() == RuntimeFlavor::MultiThread);
    if slow && can_move() { tokio::task::block_in_place(work) } else { work() }
}

/// Runs `work`, and turns its panic into the message.
pub(crate) fn contain<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(panic_message)
}

pub(crate) fn panic_message(panic: Box<dyn Any + Send>) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
    format!("panicked: {}", clip(text.unwrap_or("no message")))
}

/// Runs `work` on a new thread. The future is ready once that thread has ended; dropping it abandons the thread.
pub(crate) fn spawn_thread<W: FnOnce() + Send + 'static>(
    name: &str,
    runtime: Handle,
    work: W,
) -> impl Future<Output = ()> + Send + use<W> {
    let (alive, ended) = tokio::sync::oneshot::channel::<()>();
    let thread = std::thread::Builder::new().name(name.to_owned()).spawn(move || {
        let _alive = alive;
        // Inside the runtime, so that the thread reads the same clock as the tasks.
        let _inside = runtime.enter();
        work();
    });
    let thread = thread.expect("the system refused a thread");
    async move {
        let _ = ended.await;
        let _ = thread.join();
    }
}
