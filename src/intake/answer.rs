//! One answer's frames on their way through the encoding thread, gathered into jobs and handed back in order.

use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::Fuse;
use futures::{FutureExt, StreamExt};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::encoding::{Encoded, Encoding, EncodingJob, Part, Piece};
use crate::cluster::{Frame, Frames};
use crate::store::Lister;

/// A job is full at this many frames, or at this many bytes.
const JOB_FRAMES: usize = 32;
const JOB_BYTES: usize = 256 << 10;
/// How many jobs of one answer the thread may have at once.
const MOST_JOBS: usize = 3;
/// How long a list's frames wait for their job to fill. They come one by one, and waking the thread is costly.
const LINGER: Duration = Duration::from_millis(10);

/// The frames of one request.
pub(crate) struct Answer {
    frames: Fuse<Frames>,
    /// What has been read for the next job.
    gathered: Vec<Piece<Bytes>>,
    gathered_bytes: usize,
    /// How many jobs the thread has not finished.
    jobs_away: usize,
    reply: UnboundedSender<Part>,
    replies: UnboundedReceiver<Part>,
    /// What has come back from the thread.
    ready: std::vec::IntoIter<Piece<Encoded>>,
}

impl Answer {
    pub fn new(frames: Frames) -> Self {
        let (reply, replies) = unbounded_channel();
        let ready = Vec::new().into_iter();
        Self { frames: frames.fuse(), gathered: Vec::new(), gathered_bytes: 0, jobs_away: 0, reply, replies, ready }
    }

    /// Waits for the next frame to arrive, unless one is on its way already. The rest of its way is our own time.
    pub async fn heard(&mut self) {
        let is_idle = self.ready.len() == 0 && self.jobs_away == 0 && self.gathered.is_empty();
        if is_idle && let Some(frame) = self.frames.next().await {
            self.gather(frame);
        }
    }

    pub(super) async fn next(
        &mut self,
        encoding: &Encoding,
        cached: Option<&Lister>,
        is_list: bool,
    ) -> Option<Piece<Encoded>> {
        self.heard().await;
        let Some(thread) = &encoding.thread else {
            let frame = self.take_gathered().pop()?;
            return Some(encoding.worker.lock().encode(frame, cached));
        };
        let mut linger = pin!(async { tokio::time::sleep(LINGER).await });
        let mut lingers = is_list;
        while self.ready.len() == 0 {
            self.gather_what_has_arrived();
            if self.is_job_due(lingers) {
                let frames = self.take_gathered();
                let worker = encoding.worker.clone();
                thread.send(EncodingJob { worker, frames, cached: cached.cloned(), reply: self.reply.clone() });
                self.jobs_away += 1;
                continue;
            }
            if self.jobs_away == 0 && self.gathered.is_empty() {
                return None;
            }
            let may_read = !self.is_full() && !self.frames.is_done();
            tokio::select! {
                biased;
                Some(part) = self.replies.recv() => {
                    self.jobs_away -= usize::from(part.is_last);
                    self.ready = part.frames.into_iter();
                }
                frame = self.frames.next(), if may_read => {
                    if let Some(frame) = frame {
                        self.gather(frame);
                    }
                }
                () = &mut linger, if lingers => lingers = false,
            }
        }
        self.ready.next()
    }

    /// An idle thread gets what there is. While it is busy, jobs grow, and so cost fewer wake-ups.
    fn is_job_due(&self, lingers: bool) -> bool {
        if self.gathered.is_empty() {
            false
        } else if self.is_full() {
            self.jobs_away < MOST_JOBS
        } else {
            self.jobs_away == 0 && (!lingers || self.frames.is_done())
        }
    }

    fn gather_what_has_arrived(&mut self) {
        while !self.is_full()
            && let Some(Some(frame)) = self.frames.next().now_or_never()
        {
            self.gather(frame);
        }
    }

    fn gather(&mut self, frame: Piece<Bytes>) {
        if let Ok(Frame::Item(json) | Frame::Event(_, json)) = &frame {
            self.gathered_bytes += json.len();
        }
        self.gathered.push(frame);
    }

    fn is_full(&self) -> bool {
        self.gathered.len() >= JOB_FRAMES || self.gathered_bytes >= JOB_BYTES
    }

    fn take_gathered(&mut self) -> Vec<Piece<Bytes>> {
        self.gathered_bytes = 0;
        std::mem::take(&mut self.gathered)
    }
}
