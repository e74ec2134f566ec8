//! What a source of credentials gives.

use super::identity::Identity;
use std::time::SystemTime;

/// What one fetch gave.
#[derive(Clone, Default)]
pub(super) struct Fetched {
    /// For `Authorization`.
    pub header: Option<String>,
    pub identity: Option<Identity>,
    pub expires: Option<SystemTime>,
}

pub(super) fn bearer(token: &str) -> String {
    format!("Bearer {}", token.trim())
}
