//! What a viewer can change in a pipeline.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::inspector::Subject;
use super::model::Running;
use super::{HandlerModel, InspectError};
use crate::Index;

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
    /// Adds a [`HandlerModel`] or, if one has that name, changes the settings that are given.
    SetHandler(String),
    /// Removes the model of this name.
    RemoveHandler(String),
    /// Adds a [`ControllerModel`](super::ControllerModel) or, if one has that name, starts it again with these settings.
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

impl Subject {
    pub(super) async fn command(&self, inspector: &super::Inspector, command: Command) -> Result<String, InspectError> {
        self.access.may_command()?;
        let (pipeline, informer) = (&self.pipeline, &self.pipeline.name);
        Ok(match command {
            Command::AddIndex(spec) => {
                let index: Index = spec.parse()?;
                let done = format!("added the index {} to {informer}", index.name());
                let (definition, store) = (pipeline.store.register(index)?, pipeline.store.clone());
                if !store.is_empty() {
                    pipeline.runtime.spawn_blocking(move || store.back_fill(&definition));
                } else {
                    store.back_fill(&definition);
                }
                done
            }
            Command::DropIndex(name) => {
                let spelled_out = name.parse::<Index>().map(|index| index.name().to_owned());
                let dropped = pipeline.store.drop_index(&name);
                dropped
                    .or_else(|error| spelled_out.ok().and_then(|n| pipeline.store.drop_index(&n).ok()).ok_or(error))?;
                format!("dropped the index {name} from {informer}")
            }
            Command::PauseQueue(paused) => {
                pipeline.queue.set_paused(paused);
                format!("{} the queue of {informer}", if paused { "paused" } else { "resumed" })
            }
            Command::StepQueue if pipeline.queue.step() => "let one item through".to_owned(),
            Command::StepQueue => "the queue is paused, and nothing waits yet".to_owned(),
            Command::SetController(spec) => inspector.set_controller(self, spec.parse()?).await?,
            Command::RemoveController(name) => inspector.remove_controller(self, &name).await?,
            Command::SetHandler(spec) => self.set_handler(spec.parse()?)?,
            Command::RemoveHandler(name) => {
                let mailbox = self.listener(&name)?;
                let mut models = self.state.models.lock();
                let at = models.iter().position(|model| model.runs(&mailbox)).ok_or_else(|| not_a_model(&name))?;
                models.remove(at).stop();
                format!("removed the model {name} from {informer}")
            }
            Command::PauseListener(name, paused) => {
                self.listener(&name)?.set_paused(paused);
                format!("{} {name}", if paused { "paused" } else { "resumed" })
            }
            Command::SetResync(name, period) => {
                let mailbox = self.listener(&name)?;
                pipeline.reschedule(&mailbox, Some(period));
                let period = mailbox.stats(false).resync.period;
                self.state
                    .models
                    .lock()
                    .iter()
                    .filter(|model| model.runs(&mailbox))
                    .for_each(|m| m.note_resync(period));
                match period {
                    Some(period) => format!("{name} resyncs every {}", humantime::format_duration(period)),
                    None => format!("{name} does not resync"),
                }
            }
            Command::ResyncNow(name) => {
                pipeline.reschedule(&*self.listener(&name)?, None);
                format!("resyncing {name}")
            }
        })
    }

    fn set_handler(&self, model: HandlerModel) -> Result<String, InspectError> {
        if model.runs_a_program() && !self.access.programs {
            return Err(InspectError::new("a model cannot run a program in another process"));
        }
        let mut models = self.state.models.lock();
        let Some(mailbox) = model.name().and_then(|name| self.listener(name).ok()) else {
            let running = Running::start(&self.pipeline, model, self.hides_secrets());
            let done = format!("added the model {} to {}", running.name(), self.pipeline.name);
            models.push(running);
            return Ok(done);
        };
        let running = models.iter().find(|running| running.runs(&mailbox)).ok_or_else(|| not_a_model(&mailbox.name))?;
        running.retune(&self.pipeline, &model);
        Ok(format!("now {}", running.definition()))
    }
}

fn not_a_model(name: &str) -> InspectError {
    InspectError::new(format!("{name} is the program's own handler, not a model"))
}
