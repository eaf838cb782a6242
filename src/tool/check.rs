//! greenroom's own lint, as a tool.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, ToolResult, Work};
use crate::lint::{Report, render};

#[derive(Deserialize, JsonSchema)]
pub struct Check {
    paths: Vec<String>,
}

pub fn check(arguments: Check, context: Context) -> Result<Work, ToolResult> {
    Ok(Work::blocking(move || {
        let paths: Vec<_> = arguments
            .paths
            .iter()
            .map(|path| context.path(path))
            .collect();
        let mut report = Report::of_paths(&context.library, &paths, None)?;
        report
            .diagnostics
            .retain(|found| !(context.hides)(&found.path));
        Ok(
            ToolResult::new(render(&report.diagnostics, &context.library.env, false))
                .with_summary(report.tally()),
        )
    }))
}
