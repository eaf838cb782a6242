//! Follows one of Codex's threads, the root's or a child's, and turns its messages into events.
//!
//! Codex reports a call as an item once it runs or asks. It makes none for a call that it refuses,
//! nor for a command that its sandbox stops. Those are reported from the model's history instead,
//! when their result arrives.

use std::collections::HashMap;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;

use super::calls::{self, ESCALATED, SANDBOX_ARGUMENT, SCRIPT_TOOL};
use super::message::{
    ChildActivity, ChildTool, Command, CommandAction, Item, ItemKind, Notification, RawCall,
    RawItem, ThreadUsage, Tokens, Turn, TurnError, TurnStatus,
};
use super::patch::{self, Edit};
use crate::definition::{Builtin, ToolKind};
use crate::disk;
use crate::host::driver::LoadedDefinition;
use crate::host::event::{CallOutcome, CallResult, HostCall, HostEventKind};
use crate::protocol::{Level, Status, TokenUsage, ToolResult};

/// What all threads of a run have in common.
pub struct Workspace {
    pub folder: PathBuf,
    pub skills: Vec<LoadedDefinition>,
    pub is_confined: bool,
}

pub struct Thread {
    workspace: Arc<Workspace>,
    /// The id of the turn that is under way.
    turn: Option<String>,
    total_tokens: Tokens,
    last_message: String,
    /// The model's calls that have no result yet, by their ids.
    model_calls: HashMap<String, ModelCall>,
    /// The calls that were reported and have no result yet, with the id of each one's item.
    open_calls: Vec<(String, Edit)>,
    events: Vec<HostEventKind>,
}

/// A call by which a thread started a child, or wrote to one.
pub struct Delegation {
    pub call: String,
    pub child: String,
    pub instruction: String,
    pub is_spawn: bool,
}

struct ModelCall {
    raw: RawCall,
    /// How many items it led to. A script can have many.
    items: usize,
}

impl Thread {
    pub fn new(workspace: Arc<Workspace>) -> Self {
        Self {
            workspace,
            turn: None,
            total_tokens: Tokens::default(),
            last_message: String::new(),
            model_calls: HashMap::new(),
            open_calls: Vec::new(),
            events: Vec::new(),
        }
    }

    pub fn turn(&self) -> Option<&str> {
        self.turn.as_deref()
    }

    pub fn last_message(&self) -> &str {
        &self.last_message
    }

    pub fn take_events(&mut self) -> Vec<HostEventKind> {
        mem::take(&mut self.events)
    }

    /// Returns the calls that an item stands for, until it is completed.
    pub fn calls_of(&self, item: &str) -> Vec<Edit> {
        let of_item = self.open_calls.iter().filter(|(id, _)| id == item);
        of_item.map(|(_, edit)| edit.clone()).collect()
    }

    pub fn open_calls(&self) -> impl Iterator<Item = &HostCall> {
        self.open_calls.iter().map(|(_, edit)| &edit.call)
    }

    /// Returns whether a command wants to leave the sandbox, if the model's call shows that.
    pub fn is_escalated(&self, item: &str) -> Option<bool> {
        let call = self.model_calls.get(item)?;
        Some(call.raw.arguments()[SANDBOX_ARGUMENT] == ESCALATED)
    }

    /// Returns whether a script that is running has a command that wants to leave the sandbox.
    pub fn has_escalating_script(&self) -> bool {
        let mut calls = self.model_calls.values();
        calls.any(|call| call.raw.name == SCRIPT_TOOL && call.raw.input.contains(ESCALATED))
    }

    /// Reports a call, which stays open until [`Self::finish`] or the end of the turn.
    pub fn open(&mut self, item: &str, call: HostCall) {
        self.open_edit(item, Edit { call, diff: None });
    }

    /// Gives a result to each open call of an item.
    pub fn finish(&mut self, item: &str, (result, outcome): (ToolResult, CallOutcome)) {
        for (_, edit) in self.open_calls.extract_if(.., |(id, _)| id == item) {
            self.events.push(HostEventKind::Result(CallResult {
                call: edit.call.id,
                result: result.clone(),
                outcome,
                diff: if result.is_error { None } else { edit.diff },
            }));
        }
    }

