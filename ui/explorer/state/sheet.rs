//! A table's rows, where they come from the snapshot.

use kinformer::inspect::Row;

/// A table's rows, all at once.
pub struct Sheet {
    pub columns: Vec<&'static str>,
    pub rows: Vec<Row>,
}
