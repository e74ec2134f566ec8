//! A program in a pseudo-terminal, and the screen that it draws.

use std::io::{Read, Write};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::{PATIENCE, until};

pub struct Pty {
    pub child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    keys: Box<dyn Write + Send>,
    pub terminal: Arc<Mutex<vt100::Parser>>,
    /// Every byte that the program wrote.
    pub raw: Arc<Mutex<Vec<u8>>>,
}

impl Pty {
    pub fn spawn(command: &Command, cols: u16, rows: u16) -> Self {
        let pair = native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let mut builder = CommandBuilder::new(command.get_program());
        builder.args(command.get_args());
        builder.env_clear();
        builder.env("TERM", "xterm-256color");
        builder.env("SHELL", "/bin/sh");
        builder.cwd(command.get_current_dir().unwrap_or(std::path::Path::new(env!("CARGO_TARGET_TMPDIR"))));
        command.get_envs().for_each(|(name, value)| builder.env(name, value.unwrap()));
        let child = pair.slave.spawn_command(builder).unwrap();
        let terminal = Arc::new(Mutex::new(vt100::Parser::new(rows.try_into().unwrap(), cols.try_into().unwrap(), 0)));
        let raw = Arc::<Mutex<Vec<u8>>>::default();
        let mut reader = pair.master.try_clone_reader().unwrap();
        let screen = terminal.clone();
        let log = raw.clone();
        std::thread::spawn(move || {
            let mut buffer = [0; 8192];
            let mut shown = 0;
            while let Ok(read @ 1..) = reader.read(&mut buffer) {
                let mut log = log.lock().unwrap();
                log.extend_from_slice(&buffer[..read]);
                let whole = without_an_open_frame(&log[shown..]);
                screen.lock().unwrap().process(whole);
                shown += whole.len();
            }
        });
        Self { child, keys: pair.master.take_writer().unwrap(), master: pair.master, terminal, raw }
    }

    pub fn send(&mut self, keys: &str) -> &mut Self {
        self.keys.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn signal(&self, signal: nix::sys::signal::Signal) {
        nix::sys::signal::kill(nix::unistd::Pid::from_raw(self.child.process_id().unwrap() as i32), signal).unwrap();
    }

    /// The screen's rows, each with its line break.
    pub fn screen(&self) -> String {
        let terminal = self.terminal.lock().unwrap();
        terminal.screen().rows(0, u16::MAX).map(|row| row + "\n").collect()
    }

    #[track_caller]
    pub fn wait_until(&mut self, what: &str, holds: impl Fn(&str) -> bool) -> &mut Self {
        let deadline = Instant::now() + PATIENCE;
        while !holds(&self.screen()) {
            assert!(Instant::now() < deadline, "never saw {what} on:\n{}", self.screen());
            std::thread::sleep(Duration::from_millis(20));
        }
        self
    }

    /// Waits until the screen has all of these at once. Runs of spaces count as one.
    #[track_caller]
    pub fn sees(&mut self, words: &[&str]) -> &mut Self {
        self.wait_until(&format!("{words:?}"), |screen| {
            let screen = screen.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
            words.iter().all(|word| screen.contains(word))
        })
    }

    #[track_caller]
    pub fn loses(&mut self, word: &str) -> &mut Self {
        self.wait_until(&format!("the end of {word:?}"), |screen| !screen.contains(word))
    }

    /// Waits for the end, and checks that the terminal is as it was found.
    #[track_caller]
    pub fn ends_cleanly(&mut self) -> u32 {
        let status = until("the program's end", || self.child.try_wait().unwrap());
        until("the terminal to be restored", || self.is_restored().then_some(()));
        status.exit_code()
    }

    pub fn is_restored(&self) -> bool {
        let terminal = self.terminal.lock().unwrap();
        let screen = terminal.screen();
        let modes = format!("{:?}", self.master.get_termios().unwrap().local_flags);
        let no_mouse = screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None;
        !screen.alternate_screen() && !screen.hide_cursor() && no_mouse && modes.contains("ICANON")
    }
}

/// As a terminal with synchronized updates does, so that no test sees half a frame. A mark may be cut in two as well.
fn without_an_open_frame(output: &[u8]) -> &[u8] {
    let [begin, end] = [b"\x1b[?2026h", b"\x1b[?2026l"].map(|mark| memchr::memmem::rfind(output, mark));
    let cut_mark = (1..8).rev().find(|length| output.ends_with(&b"\x1b[?2026h"[..*length])).unwrap_or(0);
    &output[..begin.filter(|_| begin > end).unwrap_or(output.len() - cut_mark)]
}

impl Drop for Pty {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
