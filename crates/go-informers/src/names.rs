//! What the names of Go functions say: whose code they are. And the names that we give to things.

use std::collections::{HashMap, HashSet};

use kinformer_go_runtime::Call;

/// What lies between a listener and the user's own code, and beneath that code.
const FRAMEWORK: [&str; 4] =
    ["k8s.io/client-go/", "k8s.io/apimachinery/", "sigs.k8s.io/controller-runtime/", "golang.org/x/"];

/// A module's own path need have no dot, so the standard library is known by name.
const STANDARD: [&str; 38] = [
    "runtime",
    "sync",
    "internal",
    "time",
    "bufio",
    "bytes",
    "cmp",
    "compress",
    "container",
    "context",
    "crypto",
    "database",
    "encoding",
    "errors",
    "fmt",
    "hash",
    "html",
    "io",
    "iter",
    "log",
    "maps",
    "math",
    "mime",
    "net",
    "os",
    "path",
    "reflect",
    "regexp",
    "slices",
    "sort",
    "strconv",
    "strings",
    "syscall",
    "text",
    "unicode",
    "unique",
    "vendor",
    "weak",
];

/// Where a listener, an informer's loop or a worker waits for work.
const IDLE: [&str; 5] =
    ["(*processorListener).run", "FIFO).Pop", "queue.(*Type).Get", "queue.(*Typed).Get", "(*priorityqueue).Get"];
/// Where a reflector waits for the server, or between tries.
const IDLE_REFLECTOR: [&str; 4] = ["cache.handleAnyWatch", ".watchHandler", "cache.(*Reflector).", "/util/wait."];

/// Whether a goroutine that is not running waits for its next event or key. `calls` are innermost first.
pub(crate) fn awaits_work<'a>(calls: impl Iterator<Item = &'a Call>) -> bool {
    is_innermost(&IDLE, calls)
}

/// The same for a reflector.
pub(crate) fn awaits_the_server<'a>(calls: impl Iterator<Item = &'a Call>) -> bool {
    is_innermost(&IDLE_REFLECTOR, calls)
}

fn is_innermost<'a>(functions: &[&str], mut calls: impl Iterator<Item = &'a Call>) -> bool {
    let innermost = calls.find(|call| !is_standard(&call.function));
    innermost.is_some_and(|call| functions.iter().any(|function| call.function.contains(function)))
}

/// Whether a request waits there in client-go's own rate limiter.
pub fn is_rate_limited<'a>(mut calls: impl Iterator<Item = &'a Call>) -> bool {
    calls.any(|call| call.function.contains("rest.(*Request).tryThrottle"))
}

/// Whether it is in the `Lock` or `RLock` of a mutex.
pub fn is_locking<'a>(calls: impl Iterator<Item = &'a Call>) -> bool {
    calls.take_while(|call| is_standard(&call.function)).any(|call| call.function.contains("Mutex)."))
}

/// Whether it waits for caches to sync, or is controller-runtime's goroutine that starts a watch.
pub fn awaits_sync<'a>(mut calls: impl Iterator<Item = &'a Call>) -> bool {
    let waits = ["tools/cache.WaitFor", "source.(*Kind).Start.func", "source.(*Kind[...]).Start.func"];
    // `WaitFor` starts a goroutine for each cache.
    calls.any(|call| waits.iter().any(|part| call.function.contains(part)) && !call.function.contains("WaitFor.func"))
}

pub fn is_standard(function: &str) -> bool {
    let end = function.bytes().position(|byte| matches!(byte, b'/' | b'.'));
    // The runtime's assembly has names without a package, and the compiler's own functions begin with `type:`.
    end.map(|end| &function[..end]).is_none_or(|first| first == "type:" || STANDARD.contains(&first))
}

/// Whether a function, or a package's path with a `/` after it, is the user's own.
pub fn is_own(name: &str) -> bool {
    !is_standard(name) && !FRAMEWORK.iter().any(|path| name.contains(path))
}

pub fn is_closure(function: &str) -> bool {
    function.rsplit('.').next().is_some_and(|last| last.trim_start_matches("func").parse::<u32>().is_ok())
}

/// A function's name with its package, but not the package's path.
pub fn short(function: &str) -> &str {
    function.rsplit('/').next().unwrap_or(function).trim_end_matches("-fm")
}

/// A function's package, with its path.
pub fn package(function: &str) -> &str {
    let name = function.rfind('/').map_or(0, |slash| slash + 1);
    &function[..function[name..].find('.').map_or(function.len(), |dot| name + dot)]
}

/// The names that are taken in one list.
pub(crate) struct UniqueNames {
    taken: HashSet<String>,
    /// By name, the last number that it was given.
    numbers: HashMap<String, usize>,
}

impl UniqueNames {
    pub fn beside<'a>(taken: impl Iterator<Item = &'a String>) -> Self {
        Self { taken: taken.cloned().collect(), numbers: HashMap::new() }
    }

    /// The name or, if that is taken, the name with a number.
    pub fn take(&mut self, name: &str) -> String {
        let number = self.numbers.entry(name.to_owned()).or_insert(1);
        let mut unique = name.to_owned();
        while !self.taken.insert(unique.clone()) {
            *number += 1;
            unique = format!("{name} #{number}");
        }
        unique
    }
}
