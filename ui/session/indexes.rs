//! The indexes that are computed here, over the caches of an attached Go program.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use kinformer::inspect::{Command, InformerSnapshot, Snapshot, Source};
use tokio_util::task::AbortOnDropHandle;

use crate::cli::{ForType, Spec};

const POLL: Duration = Duration::from_secs(1);

/// An index with no type is for every informer.
fn is_for(index: &ForType<Spec>, informer: &InformerSnapshot) -> bool {
    index.resource.as_ref().is_none_or(|name| informer.name == *name || informer.scope.resource.is_named(name))
}

/// Adds them to the informers that are there.
pub(super) async fn add_now(source: &dyn Source, indexes: &[ForType<Spec>]) -> Result<()> {
    for index in indexes {
        let mut informers = source.snapshot().await?.informers;
        informers.retain(|one| is_for(index, one));
        if let Some(name) = &index.resource {
            informers.first().with_context(|| format!("--index: the process has no informer of {name}"))?;
        }
        for informer in informers {
            source.command(informer.name, Command::AddIndex(index.value.0.clone())).await?;
        }
    }
    Ok(())
}

/// Adds them to each informer when it appears. A controller that has just started has to be elected first.
pub(super) fn add_later(source: Arc<dyn Source>, indexes: Vec<ForType<Spec>>) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(async move {
        let mut done = HashSet::new();
        while !indexes.is_empty() {
            for informer in source.snapshot().await.unwrap_or_default().informers {
                for index in indexes.iter().filter(|index| is_for(index, &informer)) {
                    let spec = &index.value.0;
                    if done.insert((informer.name.clone(), spec.clone()))
                        && let Err(error) = source.command(informer.name.clone(), Command::AddIndex(spec.clone())).await
                    {
                        tracing::warn!("the index {spec} is not added to {}: {error}", informer.name);
                    }
                }
            }
            tokio::time::sleep(POLL).await;
        }
    }))
}

/// Those that have been added.
pub fn added_in(snapshot: &Snapshot) -> Vec<ForType<Spec>> {
    let of = |informer: &InformerSnapshot| -> Vec<ForType<Spec>> {
        let added = informer.store.indexes.iter().filter(|index| index.is_added);
        added.map(|index| ForType { resource: Some(informer.name.clone()), value: Spec(index.name.clone()) }).collect()
    };
    snapshot.informers.iter().flat_map(of).collect()
}