    /// Takes in a notification. What it says of a child is returned, for the channel to follow up.
    pub fn apply(&mut self, notification: Notification) -> Option<Delegation> {
        match notification {
            Notification::TurnStarted { turn } => {
                self.turn = Some(turn.id);
                self.last_message.clear();
            }
            Notification::TurnCompleted { turn } => self.end_turn(turn),
            Notification::ItemStarted { item } => self.start_item(item),
            Notification::ItemCompleted { item } => return self.complete_item(item),
            Notification::RawItem { item } => self.add_raw_item(item),
            Notification::TextDelta { delta } => self.events.push(HostEventKind::Text(delta)),
            Notification::ReasoningDelta { delta } => {
                self.events.push(HostEventKind::Thinking(delta));
            }
            Notification::ReasoningPartAdded { summary_index: 1.. } => {
                self.events.push(HostEventKind::Thinking("\n\n".to_owned()));
            }
            Notification::OutputDelta { item_id, delta } if self.is_open(&item_id) => {
                self.events.push(HostEventKind::Output {
                    call: item_id,
                    text: delta,
                });
            }
            Notification::PlanUpdated { plan } => {
                self.events.push(HostEventKind::Todo(calls::todos(plan)));
            }
            Notification::TokenUsage { token_usage } => self.add_usage(&token_usage),
            Notification::HookCompleted { run } if run.status != "completed" => {
                let mut text = format!("Codex's {} hook {}", run.event_name, run.status);
                for entry in run.entries {
                    text.push_str(&format!(": {}", entry.text));
                }
                self.warn(text);
            }
            Notification::Error {
                error,
                will_retry: true,
            } => {
                let cause = error.describe();
                self.events.push(HostEventKind::Waiting(cause, None));
            }
            _ => {}
        }
        None
    }

    pub fn warn(&mut self, text: String) {
        self.events
            .push(HostEventKind::Notice(Level::Warning, text));
    }

    /// Ends the turn as failed.
    pub fn fail(&mut self, cause: String) {
        self.events
            .push(HostEventKind::ProviderFailed(cause.clone()));
        self.become_idle(Status::Failed, Some(cause));
    }

    fn end_turn(&mut self, turn: Turn) {
        match turn.status {
            TurnStatus::Interrupted => self.become_idle(Status::Cancelled, None),
            TurnStatus::Failed => self.fail(describe_failure(turn.error)),
            TurnStatus::Completed | TurnStatus::InProgress => {
                while let Some((item, _)) = self.open_calls.first() {
                    let result = ToolResult::new("It goes on in the background.");
                    self.finish(&item.clone(), (result, CallOutcome::Ran));
                }
                self.become_idle(Status::Completed, None);
            }
        }
    }

    fn become_idle(&mut self, status: Status, error: Option<String>) {
        self.turn = None;
        self.model_calls.clear();
        self.open_calls.clear();
        self.events.push(HostEventKind::Idle { status, error });
    }

    fn start_item(&mut self, Item { id, kind }: Item) {
        match kind {
            ItemKind::CommandExecution(command) => {
                let cwd = command.cwd.as_deref();
                let mut call = calls::command(&id, &command.command, cwd, &self.workspace.folder);
                if self.is_escalated(&id) == Some(true) {
                    calls::mark_unsandboxed(&mut call);
                }
                self.open(&id, call);
            }
            ItemKind::FileChange { changes, .. } => {
                for edit in patch::edits(&id, &changes) {
                    self.open_edit(&id, edit);
                }
            }
            ItemKind::McpToolCall(call) => {
                let call = calls::mcp(&id, &call.server, &call.tool, &call.arguments);
                self.open(&id, call);
            }
            _ => return,
        }
        self.count_item(&id);
    }

    fn complete_item(&mut self, Item { id, kind }: Item) -> Option<Delegation> {
        match kind {
            ItemKind::AgentMessage { text } => {
                // The model's tools for writing to the user give such an item too.
                if self.model_calls.contains_key(&id) {
                    self.count_item(&id);
                }
                self.last_message.clone_from(&text);
                self.events.push(HostEventKind::Message(text));
            }
            ItemKind::CommandExecution(command) => {
                let skills = self.skills_read_by(&command);
                self.finish(&id, calls::command_result(command));
                self.events.extend(skills);
            }
            ItemKind::FileChange { status, .. } => self.finish(&id, calls::patch_result(status)),
            ItemKind::McpToolCall(call) => self.finish(&id, calls::mcp_result(call)),
            ItemKind::WebSearch { query } => {
                self.report_done(HostCall::builtin(
                    &id,
                    Builtin::WebSearch,
                    json!({"query": query}),
                ));
            }
            ItemKind::ImageView { path } => {
                let arguments = json!({"file_path": path});
                self.report_done(HostCall::new(&id, "view_image", ToolKind::Read, arguments));
            }
            ItemKind::ContextCompaction => {
                self.events.push(HostEventKind::Compacted(String::new()));
            }
            ItemKind::CollabAgentToolCall {
                tool: tool @ (ChildTool::SpawnAgent | ChildTool::SendInput),
                receiver_thread_ids,
                prompt,
            } => {
                let child = receiver_thread_ids.into_iter().next()?;
                return Some(self.delegation(id, child, prompt, tool == ChildTool::SpawnAgent));
            }
            ItemKind::SubAgentActivity {
                kind: kind @ (ChildActivity::Started | ChildActivity::Interacted),
                agent_thread_id: child,
            } => return Some(self.delegation(id, child, None, kind == ChildActivity::Started)),
            _ => {}
        }
        None
    }

