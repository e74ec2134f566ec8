//! Reading a list without gzip and HTTP/2, where the link is faster than they are.
//!
//! The server takes longer to compress a large list than a fast link takes to carry it whole, and it writes HTTP/2 more
//! slowly than HTTP/1.1. The address says nothing about the link, because loopback is often a slow tunnel. So the start
//! of the plain answer is timed. If it falls behind, it is dropped, and the list is requested again in the usual way.

use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use tokio::time::{Instant, timeout, timeout_at};
use tower::BoxError;

use super::pool::HttpResponse;

/// Opening a connection takes two round trips. Where that takes longer than this, a trial would cost too much.
pub(super) const LONGEST_DIAL: Duration = Duration::from_millis(30);
/// After a trial has failed, there is no other for this long.
pub(super) const BETWEEN_TRIALS: Duration = Duration::from_secs(60);
/// Each list that is read in this way has a connection of its own.
pub(super) const MOST_AT_ONCE: usize = 2;

/// In bytes a second. It is about the rate at which a server can deliver compressed JSON.
const LEAST_RATE: f64 = 60e6;
/// A trial ends after the first size if the answer is on time, and after the second if it is only a little late.
const SHORTEST_TRIAL: usize = 2 << 20;
const LONGEST_TRIAL: usize = 16 << 20;
/// How far the answer may fall behind that rate, as in a pause of the server's garbage collector.
const SLACK: Duration = Duration::from_millis(25);
/// The server writes a few KiB at a time, and waking for each costs as much as parsing it. A wait of this length shows
/// that all has been read, so we sleep to let more gather.
const SHORTEST_WAIT: Duration = Duration::from_micros(20);
const SLEEP: Duration = Duration::from_millis(1);
/// So that the sleeps cannot limit the rate.
const BYTES_BETWEEN_SLEEPS: usize = 256 << 10;

/// HTTP/1.1 has no pings, so this finds a frozen connection.
pub(super) const LONGEST_SILENCE: Duration = Duration::from_secs(12);

/// Marks a list that may be large.
#[derive(Clone, Copy)]
pub(crate) struct MayBeLarge;

/// The whole answer, if its start arrives quickly enough. `held` is dropped with it.
pub(super) async fn if_fast(answer: HttpResponse, held: impl Send + Sync + 'static) -> Option<HttpResponse> {
    let (head, body) = answer.into_parts();
    let (mut pieces, mut start, mut bytes) = (body.into_data_stream().fuse(), Vec::new(), 0);
    let began = Instant::now();
    while bytes < LONGEST_TRIAL {
        let due = began + Duration::from_secs_f64(bytes as f64 / LEAST_RATE);
        if bytes >= SHORTEST_TRIAL && Instant::now() <= due {
            break;
        }
        let Some(piece) = timeout_at(due + SLACK, pieces.next()).await.ok()?.transpose().ok()? else { break };
        bytes += piece.len();
        start.push(Ok(piece));
    }
    let frames = stream::iter(start).chain(paced(pieces, held)).map(|piece| piece.map(Frame::data));
    Some(HttpResponse::from_parts(head, BodyExt::boxed(StreamBody::new(frames))))
}

/// The rest of an answer, read in few large pieces. It fails if the connection freezes.
fn paced(
    pieces: impl Stream<Item = Result<Bytes, BoxError>> + Unpin,
    held: impl Send + Sync + 'static,
) -> impl Stream<Item = Result<Bytes, BoxError>> {
    stream::unfold((pieces, 0, held), async |(mut pieces, mut since_sleep, held)| {
        let frozen = |_| Some(Err(format!("nothing has come for {} s", LONGEST_SILENCE.as_secs()).into()));
        let asked = Instant::now();
        let piece: Result<Bytes, BoxError> = timeout(LONGEST_SILENCE, pieces.next()).await.unwrap_or_else(frozen)?;
        since_sleep += piece.as_ref().map_or(0, Bytes::len);
        if since_sleep >= BYTES_BETWEEN_SLEEPS && asked.elapsed() >= SHORTEST_WAIT {
            tokio::time::sleep(SLEEP).await;
            since_sleep = 0;
        }
        Some((piece, (pieces, since_sleep, held)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An answer of 1 MB after each of these pauses, in milliseconds.
    fn answer(pauses: Vec<u64>) -> HttpResponse {
        let frames = stream::iter(pauses).then(async |pause| {
            tokio::time::sleep(Duration::from_millis(pause)).await;
            Ok(Frame::data(Bytes::from(vec![0; 1_000_000])))
        });
        HttpResponse::new(BodyExt::boxed(StreamBody::new(frames)))
    }

    #[tokio::test(start_paused = true)]
    async fn only_the_start_of_an_answer_has_to_be_fast() {
        for pauses in [vec![10], vec![10; 9], vec![20, 20, 15, 0, 5000, 5000]] {
            let whole = if_fast(answer(pauses.clone()), ()).await.unwrap().into_body().collect().await.unwrap();
            assert_eq!(whole.to_bytes().len(), pauses.len() * 1_000_000);
        }
        for pauses in [vec![400; 9], vec![20; 9], vec![0, 0, 5000]] {
            let began = Instant::now();
            assert!(if_fast(answer(pauses), ()).await.is_none());
            assert!(began.elapsed() < Duration::from_millis(100), "a slow link loses little time");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn an_answer_that_freezes_later_fails() {
        let body = if_fast(answer(vec![0, 0, 0, 0, 0, 60_000]), ()).await.unwrap().into_body();
        assert_eq!(body.collect().await.unwrap_err().to_string(), "nothing has come for 12 s");
    }
}
