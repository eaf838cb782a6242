//! The lasting events. These types are the journal's format: a change here needs a default, or a new version.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{AssistantMessage, FileDelta, PathChange, RequestId, TokenUsage, ToolResult, ToolSpec};
use crate::definition::{Action, Builtin};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Record {
    SessionStarted(Identity),
    /// The prompt and the tools as sent. They never change within a session.
    Opened {
        system: String,
        tools: Vec<ToolSpec>,
        fingerprint: String,
    },
    TurnStarted,
    /// `text` is what the model gets. `typed` is what a person or a parent wrote; news from greenroom has none.
    User {
        text: String,
        typed: Option<String>,
    },
    Assistant(AssistantMessage),
    /// `by_hand` is a call that no model made, and that is no part of the history.
    ToolCall {
        call: String,
        tool: String,
        arguments: Value,
        by_hand: bool,
    },
    /// The call has side effects, and they begin now.
    ToolStarted {
        call: String,
    },
    ApprovalRequested(Request),
    ApprovalResolved {
        request: RequestId,
        answer: Answer,
    },
    ToolResult(Finished),
    /// A file tool is about to write.
    FileWritten(FileDelta),
    /// The turn's first command is about to run.
    SnapshotTaken,
    /// What differs from the snapshot. It is `late` if the turn was killed, and compared afterwards.
    SnapshotCompared {
        changes: Vec<PathChange>,
        late: bool,
    },
    /// Journal 1's form of `SnapshotCompared`, which is only read.
    ProjectChanged {
        files: Vec<FileDelta>,
    },
    SkillLoaded {
        name: String,
    },
    Todo {
        items: Vec<Todo>,
    },
    Usage {
        tokens: TokenUsage,
        cost: Option<f64>,
    },
    Notice {
        level: Level,
        text: String,
    },
    /// The summary replaces all of the history before it.
    Compacted {
        summary: String,
    },
    TurnEnded {
        status: Status,
        error: Option<String>,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub agent: String,
    pub path: PathBuf,
    pub is_profile: bool,
    pub chain: Vec<String>,
    pub model: Option<String>,
    pub scripted: bool,
    /// The parent's call that started it.
    pub call: Option<String>,
    /// Without `hooks-streaming-ui`: its panel starts folded.
    pub quiet: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finished {
    pub call: String,
    pub tool: String,
    pub result: ToolResult,
    /// What the rules said, if the call got as far.
    pub verdict: Option<Action>,
    /// Why it was not let through.
    pub denial: Option<String>,
    pub ran: bool,
    pub diff: Option<String>,
    /// Instruction files and hooks' context, which the model gets after the result.
    pub addition: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub id: RequestId,
    pub kind: RequestKind,
    /// The agents from the root down to the one that asks.
    pub chain: Vec<String>,
    /// What follows the chain in a sentence: "wants to edit a.rs".
    pub title: String,
    pub detail: Detail,
    pub reason: String,
    pub call: Option<String>,
    /// What a standing answer would allow.
    pub grant: Option<String>,
    pub options: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestKind {
    Call,
    /// A call that only a person can allow.
    GuardedCall,
    Question,
    Plan,
    Trust,
    /// An agent's rights were changed during the run.
    Rights,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Detail {
    Command(String),
    Diff(String),
    Text(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Allow,
    /// And so for the conversation; with `saved`, for this agent in this project.
    Grant {
        saved: bool,
    },
    Deny {
        note: Option<String>,
    },
    Text(String),
    /// By `--on-ask allow`, a scenario's answers or an earlier grant.
    Settled,
    Nobody,
    Cancelled,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Todo {
    pub content: String,
    pub status: TodoStatus,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TodoStatus {
    Pending,
    InProgress,
    Completed,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Info,
    Warning,
}

crate::definition::named! {
    /// How a run ended.
    #[non_exhaustive]
    Status {
        /// The agent gave its answer.
        Completed = "completed",
        /// The model could not be reached, or the agent could not go on.
        Failed = "failed",
        /// Its time ran out.
        Timeout = "timeout",
        /// It reached the limit on model calls.
        MaxTurns = "max_turns",
        /// It was cancelled.
        Cancelled = "cancelled",
    }
}

impl Answer {
    pub fn allows(&self) -> bool {
        matches!(self, Self::Allow | Self::Grant { .. } | Self::Settled)
    }
}

impl std::fmt::Display for Answer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Allow => f.write_str("allowed once"),
            Self::Grant { saved: false } => f.write_str("allowed for this conversation"),
            Self::Grant { saved: true } => f.write_str("allowed from now on"),
            Self::Deny { note: None } => f.write_str("denied by the user"),
            Self::Deny { note: Some(note) } => write!(f, "denied by the user: {note}"),
            Self::Text(text) => write!(f, "answered: {text}"),
            Self::Settled => f.write_str("allowed by a standing answer"),
            Self::Nobody => f.write_str("nobody was there to ask"),
            Self::Cancelled => f.write_str("cancelled"),
        }
    }
}

impl Detail {
    pub fn text(&self) -> &str {
        let (Self::Command(text) | Self::Diff(text) | Self::Text(text)) = self;
        text
    }
}

impl Request {
    /// `lead › tester wants to run a command`.
    pub fn headline(&self) -> String {
        format!("{} {}", self.chain.join(" › "), self.title)
    }
}

impl Todo {
    pub fn line(&self) -> String {
        let mark = match self.status {
            TodoStatus::Pending => ' ',
            TodoStatus::InProgress => '>',
            TodoStatus::Completed => 'x',
        };
        format!("[{mark}] {}", self.content)
    }
}

/// The argument by which a person knows a call. It is one that the tool reads, whatever else the call holds.
pub fn subject(tool: &str, arguments: &Value) -> String {
    let keys: &[&str] = match tool.parse() {
        Ok(Builtin::Bash) => &["command"],
        Ok(Builtin::ReadFile | Builtin::WriteFile | Builtin::EditFile) => &["file_path"],
        Ok(Builtin::ListDir) => &["path"],
        Ok(Builtin::Glob | Builtin::Grep) => &["pattern"],
        Ok(Builtin::WebFetch) => &["url"],
        Ok(Builtin::WebSearch) => &["query"],
        Ok(Builtin::Task) => &["agent"],
        Ok(Builtin::LoadSkill) => &["skill_name", "search", "info"],
        Ok(Builtin::AskUser) => &["question"],
        Ok(Builtin::Todo) => return String::new(),
        Ok(Builtin::Check) | Err(_) => &[],
    };
    match keys.iter().find_map(|key| arguments[key].as_str()) {
        Some(found) => found.to_owned(),
        None if arguments.as_object().is_none_or(|all| all.is_empty()) => String::new(),
        None => arguments.to_string(),
    }
}
