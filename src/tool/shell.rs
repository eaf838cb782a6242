//! Running a command line.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, ToolResult, Work};
use crate::definition::limits;
use crate::process::{Ending, Job};

/// How programs report a write that the sandbox refused, in lower case like the two lists below.
const DENIED: &[&str] = &["permission denied", "eacces", "invalid cross-device link"];
/// Words that make such a report one about a pseudo-terminal.
const PSEUDO_TERMINAL: &[&str] = &[
    "/dev/ptmx",
    "/dev/pts",
    "openpt",
    "forkpty",
    "pseudo-terminal",
    "pseudo terminal",
];
/// How Python, expect, node-pty and Ruby report that case without naming the denial.
const NO_PSEUDO_TERMINAL: &[&str] = &[
    "out of pty devices",
    "no more ptys",
    "pty(3) failed",
    "can't get master/slave device",
];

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
    let recovery_hint = match ending {
        Ending::TimedOut => Some(format!(
            "it was ended after {} s; run something shorter",
            job.timeout.as_secs_f32()
        )),
        Ending::Exited(_) if job.jail.is_some() => sandbox_hint(&output).map(str::to_owned),
        Ending::Exited(_) => None,
    };
    ToolResult {
        is_error: !ending.is_success(),
        recovery_hint,
        ..ToolResult::new(output).with_summary(ending.to_string())
    }
}

/// What to tell the model if a sandboxed command's output suggests that the sandbox stopped it.
fn sandbox_hint(output: &str) -> Option<&'static str> {
    let output = output.to_lowercase();
    let mentions_any = |signs: &[&str]| signs.iter().any(|sign| output.contains(sign));
    let was_denied = mentions_any(DENIED);
    if mentions_any(NO_PSEUDO_TERMINAL) || (was_denied && mentions_any(PSEUDO_TERMINAL)) {
        return Some(
            "the sandbox does not let commands open pseudo-terminals; repeat the command with \
             `unsandboxed: true`, or ask the user to add /dev/ptmx and /dev/pts to `sandbox.write`",
        );
    }
    if was_denied {
        return Some(
            "the sandbox may have stopped a write; if that write is needed, repeat the command \
             with `unsandboxed: true`",
        );
    }
    None
}
