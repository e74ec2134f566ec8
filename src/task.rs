//! Running other people's code on the runtime: it may be slow, and it may panic.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tokio::runtime::{Handle, RuntimeFlavor};

/// Runs `work` here. If it may be `slow`, this thread's other tasks first move to another thread.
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

/// An error and its causes on one line, without the causes that it already repeats.
pub(crate) fn error_chain(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    clip(&text)
}

/// Bounds a message that is kept in statistics.
pub(crate) fn clip(text: &str) -> String {
    const LONGEST: usize = 1000;
    if text.len() <= LONGEST { text.to_owned() } else { format!("{}…", &text[..text.floor_char_boundary(LONGEST)]) }
}

/// The outer layers of a transport error say only "client error".
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    error_chain(std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error))
}
