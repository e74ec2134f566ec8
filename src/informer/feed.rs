//! What feeds the informers of a factory: a server through reflectors, or else a recording.

use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;

use crate::cluster::ListWatch;
use crate::intake::Intake;
use crate::object::Scope;
use crate::reflector::{ListMode, Machine, Reflector};

/// What an informer asks of its feed.
pub(crate) struct Order<'a> {
    pub scope: &'a Scope,
    pub list_mode: ListMode,
    pub watch_timeout: Duration,
}

/// Fills an intake, from the informer's start until the future is dropped.
pub(crate) type Feeder = Box<dyn FnOnce(Intake) -> BoxFuture<'static, ()> + Send>;

pub(crate) trait Feed: Send + Sync {
    /// It is called when the informer is made, which can be long before its start.
    fn feeder(&self, order: Order<'_>) -> Feeder;
}

/// Makes the lists and watches of one scope.
type Server = Box<dyn Fn(&Scope) -> Box<dyn ListWatch> + Send + Sync>;

/// Gives each informer a reflector.
pub(crate) struct Reflectors(pub Server);

impl Feed for Reflectors {
    fn feeder(&self, order: Order<'_>) -> Feeder {
        let server = (self.0)(order.scope);
        let machine = Machine::new(order.list_mode, order.watch_timeout);
        Box::new(|intake| Reflector { server, machine, intake }.run().boxed())
    }
}
