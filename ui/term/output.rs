//! Plain output. Every line is escaped, and a closed pipe is no error.

use std::io::{self, Write};

use super::text::escape;

/// Writes lines and flushes them. False means that nobody reads any more.
pub fn to_stdout(lines: &[String]) -> io::Result<bool> {
    let text: String = lines.iter().flat_map(|line| [escape(line), "\n".into()]).collect();
    verbatim(text.as_bytes())
}

pub fn verbatim(bytes: &[u8]) -> io::Result<bool> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true),
    }
}

pub fn to_stderr(line: &str) {
    let _ = writeln!(io::stderr(), "{}", escape(line));
}

pub fn complain(message: &str) {
    to_stderr(&format!("kinformer-tui: {message}"));
}

/// Returns when standard output's reader has gone, without waiting for a write to fail.
pub async fn stdout_closed() {
    let (closed, wait) = tokio::sync::oneshot::channel();
    #[cfg(unix)]
    std::thread::spawn(move || {
        use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
        use std::os::fd::AsFd;
        let stdout = io::stdout();
        let mut watched = [PollFd::new(stdout.as_fd(), PollFlags::empty())];
        while poll(&mut watched, PollTimeout::NONE) == Err(nix::errno::Errno::EINTR) {}
        if watched[0].revents().is_some_and(|got| got.intersects(PollFlags::POLLERR | PollFlags::POLLHUP)) {
            let _ = closed.send(());
        }
    });
    if wait.await.is_err() {
        std::future::pending().await
    }
}

/// Whether a write to standard output or standard error would have to wait.
#[cfg(unix)]
pub fn is_stalled() -> bool {
    use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
    use std::os::fd::AsFd;
    let is_full = |file| poll(&mut [PollFd::new(file, PollFlags::POLLOUT)], PollTimeout::ZERO) == Ok(0);
    [io::stdout().as_fd(), io::stderr().as_fd()].into_iter().any(is_full)
}

#[cfg(not(unix))]
pub fn is_stalled() -> bool {
    false
}
