//! `kinformer-tui`: a terminal explorer of the informer pipeline. It uses only the library's public interface.

mod cli;
mod demo;
mod dump;
mod explorer;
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

use clap::Parser;

use cli::{Cli, Mode, Usage};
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

async fn run(cli: Cli) -> anyhow::Result<ExitCode> {
    let mode = cli.mode.unwrap_or(Mode::Explore(cli.explore));
    if let Some(path) = &cli.flags.log_file {
        log::to_file(path)?;
    }
    match mode {
        Mode::Explore(types) => {
            let setup = Setup::new(&cli.flags, &types.types)?.for_explorer();
            let theme = theme::Theme::load(cli.flags.theme.as_deref()).map_err(Usage::from)?;
            terminal::require()?;
            explorer::run(Session::open(setup).await?, theme).await
        }
        Mode::Tail(options) => tail::run(Setup::new(&cli.flags, &options.types)?, options.output).await,
        Mode::Attach(options) => {
            let theme = theme::Theme::load(cli.flags.theme.as_deref()).map_err(Usage::from)?;
            terminal::require()?;
            explorer::run(Session::attach(&options.target, &options.reach, &cli.flags).await?, theme).await
        }
        Mode::Dump(options) => {
            let session = match &options.attach {
                Some(target) => Session::attach(target, &options.reach, &cli.flags).await?,
                None if options.reach != cli::Reach::default() => {
                    return Err(Usage("the flags of a target need --attach TARGET".to_owned()).into());
                }
                None => Session::open(Setup::new(&cli.flags, &options.types)?).await?,
            };
            dump::run(session, options).await
        }
    }
}
