//! One call in a stack.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// With its package's path, and without type arguments.
    pub function: String,
    pub file: String,
    pub line: u64,
}
