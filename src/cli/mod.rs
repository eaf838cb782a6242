//! The command line.
//!
//! `arguments` defines the global options and lists the commands. Each command has a module with
//! its own arguments and a `run` method, to which [`main`] dispatches. All printing goes through
//! `output`: data to stdout, and progress, warnings and errors to stderr.

mod agents;
mod arguments;
mod check;
mod definitions;
mod doctor;
mod eval;
mod exit;
mod explain;
mod export;
mod hosts;
mod models;
mod output;
mod plugins;
mod profiles;
mod report;
mod results;
mod run;
mod runs;
mod runtime;
mod skills;
mod sources;
mod suite;
mod test;
#[cfg(test)]
mod tests;
mod trust;
mod tune;
mod xray;

use std::process::ExitCode;

use arguments::{Arguments, Command, WorkbenchOptions};
use clap::{CommandFactory, Parser};
use exit::Exit;
use runtime::{block_on, block_on_interruptible};

use crate::catalog::Library;
use crate::definition::Dialect;
use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::serve::serve;
use crate::tui::{self, Opening};
use crate::{host, logging};

/// Runs the command that the program's arguments name.
pub fn main() -> ExitCode {
    crate::process::tune_allocator();
    crate::process::raise_open_file_limit();
    match dispatch(Arguments::parse()) {
        Ok(exit) => exit.into(),
        Err(error) => {
            output::error(&error);
            Exit::Error.into()
        }
    }
}

fn dispatch(arguments: Arguments) -> Result<Exit> {
    let global = arguments.global;
    let env = Environment::read(global.directory.as_deref(), global.flags())?;
    if let Err(error) = logging::init(&env) {
        output::warning(format!("logging is off: {}", error.message_with_hint()));
    }
    if let Some(name) = &env.flags.plugin {
        // A plugin exists even if the predicted host loads nothing of it.
        let mut env = env.clone();
        env.flags.host = None;
        Library::open(env).current().plugins.get(name)?;
    }
    let Some(command) = arguments.command else {
        return open_workbench(env, arguments.workbench);
    };
    if arguments.workbench.is_any_set() {
        let message = "--agent, --goal, --resume and --in open the workbench, \
                       and cannot be used before a command";
        return Err(Error::new(message).hint("without the workbench: greenroom run AGENT GOAL"));
    }

    // Opening the library reads every definition, so only the commands that need it do so.
    let library = || Library::open(env.clone());
    // More threads would hardly shorten the wait for the linter, which has one, or for a model.
    let on_one_thread = || {
        let mut env = env.clone();
        env.flags.single_threaded = true;
        env
    };
    match command {
        Command::Tour => open_tour(env.clone()),
        Command::Agents(command) => command.run(&library()),
        Command::Skills(command) => command.run(&library()),
        Command::Plugins(command) => command.run(&library().current()),
        Command::Profile(command) => command.run(&library()),
        Command::Bundle(command) => command.run(&library()),
        Command::Check(command) => command.run(&Library::open(on_one_thread())),
        Command::Export(command) => command.run(env.clone()),
        Command::Prompt(command) => command.run(&library().current()),
        Command::Xray(command) => block_on_interruptible(command.run(env.clone())),
        Command::Explain(command) => command.run(&library().current()),
        Command::Run(command) => block_on(|cancel| command.run(on_one_thread(), cancel)),
        Command::Test(command) => block_on(|cancel| command.run(library(), global.model, cancel)),
        Command::Eval(command) => block_on(|cancel| command.run(library(), global.model, cancel)),
        Command::Results(command) => command.run(&env),
        Command::Runs(command) => command.run(&library()),
        Command::Trust(command) => command.run(&env),
        Command::Mcp { agents, on_ask } => {
            block_on(|cancel| serve(library(), agents, on_ask.into(), cancel))?;
            Ok(Exit::Success)
        }
        Command::Hosts(format) => block_on_interruptible(hosts::run(&env, format)),
        Command::Models(format) => {
            block_on_interruptible(models::run(&library().current(), format))
        }
        Command::Doctor(format) => {
            block_on_interruptible(doctor::run(&library().current(), format))
        }
        Command::Completions { shell } => Ok(print_completions(shell)),
    }
}

fn open_workbench(mut env: Environment, options: WorkbenchOptions) -> Result<Exit> {
    // Any host's view there can be the one that its conversations have.
    env.flags.installs_plugins = true;
    if let Some(dialect) = options.place.filter(|place| *place != Dialect::Greenroom) {
        host::find_program(host::driver(dialect)?.facts(), &env)?;
        env.flags.host = Some(dialect);
    }
    let opening = Opening {
        place: options.place,
        agent: options.agent,
        goal: options.goal,
        resume: options.resume,
        tour: false,
    };
    tui::run(env, opening)?;
    Ok(Exit::Success)
}

fn open_tour(env: Environment) -> Result<Exit> {
    let opening = Opening {
        tour: true,
        ..Opening::default()
    };
    tui::run(env, opening)?;
    Ok(Exit::Success)
}

fn print_completions(shell: clap_complete::Shell) -> Exit {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "greenroom", &mut script);
    output::raw(&script);
    Exit::Success
}
