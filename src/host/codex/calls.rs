//! Describes Codex's calls and their results under greenroom's names.

use std::path::Path;

use serde_json::{Value, json};

use super::message::{Command, ItemStatus, McpCall, PlanStep, RawCall, StepStatus};
use super::patch;
use crate::definition::{Builtin, ToolKind};
use crate::host::event::{CallOutcome, HostCall};
use crate::protocol::{Todo, TodoStatus, ToolResult};

/// The tool that runs JavaScript, from which the newer models call all others.
pub const SCRIPT_TOOL: &str = "exec";

/// The argument by which a command asks to leave the sandbox, and its value.
pub const SANDBOX_ARGUMENT: &str = "sandbox_permissions";
pub const ESCALATED: &str = "require_escalated";

/// What ends the header of a command's or a script's result.
const OUTPUT_FOLLOWS: &str = "\nOutput:\n";

/// The folders of the shells that a command is shown without.
const SHELL_FOLDERS: &[&str] = &["/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"];

/// Parts of what Codex tells its model about a refused call. It gives no other sign of one.
const REFUSALS: &[&str] = &[
    "Rejected(",
    "rejected",
    "blocked by PreToolUse hook",
    "unsupported call",
    "unsupported custom tool call",
    "approval policy is",
    "is unavailable in",
    "depth limit reached",
];

/// A command as it would be typed in `folder`, given the whole `line` that Codex runs in `cwd`.
pub fn command(id: &str, line: &str, cwd: Option<&Path>, folder: &Path) -> HostCall {
    let mut command = without_shell(line);
    if let Some(cwd) = cwd.filter(|cwd| folder.join(cwd) != folder) {
        command = format!("cd {} && {command}", quote(&cwd.to_string_lossy()));
    }
    HostCall::builtin(id, Builtin::Bash, json!({"command": command}))
}

pub fn mark_unsandboxed(command: &mut HostCall) {
    command.arguments["unsandboxed"] = json!(true);
}

pub fn mcp(id: &str, server: &str, tool: &str, arguments: &Value) -> HostCall {
    let name = format!("mcp__{server}__{tool}");
    let arguments = arguments.as_object().cloned().unwrap_or_default();
    HostCall::new(id, &name, ToolKind::Mcp, arguments.into())
}

pub fn task(id: &str, agent: &str, instruction: &str) -> HostCall {
    let arguments = json!({"agent": agent, "instruction": instruction});
    HostCall::builtin(id, Builtin::Task, arguments)
}

/// Describes a call that Codex made no item for. One that only waits is left out.
pub fn from_raw(raw: &RawCall, folder: &Path) -> Option<HostCall> {
    let id = &raw.call_id;
    let arguments = raw.arguments();
    let text = |key: &str| arguments[key].as_str().unwrap_or_default();
    let server = raw.namespace.as_deref();
    if let Some(server) = server.and_then(|name| name.strip_prefix("mcp__")) {
        return Some(mcp(id, server, &raw.name, &arguments));
    }
    Some(match raw.name.as_str() {
        "wait" | "wait_agent" => return None,
        "write_stdin" if text("chars").is_empty() => return None,
        "write_stdin" => HostCall::new(id, &raw.name, ToolKind::Shell, arguments),
        "exec_command" => {
            let cwd = arguments["workdir"].as_str().map(Path::new);
            let mut call = command(id, text("cmd"), cwd, folder);
            if arguments[SANDBOX_ARGUMENT] == ESCALATED {
                mark_unsandboxed(&mut call);
            }
            call
        }
        "apply_patch" => patch::unapplied(id, &raw.input, folder),
        "spawn_agent" => {
            let agent = arguments["agent_type"].as_str().unwrap_or("default");
            task(id, agent, &instruction(raw))
        }
        "update_plan" => {
            let plan = serde_json::from_value(arguments["plan"].clone()).unwrap_or_default();
            HostCall::builtin(id, Builtin::Todo, json!({"todos": todos(plan)}))
        }
        "request_user_input" => {
            let question = &arguments["questions"][0]["question"];
            HostCall::builtin(id, Builtin::AskUser, json!({"question": question}))
        }
        SCRIPT_TOOL => HostCall::new(id, &raw.name, ToolKind::Mcp, json!({"code": raw.input})),
        _ if arguments.is_object() => HostCall::new(id, &raw.name, ToolKind::Mcp, arguments),
        _ => HostCall::new(id, &raw.name, ToolKind::Mcp, json!({"input": raw.input})),
    })
}

/// Returns what a call tells a child. The newer tools may get that from the model encrypted.
pub fn instruction(raw: &RawCall) -> String {
    const LONGEST_WORD: usize = 80;

    let arguments = raw.arguments();
    let message = arguments["message"].as_str().unwrap_or_default();
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || "-_+/=".contains(c);
    if message.len() > LONGEST_WORD && message.chars().all(is_base64) {
        return "(Codex keeps this message encrypted)".to_owned();
    }
    message.to_owned()
}

pub fn todos(plan: Vec<PlanStep>) -> Vec<Todo> {
    let todo = |step: PlanStep| Todo {
        content: step.step,
        status: match step.status {
            StepStatus::Pending => TodoStatus::Pending,
            StepStatus::InProgress => TodoStatus::InProgress,
            StepStatus::Completed => TodoStatus::Completed,
        },
    };
    plan.into_iter().map(todo).collect()
}

