//! `kinformer-tui`: a terminal explorer of the informer pipeline. It uses only the library's public interface.

mod cli;
mod demo;
mod dump;
mod explorer;
mod learn;
mod session;
mod tail;
mod term;
mod usage;
mod yaml;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use clap::{CommandFactory, Parser};

use cli::config::Config;
use cli::{Cli, Mode};
use explorer::Look;
use session::Session;
use session::attach::{Other, check_flags};
use session::launch::Launched;
use session::setup::Setup;
use term::{log, output, terminal};
use usage::Usage;

fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| cli::refuse(&error));
    terminal::exit_on_panic();
    let outcome = tokio::runtime::Runtime::new().map_err(anyhow::Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(run(cli));
        // A thread may still sit in a write to a full pipe.
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(|error| {
        output::complain(&usage::describe(&error));
        ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
    })
}

fn print(lines: impl Iterator<Item = impl Into<String>>) -> Result<ExitCode> {
    output::to_stdout(&lines.map(Into::into).collect::<Vec<_>>())?;
    Ok(ExitCode::SUCCESS)
}

async fn attach(options: cli::Attach, flags: &cli::Flags, look: Look) -> Result<ExitCode> {
    let target = options.target.as_deref();
    let has_command = !options.command.is_empty();
    check_flags(flags, target, &options.reach, has_command)?;
    let command = has_command.then(|| Launched::start(&options.command)).transpose()?.map(Arc::new);
    let other = Other { target, reach: &options.reach, command: command.clone() };
    let outcome = async { explorer::run(Session::attach(other, flags).await?, None, look).await }.await;
    // Whatever has become of the explorer.
    if let Some(command) = command {
        command.end().await;
    }
    outcome
}

async fn run(cli: Cli) -> Result<ExitCode> {
    let mode = cli.mode.unwrap_or(Mode::Explore(cli.explore));
    let flags = &cli.flags;
    flags.log_file.iter().try_for_each(|path| log::to_file(path))?;
    let config = || Config::load(flags).map_err(Usage::from);
    let setup = |types: &[String]| Setup::new(flags, types, config()?);
    // Flags and files are checked before the terminal is touched.
    let look = |config: &Config| {
        let look = Look { theme: config.theme(flags)?, ascii: flags.ascii || config.ascii };
        terminal::require().map(|()| look)
    };
    match mode {
        Mode::Explore(options) => {
            let setup = setup(&options.types)?.for_explorer();
            let look = look(&setup.config)?;
            explorer::run(Session::open(setup).await?, None, look).await
        }
        Mode::Attach(options) => attach(options, flags, look(&config()?)?).await,
        Mode::Learn(options) if options.list => print(learn::LESSONS.iter().map(|lesson| lesson.name)),
        Mode::Learn(options) => {
            let lesson = options.lesson.as_deref().map_or(Ok(0), learn::find).map_err(Usage)?;
            let look = look(&config()?)?;
            let (session, classroom) = learn::play(learn::Place::start_of(lesson)).await?;
            explorer::run(session, Some(classroom), look).await
        }
        Mode::Tail(options) => tail::run(setup(&options.types)?, options.output).await,
        Mode::Dump(options) => {
            let reach = &options.reach;
            let session = match options.attach.as_deref() {
                target if target.is_some() || reach.pid.is_some() => {
                    check_flags(flags, target, reach, false)?;
                    Session::attach(Other { target, reach, command: None }, flags).await?
                }
                _ if options.reach != cli::Reach::default() => {
                    return Err(Usage("the flags of a target need --attach TARGET".to_owned()).into());
                }
                _ => Session::open(setup(&options.types)?).await?,
            };
            dump::run(session, options, flags.ascii).await
        }
        Mode::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "kinformer-tui", &mut script);
            // Our own text, in which a tab must stay a tab.
            Ok(output::verbatim(&script).map(|_| ExitCode::SUCCESS)?)
        }
    }
}
