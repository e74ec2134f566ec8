//! Turning an answer's JSON into objects, in order.
//!
//! On a runtime with several threads, that has a thread of its own. Reading and the later stages then go on beside it,
//! and a slow transform holds up nothing else. It also keeps memory flat: allocators have a heap for each thread, so
//! a new object can take the place of a freed one only if the same thread made both.

use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::stream::Fuse;
use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::{Failure, Frame, Frames, Status};
use crate::object::{Encoder, ObjectError};
use crate::{Lister, Object};

/// A job is full at this many frames, or at this many bytes.
const JOB: (usize, usize) = (32, 512 << 10);
/// Full jobs that the thread may have at once.
const AHEAD: usize = 3;
/// How long a list's frames wait for their job to fill. They come one by one, and waking the thread is costly.
const LINGER: Duration = Duration::from_millis(10);
/// A job that takes longer than this is returned in parts.
const PART: Duration = Duration::from_millis(5);

pub(super) type Encoded = Result<Object, ObjectError>;
type Piece<T> = Result<Frame<T>, Failure>;

pub(crate) enum Encoding {
    /// On the reflector's task, with no reading ahead. A paused clock would not wait for another thread.
    Here(Box<Worker>),
    Apart(mpsc::Sender<Job>),
}

pub(crate) struct Worker {
    pub encoder: Encoder,
    pub status: Arc<Mutex<Status>>,
}

pub(crate) struct Job {
    frames: Vec<Piece<Bytes>>,
    known: Option<Lister>,
    reply: UnboundedSender<Part>,
}

struct Part {
    frames: Vec<Piece<Encoded>>,
    is_last: bool,
}

impl Worker {
    /// Splits into the reflector's end and the work of the thread, which ends when the other is dropped.
    pub fn apart(mut self) -> (Encoding, impl FnOnce() + Send) {
        let (jobs, waiting) = mpsc::channel();
        (Encoding::Apart(jobs), move || waiting.into_iter().for_each(|job| self.run(job)))
    }

    fn run(&mut self, job: Job) {
        let mut waiting = job.frames.into_iter();
        while waiting.len() > 0 && !job.reply.is_closed() {
            let (started, mut frames) = (Instant::now(), Vec::with_capacity(waiting.len()));
            while (frames.is_empty() || started.elapsed() < PART)
                && let Some(frame) = waiting.next()
            {
                frames.push(self.encode(frame, job.known.as_ref()));
            }
            let _ = job.reply.send(Part { frames, is_last: waiting.len() == 0 });
        }
    }

    fn encode(&mut self, frame: Piece<Bytes>, known: Option<&Lister>) -> Piece<Encoded> {
        Ok(frame?.map(|json| {
            let started = Instant::now();
            let encoded = self.encoder.encode_or_reuse(&json, |key| known?.get(key));
            self.status.lock().stats.busy += started.elapsed();
            encoded
        }))
    }
}

/// The frames of one request, on their way through an [`Encoding`].
pub(super) struct Answer {
    frames: Fuse<Frames>,
    gathered: Vec<Piece<Bytes>>,
    gathered_bytes: usize,
    /// Jobs that the thread has not finished.
    away: usize,
    reply: UnboundedSender<Part>,
    replies: UnboundedReceiver<Part>,
    ready: std::vec::IntoIter<Piece<Encoded>>,
}

impl Answer {
    pub fn new(frames: Frames) -> Self {
        let ((reply, replies), frames) = (unbounded_channel(), frames.fuse());
        Self { frames, gathered: Vec::new(), gathered_bytes: 0, away: 0, reply, replies, ready: Vec::new().into_iter() }
    }

    /// Waits for the server, unless a frame is on its way already.
    pub async fn heard(&mut self) {
        if self.ready.len() + self.away + self.gathered.len() == 0
            && let Some(frame) = self.frames.next().await
        {
            self.gather(frame);
        }
    }

    /// The next frame, after [`heard`](Self::heard). An object that `known` has unchanged is not made again.
    pub async fn next(
        &mut self,
        encoding: &mut Encoding,
        known: Option<&Lister>,
        is_list: bool,
    ) -> Option<Piece<Encoded>> {
        let jobs = match encoding {
            Encoding::Here(worker) => return self.take().pop().map(|frame| worker.encode(frame, known)),
            Encoding::Apart(jobs) => jobs,
        };
        let mut linger = pin!(async { tokio::time::sleep(LINGER).await });
        let mut lingers = is_list;
        while self.ready.len() == 0 {
            while !self.is_full()
                && let Some(Some(frame)) = self.frames.next().now_or_never()
            {
                self.gather(frame);
            }
            // An idle thread gets what there is. While it is busy, jobs grow, and cost fewer wake-ups.
            let is_due = self.away == 0 && (!lingers || self.frames.is_done());
            if !self.gathered.is_empty() && (is_due || (self.is_full() && self.away < AHEAD)) {
                let job = Job { frames: self.take(), known: known.cloned(), reply: self.reply.clone() };
                jobs.send(job).expect("the encoding thread outlives the reflector");
                self.away += 1;
                continue;
            } else if self.away + self.gathered.len() == 0 {
                return None;
            }
            let reads = !self.is_full() && !self.frames.is_done();
            tokio::select! {
                biased;
                Some(part) = self.replies.recv() => {
                    self.away -= usize::from(part.is_last);
                    self.ready = part.frames.into_iter();
                }
                frame = self.frames.next(), if reads => frame.into_iter().for_each(|frame| self.gather(frame)),
                () = &mut linger, if lingers => lingers = false,
            }
        }
        self.ready.next()
    }

    fn gather(&mut self, frame: Piece<Bytes>) {
        if let Ok(Frame::Item(json) | Frame::Event(_, json)) = &frame {
            self.gathered_bytes += json.len();
        }
        self.gathered.push(frame);
    }

    fn is_full(&self) -> bool {
        self.gathered.len() >= JOB.0 || self.gathered_bytes >= JOB.1
    }

    fn take(&mut self) -> Vec<Piece<Bytes>> {
        self.gathered_bytes = 0;
        std::mem::take(&mut self.gathered)
    }
}
