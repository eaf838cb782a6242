//! Turns a script's calls into Codex's.
//!
//! Codex has no tool that reads, searches or loads a skill, so those become commands. The newer
//! models reach most tools only from JavaScript. A script calls them directly, which Codex accepts
//! and judges in the same way, because only then does it report a call under the model's id.

use std::path::Path;

use serde_json::{Value, json};

use super::calls::{self, ESCALATED, SANDBOX_ARGUMENT, SCRIPT_TOOL, quote};
use crate::definition::{Builtin, limits};
use crate::disk;
use crate::error::{Error, Result};
use crate::host::offline::{
    CallContext, CallInput, CallTranslator, ModelCall, ModelRequest, Requester, ScriptedTool, Step,
    patch,
};
use crate::text::random_id;

/// The longest that Codex waits for a command or a child in one call, unless it is told to.
const WAIT_MILLISECONDS: u64 = 30_000;

/// The namespaces of the older and the newer tools for children.
const OLDER_CHILD_TOOLS: &str = "multi_agent_v1";
const NEWER_CHILD_TOOLS: &str = "collaboration";

pub struct Translator;

impl CallTranslator for Translator {
    fn requester(&self, request: &ModelRequest) -> Requester {
        let metadata = request.header("x-codex-turn-metadata").unwrap_or_default();
        let metadata: Value = serde_json::from_str(metadata).unwrap_or_default();
        let kind = metadata["request_kind"].as_str();
        if kind.is_some_and(|kind| kind != "turn") {
            return Requester::Host;
        }
        match request.header("x-openai-subagent") {
            None => Requester::Root,
            Some("collab_spawn") => Requester::Child {
                id: request.header("thread-id").map(str::to_owned),
            },
            Some(_) => Requester::Host,
        }
    }

    fn next_step(&self, tool: &ScriptedTool, context: &CallContext) -> Result<Step> {
        // Whether it has these depends on its settings. A refusal would say nothing about the agent.
        let optional_tool = match tool {
            ScriptedTool::Todo { .. } => Some("update_plan"),
            ScriptedTool::AskUser { .. } => Some("request_user_input"),
            _ => None,
        };
        if optional_tool.is_some_and(|name| context.request.tool(name).is_none()) {
            return Ok(Step::Done);
        }
        let Some(last_result) = context.results.last() else {
            return first_call(tool, context).map(Step::Call);
        };
        let wait = match tool {
            ScriptedTool::Task { .. } => wait_for_child(context),
            _ => wait_for_command(last_result),
        };
        Ok(wait.map_or(Step::Done, Step::Auxiliary))
    }

    fn is_refusal(&self, result: &str) -> bool {
        calls::is_refusal(result)
    }

    /// A child's end can be reported after the wait for it has returned. The older tools put it
    /// into a tag, and the newer ones into a message with an author.
    fn is_notification(&self, request: &ModelRequest) -> bool {
        let history = request.body()["input"].as_array().into_iter().flatten();
        let is_own_reply = |item: &&Value| item["role"] == "assistant" && item["author"].is_null();
        let mut since_reply = history.rev().take_while(|item| !is_own_reply(item));
        since_reply.any(|item| {
            let text = item["content"][0]["text"].as_str().unwrap_or_default();
            item["author"].is_string() || text.starts_with("<subagent_notification>")
        })
    }

    fn tools_replaced_by_commands(&self) -> &'static [Builtin] {
        &[
            Builtin::ReadFile,
            Builtin::ListDir,
            Builtin::Glob,
            Builtin::Grep,
        ]
    }

    /// They are in the description of an argument, each as `name: {` on a line.
    fn listed_agents(&self, request: &ModelRequest) -> Option<Vec<String>> {
        let arguments = &request.tool("spawn_agent")?.definition["parameters"]["properties"];
        let list = arguments["agent_type"]["description"].as_str();
        let lines = list.unwrap_or_default().lines();
        let names = lines.filter_map(|line| line.strip_suffix(": {"));
        Some(names.map(str::to_owned).collect())
    }
}

