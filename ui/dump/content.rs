//! All that a dump says, before it is put as text or JSON.

use crate::session::{SourceInfo, overview};
use anyhow::Result;
use kinformer::inspect::{InformerSnapshot, Page, ReflectorState, Row, Snapshot, Term};
use serde_json::Value;
use std::collections::HashMap;

/// A list's rows; none where the source does not tell.
pub(super) type KnownRows = Option<Vec<Row>>;

pub(super) struct Dump<'a> {
    pub(super) about: &'a SourceInfo,
    pub(super) snapshot: Snapshot,
    /// By informer.
    pub(super) lists: Vec<Lists>,
    /// By controller, the stories of its most telling keys; null where the source does not tell.
    pub(super) keys: HashMap<String, Value>,
    /// Of all types together.
    pub(super) writers: Option<Page>,
    pub(super) terms: &'a [Term],
    pub(super) shows_memory: bool,
}

pub(super) struct Lists {
    /// By index.
    pub(super) buckets: Vec<KnownRows>,
    pub(super) hot_keys: KnownRows,
    pub(super) paths: KnownRows,
    pub(super) managers: KnownRows,
    pub(super) memory: KnownRows,
    /// The objects that pass `--where`, or why that is unknown.
    pub(super) matches: Option<Result<Page, String>>,
    /// With `--verify`, how the cache compares with the server, or why that is unknown.
    pub(super) verification: Option<Result<String, String>>,
}

impl Dump<'_> {
    pub(super) fn is_among_all(&self, informer: &InformerSnapshot) -> bool {
        is_among_all(self.about, &self.snapshot, informer)
    }
}

/// A recording does not say that it is of all types, but it has many.
pub(super) fn is_among_all(about: &SourceInfo, snapshot: &Snapshot, informer: &InformerSnapshot) -> bool {
    let has_all_types = about.has_all_types || (about.length.is_some() && overview::has_many_types(snapshot));
    has_all_types && informer.scope.metadata_only
}

/// Whether it ran, and was stopped, as happens in a replay.
pub(super) fn was_stopped(informer: &InformerSnapshot) -> bool {
    informer.reflector.state == ReflectorState::Stopped
        && informer.reflector.history.as_ref().is_some_and(|history| !history.is_empty())
}

pub(super) fn error(informer: &InformerSnapshot) -> Option<String> {
    let late = || {
        (!informer.synced && !was_stopped(informer)).then(|| match informer.reflector.listed {
            None => "its first list is not in its cache yet".to_owned(),
            Some(listed) => format!("the list did not end in time ({listed} objects came)"),
        })
    };
    informer.reflector.error.as_ref().map(ToString::to_string).or_else(late)
}

/// The number in a row of buckets, keys, paths or managers.
pub(super) fn size(row: &Row) -> u64 {
    row.cells
        .iter()
        .find_map(|cell| if let kinformer::inspect::Cell::Count(size) = cell { Some(*size) } else { None })
        .unwrap_or(0)
}
