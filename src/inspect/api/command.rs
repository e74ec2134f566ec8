//! What a viewer can change in a pipeline.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A change to one informer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Command {
    /// Adds the index with this SPEC, and fills it in the background.
    AddIndex(String),
    /// Drops an index.
    DropIndex(String),
    /// Pauses the queue, or resumes it.
    PauseQueue(bool),
    /// Pauses the queue, and lets one item through.
    StepQueue,
    /// Adds a [`HandlerModel`](crate::inspect::HandlerModel) or, if one has that name, changes the settings that are given.
    SetHandler(String),
    /// Removes the model of this name.
    RemoveHandler(String),
    /// Adds a [`ControllerModel`](crate::inspect::ControllerModel) or, if one has that name, starts it again with these settings.
    SetController(String),
    /// Removes the model controller of this name.
    RemoveController(String),
    /// Pauses the listener of this name, or resumes it.
    PauseListener(String, bool),
    /// Sets a listener's resync period. Zero is off.
    SetResync(String, Duration),
    /// Resyncs a listener now.
    ResyncNow(String),
}