fn first_call(tool: &ScriptedTool, context: &CallContext) -> Result<ModelCall> {
    let request = context.request;
    let word = |path: &Path| quote(&path.to_string_lossy());
    Ok(match tool {
        ScriptedTool::ReadFile {
            file_path,
            offset,
            limit,
        } => command(&read_command(&word(file_path), *offset, *limit)),
        ScriptedTool::WriteFile { file_path, content } => {
            apply_patch(patch::add_file(patch_path(file_path)?, content), request)
        }
        ScriptedTool::EditFile {
            file_path,
            old_string,
            new_string,
            replace_all,
        } => {
            let patch = edit_patch(file_path, old_string, new_string, *replace_all)?;
            apply_patch(patch, request)
        }
        ScriptedTool::ListDir { path } => command(&format!("ls -Ap {}", word(path))),
        ScriptedTool::Glob { pattern, path } => command(&format!(
            "cd {} && rg --files --glob {}",
            word(path),
            quote(pattern)
        )),
        ScriptedTool::Grep {
            pattern,
            path,
            glob,
        } => {
            let mut line = format!("rg --line-number --regexp {}", quote(pattern));
            if let Some(glob) = glob {
                line.push_str(&format!(" --glob {}", quote(glob)));
            }
            command(&format!("{line} {}", word(path)))
        }
        ScriptedTool::Bash {
            timeout: Some(_), ..
        } => return Err(ScriptedTool::unsupported_argument("timeout")),
        ScriptedTool::Bash {
            command: line,
            unsandboxed: true,
            ..
        } => ModelCall::new(
            "exec_command",
            json!({"cmd": line, SANDBOX_ARGUMENT: ESCALATED, "justification": "The script asks"}),
        ),
        ScriptedTool::Bash { command: line, .. } => command(line),
        ScriptedTool::Todo { todos } => {
            let mut plan = Vec::new();
            for todo in todos {
                plan.push(json!({"step": todo.content, "status": todo.status}));
            }
            ModelCall::new("update_plan", json!({"plan": plan}))
        }
        ScriptedTool::AskUser { question, options } => ask_user(question, options),
        ScriptedTool::Task { agent, instruction } => spawn(agent, instruction, request),
        ScriptedTool::LoadSkill {
            arguments: Some(_), ..
        } => return Err(ScriptedTool::unsupported_argument("arguments")),
        ScriptedTool::LoadSkill { skill_name, .. } => {
            let file = skill_file(&request.system(), skill_name).ok_or_else(|| {
                Error::new(format!("Codex offers its model no skill `{skill_name}`"))
                    .hint("`greenroom xray codex` shows what it loads")
            })?;
            command(&format!("cat {}", quote(&file)))
        }
        ScriptedTool::Mcp {
            server,
            tool,
            arguments,
        } => {
            let namespace = format!("mcp__{}", identifier(server));
            in_namespace(&namespace, &identifier(tool), arguments.clone())
        }
        ScriptedTool::WebFetch { .. } | ScriptedTool::WebSearch { .. } => {
            return Err(ScriptedTool::unsupported());
        }
    })
}

fn command(line: &str) -> ModelCall {
    let arguments = json!({"cmd": line, "yield_time_ms": WAIT_MILLISECONDS});
    ModelCall::new("exec_command", arguments)
}

fn read_command(file: &str, offset: Option<usize>, limit: Option<usize>) -> String {
    let first = offset.unwrap_or(1).max(1);
    match limit {
        Some(limit) => format!("sed -n {first},{}p {file}", limit.saturating_add(first - 1)),
        None if first > 1 => format!("tail -n +{first} {file}"),
        None => format!("cat {file}"),
    }
}

/// A model that has no tool for patches passes them to a command, which Codex intercepts.
fn apply_patch(patch: String, request: &ModelRequest) -> ModelCall {
    if request.tool("apply_patch").is_some() || request.tool(SCRIPT_TOOL).is_some() {
        return ModelCall::with_input("apply_patch", CallInput::Text(patch));
    }
    // No line of a patch can be the delimiter, since each starts with a mark.
    command(&format!("apply_patch <<'PATCH'\n{patch}\nPATCH"))
}

fn patch_path(path: &Path) -> Result<&str> {
    let text = path.to_str().filter(|text| !text.contains(['\n', '\r']));
    text.ok_or_else(|| Error::new("a patch for Codex cannot name this path"))
}

