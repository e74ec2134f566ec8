//! An unmodified Go controller as a source, from its metrics, its goroutine profiles and its log.

mod binary;
mod follower;
mod handlers;
mod live;
mod log;
mod metrics;
mod page;
mod profile;
mod saved;
mod shapes;
mod traces;
mod workers;

use futures::FutureExt;
use futures::future::BoxFuture;

use crate::inspect::api::InspectErrorKind::Unsupported;
use crate::inspect::api::{Command, Document, InspectError, Page, Query, Snapshot, Source};

pub(crate) use live::Live;
pub(crate) use saved::Saved;

/// The lines of a text, whether they end with LF, CR LF or CR.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split('\r'))
}

/// A profile keeps 32 frames of a stack up to Go 1.22, and 128 after that, with the runtime's own among them.
fn is_at_the_depth_limit(stack: &profile::Stack) -> bool {
    stack.calls.len() >= 28
}

/// Both sources have a snapshot, and nothing else.
trait Observed: Send + Sync {
    fn observe(&self) -> Result<Snapshot, InspectError>;
}

fn unknown<T: Send + 'static>() -> BoxFuture<'static, Result<T, InspectError>> {
    async {
        Err(Unsupported.error("Unknown: metrics have counts, and no caches, backlogs or keys. --pid reads those."))
    }
    .boxed()
}

impl<T: Observed> Source for T {
    fn snapshot(&self) -> BoxFuture<'_, Result<Snapshot, InspectError>> {
        async { self.observe() }.boxed()
    }

    fn page(&self, _: Query) -> BoxFuture<'_, Result<Page, InspectError>> {
        unknown()
    }

    fn document(&self, _: String, _: Document) -> BoxFuture<'_, Result<String, InspectError>> {
        unknown()
    }

    fn command(&self, _: String, _: Command) -> BoxFuture<'_, Result<String, InspectError>> {
        unknown()
    }
}
