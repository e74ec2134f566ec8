//! Questions and replies over one connection to an agent. Several can be under way at once.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use kinformer_agent::wire;
use kinformer_go_informers::{Question, ReadError, Reply};
use parking_lot::Mutex;
use tokio::io::{AsyncBufRead, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::timeout;

use super::bounds;

/// A survey is asked for every second, so a connection that is silent for this long is dead.
const LONGEST_SILENCE: Duration = Duration::from_secs(15);
/// If a survey is due and nothing comes for this long, the screen must stop saying that it is live.
const SURVEY_PATIENCE: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(120);
pub(super) const LOST: &str = "the connection to the agent is lost";

/// The agent's standard input and output.
pub(super) struct Pipes {
    pub input: Box<dyn AsyncWrite + Send + Unpin>,
    pub output: Box<dyn AsyncBufRead + Send + Unpin>,
    /// As measured at the start, by an exchange that took no work.
    pub round_trip: Duration,
}

pub(super) struct Link {
    frames: UnboundedSender<Vec<u8>>,
    /// Who waits for which reply. None once the connection has ended.
    waiting: Mutex<Option<HashMap<u64, SyncSender<Vec<u8>>>>>,
    next_id: AtomicU64,
    /// How many pieces of frames have come.
    pieces: AtomicU64,
    /// The shortest time that an answer has taken.
    round_trip: Mutex<Duration>,
}

/// The frames that wait to be sent.
pub(super) struct Outbox(UnboundedReceiver<Vec<u8>>);

impl Link {
    pub fn new(round_trip: Duration) -> (Self, Outbox) {
        let (frames, outbox) = unbounded_channel();
        let waiting = Mutex::new(Some(HashMap::new()));
        (
            Self {
                frames,
                waiting,
                next_id: AtomicU64::new(1),
                pieces: AtomicU64::new(0),
                round_trip: Mutex::new(round_trip),
            },
            Outbox(outbox),
        )
    }

    pub fn round_trip(&self) -> Duration {
        *self.round_trip.lock()
    }

    /// It blocks.
    pub fn ask(&self, question: &Question) -> Result<Reply, ReadError> {
        let lost = || ReadError::Disconnected(LOST.to_owned());
        // The next survey builds on this one, so the loss of one is a gap.
        let is_a_survey = *question == Question::Survey;
        let failed = if is_a_survey { ReadError::Disconnected } else { ReadError::System };
        let id = self.next_id.fetch_add(1, Relaxed);
        let frame = wire::frame(id, question).map_err(|error| failed(error.to_string()))?;
        let (tell, answer) = sync_channel(1);
        self.waiting.lock().as_mut().ok_or_else(lost)?.insert(id, tell);
        let sent = Instant::now();
        self.frames.send(frame).map_err(|_| lost())?;
        let body = loop {
            let pieces = self.pieces.load(Relaxed);
            match answer.recv_timeout(SURVEY_PATIENCE) {
                Ok(body) => break body,
                Err(RecvTimeoutError::Disconnected) => return Err(lost()),
                // On a slow link, a survey can be behind a long list.
                Err(_) if sent.elapsed() < PATIENCE && (!is_a_survey || self.pieces.load(Relaxed) != pieces) => {}
                Err(_) => {
                    self.take_waiter(id);
                    return Err(failed(format!("the agent has not answered in {} s", sent.elapsed().as_secs())));
                }
            }
        };
        let mut shortest = self.round_trip.lock();
        *shortest = shortest.min(sent.elapsed());
        drop(shortest);
        bounds::decode(question, &body).map_err(|error| failed(format!("the agent's answer cannot be used: {error}")))
    }

    fn take_waiter(&self, id: u64) -> Option<SyncSender<Vec<u8>>> {
        self.waiting.lock().as_mut()?.remove(&id)
    }

    /// Carries frames both ways, until that fails.
    pub async fn carry(&self, Outbox(mut outbox): Outbox, Pipes { input, output, .. }: &mut Pipes) -> io::Error {
        let send = async {
            while let Some(frame) = outbox.recv().await {
                input.write_all(&frame).await?;
            }
            Ok(())
        };
        tokio::try_join!(send, self.receive(output)).err().unwrap_or_else(|| io::Error::other(LOST))
    }

    async fn receive(&self, output: &mut (impl AsyncRead + Unpin)) -> io::Result<()> {
        loop {
            let (id, body) = read_frame(output, LONGEST_SILENCE, &self.pieces).await?;
            // A reply that nobody waits for any more is dropped.
            self.take_waiter(id).map(|waiter| waiter.try_send(body));
        }
    }

    /// Fails every question, now and later.
    pub fn close(&self) {
        self.waiting.lock().take();
    }
}

/// The id and the body of the next frame. `patience` is for each piece of it, and `pieces` counts them.
pub(super) async fn read_frame(
    output: &mut (impl AsyncRead + Unpin),
    patience: Duration,
    pieces: &AtomicU64,
) -> io::Result<(u64, Vec<u8>)> {
    const PIECE: usize = 16 << 10;
    let silence = |_| io::Error::new(io::ErrorKind::TimedOut, format!("nothing has come for {} s", patience.as_secs()));
    let mut head = wire::Head::default();
    timeout(patience, output.read_exact(&mut head.0)).await.map_err(silence)??;
    let mut body = vec![0; head.length()?];
    for piece in body.chunks_mut(PIECE) {
        timeout(patience, output.read_exact(piece)).await.map_err(silence)??;
        pieces.fetch_add(1, Relaxed);
    }
    Ok((head.id(), body))
}
