//! One reflector, from survey to survey.

use kinformer_go_runtime::Value;

use crate::census::{Actor, Role};
use crate::last_error;
use crate::look::Look;
use crate::names::is_standard;
use crate::survey::{ReflectorActivity, WatchFailure};

#[derive(Clone)]
pub(crate) struct KnownReflector {
    pub at: u64,
    pub activity: ReflectorActivity,
    pub version: String,
    /// How many lists it has finished since it was last seen to watch.
    pub lists_in_vain: u32,
    pub failure: Option<WatchFailure>,
    /// Where the text of `version` is. Each list brings its own copy, even of the same version.
    version_at: Option<u64>,
    /// Whether its stack has been searched for an error since it last ran.
    is_searched: bool,
}

impl KnownReflector {
    pub fn new() -> Self {
        let activity = ReflectorActivity::Connecting;
        Self {
            at: 0,
            activity,
            version: String::new(),
            lists_in_vain: 0,
            failure: None,
            version_at: None,
            is_searched: false,
        }
    }

    /// `plural` is that of its type.
    pub fn follow(&mut self, look: &Look<'_>, reflector: &Value<'_>, plural: Option<&str>) -> Option<()> {
        let actor = look.census.at(Role::Reflector, reflector.at).next();
        let had_a_watch = has_a_watch(self.activity);
        let version = reflector.get("lastSyncResourceVersion")?;
        let version_at = version.word(0)?;
        let has_listed = !had_a_watch && self.version_at.is_some_and(|earlier| earlier != version_at);
        (self.at, self.version, self.version_at) = (reflector.at, version.string()?, Some(version_at));
        self.activity = actor.map_or(self.activity, state_of);
        self.lists_in_vain = self.lists_in_vain.saturating_add(has_listed.into());
        self.is_searched &= actor.is_some_and(|actor| actor.new_stops == 0);
        if has_a_watch(self.activity) {
            (self.lists_in_vain, self.failure) = (0, None);
        } else if let Some(actor) =
            actor.filter(|_| self.activity == ReflectorActivity::BackingOff && !self.is_searched)
        {
            self.failure = last_error::of(look.reading, actor, &description(reflector).unwrap_or_default(), plural);
            self.is_searched = true;
        }
        Some(())
    }
}

fn has_a_watch(activity: ReflectorActivity) -> bool {
    matches!(activity, ReflectorActivity::Watching | ReflectorActivity::HeldBack)
}

/// Its own word for its type, such as `*v1.Pod` or `apps/v1, Resource=deployments`.
pub(crate) fn description(reflector: &Value<'_>) -> Option<String> {
    reflector.get("typeDescription").or_else(|| reflector.get("expectedTypeName"))?.string()
}

fn state_of(reflector: &Actor) -> ReflectorActivity {
    let is_in = |function: &str| reflector.calls().any(|call| call.function.ends_with(function));
    // These wait by themselves only between tries.
    let innermost = reflector.calls().map(|call| call.function.as_str()).find(|function| !is_standard(function));
    let retries =
        |function: &str| function.contains("(*Reflector).watchList") || function.ends_with("(*Reflector).watch");
    if innermost.is_some_and(retries) && reflector.waits_in(&["runtime.select", "runtime.chan"]) {
        ReflectorActivity::BackingOff
    } else if is_in("(*Reflector).list") || is_in("(*Reflector).ListAndWatch.func1") || is_in("(*Reflector).watchList")
    {
        ReflectorActivity::Listing
    } else if reflector.is_in("FIFO).") && reflector.waits_in(&["Mutex"]) {
        ReflectorActivity::HeldBack
    } else if is_in("cache.handleAnyWatch") || is_in(".watchHandler") {
        ReflectorActivity::Watching
    } else if reflector.is_in("(*Reflector).ListAndWatch") {
        ReflectorActivity::Connecting
    } else {
        ReflectorActivity::BackingOff
    }
}
