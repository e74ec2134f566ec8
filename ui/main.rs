//! `kinformer-tui`: a terminal explorer of the informer pipeline. It uses only the library's public interface.

mod cli;
mod config;
mod demo;
mod dump;
mod explorer;
mod fallback;
mod learn;
mod log;
mod origin;
mod output;
mod session;
mod setup;
mod tail;
mod terminal;
mod text;
mod theme;
mod time;
mod yaml;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

use cli::{Cli, Mode, Usage};
use config::Config;
use session::Session;
use setup::Setup;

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
        output::complain(&format!("{error:#}"));
        ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
    })
}

fn print(lines: impl Iterator<Item = impl Into<String>>) -> Result<ExitCode> {
    output::to_stdout(&lines.map(Into::into).collect::<Vec<_>>())?;
    Ok(ExitCode::SUCCESS)
}

async fn run(cli: Cli) -> Result<ExitCode> {
    let (mode, flags) = (cli.mode.unwrap_or(Mode::Explore(cli.explore)), &cli.flags);
    flags.log_file.iter().try_for_each(|path| log::to_file(path))?;
    let config = || Config::load(flags).map_err(Usage::from);
    let setup = |types: &[String]| Setup::new(flags, types, config()?);
    // Flags and files are checked before the terminal is touched.
    let look = |config: &Config| {
        let look = (config.theme(flags)?, flags.ascii || config.ascii);
        terminal::require().map(|()| look)
    };
    match mode {
        Mode::Explore(options) => {
            let setup = setup(&options.types)?.for_explorer();
            let look = look(&setup.config)?;
            explorer::run(Session::open(setup).await?, look).await
        }
        Mode::Attach(options) => {
            let look = look(&config()?)?;
            explorer::run(Session::attach(&options.target, &options.reach, flags).await?, look).await
        }
        Mode::Learn(options) if options.list => print(learn::LESSONS.iter().map(|lesson| lesson.name)),
        Mode::Learn(options) => {
            let look = look(&config()?)?;
            explorer::run(learn::play(learn::Place::start_of(options.lesson.unwrap_or(0))).await?, look).await
        }
        Mode::Tail(options) => tail::run(setup(&options.types)?, options.output).await,
        Mode::Dump(options) => {
            let session = match &options.attach {
                Some(target) => Session::attach(target, &options.reach, flags).await?,
                None if options.reach != cli::Reach::default() => {
                    return Err(Usage("the flags of a target need --attach TARGET".to_owned()).into());
                }
                None => Session::open(setup(&options.types)?).await?,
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
