//! Tools that a `tool.yaml` defines as a shell command.
//!
//! The command gets the call's arguments as one line of JSON on stdin, and the folder of its
//! `tool.yaml` in `TOOL_DIR`. Its stdout is the result: either plain text, or a JSON object with
//! the fields of a [`ToolResult`].

use serde_json::Value;

use super::arguments::validate_arguments;
use super::{Context, Tool, Work};
use crate::definition::{CustomTool, ToolKind};
use crate::process::{Capture, Job};
use crate::protocol::{ToolResult, ToolSpec};

/// Longer output is not tried as JSON.
const MAX_JSON_BYTES: usize = 4 << 20;
const MAX_STDERR_BYTES: usize = 4_000;

/// A tool that runs the command in its definition.
pub struct CommandTool(pub CustomTool);

impl Tool for CommandTool {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: self.0.name.clone(),
            description: self.0.description.clone(),
            parameters: self.0.parameters.clone(),
        }
    }

    fn kind(&self) -> ToolKind {
        self.0.kind
    }

    fn validate(&self, arguments: &Value) -> Result<(), ToolResult> {
        validate_arguments(&self.0.parameters, arguments)
    }

    fn prepare(&self, arguments: Value, context: Context) -> Result<Work, ToolResult> {
        let tool = self.0.clone();
        Ok(Work::run(async move {
            ensure_still_trusted(&tool, &context)?;
            let job = build_job(&tool, &arguments, &context)?;
            run(&job, &context).await
        }))
    }
}

/// Checks trust again, because the tool's script may have changed since the session began.
fn ensure_still_trusted(tool: &CustomTool, context: &Context) -> Result<(), ToolResult> {
    let catalog = context.library.current();
    if catalog.settings.trust_checker().is_tool_trusted(tool) {
        return Ok(());
    }
    let message = format!(
        "the tool {} has changed, and is no longer trusted",
        tool.name
    );
    Err(ToolResult::error(message))
}

fn build_job(tool: &CustomTool, arguments: &Value, context: &Context) -> Result<Job, ToolResult> {
    let mut shell = (context.shell)().map_err(ToolResult::error)?;
    let tool_dir = tool.origin.dir().display().to_string();
    shell.env.insert("TOOL_DIR".to_owned(), tool_dir);
    let cwd = context.library.env.workspace();
    Ok(Job {
        input: format!("{arguments}\n").into_bytes(),
        timeout: tool.timeout.unwrap_or(shell.timeout),
        sandbox: shell.sandbox,
        ..Job::shell(&tool.command, cwd, shell.env)
    })
}

async fn run(job: &Job, context: &Context) -> Result<ToolResult, ToolResult> {
    let mut raw_stdout = Vec::new();
    let mut stdout = context.capture();
    let mut stderr = Capture::new(MAX_STDERR_BYTES, None);
    let on_stdout = |bytes: &[u8]| {
        raw_stdout.extend(bytes.iter().take(MAX_JSON_BYTES - raw_stdout.len()));
        stdout.push(bytes);
    };
    let exit = job
        .stream_separately(on_stdout, |bytes| stderr.push(bytes))
        .await
        .map_err(ToolResult::error)?;

    let mut result = match parse_json_result(&raw_stdout) {
        Some(result) => result,
        None => ToolResult::new(stdout.finish()),
    };
    if !exit.is_success() {
        let output = format!("{}\n{}", result.output, stderr.finish());
        result.output = output.trim().to_owned();
        result.summary = exit.to_string();
        result.is_error = true;
    }
    Ok(result)
}

/// Reads `stdout` as a result if it is a JSON object with a string in `output`.
fn parse_json_result(stdout: &[u8]) -> Option<ToolResult> {
    let value: Value = serde_json::from_slice(stdout).ok()?;
    if !value["output"].is_string() {
        return None;
    }
    serde_json::from_value(value).ok()
}
