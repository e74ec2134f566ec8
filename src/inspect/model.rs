//! A stand-in for the user's handler, on the real event stream.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::settings::{Rule, Settings, is_count, is_duration, is_name, require};
use crate::informer::{Mailbox, Pipeline};
use crate::{Clock, Informer, Listener, ListenerOptions, Policy, SyntaxError, did_you_mean};

const POLICIES: [(&str, Policy); 3] =
    [("buffer", Policy::Buffer), ("coalesce", Policy::Coalesce), ("block", Policy::Block)];

const RULES: [Rule; 6] = [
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

/// Spends time on a clock. Timers fire up to a millisecond late, so work that follows at once counts from when the
/// last should have ended, and the rate comes out right even for delays below that.
#[derive(Default)]
pub(super) struct Pacer(Mutex<(Duration, Duration)>);

impl Pacer {
    pub async fn spend(&self, clock: &Clock, time: Duration) {
        if time.is_zero() {
            return;
        }
        let (now, (due, woke)) = (clock.now(), *self.0.lock());
        let follows = now.saturating_sub(woke) < Duration::from_millis(1).mul_f64(clock.speed().max(1.0));
        let until =
            now.saturating_sub(if follows { woke.saturating_sub(due).min(time * 20) } else { Duration::ZERO }) + time;
        clock.sleep_until(until).await;
        *self.0.lock() = (until, clock.now());
    }
}

/// What a model does with an event.
struct Behaviour {
    delay: Duration,
}

impl Behaviour {
    fn of(model: &HandlerModel) -> Self {
        Self { delay: model.delay() }
    }
}

/// A model that is listening.
pub(super) struct Running {
    listener: Listener,
    definition: Mutex<HandlerModel>,
    /// Replacing it ends the event in hand, so that a model which was made stuck can be freed again.
    behaviour: tokio::sync::watch::Sender<Arc<Behaviour>>,
}

impl Running {
    pub fn start(pipeline: &Arc<Pipeline>, mut model: HandlerModel) -> Self {
        let (behaviour, current) = tokio::sync::watch::channel(Arc::new(Behaviour::of(&model)));
        let shared = Arc::new((Pacer::default(), pipeline.clock.clone(), pipeline.stopped.clone()));
        let listener = Informer::<serde_json::Value>::new(pipeline.clone()).listen(model.options(), move |_| {
            let (shared, mut current) = (shared.clone(), current.clone());
            async move {
                let (pacer, clock, stopped) = &*shared;
                let behaviour = current.borrow_and_update().clone();
                tokio::select! {
                    biased;
                    () = pacer.spend(clock, behaviour.delay) => {}
                    _ = current.changed() => {}
                    () = stopped.cancelled() => {}
                }
            }
        });
        model.0.set("name", listener.name().to_owned());
        model.0.remove("type");
        Self { listener, definition: Mutex::new(model), behaviour }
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

    pub fn retune(&self, pipeline: &Pipeline, change: &HandlerModel) {
        let mut model = self.definition.lock();
        let period = change.0.duration("resync").filter(|period| Some(*period) != model.0.duration("resync"));
        model.0.merge(&change.0);
        model.0.remove("type");
        self.behaviour.send_replace(Arc::new(Behaviour::of(&model)));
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
