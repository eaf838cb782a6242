//! The JSON object on a hook's stdin, in the protocol of the hook's tool.

use std::path::Path;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::input::HookInput;
use crate::catalog::Catalog;
use crate::definition::{Agent, Hook, PermissionMode, Trigger};
use crate::dialect::{Fields, HookProtocol};
use crate::policy::Call;
use crate::protocol::{ROOT, SessionId, ToolResult};

/// The session in which a hook runs.
pub struct HookSession<'a> {
    pub id: &'a str,
    pub number: SessionId,
    pub agent: &'a Agent,
    pub journal: &'a Path,
    pub catalog: &'a Catalog,
}

/// The fields that every protocol has, by Claude Code's names. Those without a value are left out.
#[derive(Serialize)]
pub struct Payload<'a> {
    pub hook_event_name: &'a str,
    session_id: &'a str,
    transcript_path: String,
    pub cwd: String,
    permission_mode: &'a str,
    agent_type: &'a str,
    agent_id: Option<String>,
    pub tool_name: Option<String>,
    pub tool_input: Option<Value>,
    tool_use_id: Option<&'a str>,
    pub tool_response: Option<&'a ToolResult>,
    pub prompt: Option<&'a str>,
    pub last_assistant_message: Option<&'a str>,
    pub error: Option<&'a str>,
    stop_hook_active: Option<bool>,
    source: Option<&'a str>,
    /// What started a compaction.
    trigger: Option<&'a str>,
    compact_summary: Option<&'a str>,
    command_name: Option<&'a str>,
    command_args: Option<&'a str>,
    /// Why the session ends.
    reason: Option<&'a str>,
}

impl<'a> Payload<'a> {
    pub fn new(
        hook: &Hook,
        input: &'a HookInput,
        session: &HookSession<'a>,
        project: &Path,
    ) -> Self {
        let protocol = HookProtocol::of(hook.form);
        let event = protocol.and_then(|protocol| protocol.event(hook.trigger));
        let mode = session.agent.permission_mode.as_ref();
        let subagent = input.subagent_session.unwrap_or(session.number);
        let mut payload = Self {
            hook_event_name: event.unwrap_or(hook.trigger.name()),
            session_id: session.id,
            transcript_path: session.journal.display().to_string(),
            cwd: project.display().to_string(),
            permission_mode: mode
                .map_or(PermissionMode::Default, |mode| mode.value)
                .name(),
            agent_type: input.subagent.as_deref().unwrap_or(&session.agent.name),
            agent_id: (subagent != ROOT).then(|| format!("s{subagent}")),
            tool_name: None,
            tool_input: None,
            tool_use_id: input.call_id.as_ref().map(|id| id.as_str()),
            tool_response: input.result.as_ref(),
            prompt: input.prompt.as_deref(),
            last_assistant_message: input.response.as_deref(),
            error: input.error.as_deref(),
            stop_hook_active: hook.trigger.is_stop().then_some(input.was_kept_going),
            source: None,
            trigger: None,
            compact_summary: input.summary.as_deref(),
            command_name: input.command.as_ref().map(|(name, _)| &name[..]),
            command_args: input.command.as_ref().map(|(_, arguments)| &arguments[..]),
            reason: None,
        };
        match hook.trigger {
            Trigger::SessionStart => payload.source = Some(input.source.name()),
            Trigger::BeforeCompact | Trigger::AfterCompact => payload.trigger = Some("auto"),
            Trigger::ToolFailed => {
                payload.error = input.result.as_ref().map(|result| &result.output[..])
            }
            Trigger::SessionEnd => payload.reason = Some("other"),
            _ => {}
        }
        if let Some(call) = &input.call {
            payload.tool_name = Some(match protocol {
                Some(protocol) => protocol.tool_name(&call.tool),
                None => call.tool.clone(),
            });
            payload.tool_input = Some(arguments_for(hook, call, session.catalog));
        }
        payload
    }

