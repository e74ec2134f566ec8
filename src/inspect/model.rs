//! A stand-in for the user's handler, on the real event stream.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;

use super::behaviour::{Behaviour, Pacer, exec_input};
use super::settings::{Rule, Settings, is_count, is_duration, is_filter, is_name, is_share, require};
use crate::informer::{Mailbox, Pipeline};
use crate::{Informer, Listener, ListenerOptions, Policy, SyntaxError, did_you_mean};

const POLICIES: [(&str, Policy); 3] =
    [("buffer", Policy::Buffer), ("coalesce", Policy::Coalesce), ("block", Policy::Block)];

const RULES: [Rule; 11] = [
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

    pub(super) fn runs_a_program(&self) -> bool {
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
pub(super) struct Running {
    listener: Listener,
    filtered: Arc<AtomicU64>,
    definition: Mutex<HandlerModel>,
    /// Replacing it ends the event in hand, so that a model which was made stuck can be freed again.
    behaviour: tokio::sync::watch::Sender<Arc<Behaviour>>,
}

impl Running {
    pub fn start(pipeline: &Arc<Pipeline>, mut model: HandlerModel, hide_secret: bool) -> Self {
        let (behaviour, current) = tokio::sync::watch::channel(Arc::new(Behaviour::of(&model.0)));
        let filtered = Arc::<AtomicU64>::default();
        let shared = Arc::new((
            Pacer::default(),
            pipeline.clock.clone(),
            pipeline.stopped.clone(),
            pipeline.name.clone(),
            filtered.clone(),
        ));
        let listener = Informer::<serde_json::Value>::new(pipeline.clone()).listen(model.options(), move |event| {
            let (shared, mut current) = (shared.clone(), current.clone());
            async move {
                let (pacer, clock, stopped, resource, filtered) = &*shared;
                let behaviour = current.borrow_and_update().clone();
                if behaviour.filter.as_ref().is_some_and(|filter| !filter.passes(&event)) {
                    filtered.fetch_add(1, Relaxed);
                    return;
                }
                let work = async {
                    let (delay, fails) = behaviour.draw();
                    pacer.spend(clock, delay).await;
                    behaviour.exec(clock, || exec_input(&event, resource, hide_secret)).await?;
                    if fails { Err("the model was told to".to_owned()) } else { Ok(()) }
                };
                tokio::select! {
                    biased;
                    // Past the panic hook, which is for real ones.
                    outcome = work => outcome.unwrap_or_else(|why| std::panic::resume_unwind(Box::new(why))),
                    _ = current.changed() => {}
                    () = stopped.cancelled() => {}
                }
            }
        });
        model.0.set("name", listener.name().to_owned());
        model.0.remove("type");
        Self { listener, filtered, definition: Mutex::new(model), behaviour }
    }

    pub fn name(&self) -> &str {
        self.listener.name()
    }

    pub fn runs(&self, mailbox: &Arc<Mailbox>) -> bool {
        Arc::ptr_eq(&self.listener.mailbox, mailbox)
    }

    pub fn definition(&self) -> String {
        self.definition.lock().to_string()
    }

    pub fn filtered(&self) -> Option<u64> {
        self.behaviour.borrow().filter.as_ref().map(|_| self.filtered.load(Relaxed))
    }

    pub fn retune(&self, pipeline: &Pipeline, change: &HandlerModel) {
        let mut model = self.definition.lock();
        let period = change.0.duration("resync").filter(|period| Some(*period) != model.0.duration("resync"));
        model.0.merge(&change.0);
        model.0.remove("type");
        self.behaviour.send_replace(Arc::new(Behaviour::of(&model.0)));
        self.listener.mailbox.set_policy(&model.options());
        if period.is_some() {
            pipeline.reschedule(&self.listener.mailbox, period);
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
