//! The command line. Data goes to stdout, and all else to stderr.

mod arguments;
mod check;
mod definitions;
mod doctor;
mod explain;
mod output;
mod profiles;
mod run;
mod runs;
mod sources;
mod test;
#[cfg(test)]
mod tests;
mod trust;

use std::process::ExitCode;

use arguments::{Arguments, Command};
use clap::{CommandFactory, Parser};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::catalog::Library;
use crate::error::{Error, Result};
use crate::settings::Environment;
use crate::tui::{self, Opening};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Exit {
    Success = 0,
    /// Findings, failed tests or a failed run.
    Failure = 1,
    /// Wrong usage, or something unknown, broken or untrusted.
    Unusable = 2,
    Timeout = 124,
    Cancelled = 130,
}

/// Runs the command that the arguments name.
pub fn main() -> ExitCode {
    let exit = dispatch(Arguments::parse()).unwrap_or_else(|error| {
        output::error(&error);
        Exit::Unusable
    });
    ExitCode::from(exit as u8)
}

fn dispatch(
    Arguments {
        command,
        open,
        global,
    }: Arguments,
) -> Result<Exit> {
    let env = Environment::read(global.directory.as_deref(), global.flags())?;
    let Some(command) = command else {
        return tui::run(
            env,
            Opening {
                agent: open.agent,
                goal: open.goal,
                resume: open.resume,
                tour: false,
            },
        )
        .map(|()| Exit::Success);
    };
    if open.agent.is_some() || open.goal.is_some() || open.resume.is_some() {
        return Err(Error::new(
            "--agent, --goal and --resume open the workbench, and go with no command",
        )
        .hint("without the workbench: greenroom run AGENT GOAL"));
    }
    let library = || Library::open(env.clone());
    match command {
        Command::Tour => tui::run(
            env.clone(),
            Opening {
                tour: true,
                ..Opening::default()
            },
        )
        .map(|()| Exit::Success),
        Command::Agents(command) => command.run(&library()),
        Command::Skills(command) => command.run(&library()),
        Command::Profile(command) => command.run(&library()),
        Command::Bundle(command) => command.run(&library()),
        Command::Check(command) => command.run(&library(), None),
        Command::Prompt(command) => command.run(&library().current()),
        Command::Explain(command) => command.run(&library().current()),
        Command::Run(command) => block_on(|cancel| command.run(library(), cancel)),
        Command::Test(command) => block_on(|cancel| command.run(library(), global.model, cancel)),
        Command::Runs(command) => command.run(library()),
        Command::Trust(command) => command.run(&library()),
        Command::Mcp { agents, on_ask } => {
            block_on(|cancel| crate::serve::serve(library(), agents, on_ask.into(), cancel))
                .map(|()| Exit::Success)
        }
        Command::Models(format) => {
            block_on(|cancel| until(cancel, doctor::models(library(), format.json)))
        }
        Command::Doctor(format) => {
            block_on(|cancel| until(cancel, doctor::doctor(library(), format.json)))
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "greenroom", &mut script);
            output::raw(&script);
            Ok(Exit::Success)
        }
    }
}

/// Runs work to its end. Its token is cancelled by SIGINT, SIGTERM and SIGHUP.
fn block_on<T, F: Future<Output = Result<T>>>(
    work: impl FnOnce(CancellationToken) -> F,
) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Error::new)?;
    let cancel = CancellationToken::new();
    let result = runtime.block_on(async {
        for kind in [
            SignalKind::interrupt(),
            SignalKind::terminate(),
            SignalKind::hangup(),
        ] {
            let (mut signals, cancel) = (signal(kind).map_err(Error::new)?, cancel.clone());
            tokio::spawn(async move { signals.recv().await.map(|()| cancel.cancel()) });
        }
        work(cancel).await
    });
    // A thread may still wait for a line of input.
    runtime.shutdown_background();
    result
}

async fn until(
    cancel: CancellationToken,
    work: impl Future<Output = Result<Exit>>,
) -> Result<Exit> {
    cancel
        .run_until_cancelled(work)
        .await
        .unwrap_or(Ok(Exit::Cancelled))
}

impl Exit {
    fn unless(failed: bool) -> Self {
        if failed { Self::Failure } else { Self::Success }
    }
}
