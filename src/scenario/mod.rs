//! Scenarios: tests for agents and skills.
//!
//! A scenario file gives a goal, the files of a temporary project, a script for the model, and
//! expectations. One execution of it is called a trial, and goes through these modules:
//!
//! 1. `file` reads the [`Scenario`], and `validate` checks the names in it against the catalog.
//! 2. `workspace` fills the temporary project, and `run` starts the agent there.
//! 3. `expect` checks each expectation against the run's trace and the workspace, and
//!    `script_errors` looks for mistakes in the script.
//!
//! `crate::eval` runs many trials at once. `save` goes the other way, from a run to a scenario file.

mod expect;
mod file;
mod names;
mod run;
mod save;
mod script_errors;
mod validate;
mod workspace;

pub use file::Scenario;
pub use run::{RunMode, ScenarioRun, run_trial};
pub use save::{default_name, replay, scenario_from_run};

use crate::definition::Origin;
use crate::error::Error;

/// Returns an error that points at a line of a scenario file.
fn error_at(origin: &Origin, message: &str) -> Error {
    let path = origin.path.display();
    Error::new(format!("{path}:{}: {message}", origin.line))
}
