//! Builds the process for a hook: its program, its variables, and the JSON on its stdin.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use regex::{Captures, Regex};
use serde_json::Value;

use super::input::HookInput;
use super::payload::{HookSession, Payload};
use crate::catalog::Catalog;
use crate::definition::limits::Limits;
use crate::definition::{Hook, HookForm};
use crate::dialect::HookProtocol;
use crate::disk;
use crate::process::Job;
use crate::protocol::ToolResult;
use crate::text::truncate_middle;

/// The placeholders that are filled in a hook that runs without a shell.
const PLACEHOLDERS: &[&str] = &[
    "CLAUDE_PROJECT_DIR",
    "CLAUDE_PLUGIN_ROOT",
    "CLAUDE_PLUGIN_DATA",
    "GREENROOM_PROJECT_DIR",
];
/// The system refuses to start a program with a much longer variable.
const LONGEST_VARIABLE: usize = 100_000;

type Variables = BTreeMap<String, String>;

/// Returns the job that runs `hook`, or the reason why it cannot run.
pub fn hook_job(hook: &Hook, input: &HookInput, session: &HookSession) -> Result<Job, String> {
    let catalog = session.catalog;
    let project = hook.project.as_deref().unwrap_or(catalog.env().workspace());
    let payload = Payload::new(hook, input, session, project);

    let mut variables = catalog.settings.child_env();
    for name in [
        "GREENROOM_PROJECT_DIR",
        "CLAUDE_PROJECT_DIR",
        "GEMINI_PROJECT_DIR",
    ] {
        variables.insert(name.to_owned(), project.display().to_string());
    }
    add_plugin_variables(&mut variables, hook, catalog)?;
    if hook.form == HookForm::AgentForge {
        add_agentforge_variables(&mut variables, &payload);
    }

    let mut job = command_job(hook, project, variables)?;
    job.input = stdin_line(&payload.to_json(hook)).into_bytes();
    job.timeout = hook.timeout.unwrap_or(default_timeout(hook, catalog));
    Ok(job)
}

/// Writes a JSON object as one line, with a space after its opening brace.
///
/// A hook such as `bash $UNSET` runs its stdin, which holds the model's text. To a shell, `{ `
/// opens a group that this line never closes, so it is a syntax error and nothing in it runs.
fn stdin_line(object: &Value) -> String {
    format!("{}\n", object.to_string().replacen('{', "{ ", 1))
}

/// A hook has the time that its own tool gives it, unless the settings change the limit.
fn default_timeout(hook: &Hook, catalog: &Catalog) -> Duration {
    let limit = catalog.settings.limits.hook_timeout;
    match HookProtocol::of(hook.form) {
        Some(protocol) if limit == Limits::default().hook_timeout => protocol.default_timeout,
        _ => limit,
    }
}

/// Tells a plugin's hook where the plugin is, and where it may keep data.
fn add_plugin_variables(
    variables: &mut Variables,
    hook: &Hook,
    catalog: &Catalog,
) -> Result<(), String> {
    let folders = catalog.collections.iter().map(|collection| &collection.dir);
    let innermost = folders
        .filter(|folder| hook.origin.path.starts_with(folder))
        .max_by_key(|folder| folder.as_os_str().len());
    let Some(root) = innermost else {
        return Ok(());
    };
    let data = catalog.env().plugin_data_dir(root);
    let root = root.display().to_string();
    if hook.to_string().contains("CLAUDE_PLUGIN_DATA") {
        disk::create_private_folder(&data).map_err(|error| error.to_string())?;
    }
    variables.insert("CLAUDE_PLUGIN_ROOT".to_owned(), root);
    variables.insert("CLAUDE_PLUGIN_DATA".to_owned(), data.display().to_string());
    Ok(())
}

/// AgentForge's hooks read variables instead of stdin.
fn add_agentforge_variables(variables: &mut Variables, payload: &Payload) {
    let arguments = payload.tool_input.as_ref().map(Value::to_string);
    let result = payload.tool_response.map(ToolResult::text_for_model);
    for (name, value) in [
        ("TRIGGER", Some(payload.hook_event_name)),
        ("CWD", Some(&payload.cwd)),
        ("TOOL_NAME", payload.tool_name.as_deref()),
        ("TOOL_PARAMS", arguments.as_deref()),
        ("TOOL_RESULT", result.as_deref()),
        ("USER_MESSAGE", payload.prompt),
        ("RESPONSE", payload.last_assistant_message),
        ("ERROR", payload.error),
    ] {
        if let Some(value) = value {
            let value = truncate_middle(value, LONGEST_VARIABLE).replace('\0', "");
            variables.insert(format!("AGENTFORGE_{name}"), value);
        }
    }
}

/// The process for a hook's command: a shell for a line, and the program itself with `args`.
fn command_job(hook: &Hook, project: &Path, mut variables: Variables) -> Result<Job, String> {
    let command = &hook.command;
    let mut cwd = project.to_owned();
    if let Some(folder) = &command.cwd {
        cwd.push(fill_placeholders(folder, &variables)?);
        if !cwd.is_dir() {
            return Err(format!("its `cwd`, {}, is not a folder", cwd.display()));
        }
    }
    for (name, value) in &command.env {
        let value = match hook.form {
            HookForm::Copilot | HookForm::CopilotPascalCase => fill_variables(value, &variables),
            _ => fill_placeholders(value, &variables)?,
        };
        variables.insert(name.clone(), value);
    }
    let Some(args) = &command.args else {
        return Ok(Job::shell(&command.line, &cwd, variables));
    };
    let mut words = vec![fill_placeholders(&command.line, &variables)?];
    for argument in args {
        words.push(fill_placeholders(argument, &variables)?);
    }
    variables.insert("PWD".to_owned(), cwd.display().to_string());
    Ok(Job::new(words, &cwd, variables))
}

/// Replaces the placeholders for folders with plain text. Any other `${…}` stays as it is.
fn fill_placeholders(text: &str, variables: &Variables) -> Result<String, String> {
    let mut pieces = text.split("${");
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once('}') {
            Some((name, rest))
                if PLACEHOLDERS.contains(&name) || name.starts_with("user_config.") =>
            {
                let value = variables.get(name);
                filled += value.ok_or_else(|| format!("`${{{name}}}` has no value here"))?;
                filled += rest;
            }
            _ => {
                filled += "${";
                filled += piece;
            }
        }
    }
    Ok(filled)
}

/// Replaces each `$NAME` and `${NAME}` that has a value, as Copilot does in a hook's `env`.
fn fill_variables(text: &str, variables: &Variables) -> String {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$\{\w+\}|\$\w+").expect("the pattern is valid"));
    let value = |found: &Captures| {
        let name = found[0].trim_matches(['$', '{', '}']);
        variables
            .get(name)
            .map_or(&found[0], String::as_str)
            .to_owned()
    };
    VARIABLE.replace_all(text, value).into_owned()
}
