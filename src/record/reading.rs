//! Unpacking and parsing a recording on a thread of its own, a little ahead of its player.

use std::sync::mpsc::sync_channel;

use super::format::{LineReader, RecordLine};

/// Lines are handed over in batches of about this many bytes, of which a few can wait.
const BATCH_BYTES: usize = 128 << 10;
const WAITING_BATCHES: usize = 4;

/// The lines of the streams that are `wanted`. The thread ends when this is dropped.
///
/// Taking a line can block, so that virtual time does not run on while the file is read.
pub(super) fn read_ahead(
    mut reader: LineReader,
    wanted: impl Fn(usize) -> bool + Send + 'static,
) -> impl Iterator<Item = RecordLine> {
    let (sender, batches) = sync_channel::<Vec<RecordLine>>(WAITING_BATCHES);
    std::thread::spawn(move || {
        loop {
            let mut batch = Vec::new();
            let mut bytes = 0;
            while bytes < BATCH_BYTES
                && let Some(line) = reader.next(&wanted)
            {
                bytes += line.weight();
                batch.push(line);
            }
            if batch.is_empty() || sender.send(batch).is_err() {
                return;
            }
        }
    });
    batches.into_iter().flatten()
}
