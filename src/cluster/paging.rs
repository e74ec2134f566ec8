//! Reading a list that keeps being cut, as the server does with any that takes 60 s.
//!
//! A page that is cut is asked for again, smaller, with the same token. So nothing that has come is read twice.

use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use tokio::time::Instant;

use super::failure::{Failure, FailureKind};
use super::frames::{Frame, Frames, ListWatch, Request};

const FIRST_LIMIT: u32 = 4;
const LARGEST_LIMIT: u32 = 500;
/// Pages grow while they stay within both of these.
const QUICK: Duration = Duration::from_secs(4);
const SMALL: usize = 4 << 20;
/// A page is held until its end, so one that turns out larger than this is asked for again too.
const LARGEST_PAGE: usize = 64 << 20;
const MOST_FAILURES_IN_A_ROW: u32 = 8;
const PAUSE: Duration = Duration::from_millis(200);
/// While a page is held back, the reflector hears this often that the server is not silent.
const HEARTBEAT: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Page {
    items: Vec<Bytes>,
    bytes: usize,
}

pub(super) fn list(server: impl ListWatch + 'static) -> Frames {
    let frames = async_stream::try_stream! {
        let mut limit = FIRST_LIMIT;
        let mut token = None;
        let mut failures = 0;
        loop {
            let mut answer = server.open(&Request::List { version: None, limit: Some(limit), page: token.clone() });
            let mut page = Page::default();
            let asked = Instant::now();
            let mut told = asked;
            let end = loop {
                match answer.next().await {
                    Some(Ok(Frame::Item(json))) => page.add(json),
                    Some(Ok(Frame::PageEnd { version, next, .. })) => break Ok((version, next)),
                    Some(Ok(_)) => {}
                    Some(Err(failure)) => break Err(failure),
                    None => break Err(Failure::new(FailureKind::Cut, "the answer ended in the middle")),
                }
                if page.bytes > LARGEST_PAGE && page.items.len() > 1 {
                    break Err(Failure::new(FailureKind::Cut, "the server does not keep to the size of a page"));
                }
                if told.elapsed() >= HEARTBEAT {
                    told = Instant::now();
                    yield Frame::Opened;
                }
            };
            drop(answer);
            match end {
                Ok((version, next)) => {
                    failures = 0;
                    limit = page.next_limit(limit, asked.elapsed());
                    for json in page.items {
                        yield Frame::Item(json);
                    }
                    token = next;
                    if token.is_none() {
                        yield Frame::PageEnd { version, next: None, remaining: None };
                        return;
                    }
                }
                Err(failure) if is_of_the_link(&failure) && failures < MOST_FAILURES_IN_A_ROW => {
                    failures += 1;
                    limit = (page.items.len().min(limit as usize) as u32 / 2).max(1);
                    tokio::time::sleep(PAUSE * failures).await;
                }
                Err(failure) => Err(failure)?,
            }
        }
    };
    frames.boxed()
}

fn is_of_the_link(failure: &Failure) -> bool {
    matches!(failure.kind, FailureKind::Cut | FailureKind::Silent | FailureKind::Unreachable)
}

impl Page {
    fn add(&mut self, json: Bytes) {
        self.bytes += json.len();
        self.items.push(json);
    }

    fn next_limit(&self, limit: u32, took: Duration) -> u32 {
        if took <= QUICK && self.bytes <= SMALL {
            (limit * 2).min(LARGEST_LIMIT)
        } else if took > 4 * QUICK || self.bytes > 4 * SMALL {
            limit.div_ceil(2)
        } else {
            limit
        }
    }
}
