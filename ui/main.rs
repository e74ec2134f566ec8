//! `kinformer-tui`: a terminal explorer of the informer pipeline. It uses only the library's public interface.

mod cli;
mod demo;
mod dump;
mod explorer;
mod learn;
mod report;
mod session;
mod tail;
mod term;
mod usage;
mod yaml;

use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;
use kinformer::sources::pod::NodePod;

use cli::config::Config;
use cli::{Cli, Flags, Mode};
use explorer::Appearance;
use session::Session;
use session::attach::Other;
use session::setup::Setup;
use term::text::plural;
use term::{log, output, signals, terminal};
use usage::Usage;

const NO_GO_PROGRAM: &str = "--profile is for a Go program: use attach, or dump with --pid, --attach or -- COMMAND";

const NO_TARGET: &str = "attach needs a controller: deploy/NAME in a pod, --pid N on this machine, -- COMMAND to start \
    one, or the address of its metrics. attach --help has examples";

fn main() -> ExitCode {
    let cli = cli::parse();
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

async fn check(lesson: &'static learn::Lesson) -> Result<ExitCode> {
    let wrong = learn::wrong_claims(lesson).await?;
    wrong.iter().for_each(|claim| output::complain(&claim.to_string()));
    let claims: usize = lesson.steps.iter().map(|step| step.claims.len()).sum();
    let steps = plural(lesson.steps.len(), "step");
    print([format!("{}: {steps}, {}, {} wrong", lesson.name, plural(claims, "claim"), wrong.len())].iter())?;
    Ok(if wrong.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn check_the_outputs(flags: &Flags) -> Result<(), Usage> {
    let named = [("report", &flags.report), ("profile", &flags.profile), ("record", &flags.record)];
    let files: Vec<_> =
        named.into_iter().filter_map(|(flag, path)| Some((flag, std::path::absolute(path.as_ref()?).ok()?))).collect();
    for (at, (flag, path)) in files.iter().enumerate() {
        if let Some((other, _)) = files[at + 1..].iter().find(|(_, other)| other == path) {
            return Err(Usage(format!("--{flag} and --{other} name the same file")));
        }
    }
    flags.record.iter().try_for_each(|path| report::check("recording", path))?;
    flags.report.iter().try_for_each(|path| report::check("report", path))?;
    flags.profile.iter().try_for_each(|path| report::check("profile", path))
}

async fn run(cli: Cli) -> Result<ExitCode> {
    let mode = cli.mode.unwrap_or(Mode::Explore(cli.explore));
    let flags = &cli.flags;

    flags.log_file.iter().try_for_each(|path| log::to_file(path))?;
    let recorded_program = flags.replay.as_deref().filter(|path| kinformer::record::is_program_recording(path));
    match &mode {
        Mode::Attach(options)
            if options.target.is_none() && options.reach.pid.is_none() && options.command.is_empty() =>
        {
            return Err(Usage(NO_TARGET.to_owned()).into());
        }
        Mode::Explore(_) if flags.at.is_some() && flags.replay.is_none() => {
            return Err(Usage(
                "--at needs --replay, since a new session has no past yet; :at goes back later".to_owned(),
            )
            .into());
        }
        Mode::Explore(_) if flags.profile.is_some() && recorded_program.is_none() => {
            return Err(Usage(NO_GO_PROGRAM.to_owned()).into());
        }
        _ => check_the_outputs(flags)?,
    }
    let config = || Config::load(flags).map_err(Usage::from);
    let setup = |types: &[String]| Setup::new(flags, types, config()?);
    // Flags and files are checked before the terminal is touched.
    let look = |config: &Config| {
        let look = Appearance { theme: config.theme(flags)?, ascii: flags.ascii || config.ascii };
        terminal::require().map(|()| look)
    };
    match mode {
        Mode::Explore(options) if let Some(path) = recorded_program => {
            let session = Session::of_a_recorded_program(path, flags, &options.types, true).await?;
            explorer::run(session, None, look(&config()?)?, flags).await
        }
        Mode::Explore(options) => {
            let setup = setup(&options.types)?.for_explorer();
            let look = look(&setup.config)?;
            explorer::run(Session::open(setup).await?, None, look, flags).await
        }
        Mode::Attach(options) => {
            let look = look(&config()?)?;
            Other::to_explore(&options)
                .visit(flags, async |session| explorer::run(session, None, look, flags).await)
                .await
        }
        Mode::Learn(options) if options.list => {
            print(learn::LESSONS.iter().map(|lesson| format!("{:14} {}", lesson.name, lesson.title)))
        }
        Mode::Learn(options) => {
            let lesson = options.lesson.as_deref().map_or(Ok(&learn::LESSONS[0]), learn::open).map_err(Usage::from)?;
            if options.check {
                return check(lesson).await;
            }
            learn::rehearse(lesson).await?;
            let look = look(&config()?)?;
            let (session, classroom) = learn::play(learn::LessonPosition::start_of(lesson)).await?;
            explorer::run(session, Some(classroom), look, flags).await
        }
        Mode::Tail(options) => tail::run(setup(&options.types)?, options).await,
        Mode::Dump(options) => {
            if flags.at.is_some() && flags.replay.is_some() && options.after.is_some() {
                return Err(Usage("in a replay, --at and --after both say when to stop; give one".to_owned()).into());
            }
            let dump = async |session| dump::run(session, options.clone(), flags.clone()).await;
            match Other::to_dump(&options)? {
                Some(other) => other.visit(flags, dump).await,
                None if let Some(path) = recorded_program => {
                    dump(Session::of_a_recorded_program(path, flags, &options.types, false).await?).await
                }
                None if flags.profile.is_some() => Err(Usage(NO_GO_PROGRAM.to_owned()).into()),
                None => dump(Session::open(setup(&options.types)?).await?).await,
            }
        }
        Mode::Janitor { pod_namespace, pod } => {
            session::janitor::run(NodePod { namespace: pod_namespace, name: pod }, flags).await
        }
        Mode::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "kinformer-tui", &mut script);
            // Our own text, in which a tab must stay a tab.
            Ok(output::verbatim(&script).map(|_| ExitCode::SUCCESS)?)
        }
    }
}
