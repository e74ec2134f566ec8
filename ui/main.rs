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

use anyhow::Result;
use clap::{CommandFactory, Parser};

use cli::config::Config;
use cli::{Cli, Mode};
use explorer::Look;
use session::Session;
use session::attach::Other;
use session::setup::Setup;
use term::{log, output, signals, terminal};
use usage::Usage;

fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| cli::refuse(&error));
    terminal::exit_on_panic();
    let runtime = signals::listen().and_then(|()| tokio::runtime::Runtime::new());
    let outcome = runtime.map_err(anyhow::Error::from).and_then(|runtime| {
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
        Mode::Attach(options) => {
            let look = look(&config()?)?;
            Other::to_explore(&options).visit(flags, async |session| explorer::run(session, None, look).await).await
        }
        Mode::Learn(options) if options.list => print(learn::LESSONS.iter().map(|lesson| lesson.name)),
        Mode::Learn(options) => {
            let lesson = options.lesson.as_deref().map_or(Ok(0), learn::find).map_err(Usage)?;
            let look = look(&config()?)?;
            let (session, classroom) = learn::play(learn::Place::start_of(lesson)).await?;
            explorer::run(session, Some(classroom), look).await
        }
        Mode::Tail(options) => tail::run(setup(&options.types)?, options.output).await,
        Mode::Dump(options) => {
            let dump = async |session| dump::run(session, options.clone(), flags.ascii).await;
            match Other::to_dump(&options)? {
                Some(other) => other.visit(flags, dump).await,
                None => dump(Session::open(setup(&options.types)?).await?).await,
            }
        }
        Mode::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "kinformer-tui", &mut script);
            // Our own text, in which a tab must stay a tab.
            Ok(output::verbatim(&script).map(|_| ExitCode::SUCCESS)?)
        }
    }
}