    /// Returns the object for `hook`, with what its tool adds and renames.
    pub fn to_json(&self, hook: &Hook) -> Value {
        let mut object = json!(self);
        let fields = HookProtocol::of(hook.form).map(|protocol| protocol.fields);
        match fields {
            None => {}
            Some(Fields::Claude) => self.add_claude_fields(&mut object),
            Some(Fields::Gemini) => self.add_gemini_fields(&mut object),
            Some(Fields::Copilot | Fields::CopilotCamelCase) => {
                self.add_copilot_fields(hook.trigger, &mut object)
            }
        }
        if let Value::Object(map) = &mut object {
            map.retain(|_, value| !value.is_null());
        }
        if fields != Some(Fields::CopilotCamelCase) {
            return object;
        }
        let mut object = camel_case_keys(object);
        if let Some(result) = object.get_mut("toolResult") {
            *result = camel_case_keys(result.take());
        }
        if let Some(arguments) = &self.tool_input {
            object["toolArgs"] = arguments.to_string().into();
        }
        if let Some(is_active) = self.stop_hook_active {
            object["stop_hook_active"] = is_active.into();
        }
        object["timestamp"] = jiff::Timestamp::now().as_millisecond().into();
        object
    }

    fn add_claude_fields(&self, object: &mut Value) {
        let (Some(result), Some(arguments)) = (self.tool_response, &self.tool_input) else {
            return;
        };
        let response = &mut object["tool_response"];
        if self.tool_name.as_deref() == Some("Bash") {
            response["stdout"] = json!(result.output);
            response["stderr"] = json!("");
        } else if let Some(path) = arguments.get("file_path") {
            response["filePath"] = path.clone();
            response["success"] = json!(!result.is_error);
        }
    }

    fn add_gemini_fields(&self, object: &mut Value) {
        object["timestamp"] = json!(jiff::Timestamp::now());
        object["prompt_response"] = json!(self.last_assistant_message);
        if let Some(result) = self.tool_response {
            object["tool_response"]["llmContent"] = json!(result.output);
        }
    }

    fn add_copilot_fields(&self, trigger: Trigger, object: &mut Value) {
        object["timestamp"] = json!(jiff::Timestamp::now());
        object["agent_name"] = json!(self.agent_type);
        object["response"] = json!(self.last_assistant_message);
        match (trigger, self.tool_response) {
            (Trigger::AfterTool, Some(result)) => {
                object["tool_result"] =
                    json!({"result_type": "success", "text_result_for_llm": result.output});
            }
            (Trigger::AfterAgent | Trigger::SubagentStop, _) => {
                object["stop_reason"] = json!("end_turn")
            }
            (Trigger::OnError, _) => {
                object["error"] = json!({"message": self.error, "name": "Error"})
            }
            (Trigger::SessionEnd, _) => object["reason"] = json!("complete"),
            _ => {}
        }
    }
}

/// Returns a call's arguments as `hook` is told them.
pub fn arguments_for(hook: &Hook, call: &Call, catalog: &Catalog) -> Value {
    let protocol = HookProtocol::of(hook.form);
    let mut arguments = call.arguments.clone();
    // Other tools' hooks count on absolute paths, and so must one that runs in another folder.
    if (protocol.is_some() || hook.project.is_some())
        && let Some(Value::String(path)) = arguments.get_mut("file_path")
    {
        let env = catalog.env();
        *path = env.absolute_path(path, &env.cwd).display().to_string();
    }
    if let (Some(protocol), Ok(builtin)) = (protocol, call.tool.parse()) {
        protocol.export_arguments(builtin, &mut arguments);
    }
    arguments
}

fn camel_case_keys(object: Value) -> Value {
    let Value::Object(map) = object else {
        return object;
    };
    let mut renamed = Map::new();
    for (key, value) in map {
        let mut words = key.split('_');
        let mut name = words.next().unwrap_or_default().to_owned();
        for word in words {
            let mut letters = word.chars();
            name.extend(letters.next().map(|first| first.to_ascii_uppercase()));
            name.extend(letters);
        }
        renamed.insert(name, value);
    }
    renamed.into()
}
