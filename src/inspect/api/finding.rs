//! What a rule has found.

use std::time::Duration;

use crate::support::display_in_lower_case;
use serde::{Deserialize, Serialize};

/// Something that is wrong, with the evidence and the cure.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Finding {
    /// The rule's stable name, such as `listener-falling-behind`.
    pub id: String,
    /// The informer's name; empty if it is about none.
    pub resource: String,
    /// The listener, index, key or controller; or else the informer.
    pub subject: String,
    /// The stage at fault.
    pub stage: Stage,
    /// What is wrong, with the numbers.
    pub message: String,
    /// What to do.
    pub advice: String,
    /// When it appeared.
    pub since: Duration,
    /// The controller that it concerns, if that is known.
    pub controller: Option<String>,
    /// The id of the finding that explains this one, and that comes before it.
    pub caused_by: Option<String>,
    /// It is about a handler that spends its time in requests to the API server.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) calls_the_server: bool,
}

impl Finding {
    /// Its subject and the words of its message, among which are the keys that it names.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        let words = self.message.split(' ').map(|word| word.trim_matches(|c| ".,:;()".contains(c)));
        [self.subject.as_str()].into_iter().chain(words)
    }

    /// With the informer that it is about.
    pub(crate) fn in_type(self, informer: &str) -> Self {
        Self { resource: informer.to_owned(), ..self }
    }

    pub(crate) fn new(id: &str, stage: Stage, subject: &str, message: String, advice: &str) -> Self {
        Self {
            id: id.to_owned(),
            stage,
            subject: subject.to_owned(),
            message,
            advice: advice.to_owned(),
            ..Self::default()
        }
    }
}

/// The stage at fault.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "they are the stages of the pipeline")]
pub enum Stage {
    #[default]
    Server,
    Reflector,
    Transform,
    Index,
    Cache,
    Listener,
    Handler,
    Resync,
    Workqueue,
    Reconciler,
}

display_in_lower_case!(Stage);
