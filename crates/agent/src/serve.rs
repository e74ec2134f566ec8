//! Answering questions, for as long as somebody asks them.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};
use std::{fs, thread};

use kinformer_go_informers::{ProcessReader, Question, Reader};
use parking_lot::Mutex;

use crate::wire;

/// The agent keeps making this file in its working folder. Its container ends when the file no longer comes back.
pub const IN_USE_FILE: &str = "kinformer-in-use";
/// So that a survey need not wait for a walk over a whole cache.
const WORKERS: usize = 4;
/// The explorer asks every second. A connection that has died may never be closed, so silence ends the agent too.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
const LARGEST_QUESTION: usize = 1 << 20;

pub(crate) fn serve(reader: ProcessReader) -> io::Result<()> {
    let shared = Arc::new((reader, Mutex::new(Instant::now())));
    let (tell, failures) = channel();
    for _ in 0..WORKERS {
        let (shared, tell) = (shared.clone(), tell.clone());
        thread::Builder::new().spawn(move || {
            let (reader, last_asked) = &*shared;
            tell.send(std::iter::repeat_with(|| answer_one(reader, last_asked)).find_map(Result::err))
        })?;
    }
    while shared.1.lock().elapsed() < LONGEST_SILENCE {
        fs::write(IN_USE_FILE, "")?;
        match failures.recv_timeout(Duration::from_secs(1)) {
            Err(RecvTimeoutError::Timeout) => {}
            Ok(Some(error)) if error.kind() != ErrorKind::UnexpectedEof => return Err(error),
            _ => break,
        }
    }
    Ok(())
}

fn answer_one(reader: &ProcessReader, last_asked: &Mutex<Instant>) -> io::Result<()> {
    let (id, question) = next_question()?;
    *last_asked.lock() = Instant::now();
    let frame = wire::frame(id, &reader.ask(&question))?;
    let mut output = io::stdout().lock();
    output.write_all(&frame)?;
    output.flush()
}

fn next_question() -> io::Result<(u64, Question)> {
    let mut input = io::stdin().lock();
    let mut head = wire::Head::default();
    input.read_exact(&mut head.0)?;
    let mut body = vec![0; head.length()?];
    input.read_exact(&mut body)?;
    Ok((head.id(), wire::decode(&body, LARGEST_QUESTION)?))
}
