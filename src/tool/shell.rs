//! Running a command line.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, ToolResult, Work};
use crate::definition::limits;
use crate::process::{Ending, Job};

#[derive(Deserialize, JsonSchema)]
pub struct Bash {
    command: String,
    /// Seconds
    timeout: Option<f64>,
    /// Only to repeat a command that the sandbox stopped
    unsandboxed: Option<bool>,
}

pub fn bash(arguments: Bash, context: Context) -> Result<Work, ToolResult> {
    Ok(Work::run(async move {
        let shell = (context.shell)().map_err(ToolResult::error)?;
        let job = Job {
            timeout: arguments
                .timeout
                .and_then(limits::seconds)
                .map_or(shell.timeout, |asked| asked.min(shell.timeout)),
            jail: shell.jail.filter(|_| arguments.unsandboxed != Some(true)),
            ..Job::shell(
                &arguments.command,
                &context.library.env.cwd,
                shell.variables,
            )
        };
        Ok(run_line(&job, &context).await)
    }))
}

pub async fn run_line(job: &Job, context: &Context) -> ToolResult {
    let mut capture = context.capture();
    let ending = job.stream(|bytes| {
        capture.push(bytes);
        (context.live_output)(&String::from_utf8_lossy(
            &bytes[bytes.len().saturating_sub(4_000)..],
        ));
    });
    let ending = match ending.await {
        Ok(ending) => ending,
        Err(error) => return ToolResult::error(error),
    };
    let output = capture.finish();
    let was_stopped = job.jail.is_some()
        && ["ermission denied", "EACCES", "Invalid cross-device link"]
            .iter()
            .any(|sign| output.contains(sign));
    let recovery_hint = match ending {
        Ending::TimedOut => Some(format!("it was ended after {} s; run something shorter", job.timeout.as_secs_f32())),
        _ if was_stopped => Some("the sandbox may have stopped a write; if that write is needed, repeat the command with `unsandboxed: true`".to_owned()),
        Ending::Exited(_) => None,
    };
    ToolResult {
        is_error: !ending.is_success(),
        recovery_hint,
        ..ToolResult::new(output).with_summary(ending.to_string())
    }
}
