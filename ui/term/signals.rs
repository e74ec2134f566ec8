//! Obeying signals, whatever the rest of the program is doing.
//!
//! A thread of its own hears SIGTERM, SIGINT, SIGQUIT and SIGHUP. It lets the program end by itself if that is waiting
//! for one. It ends the program by force if nothing is waiting, the output is stalled, or a second signal comes.

use std::sync::LazyLock;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::{output, terminal};

/// A command that we have started gets 10 s to end.
const LONGEST_ENDING: Duration = Duration::from_secs(15);
const LONGEST_STALL: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(20);
/// For each of the last duties, which may be stalled too.
const DUTY_PATIENCE: Duration = Duration::from_millis(500);

type Duty = Box<dyn FnOnce() + Send>;

static IS_TOLD: LazyLock<watch::Sender<bool>> = LazyLock::new(watch::Sender::default);
static DUTIES: Mutex<Vec<Duty>> = Mutex::new(Vec::new());

pub fn listen() -> std::io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut signals = runtime.block_on(async { ending_signals() })?;
    let obey = async move {
        let Some(number) = signals.next().await else { return };
        if IS_TOLD.send(true).is_ok() {
            tokio::select! {
                _ = signals.next() => {}
                () = stall() => {}
                () = sleep(LONGEST_ENDING) => {}
            }
        }
        end_by_force(128 + number);
    };
    std::thread::Builder::new().name("signals".to_owned()).spawn(move || runtime.block_on(obey))?;
    Ok(())
}

/// Returns on a signal to end. From this call on, and until the future is dropped, the caller sees to the ending.
pub fn told_to_end() -> impl Future<Output = ()> {
    let mut is_told = IS_TOLD.subscribe();
    async move { _ = is_told.wait_for(|is_told| *is_told).await }
}

/// Something to do even if the program is ended by force.
pub fn before_a_forced_end(duty: impl FnOnce() + Send + 'static) {
    DUTIES.lock().push(Box::new(duty));
}

async fn stall() {
    let mut last_flowing = Instant::now();
    while last_flowing.elapsed() < LONGEST_STALL {
        sleep(POLL).await;
        if !output::is_stalled() {
            last_flowing = Instant::now();
        }
    }
}

fn end_by_force(code: i32) {
    let mut duties = std::mem::take(&mut *DUTIES.lock());
    duties.push(Box::new(terminal::restore));
    for duty in duties {
        let (running, done) = std::sync::mpsc::channel::<()>();
        std::thread::spawn(move || {
            duty();
            drop(running);
        });
        let _ = done.recv_timeout(DUTY_PATIENCE);
    }
    // Unlike the rest of restoring, this needs no room in the output.
    let _ = crossterm::terminal::disable_raw_mode();
    std::process::exit(code);
}

/// The number of each signal that comes.
#[cfg(unix)]
fn ending_signals() -> std::io::Result<BoxStream<'static, i32>> {
    use nix::sys::signal::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    let streams = [SIGTERM, SIGINT, SIGQUIT, SIGHUP].into_iter().map(arrivals).collect::<Result<Vec<_>, _>>()?;
    Ok(futures::stream::select_all(streams).boxed())
}

#[cfg(unix)]
fn arrivals(signal: nix::sys::signal::Signal) -> std::io::Result<BoxStream<'static, i32>> {
    let number = signal as i32;
    let mut signal = tokio::signal::unix::signal(number.into())?;
    Ok(futures::stream::poll_fn(move |context| signal.poll_recv(context)).map(move |()| number).boxed())
}

/// Each SIGTSTP from another process. Ctrl-Z itself comes as a key.
#[cfg(unix)]
pub fn suspensions() -> std::io::Result<BoxStream<'static, i32>> {
    arrivals(nix::sys::signal::SIGTSTP)
}

#[cfg(not(unix))]
fn ending_signals() -> std::io::Result<BoxStream<'static, i32>> {
    Ok(futures::stream::unfold((), async |()| tokio::signal::ctrl_c().await.ok().map(|()| (2, ()))).boxed())
}

#[cfg(not(unix))]
pub fn suspensions() -> std::io::Result<BoxStream<'static, i32>> {
    Ok(futures::stream::pending().boxed())
}
