//! Reading again when the memory has changed under a read.

use crate::error::ReadError;

/// What is read while it changes makes no sense now and then, so it is tried this often.
pub(crate) const TRIES: usize = 3;

pub(crate) fn with_tries<T>(mut read: impl FnMut() -> Option<T>) -> Result<T, ReadError> {
    (0..TRIES).find_map(|_| read()).ok_or(ReadError::KeptChanging)
}
