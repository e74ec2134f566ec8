//! Carrying out a viewer's commands on an informer of this process.

use std::time::Duration;

use tokio::runtime::Handle;

use super::access::require;
use super::controllers::Controllers;
use super::subject::Subject;
use crate::inspect::api::{Command, InspectError, InspectErrorKind};
use crate::inspect::models::{ControllerModel, HandlerModel, RunningController, RunningHandler};
use crate::store::Index;

impl Subject {
    /// Returns what was done, in words.
    pub fn command(&self, controllers: &Controllers<'_>, command: Command) -> Result<String, InspectError> {
        self.access.may_command()?;
        let verb = |paused| if paused { "paused" } else { "resumed" };
        match command {
            Command::AddIndex(spec) => self.add_index(spec.parse()?, controllers.factory.runtime()),
            Command::DropIndex(name) => self.drop_index(&name),
            Command::PauseQueue(paused) => {
                self.informer.queue().set_paused(paused);
                Ok(format!("{} the queue of {}", verb(paused), self.informer.name()))
            }
            Command::StepQueue if self.informer.queue().step() => Ok("let one item through".to_owned()),
            Command::StepQueue => Ok("the queue is paused, and nothing waits yet".to_owned()),
            Command::SetController(spec) => self.set_controller(controllers, spec.parse()?),
            Command::RemoveController(name) => self.remove_controller(&name),
            Command::SetHandler(spec) => self.set_handler(spec.parse()?),
            Command::RemoveHandler(name) => self.remove_handler(&name),
            Command::PauseListener(name, paused) => {
                self.listener(&name)?.set_paused(paused);
                Ok(format!("{} {name}", verb(paused)))
            }
            Command::SetResync(name, period) => self.set_resync(&name, period),
            Command::ResyncNow(name) => {
                self.listener(&name)?.resync_now();
                Ok(format!("resyncing {name}"))
            }
        }
    }

    fn add_index(&self, index: Index, runtime: &Handle) -> Result<String, InspectError> {
        let done = format!("added the index {} to {}", index.name(), self.informer.name());
        self.informer.store().add_index_in_background(index, runtime)?;
        Ok(done)
    }

    fn drop_index(&self, name: &str) -> Result<String, InspectError> {
        self.informer.store().drop_index_or_spec(name)?;
        Ok(format!("dropped the index {name} from {}", self.informer.name()))
    }

    fn set_handler(&self, model: HandlerModel) -> Result<String, InspectError> {
        require(self.access.programs || !model.runs_a_program(), "a model cannot run a program in another process")?;
        let mut models = self.notes.handlers.lock();
        let Some(name) = model.name().filter(|name| self.listener(name).is_ok()) else {
            let running = RunningHandler::start(&self.informer, model, !self.access.secrets);
            let done = format!("added the model {} to {}", running.name(), self.informer.name());
            models.push(running);
            return Ok(done);
        };
        let running = models.iter().find(|running| running.name() == name).ok_or_else(|| not_a_model(name))?;
        running.retune(&model);
        Ok(format!("now {}", running.definition()))
    }

    fn remove_handler(&self, name: &str) -> Result<String, InspectError> {
        self.listener(name)?;
        let mut models = self.notes.handlers.lock();
        let at = models.iter().position(|model| model.name() == name).ok_or_else(|| not_a_model(name))?;
        models.remove(at).stop();
        Ok(format!("removed the model {name} from {}", self.informer.name()))
    }

    fn set_resync(&self, name: &str, period: Duration) -> Result<String, InspectError> {
        let period = self.listener(name)?.set_resync(period);
        if let Some(model) = self.notes.handlers.lock().iter().find(|model| model.name() == name) {
            model.note_resync(period);
        }
        Ok(match period {
            Some(period) => format!("{name} resyncs every {}", humantime::format_duration(period)),
            None => format!("{name} does not resync"),
        })
    }

    /// A model of that name starts again, with the settings that are given changed.
    fn set_controller(&self, controllers: &Controllers<'_>, change: ControllerModel) -> Result<String, InspectError> {
        let name = change.name().unwrap_or(self.informer.name()).to_owned();
        let mut models = self.notes.controllers.lock();
        let model = match models.remove(&name) {
            Some(old) => old.into_changed(&change),
            None if controllers.named(&name).is_none() => change,
            None => return Err(InspectErrorKind::Invalid.error(format!("another controller is named {name}"))),
        };
        let running = RunningController::start(controllers.factory, &self.informer, &name, model);
        let done = format!("the model controller {} runs on {}", running.definition(), self.informer.name());
        models.insert(name, running);
        Ok(done)
    }

    fn remove_controller(&self, name: &str) -> Result<String, InspectError> {
        match self.notes.controllers.lock().remove(name) {
            Some(_) => Ok(format!("removed the model controller {name}")),
            None => {
                Err(InspectErrorKind::NotFound
                    .error(format!("{name} is no model controller of {}", self.informer.name())))
            }
        }
    }
}

fn not_a_model(name: &str) -> InspectError {
    InspectErrorKind::Invalid.error(format!("{name} is the program's own handler, not a model"))
}
