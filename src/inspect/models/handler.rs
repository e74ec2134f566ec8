//! A stand-in for the user's handler, on the real event stream.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::behaviour::{Behaviour, Pacer, exec_input};
use super::settings::{Setting, Settings, is_count, is_duration, is_filter, is_name, is_share, require};
use crate::informer::{Event, Informer, Listener, ListenerOptions, Policy};
use crate::object::secret;
use crate::support::clock::Clock;
use crate::support::syntax::{SyntaxError, did_you_mean};

const POLICIES: [(&str, Policy); 3] =
    [("buffer", Policy::Buffer), ("coalesce", Policy::Coalesce), ("block", Policy::Block)];

const RULES: [Setting; 11] = [
    ("name", is_name),
    ("type", is_name),
    ("delay", is_duration),
    ("resync", is_duration),
    ("policy", |value| {
        let hint = did_you_mean(value, POLICIES.map(|(name, _)| name));
        require(
            POLICIES.iter().any(|(name, _)| *name == value),
            value,
            format!("expected buffer, coalesce or block{hint}"),
        )
    }),
    ("limit", is_count),
    ("jitter", is_duration),
    ("panic", is_share),
    ("filter", is_filter),
    ("exec", |_| Ok(())),
    ("timeout", is_duration),
];

/// The definition of a model handler, such as `name=audit,type=pods,delay=10ms,resync=30s,policy=buffer`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HandlerModel(Settings);

impl HandlerModel {
    /// Its name, if it was given one.
    pub fn name(&self) -> Option<&str> {
        self.0.get("name")
    }

    /// The type that it is meant for, if it names one.
    pub fn resource(&self) -> Option<&str> {
        self.0.get("type")
    }

    /// How long it takes over each event.
    pub fn delay(&self) -> Duration {
        self.0.duration("delay").unwrap_or_default()
    }

    pub(crate) fn runs_a_program(&self) -> bool {
        self.0.get("exec").is_some()
    }

    fn options(&self) -> ListenerOptions {
        let policy = POLICIES.iter().find(|(name, _)| Some(*name) == self.0.get("policy"));
        let mut options =
            ListenerOptions::new(self.name().unwrap_or("model")).policy(policy.map_or(Policy::Buffer, |p| p.1));
        if let Some(limit) = self.0.parsed("limit") {
            options = options.limit(limit);
        }
        self.0.duration("resync").into_iter().fold(options, ListenerOptions::resync)
    }
}

impl FromStr for HandlerModel {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        Settings::parse("handler model", text, &RULES).map(Self)
    }
}

impl fmt::Display for HandlerModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A model that is listening.
pub(crate) struct RunningHandler {
    listener: Listener,
    handler: Arc<Handler>,
    definition: Mutex<HandlerModel>,
    /// Replacing it ends the event in hand, so that a model which was made stuck can be freed again.
    behaviour: watch::Sender<Arc<Behaviour>>,
}

/// What a model's handler keeps from one event to the next.
struct Handler {
    pacer: Pacer,
    clock: Clock,
    stopped: Shared<BoxFuture<'static, ()>>,
    resource: String,
    is_of_secrets: bool,
    hides_secrets: bool,
    /// How many events its filter has dropped.
    filtered: AtomicU64,
}

impl Handler {
    async fn handle(self: Arc<Self>, event: Event, mut current: watch::Receiver<Arc<Behaviour>>) {
        let behaviour = current.borrow_and_update().clone();
        if behaviour.filter.as_ref().is_some_and(|filter| !filter.passes(&event)) {
            self.filtered.fetch_add(1, Relaxed);
            return;
        }
        let work = async {
            let (delay, fails) = behaviour.draw();
            self.pacer.spend(&self.clock, delay).await;
            let hide = |json: String| {
                if self.hides_secrets { secret::hide(&json, self.is_of_secrets).into_owned() } else { json }
            };
            behaviour.exec(&self.clock, || exec_input(&event, &self.resource, hide)).await?;
            if fails { Err("the model was told to".to_owned()) } else { Ok(()) }
        };
        tokio::select! {
            biased;
            // Past the panic hook, which is for real ones.
            outcome = work => outcome.unwrap_or_else(|why| std::panic::resume_unwind(Box::new(why))),
            _ = current.changed() => {}
            () = self.stopped.clone() => {}
        }
    }
}

impl RunningHandler {
    pub fn start(informer: &Informer, mut model: HandlerModel, hides_secrets: bool) -> Self {
        let (behaviour, current) = watch::channel(Arc::new(Behaviour::of(&model.0)));
        let handler = Arc::new(Handler {
            pacer: Pacer::default(),
            clock: informer.clock().clone(),
            stopped: informer.until_stopped().boxed().shared(),
            resource: informer.name().to_owned(),
            is_of_secrets: informer.scope().resource.is_secret(),
            hides_secrets,
            filtered: AtomicU64::new(0),
        });
        let own = handler.clone();
        let listener = informer.listen(model.options(), move |event| own.clone().handle(event, current.clone()));
        model.0.set("name", listener.name().to_owned());
        model.0.remove("type");
        Self { listener, handler, definition: Mutex::new(model), behaviour }
    }

    pub fn name(&self) -> &str {
        self.listener.name()
    }

    pub fn definition(&self) -> String {
        self.definition.lock().to_string()
    }

    pub fn filtered(&self) -> Option<u64> {
        self.behaviour.borrow().filter.as_ref().map(|_| self.handler.filtered.load(Relaxed))
    }

    pub fn retune(&self, change: &HandlerModel) {
        let mut model = self.definition.lock();
        let period = change.0.duration("resync").filter(|period| Some(*period) != model.0.duration("resync"));
        model.0.merge(&change.0);
        model.0.remove("type");
        self.behaviour.send_replace(Arc::new(Behaviour::of(&model.0)));
        self.listener.set_policy(&model.options());
        if let Some(period) = period {
            self.listener.set_resync(period);
        }
    }

    pub fn note_resync(&self, period: Option<Duration>) {
        let period = humantime::format_duration(period.unwrap_or_default()).to_string().replace(' ', "");
        self.definition.lock().0.set("resync", period);
    }

    pub fn stop(self) {
        self.listener.remove();
    }
}
