//! The explorer. Each of these parts imports only those before it:
//!
//! - [`state`] is all that it knows.
//! - [`update`] changes that, and returns effects.
//! - [`draw`] has what every screen is made of.
//! - [`views`] has a file for each view: its tables, keys, commands and drawing.
//! - [`runner`] carries the effects out.

mod draw;
mod runner;
mod state;
#[cfg(test)]
mod tests;
mod update;
mod views;

use std::io::stdout;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use crossterm::SynchronizedUpdate;
use crossterm::event::{Event, EventStream};
use futures::StreamExt;
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use tokio::time::{Instant, sleep_until};

use crate::cli::Flags;
use crate::learn::Classroom;
use crate::session::Session;
use crate::session::travel::Goal;
use crate::term::theme::Role;
use crate::term::{signals, terminal};
use crate::usage::Usage;
use runner::Runner;
use state::App;
use state::effect::Message;
use state::layout::Layout;

pub use state::Appearance;

/// The longest that a key waits for the rows that it is meant for.
const KEY_PATIENCE: Duration = Duration::from_millis(300);
/// The longest that a frame waits for the answers that are on their way, so that one change is drawn once.
const FRAME_PATIENCE: Duration = Duration::from_millis(15);
/// How often a search is asked how far it has come.
const POLL: Duration = Duration::from_millis(40);

pub async fn run(
    session: Session,
    classroom: Option<Arc<Classroom>>,
    look: Appearance,
    flags: &Flags,
) -> Result<ExitCode> {
    // The theme sees to NO_COLOR. crossterm's own way would drop bold and reverse too.
    crossterm::style::force_color_output(true);
    let place = classroom.as_ref().map(|classroom| classroom.place);
    let mut app = App::new(views::all(session.about.is_another_program), session.about.clone(), place, look);
    session.about.warning.iter().for_each(|warning| app.tell(Role::Bad, warning));
    app.terms.clone_from(&flags.terms);
    if let Some(when) = flags.at {
        session.resolve(when).map_err(|error| Usage(format!("--at: {error}")))?;
        session.hold_time();
    }
    let mut runner = Runner::new(session, classroom);
    if let Some(when) = flags.at {
        app.awaited += 1;
        runner.run(app.travel(Goal::At(when)));
    }
    let mut told_to_end = Box::pin(signals::told_to_end());
    let mut suspensions = signals::suspensions()?;
    let _guard = terminal::Guard;
    terminal::take()?;
    // Its `Drop` panics if the terminal is gone, and the guard does the same work.
    let mut screen = std::mem::ManuallyDrop::new(Terminal::new(CrosstermBackend::new(stdout()))?);
    // The stream panics where this gives an error.
    crossterm::event::poll(Duration::ZERO)?;
    let mut input = EventStream::new();
    let mut held: Option<(Event, Instant)> = None;
    let mut tick = Instant::now();
    let mut poll = Instant::now();
    let mut frame = Some(Instant::now());
    while !app.quit {
        let released = held.take_if(|(event, until)| app.is_ready_for(event) || Instant::now() >= *until);
        let message = match released {
            Some((event, _)) => Message::Input(event),
            None => tokio::select! {
                biased;
                () = &mut told_to_end => break,
                _ = suspensions.next() => Message::Suspend,
                () = sleep_until(frame.unwrap_or(tick)), if frame.is_some() => {
                    frame = None;
                    let mut layout = Layout::default();
                    // The terminal shows a frame only once it has all of it.
                    stdout().sync_update(|_| screen.draw(|frame| layout = views::draw(&app, frame)).map(drop))??;
                    if layout == app.layout {
                        continue;
                    }
                    Message::Drawn(layout)
                }
                event = input.next(), if held.is_none() => {
                    let Some(Ok(event)) = event else { break };
                    held = Some((event, Instant::now() + KEY_PATIENCE));
                    continue;
                }
                () = sleep_until(held.as_ref().map_or(tick, |(_, until)| *until)), if held.is_some() => continue,
                message = runner.next() => message,
                () = sleep_until(poll), if app.is_searching() => {
                    poll = Instant::now() + POLL;
                    Message::Poll
                }
                () = sleep_until(tick) => {
                    tick = Instant::now() + app.pace();
                    Message::Tick
                }
            },
        };
        runner.run(app.update(message));
        app.clipboard.take().iter().try_for_each(|text| terminal::copy(text))?;
        if std::mem::take(&mut app.suspend) {
            terminal::suspend()?;
            let area = screen.size()?.into();
            screen.resize(area)?;
        }
        if std::mem::take(&mut app.changed) || frame.is_some() {
            // Even with nothing on its way a frame waits a moment, so that a burst of keys is drawn once.
            let due = Instant::now() + if app.is_settled() { Duration::from_millis(1) } else { FRAME_PATIENCE };
            frame = Some(frame.map_or(due, |earlier| earlier.min(due)));
        }
    }
    let interest = update::export::interest(&app);
    runner.finish(flags.clone(), app.snapshot, interest).await?;
    Ok(ExitCode::SUCCESS)
}