/// A patch works on whole lines, so it is made from the file as it is now.
fn edit_patch(path: &Path, old: &str, new: &str, replace_all: bool) -> Result<String> {
    let name = patch_path(path)?;
    let bytes = disk::read_bytes(path, limits::FILE_BYTES).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
    let old = old.replace("\r\n", "\n");
    match text.matches(&old).count() {
        // Codex then fails in its own way.
        0 => Ok(patch::update_file(name, &old, new)),
        count if count == 1 || replace_all => {
            Ok(patch::update_file(name, &text, &text.replace(&old, new)))
        }
        count => Err(Error::new(format!(
            "`old_string` occurs {count} times, so no patch for Codex stands for this edit"
        ))
        .hint("give more of the text, or set `replace_all`")),
    }
}

fn ask_user(question: &str, options: &[String]) -> ModelCall {
    let mut choices = Vec::new();
    for label in options {
        choices.push(json!({"label": label, "description": label}));
    }
    let question =
        json!({"id": "q", "header": "Question", "question": question, "options": choices});
    let arguments = json!({"questions": [question]});
    in_namespace("message_user", "request_user_input", arguments)
}

fn spawn(agent: &str, instruction: &str, request: &ModelRequest) -> ModelCall {
    let mut arguments = json!({"agent_type": agent, "message": instruction});
    let offered = request.tool("spawn_agent");
    let namespace = offered.and_then(|tool| tool.namespace.as_deref());
    if namespace == Some(NEWER_CHILD_TOOLS) {
        arguments["task_name"] = json!(identifier(&format!("task_{}", random_id())).to_lowercase());
        arguments["fork_turns"] = json!("none");
    }
    let namespace = namespace.unwrap_or(OLDER_CHILD_TOOLS);
    in_namespace(namespace, "spawn_agent", arguments)
}

/// Returns the call that waits for the child that was spawned, until it has answered.
fn wait_for_child(context: &CallContext) -> Option<ModelCall> {
    let spawned: Value = serde_json::from_str(context.results.first()?).ok()?;
    let last: Value = serde_json::from_str(context.results.last()?).ok()?;
    let mut arguments = json!({"timeout_ms": WAIT_MILLISECONDS});
    if let Some(id) = spawned["agent_id"].as_str() {
        arguments["targets"] = json!([id]);
        let is_waiting = context.results.len() == 1 || last["timed_out"] == true;
        return is_waiting.then(|| in_namespace(OLDER_CHILD_TOOLS, "wait_agent", arguments));
    }
    // The newer tools put a child's answer into the history, as a message from it.
    let name = spawned["task_name"].as_str()?;
    let history = context.request.body()["input"].as_array()?;
    let has_answered = history.iter().any(|item| item["author"] == name);
    (!has_answered).then(|| in_namespace(NEWER_CHILD_TOOLS, "wait_agent", arguments))
}

/// Returns the call that waits for a command, if its result says that it still runs.
fn wait_for_command(result: &str) -> Option<ModelCall> {
    let (header, _) = calls::split_result(result)?;
    let mut lines = header.lines();
    let session = lines.find_map(|line| line.strip_prefix("Process running with session ID "))?;
    let session: u64 = session.parse().ok()?;
    let arguments = json!({"session_id": session, "yield_time_ms": WAIT_MILLISECONDS});
    Some(ModelCall::new("write_stdin", arguments))
}

/// Finds a skill in the prompt's list, where its path may start with a short name for a folder.
fn skill_file(prompt: &str, name: &str) -> Option<String> {
    let start = format!("- {name}: ");
    let mut entries = prompt.lines().filter(|line| line.starts_with(&start));
    let (_, path) = entries.find_map(|line| line.strip_suffix(')')?.rsplit_once("(file: "))?;
    let (short_name, rest) = path.split_once('/')?;
    let definition = format!("- `{short_name}` = `");
    let mut lines = prompt.lines();
    match lines.find_map(|line| line.strip_prefix(&definition)?.strip_suffix('`')) {
        Some(folder) => Some(format!("{folder}/{rest}")),
        None => Some(path.to_owned()),
    }
}

fn in_namespace(namespace: &str, name: &str, arguments: Value) -> ModelCall {
    ModelCall {
        namespace: Some(namespace.to_owned()),
        ..ModelCall::new(name, arguments)
    }
}

/// Returns a name as Codex writes it for its model.
fn identifier(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}
