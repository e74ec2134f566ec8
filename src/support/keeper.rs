//! Ending other processes with ours, however ours ends.
//!
//! A keeper is a shell that waits for the end of its input, and then kills. Only we hold the other end of that pipe, so
//! it also acts after a panic or a SIGKILL. Where there is no shell, there is no keeper.

use std::process::{Child, Command, Stdio};

const OF_ITS_GROUP: &str = "read -r _; kill -9 0";
/// Without Linux's lists of children, it ends the one process.
const OF_A_TREE: &str = r#"end() { set -- "$1" $(cat /proc/"$1"/task/*/children); kill -9 "$1"; shift; for child; do end "$child"; done; }
    read -r _; end "$1""#;

/// Dropping it kills what it keeps.
pub(crate) struct Keeper(Option<Child>);

impl Keeper {
    /// It leads a process group, which [`adopt`](Self::adopt) puts commands into.
    pub fn of_a_new_group() -> Self {
        Self::start(OF_ITS_GROUP, 0)
    }

    /// For a process that has to stay in our own group, to use the terminal. Dismiss it when that has ended.
    pub fn of_a_tree(root: u32) -> Self {
        Self::start(OF_A_TREE, root)
    }

    fn start(script: &str, pid: u32) -> Self {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", script, "keeper", &pid.to_string()]);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // Out of the reach of Ctrl-C, which would end it before it has done its work.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut shell, 0);
        Self(shell.spawn().ok())
    }

    /// The command, and all that it starts, will run in the keeper's group.
    pub fn adopt(&self, command: &mut tokio::process::Command) {
        #[cfg(unix)]
        command.process_group(self.0.as_ref().map_or(0, |shell| shell.id() as i32));
    }

    /// Lets what it keeps live on.
    pub fn dismiss(mut self) {
        if let Some(shell) = &mut self.0 {
            let _ = shell.kill();
        }
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        // Waiting closes its input.
        if let Some(shell) = &mut self.0 {
            let _ = shell.wait();
        }
    }
}
