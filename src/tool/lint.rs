//! The `check` tool, with which a model runs greenroom's linter on definitions.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, Work, search};
use crate::catalog::Library;
use crate::environment::Environment;
use crate::lint::{Report, render};
use crate::protocol::ToolResult;

#[derive(Deserialize, JsonSchema)]
pub struct CheckArguments {
    paths: Vec<String>,
}

pub fn check(arguments: CheckArguments, context: Context) -> Result<Work, ToolResult> {
    Ok(Work::blocking(move || lint(&arguments.paths, &context)))
}

fn lint(paths: &[String], context: &Context) -> Result<ToolResult, ToolResult> {
    let mut resolved = Vec::new();
    for path in paths {
        resolved.extend(search::expand_glob(path, context)?);
    }
    // A library of its own, so that checking a file does not install it.
    let library = Library::open(Environment::clone(&context.library.env));
    let mut report = Report::of_paths(&library, &resolved, None)?;
    // A diagnostic quotes its file, so those on files that the agent may not read are dropped.
    report
        .diagnostics
        .retain(|diagnostic| !(context.is_hidden)(&diagnostic.path));
    let output = render(&report.diagnostics, &context.library.env, false);
    Ok(ToolResult::new(output).with_summary(report.summary()))
}
