//! Why a reflector's last try has failed. client-go only logs that, but the error is usually still on the reflector's
//! stack while it backs off, in the frames of the calls that have returned.
//!
//! The collector may have reused an error's memory since, and the stack can hold errors of earlier tries. So only those
//! are taken that are whole, and only a refusal's text is passed on, which has to name the reflector's own type.

use kinformer_go_runtime::{Kind, Reading, Value};

use crate::census::Actor;
use crate::survey::WatchFailure;

const STEPS: u64 = 1_000_000;
const MOST_WRAPPERS: usize = 8;
const LONGEST_MESSAGE: usize = 500;
const CONNECTION_REFUSED: u64 = 111;

/// `description` is the reflector's own word for its type, and `plural` ours.
pub(crate) fn of(
    reading: &Reading<'_>,
    reflector: &Actor,
    description: &str,
    plural: Option<&str>,
) -> Option<WatchFailure> {
    reading.allow(STEPS);
    let places = reflector.goroutine.stack_area().step_by(8).collect::<Vec<_>>();
    let errors = places.into_iter().rev().filter_map(|at| reading.interface_at(at).filter(|(name, _)| name == "error"));
    let errors: Vec<Value<'_>> = errors.filter_map(|(_, error)| error.target()).collect();
    let of_the_list = format!("failed to list {description}: ");
    let is_of_the_list = |error: &&Value<'_>| text(error, "msg").is_some_and(|text| text.starts_with(&of_the_list));
    let is_of_a_watch = |failure: &WatchFailure| match failure {
        WatchFailure::Status { code: 403, message } => message
            .as_ref()
            .zip(plural)
            .is_some_and(|(message, plural)| message.contains(&format!("resource \"{plural}\""))),
        // Any other answer can be that to a streaming list, which the reflector has then done without.
        WatchFailure::Status { code, .. } => [401, 404, 410, 429].contains(code),
        _ => true,
    };
    errors.iter().filter(is_of_the_list).find_map(cause).or_else(|| errors.iter().filter_map(cause).find(is_of_a_watch))
}

fn text(value: &Value<'_>, field: &str) -> Option<String> {
    value.get(field)?.string()
}

fn cause<'r>(error: &Value<'r>) -> Option<WatchFailure> {
    let inside = |error: &Value<'r>| {
        error.get("err").or_else(|| error.get("Err")).filter(|inner| inner.ty.kind == Kind::Interface)?.target()
    };
    let chain: Vec<Value<'r>> = std::iter::successors(Some(error.clone()), inside).take(MOST_WRAPPERS).collect();
    let innermost = chain.last()?;
    if let Some(status) = innermost.get("ErrStatus") {
        text(&status, "Status").filter(|status| status == "Failure")?;
        let code = status.get("Code")?.signed()?.try_into().ok().filter(|code| (400..600).contains(code))?;
        let message = text(&status, "Message").filter(|text| code == 403 && text.len() <= LONGEST_MESSAGE);
        return Some(WatchFailure::Status {
            code,
            message: message.filter(|text| text.contains(" is forbidden: User ")),
        });
    }
    let is_in_the_chain = |name: &str| chain.iter().any(|error| error.ty.name.starts_with(name));
    // Every error of a request is wrapped in one that has its method.
    chain.iter().find(|error| error.ty.name == "url.Error" && text(error, "Op").as_deref() == Some("Get"))?;
    match () {
        () if innermost.ty.name == "syscall.Errno" && innermost.unsigned() == Some(CONNECTION_REFUSED) => {
            Some(WatchFailure::ConnectionRefused)
        }
        () if is_in_the_chain("net.DNSError") => Some(WatchFailure::UnknownHost),
        () if is_in_the_chain("x509.") => Some(WatchFailure::Certificate),
        () => is_in_the_chain("net.OpError").then_some(WatchFailure::Unreachable),
    }
}