    fn delegation(
        &mut self,
        call: String,
        child: String,
        prompt: Option<String>,
        is_spawn: bool,
    ) -> Delegation {
        self.count_item(&call);
        let raw = self.model_calls.get(&call).map(|call| &call.raw);
        let instruction = prompt.or_else(|| raw.map(calls::instruction));
        Delegation {
            call,
            child,
            instruction: instruction.unwrap_or_default(),
            is_spawn,
        }
    }

    fn add_raw_item(&mut self, item: RawItem) {
        match item {
            RawItem::FunctionCall(raw) => {
                let id = raw.call_id.clone();
                self.model_calls.insert(id, ModelCall { raw, items: 0 });
            }
            RawItem::FunctionCallOutput { call_id, output } => {
                if let Some(made) = self.model_calls.remove(&call_id)
                    && !made.is_reported()
                    && let Some(call) = calls::from_raw(&made.raw, &self.workspace.folder)
                {
                    let result = calls::raw_result(&call, &output.into_text());
                    self.open(&call_id, call);
                    self.finish(&call_id, result);
                }
            }
            // Codex itself adds a skill that the user mentions as `$name`.
            RawItem::Message { role, content } if role == "user" => {
                if let Some(rest) = content.into_text().strip_prefix("<skill>\n<name>")
                    && let Some((name, _)) = rest.split_once("</name>")
                {
                    self.events
                        .push(HostEventKind::SkillLoaded(name.to_owned()));
                }
            }
            RawItem::Message { .. } | RawItem::Other => {}
        }
    }

    fn add_usage(&mut self, usage: &ThreadUsage) {
        let has_grown = mem::replace(&mut self.total_tokens, usage.total) != usage.total;
        // A resumed thread first repeats what it had used.
        if has_grown && self.turn.is_some() {
            let tokens = TokenUsage {
                input: usage.last.input_tokens,
                output: usage.last.output_tokens,
                cache_read: usage.last.cached_input_tokens,
                cache_write: usage.last.cache_write_input_tokens,
            };
            self.events
                .push(HostEventKind::Usage { tokens, cost: None });
        }
    }

    /// Codex loads a skill by a command that reads its file.
    fn skills_read_by(&self, command: &Command) -> Vec<HostEventKind> {
        let mut files = Vec::new();
        let cwd = command.cwd.as_deref().unwrap_or(&self.workspace.folder);
        for action in &command.command_actions {
            if let CommandAction::Read { path } = action {
                files.push(disk::resolve(&cwd.join(path)));
            }
        }
        // Codex makes out a read only in a simple command.
        let is_named = |file: &Path| {
            let relative = file.strip_prefix(cwd).unwrap_or(file);
            command.command.contains(&*relative.to_string_lossy())
        };
        let output = command.aggregated_output.as_deref().unwrap_or_default();
        let mut events = Vec::new();
        for skill in &self.workspace.skills {
            let Some(file) = &skill.path else {
                continue;
            };
            let is_read = command.exit_code == Some(0) && files.contains(file);
            if is_read || (is_named(file) && output.contains("description:")) {
                events.push(HostEventKind::SkillLoaded(skill.name.clone()));
            }
        }
        events
    }

    /// Notes that the model's call with this id has an item, or else the script that is running.
    fn count_item(&mut self, id: &str) {
        let is_direct = self.model_calls.contains_key(id);
        for (call_id, call) in &mut self.model_calls {
            if call_id == id || (!is_direct && call.raw.name == SCRIPT_TOOL) {
                call.items += 1;
            }
        }
    }

    fn is_open(&self, item: &str) -> bool {
        self.open_calls.iter().any(|(id, _)| id == item)
    }

    fn open_edit(&mut self, item: &str, edit: Edit) {
        self.events.push(HostEventKind::Call(edit.call.clone()));
        self.open_calls.push((item.to_owned(), edit));
    }

    /// Reports a call of which Codex gives no result.
    fn report_done(&mut self, call: HostCall) {
        let id = call.id.clone();
        self.count_item(&id);
        self.open(&id, call);
        self.finish(&id, (ToolResult::default(), CallOutcome::Ran));
    }
}

impl ModelCall {
    /// Returns whether its items show all that it did. A script that names more tools than it had
    /// items is shown too, so that none of its calls is hidden.
    fn is_reported(&self) -> bool {
        let mut expected = 1;
        if self.raw.name == SCRIPT_TOOL {
            expected = self.raw.input.matches("tools.").count().max(1);
        }
        self.items >= expected
    }
}

fn describe_failure(error: Option<TurnError>) -> String {
    match error {
        Some(error) if error.is_unauthorized() => {
            format!("{}; log in with `codex login`", error.describe())
        }
        Some(error) => error.describe(),
        None => "Codex ended the turn and gave no reason".to_owned(),
    }
}
