//! From successive samples of goroutines to how busy each handler is.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::profile::Profile;
use crate::inspect::analysis::profiles::{Busy, ProfiledHandler};
use crate::inspect::api::GoHandler;

/// A closure that nearly always only passes the event on is named after the function that it passes it to.
const NEARLY_ALWAYS: f64 = 0.9;

/// By the handler's name. `profiles` are the newest first.
pub(super) fn by_handler(profiles: &[Profile]) -> BTreeMap<&str, ProfiledHandler<'_>> {
    let group = |name: &dyn for<'a> Fn(&'a Busy) -> (&'a str, Option<&'a str>)| {
        let mut all = BTreeMap::<(&str, Option<&str>), ProfiledHandler<'_>>::new();
        for (age, profile) in profiles.iter().enumerate() {
            for busy in &profile.handlers {
                all.entry(name(busy)).or_default().0.entry(age).or_default().push(busy);
            }
        }
        all
    };
    let outer = group(&|busy| (&busy.function, None));
    let mut all = BTreeMap::<&str, ProfiledHandler<'_>>::new();
    for ((function, called), seen) in group(&|busy| (&busy.function, busy.called.as_deref())) {
        let is_passed_on = seen.0.len() as f64 >= NEARLY_ALWAYS * outer[&(function, None)].0.len() as f64;
        let named = all.entry(called.filter(|_| is_passed_on).unwrap_or(function)).or_default();
        for (age, busy) in seen.0 {
            named.0.entry(age).or_default().extend(busy);
        }
    }
    all
}

/// The busiest first.
pub(super) fn describe(profiles: &[Profile]) -> Vec<GoHandler> {
    let mut all: Vec<_> = by_handler(profiles).into_iter().collect();
    all.sort_by_key(|(_, seen)| std::cmp::Reverse(seen.0.len()));
    let handler = |(function, seen): (&str, ProfiledHandler<'_>)| {
        Some(GoHandler {
            function: function.to_owned(),
            busy: (profiles.len() > 1).then(|| seen.0.len() as f64 / profiles.len() as f64),
            stack: Some(seen.last()?.stack.clone()),
            backlog: None,
            profile: Some(Arc::new(seen.time_profile(profiles.len()))),
        })
    };
    all.into_iter().filter_map(handler).collect()
}
