//! Taking over the terminal, and giving it back whatever happens.

use std::io::{self, IsTerminal, stdout};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use base64::prelude::{BASE64_STANDARD, Engine};
use crossterm::event::{DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste};
use crossterm::style::Print;
use crossterm::terminal::{
    EndSynchronizedUpdate, EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode,
};
use crossterm::{cursor, execute};

use crate::usage::Usage;

/// Clicks and the wheel, without the reports of every move that crossterm's own command asks for.
const MOUSE_BUTTONS: &str = "\x1b[?1000h\x1b[?1006h";

/// A static, because a panic on any thread has to restore the terminal.
static TAKEN: AtomicBool = AtomicBool::new(false);

/// Holds the terminal until it is dropped.
pub struct Guard;

impl Drop for Guard {
    fn drop(&mut self) {
        restore();
    }
}

pub fn require() -> Result<(), Usage> {
    let advice =
        "the explorer needs a terminal; for a pipe or a file, use `kinformer-tui tail` or `kinformer-tui dump`";
    if stdout().is_terminal() { Ok(()) } else { Err(Usage(advice.to_owned())) }
}

pub fn take() -> io::Result<()> {
    TAKEN.store(true, SeqCst);
    enable_raw_mode()?;
    execute!(stdout(), EnterAlternateScreen, Print(MOUSE_BUTTONS), EnableBracketedPaste)
}

pub fn is_taken() -> bool {
    TAKEN.load(SeqCst)
}

pub(super) fn restore() {
    if TAKEN.swap(false, SeqCst) {
        // The terminal may be gone, and then there is nothing to restore.
        let _ = execute!(
            stdout(),
            EndSynchronizedUpdate,
            DisableBracketedPaste,
            DisableMouseCapture,
            LeaveAlternateScreen,
            cursor::Show
        );
        let _ = disable_raw_mode();
    }
}

/// Asks the terminal to put text on the clipboard, with OSC 52. That works over SSH, but gives no answer.
pub fn copy(text: &str) -> io::Result<()> {
    execute!(stdout(), Print(format!("\x1b]52;c;{}\x07", BASE64_STANDARD.encode(text))))
}

/// Stops the process as Ctrl-Z would, and takes the terminal again after `fg`.
pub fn suspend() -> io::Result<()> {
    restore();
    // SIGTSTP is caught. The whole group stops, so that the shell also gets its prompt back from `cargo run`.
    #[cfg(unix)]
    nix::sys::signal::killpg(nix::unistd::getpgrp(), nix::sys::signal::SIGSTOP)?;
    take()
}

/// A panic on any thread is a bug of ours, and ends the program with the terminal restored. Models unwind without
/// this hook.
pub fn exit_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        restore();
        tracing::error!("{panic}");
        report(panic);
        std::process::exit(1);
    }));
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::Read;

    use portable_pty::{CommandBuilder, PtySize, native_pty_system};

    /// It runs itself again, in a terminal, to be the program that panics.
    #[test]
    fn a_panic_in_a_background_task_ends_the_program_with_the_terminal_restored() {
        if std::env::var_os("PANIC_HERE").is_some() {
            super::exit_on_panic();
            super::take().unwrap();
            let runtime = tokio::runtime::Runtime::new().unwrap();
            return drop(runtime.block_on(runtime.spawn(async { panic!("in the background") })));
        }
        let pair = native_pty_system().openpty(PtySize::default()).unwrap();
        let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
        command.args(["--nocapture", "term::terminal::tests"]);
        command.env("PANIC_HERE", "1");
        command.env("RUST_BACKTRACE", "0");
        let mut child = pair.slave.spawn_command(command).unwrap();
        drop(pair.slave);
        let mut output = Vec::new();
        let _ = pair.master.try_clone_reader().unwrap().read_to_end(&mut output);
        let output = String::from_utf8_lossy(&output);
        assert!(output.split_once("\x1b[?1049l").unwrap().1.contains("in the background"), "{output:?}");
        assert!(format!("{:?}", pair.master.get_termios().unwrap().local_flags).contains("ICANON"));
        assert_eq!(child.wait().unwrap().exit_code(), 1);
    }
}
