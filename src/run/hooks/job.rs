//! Builds the process for a hook: its program, its variables, and the JSON on its stdin.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;
use serde_json::{Value, json};

use super::input::HookInput;
use crate::catalog::Catalog;
use crate::definition::{Builtin, Hook, HookCommand, HookForm};
use crate::dialect::claude_tool_name;
use crate::disk;
use crate::process::Job;
use crate::protocol::ToolResult;
use crate::text::{short_digest, truncate_middle};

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

/// The session in which a hook runs.
pub struct HookSession<'a> {
    pub id: &'a str,
    pub agent: &'a str,
    pub catalog: &'a Catalog,
}

/// The JSON object on a hook's stdin. The field names are Claude Code's.
#[derive(Serialize)]
struct Payload<'a> {
    hook_event_name: &'a str,
    session_id: &'a str,
    cwd: String,
    agent_type: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_input: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_response: Option<&'a ToolResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_assistant_message: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
}

/// Returns the job that runs `hook`, or the reason why it cannot run.
pub fn hook_job(hook: &Hook, input: &HookInput, session: &HookSession) -> Result<Job, String> {
    let catalog = session.catalog;
    let project = hook.project.as_deref().unwrap_or(catalog.env().workspace());
    let payload = Payload::new(hook, input, session, project);

    let mut variables = catalog.settings.child_env();
    for name in ["GREENROOM_PROJECT_DIR", "CLAUDE_PROJECT_DIR"] {
        variables.insert(name.to_owned(), project.display().to_string());
    }
    add_plugin_variables(&mut variables, hook, catalog)?;
    if hook.form == HookForm::AgentForge {
        add_agentforge_variables(&mut variables, &payload);
    }

    let mut job = command_job(&hook.command, project, variables)?;
    job.input = format!("{}\n", json!(payload)).into_bytes();
    job.timeout = hook.timeout.unwrap_or(catalog.settings.limits.hook_timeout);
    Ok(job)
}

impl<'a> Payload<'a> {
    fn new(hook: &Hook, input: &'a HookInput, session: &HookSession<'a>, project: &Path) -> Self {
        let is_claude = hook.form == HookForm::Claude;
        let mut payload = Self {
            hook_event_name: if is_claude {
                hook.trigger.claude_name()
            } else {
                hook.trigger.name()
            },
            session_id: session.id,
            cwd: project.display().to_string(),
            agent_type: input.subagent.as_deref().unwrap_or(session.agent),
            tool_name: None,
            tool_input: None,
            tool_response: input.result.as_ref(),
            prompt: input.prompt.as_deref(),
            last_assistant_message: input.response.as_deref(),
            error: input.error.as_deref(),
        };
        let Some(call) = &input.call else {
            return payload;
        };
        payload.tool_name = match call.tool.parse::<Builtin>() {
            Ok(builtin) if is_claude => Some(claude_tool_name(builtin)),
            _ => Some(&call.tool),
        };
        let mut arguments = call.arguments.clone();
        // Claude Code's hooks count on absolute paths, and so must one that runs in another folder.
        if (is_claude || hook.project.is_some())
            && let Some(Value::String(path)) = arguments.get_mut("file_path")
        {
            let env = session.catalog.env();
            *path = env.absolute_path(path, &env.cwd).display().to_string();
        }
        payload.tool_input = Some(arguments);
        payload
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
    let root = root.display().to_string();
    let data = catalog
        .env()
        .data_dir
        .join("plugins")
        .join(short_digest(&root));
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
        ("TOOL_NAME", payload.tool_name),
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
fn command_job(
    command: &HookCommand,
    project: &Path,
    mut variables: Variables,
) -> Result<Job, String> {
    let mut cwd = project.to_owned();
    if let Some(folder) = &command.cwd {
        cwd.push(fill_placeholders(folder, &variables)?);
        if !cwd.is_dir() {
            return Err(format!("its `cwd`, {}, is not a folder", cwd.display()));
        }
    }
    for (name, value) in &command.env {
        variables.insert(name.clone(), fill_placeholders(value, &variables)?);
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
