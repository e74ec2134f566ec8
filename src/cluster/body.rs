//! The body of an answer, unpacked as it arrives.

use std::io::{ErrorKind, Write};

use bytes::Bytes;
use flate2::write::MultiGzDecoder;
use futures::StreamExt;
use futures::stream::BoxStream;
use http::Response;
use http::header::CONTENT_ENCODING;
use http_body_util::BodyExt;
use kube::client::Body;

use super::failure::{Failure, FailureKind};
use crate::support::error::find_cause;

/// How much is unpacked at a time. It can grow a thousandfold.
const STEP: usize = 8 << 10;

pub(super) type Pieces = BoxStream<'static, Result<Bytes, Failure>>;

pub(super) fn pieces(answer: Response<Body>) -> Pieces {
    let is_gzip = answer.headers().get(CONTENT_ENCODING).is_some_and(|encoding| encoding == "gzip");
    let pieces = answer.into_body().into_data_stream().map(|piece| piece.map_err(cut)).boxed();
    if is_gzip { unpacked(pieces) } else { pieces }
}

fn cut(error: kube::Error) -> Failure {
    // HTTP/2 tells a stream the same of a connection that was closed as of one that was given up.
    let io_error = find_cause::<h2::Error>(&error).and_then(h2::Error::get_io);
    if io_error.is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
        return Failure::new(FailureKind::Cut, "the connection was closed, or has not answered a ping");
    }
    Failure::caused_by(FailureKind::Cut, error)
}

/// A streaming list has one gzip member for each time that the server flushes.
fn unpacked(mut packed: Pieces) -> Pieces {
    let damaged = |error| Failure::caused_by(FailureKind::Cut, error);
    let pieces = async_stream::try_stream! {
        let mut decoder = MultiGzDecoder::new(Vec::new());
        while let Some(piece) = packed.next().await {
            for step in piece?.chunks(STEP) {
                decoder.write_all(step).and_then(|()| decoder.flush()).map_err(damaged)?;
                let text = decoder.get_mut();
                let next = Vec::with_capacity(text.len());
                yield Bytes::from(std::mem::replace(text, next));
            }
        }
    };
    pieces.boxed()
}

pub(super) async fn collect(mut pieces: Pieces, limit: usize) -> Result<Bytes, Failure> {
    let mut all = Vec::new();
    while let Some(piece) = pieces.next().await {
        all.extend_from_slice(&piece?);
        if all.len() > limit {
            return Err(Failure::unreadable(format!("the answer is larger than the limit of {} MiB", limit >> 20)));
        }
    }
    Ok(all.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn each_gzip_member_is_unpacked_as_soon_as_it_has_come_however_it_is_split() {
        let member = |text: &str| {
            let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            packer.write_all(text.as_bytes()).unwrap();
            packer.finish().unwrap()
        };
        let texts = ["one".to_owned(), "two".repeat(100_000), "three".to_owned()];
        let packed: Vec<u8> = texts.iter().flat_map(|text| member(text)).collect();
        for size in [1, 7, packed.len()] {
            let parts: Vec<_> = packed.chunks(size).map(|part| Ok(Bytes::copy_from_slice(part))).collect();
            assert_eq!(collect(unpacked(futures::stream::iter(parts).boxed()), 1 << 20).await.unwrap(), texts.concat());
        }
    }
}
