//! Turning JSON into cached objects, and the threads that do it.
//!
//! On a runtime with several threads, a factory has a small pool of them, so that reading and the later stages go on
//! meanwhile. An informer stays with one thread. That keeps its objects in order, and its memory flat: allocators have
//! a heap for each thread, so a new object can take the place of a freed one only if the same thread made both.

use std::sync::{Arc, Weak, mpsc};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::mpsc::UnboundedSender;

use super::status::Status;
use crate::cluster::{Change, Failure, Frame};
use crate::object::{Encoder, Object, ObjectError};
use crate::store::Lister;
use crate::support::task::spawn_thread;

/// The size of a pool, on a machine with at least that many cores.
const MOST_THREADS: usize = 4;
/// A job that takes longer than this is returned in parts, so that a slow transform does not make events bunch up.
const PART: Duration = Duration::from_millis(5);

/// A frame, or the failure that ends its answer.
pub(super) type Piece<T> = Result<Frame<T>, Failure>;
pub(super) type Encoded = Result<Object, Refused>;

/// An object that cannot be cached.
pub(super) struct Refused {
    pub error: ObjectError,
    /// In a delete, what is left of it: its name.
    pub identity: Option<Object>,
}

/// Where one informer's objects are made.
pub(crate) struct Encoding {
    pub worker: Arc<Mutex<Worker>>,
    /// Without one, the informer's own task does the work. A paused clock would not wait for another thread.
    pub thread: Option<Arc<EncodingThread>>,
}

/// Makes the objects of one informer, and counts the time that this takes.
pub(crate) struct Worker {
    pub encoder: Encoder,
    pub status: Arc<Mutex<Status>>,
}

/// Some frames of one answer, for a thread to encode.
pub(super) struct EncodingJob {
    pub worker: Arc<Mutex<Worker>>,
    pub frames: Vec<Piece<Bytes>>,
    pub cached: Option<Lister>,
    pub reply: UnboundedSender<Part>,
}

/// Some of a job's frames, encoded.
pub(super) struct Part {
    pub frames: Vec<Piece<Encoded>>,
    pub is_last: bool,
}

/// The way to a thread that encodes. The thread ends when this is dropped.
pub(crate) struct EncodingThread(mpsc::Sender<EncodingJob>);

/// The encoding threads of one factory. Each lives for as long as an informer uses it.
#[derive(Default)]
pub(crate) struct EncodingPool(Mutex<Vec<Member>>);

struct Member {
    thread: Weak<EncodingThread>,
    ended: BoxFuture<'static, ()>,
}

impl Worker {
    /// An object that `cached` holds unchanged is not made again.
    pub(super) fn encode(&mut self, frame: Piece<Bytes>, cached: Option<&Lister>) -> Piece<Encoded> {
        let frame = frame?;
        let is_delete = matches!(frame, Frame::Event(Change::Deleted, _));
        Ok(frame.map(|json| {
            let started = Instant::now();
            let encoded = self.encoder.encode_or_reuse(&json, |key| cached?.get(key));
            self.status.lock().worked(started.elapsed());
            let identity = || if is_delete { Encoder::identity_of(&json) } else { None };
            encoded.map_err(|error| Refused { error, identity: identity() })
        }))
    }
}

impl EncodingJob {
    fn run(self) {
        let mut worker = self.worker.lock();
        let mut waiting = self.frames.into_iter();
        while waiting.len() > 0 && !self.reply.is_closed() {
            let started = Instant::now();
            let mut frames = Vec::with_capacity(waiting.len());
            for frame in waiting.by_ref() {
                frames.push(worker.encode(frame, self.cached.as_ref()));
                if started.elapsed() >= PART {
                    break;
                }
            }
            let _ = self.reply.send(Part { frames, is_last: waiting.len() == 0 });
        }
    }
}

impl EncodingThread {
    /// Starts a thread. The future is ready once it has ended.
    pub fn start(runtime: &Handle) -> (Arc<Self>, BoxFuture<'static, ()>) {
        let (jobs, waiting) = mpsc::channel();
        let ended =
            spawn_thread("kinformer-encoder", runtime.clone(), move || waiting.into_iter().for_each(EncodingJob::run));
        (Arc::new(Self(jobs)), ended.boxed())
    }

    pub(super) fn send(&self, job: EncodingJob) {
        self.0.send(job).expect("an encoding thread runs for as long as it can be reached");
    }
}

impl EncodingPool {
    /// A thread for one more informer: a new one while the pool has room, and else the one with the fewest informers.
    pub fn assign(&self, runtime: &Handle) -> Arc<EncodingThread> {
        let size = runtime.metrics().num_workers().min(MOST_THREADS);
        let mut members = self.0.lock();
        members.retain(|member| member.thread.strong_count() > 0);
        let least_used = members.iter().map(|member| &member.thread).min_by_key(|thread| thread.strong_count());
        if let Some(thread) = least_used.filter(|_| members.len() >= size).and_then(Weak::upgrade) {
            return thread;
        }
        let (thread, ended) = EncodingThread::start(runtime);
        members.push(Member { thread: Arc::downgrade(&thread), ended });
        thread
    }

    /// Waits until the threads have ended, as they do once their informers have stopped.
    pub async fn join(&self) {
        let members = std::mem::take(&mut *self.0.lock());
        futures::future::join_all(members.into_iter().map(|member| member.ended)).await;
    }
}
