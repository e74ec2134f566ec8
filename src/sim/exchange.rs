//! The parts of a request and of an answer that lists and watches use too.

use bytes::Bytes;
use futures::stream::BoxStream;
use std::collections::HashMap;

pub(super) type Chunks = BoxStream<'static, std::io::Result<Bytes>>;

pub(super) type Params = HashMap<String, String>;
