//! Ending other processes with ours, however ours ends.
//!
//! A watchdog is a shell that waits for the end of its input, and then ends its targets. Only we hold the other end of
//! that pipe, so it also acts after a panic or a SIGKILL. Where there is no shell, there is no watchdog.

use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

/// Its arguments are the seconds of grace, and targets as `kill` takes them. A line of input replaces the targets.
/// A process is ended with its descendants, where Linux lists them.
const SCRIPT: &str = r#"
left=$1; shift; targets=$*
while read -r line; do targets=$line; done
tree() { echo "$1"; for child in $(cat /proc/"$1"/task/*/children); do tree "$child"; done; }
all=$(for target in $targets; do tree "$target"; done)
is_alive() { for target in $all; do kill -0 "$target" && return; done; false; }
[ "$left" -gt 0 ] && kill -TERM $all
while [ "$left" -gt 0 ] && is_alive; do sleep 1; left=$((left - 1)); done
is_alive && kill -9 $all"#;

/// Dropping it ends its targets, and waits until it has done so.
#[derive(Debug)]
pub struct Watchdog(Option<Child>);

impl Watchdog {
    /// It leads a process group, which [`adopt`](Self::adopt) puts commands into.
    pub(crate) fn of_a_new_group() -> Self {
        Self::start(Duration::ZERO, "0")
    }

    /// For a process and its descendants. They get SIGTERM if there is `grace`, and SIGKILL after it. Dismiss it when
    /// they have ended, because their numbers can then go to other processes.
    pub fn of_a_tree(root: u32, grace: Duration) -> Self {
        Self::start(grace, &root.to_string())
    }

    fn start(grace: Duration, target: &str) -> Self {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", SCRIPT, "watchdog", &grace.as_secs().to_string(), target]);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // Out of the reach of Ctrl-C, which would end it before it has done its work.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut shell, 0);
        Self(shell.spawn().ok())
    }

    /// Replaces its targets by these process groups.
    pub fn watch_groups(&mut self, groups: impl IntoIterator<Item = u32>) {
        let targets: Vec<String> = groups.into_iter().map(|group| format!("-{group}")).collect();
        if let Some(input) = self.0.as_mut().and_then(|shell| shell.stdin.as_mut()) {
            // If somebody has killed the shell, there is nobody to tell.
            let _ = input.write_all((targets.join(" ") + "\n").as_bytes());
        }
    }

    /// The command, and all that it starts, will run in the watchdog's group.
    pub(crate) fn adopt(&self, command: &mut tokio::process::Command) {
        #[cfg(unix)]
        command.process_group(self.0.as_ref().map_or(0, |shell| shell.id() as i32));
    }

    /// Lets its targets live on.
    pub fn dismiss(mut self) {
        if let Some(shell) = &mut self.0 {
            let _ = shell.kill();
        }
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // Waiting closes its input.
        if let Some(shell) = &mut self.0 {
            let _ = shell.wait();
        }
    }
}
