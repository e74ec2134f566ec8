//! What both ends of the attach protocol agree on. docs/attach.md describes it.

use serde::{Deserialize, Serialize};

/// In every request but for metrics, and in every answer. A web page cannot set it without asking first.
pub(crate) const HEADER: &str = "kinformer-protocol";
pub(crate) const VERSION: &str = "1";
pub(crate) const ROOT: &str = "/kinformer/v1/";

/// A document or a command, and the informer that it is for.
#[derive(Serialize, Deserialize)]
pub(crate) struct Addressed<T> {
    pub informer: String,
    pub request: T,
}
