//! The connections that one of our small servers has open.

use std::collections::VecDeque;
use std::time::Duration;

use tokio_util::task::AbortOnDropHandle;

const MOST_CLIENTS: usize = 32;
/// After a failure to accept, such as for want of a free descriptor, which spinning would not bring back.
const PAUSE: Duration = Duration::from_millis(100);

/// Serves each client that `accept` gives on a task of its own, for at most `lifetime`. They end when this is dropped.
pub(crate) async fn serve_each<C, A, S>(accept: impl Fn() -> A, lifetime: Duration, serve: impl Fn(C) -> S)
where
    A: Future<Output = std::io::Result<C>>,
    S: Future<Output: Send> + Send + 'static,
{
    let mut clients = VecDeque::<AbortOnDropHandle<_>>::new();
    loop {
        let Ok(client) = accept().await else {
            tokio::time::sleep(PAUSE).await;
            continue;
        };
        clients.retain(|client| !client.is_finished());
        // The oldest gives way, so that stuck clients cannot lock others out.
        if clients.len() == MOST_CLIENTS {
            clients.pop_front();
        }
        clients.push_back(AbortOnDropHandle::new(tokio::spawn(tokio::time::timeout(lifetime, serve(client)))));
    }
}