pub fn command_result(command: Command) -> (ToolResult, CallOutcome) {
    if command.status == ItemStatus::Declined {
        return declined();
    }
    let output = command.aggregated_output.unwrap_or_default();
    (exited(output, command.exit_code), CallOutcome::Ran)
}

pub fn patch_result(status: ItemStatus) -> (ToolResult, CallOutcome) {
    match status {
        ItemStatus::Declined => declined(),
        ItemStatus::Completed => (ToolResult::new("Applied."), CallOutcome::Ran),
        _ => (
            ToolResult::error("Codex could not apply the patch."),
            CallOutcome::Ran,
        ),
    }
}

pub fn mcp_result(call: McpCall) -> (ToolResult, CallOutcome) {
    if let Some(error) = call.error {
        let outcome = if is_refusal(&error.message) {
            CallOutcome::Refused
        } else {
            CallOutcome::Ran
        };
        return (ToolResult::error(error.message), outcome);
    }
    let text = call.result.map(|result| result.content.into_text());
    let mut result = ToolResult::new(text.unwrap_or_default());
    result.is_error = call.status != ItemStatus::Completed;
    (result, CallOutcome::Ran)
}

/// Reads the result of a call that Codex made no item for, as its model gets it.
pub fn raw_result(call: &HostCall, text: &str) -> (ToolResult, CallOutcome) {
    if let Some((header, output)) = split_result(text) {
        let mut lines = header.lines();
        let code = lines.find_map(|line| line.strip_prefix("Process exited with code "));
        let mut result = exited(output.to_owned(), code.and_then(|code| code.parse().ok()));
        result.is_error |= header.starts_with("Script failed");
        return (result, CallOutcome::Ran);
    }
    if is_refusal(text) {
        return (
            ToolResult::error(refusal_reason(text)),
            CallOutcome::Refused,
        );
    }
    match call.kind {
        // These get an item if they run.
        ToolKind::Shell | ToolKind::Write | ToolKind::Delegate => {
            (ToolResult::error(text), CallOutcome::Invalid)
        }
        _ => (ToolResult::new(text), CallOutcome::Ran),
    }
}

/// Splits the result of a command or a script that ran into its header and its output.
pub fn split_result(text: &str) -> Option<(&str, &str)> {
    let has_header = text.starts_with("Chunk ID: ") || text.starts_with("Script ");
    if !has_header {
        return None;
    }
    text.split_once(OUTPUT_FOLLOWS)
}

pub fn is_refusal(text: &str) -> bool {
    split_result(text).is_none() && REFUSALS.iter().any(|words| text.contains(words))
}

/// Quotes a word for the shell.
pub fn quote(word: &str) -> String {
    let quoted = shlex::Quoter::new().allow_nul(true).quote(word);
    quoted.unwrap_or_default().into_owned()
}

/// Takes the reason out of `… Rejected(\"reason\")" }`, in which Codex wraps a rule's.
fn refusal_reason(text: &str) -> String {
    let inner = text.split_once("Rejected(\\\"").map(|(_, rest)| rest);
    let reason = inner.and_then(|rest| rest.rsplit_once("\\\")"));
    reason.map_or(text, |(reason, _)| reason).to_owned()
}

fn declined() -> (ToolResult, CallOutcome) {
    (
        ToolResult::error("Codex declined it."),
        CallOutcome::Refused,
    )
}

fn exited(output: String, code: Option<i32>) -> ToolResult {
    let mut result = ToolResult::new(output);
    if let Some(code) = code {
        result.summary = format!("exit {code}");
        result.is_error = code != 0;
    }
    result
}

/// Returns the script in `/bin/bash -lc 'script'`. The model may name any program as its shell, so
/// one that is not the system's stays in view.
fn without_shell(line: &str) -> String {
    if let Some([shell, flag, script]) = shlex::split(line).as_deref()
        && let Some((folder, "bash" | "zsh" | "sh")) = shell.rsplit_once('/')
        && SHELL_FOLDERS.contains(&folder)
        && (flag == "-c" || flag == "-lc")
    {
        return script.clone();
    }
    line.to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_shown_without_the_systems_shell_and_with_any_other() {
        let shown = |line, cwd| {
            let call = command("1", line, Some(Path::new(cwd)), Path::new("/project"));
            call.arguments["command"].clone()
        };

        assert_eq!(shown("/bin/bash -lc 'ls -l'", "/project"), "ls -l");
        assert_eq!(shown("/bin/sh -c ls", "/a b"), "cd '/a b' && ls");
        assert_eq!(shown("/tmp/bash -c ls", "/project"), "/tmp/bash -c ls");
    }

    #[test]
    fn a_commands_own_output_is_never_taken_for_a_refusal() {
        let call = HostCall::builtin("1", Builtin::Bash, json!({}));
        let printed = "Chunk ID: 1\nProcess exited with code 1\nOutput:\npush rejected\n";
        let refused = r#"exec_command failed: CreateProcess { message: "Rejected(\"no rm\")" }"#;

        let (result, outcome) = raw_result(&call, printed);
        assert_eq!(outcome, CallOutcome::Ran);
        assert!(result.is_error && result.output == "push rejected\n");
        let (result, outcome) = raw_result(&call, refused);
        assert_eq!((&*result.output, outcome), ("no rm", CallOutcome::Refused));
    }
}
