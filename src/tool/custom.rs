//! Tools that a `tool.yaml` defines.

use serde_json::Value;

use super::{Context, Tool, ToolResult, Work};
use crate::definition::{CustomTool, ToolKind};
use crate::process::{Capture, Job};
use crate::provider::ToolSpec;

/// The longest output that is tried as a result in JSON.
const LONGEST_JSON: usize = 4 << 20;

pub struct Command(pub CustomTool);

impl Tool for Command {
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

    fn check(&self, arguments: &Value) -> Result<(), ToolResult> {
        check_arguments(&self.0.parameters, arguments)
    }

    fn prepare(&self, arguments: Value, context: Context) -> Result<Work, ToolResult> {
        let tool = self.0.clone();
        Ok(Work::run(async move {
            // Its script may have changed since the session began.
            if !context
                .library
                .current()
                .settings
                .vetter()
                .admits_tool(&tool)
            {
                return Err(ToolResult::error(format!(
                    "the tool {} has changed, and is no longer trusted",
                    tool.name
                )));
            }
            let mut shell = (context.shell)().map_err(ToolResult::error)?;
            shell.variables.insert(
                "TOOL_DIR".to_owned(),
                tool.origin.folder().display().to_string(),
            );
            let job = Job {
                input: format!("{arguments}\n").into_bytes(),
                timeout: tool.timeout.unwrap_or(shell.timeout),
                jail: shell.jail,
                ..Job::shell(
                    &tool.command,
                    context.library.env.workspace(),
                    shell.variables,
                )
            };
            let (mut start, mut stdout, mut stderr) =
                (Vec::new(), context.capture(), Capture::new(4_000, None));
            let keep = |bytes: &[u8]| {
                start.extend(bytes.iter().take(LONGEST_JSON - start.len()));
                stdout.push(bytes);
            };
            let ending = job
                .split(keep, |bytes| stderr.push(bytes))
                .await
                .map_err(ToolResult::error)?;
            let structured = serde_json::from_slice::<Value>(&start)
                .ok()
                .filter(|value| value["output"].is_string());
            let result = structured
                .and_then(|value| serde_json::from_value(value).ok())
                .unwrap_or_else(|| ToolResult::new(stdout.finish()));
            Ok(match ending.is_success() {
                true => result,
                false => ToolResult {
                    is_error: true,
                    output: format!("{}\n{}", result.output, stderr.finish())
                        .trim()
                        .to_owned(),
                    ..result
                }
                .with_summary(ending.to_string()),
            })
        }))
    }
}

pub fn check_arguments(schema: &Value, arguments: &Value) -> Result<(), ToolResult> {
    let validator = crate::dialect::Schema::new(schema)
        .map_err(|error| ToolResult::error(format!("the tool's schema is not valid: {error}")))?;
    let mut faults = validator.faults(arguments);
    faults.truncate(10);
    match faults.is_empty() {
        true => Ok(()),
        false => Err(
            ToolResult::error(format!("bad arguments: {}", faults.join("; ")))
                .with_recovery_hint(format!("call it again with {schema}")),
        ),
    }
}
