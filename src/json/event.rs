//! Events as JSON: the lines of `greenroom run --events`.

use serde::Serialize;
use serde_json::Value;

use crate::protocol::{Activity, Event, EventKind, Level, Record, RequestId, SessionId, Status};

/// An event as other programs see it.
#[derive(Serialize)]
pub struct EventJson<'a> {
    #[serde(rename = "type")]
    kind: &'static str,
    session: String,
    parent: Option<String>,
    #[serde(flatten)]
    fields: Fields<'a>,
}

/// The fields that depend on the event's type.
#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Fields<'a> {
    TextDelta {
        text: &'a str,
    },
    ThinkingDelta {
        text: &'a str,
    },
    ToolOutputDelta {
        call: String,
        text: &'a str,
    },
    SessionStarted {
        agent: &'a str,
        model: Option<&'a str>,
        scripted: bool,
    },
    Message {
        role: Role,
        text: &'a str,
    },
    ToolCall {
        call: String,
        tool: &'a str,
        arguments: &'a Value,
    },
    ApprovalRequested {
        request: RequestId,
        call: Option<String>,
        chain: &'a [String],
        title: String,
        detail: &'a str,
        reason: &'a str,
    },
    ApprovalResolved {
        request: RequestId,
        allowed: bool,
        answer: String,
    },
    ToolResult {
        call: String,
        tool: &'a str,
        output: &'a str,
        summary: &'a str,
        is_error: bool,
    },
    Usage {
        input_tokens: u64,
        output_tokens: u64,
        cost: Option<f64>,
    },
    Notice {
        level: Level,
        text: &'a str,
    },
    SessionEnded {
        status: Status,
        error: Option<&'a str>,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Role {
    User,
    Assistant,
}

impl<'a> EventJson<'a> {
    /// Returns `None` for an event that matters only to the journal or the screen.
    pub fn new(event: &'a Event) -> Option<Self> {
        let fields = match &event.kind {
            EventKind::Text(text) => Fields::TextDelta { text },
            EventKind::Thinking(text) => Fields::ThinkingDelta { text },
            EventKind::Output { call, text } => Fields::ToolOutputDelta {
                call: call.to_string(),
                text,
            },
            EventKind::Activity(Activity::Waiting(text, _)) => Fields::Notice {
                level: Level::Info,
                text,
            },
            EventKind::Activity(_) => return None,
            EventKind::Record(record) => Fields::of_record(record)?,
        };
        Some(Self {
            kind: fields.kind(),
            session: session_name(event.session),
            parent: event.parent.map(session_name),
            fields,
        })
    }
}

impl<'a> Fields<'a> {
    fn of_record(record: &'a Record) -> Option<Self> {
        Some(match record {
            Record::SessionStarted(identity) => Self::SessionStarted {
                agent: &identity.agent,
                model: identity.model.as_deref(),
                scripted: identity.scripted,
            },
            Record::User { text, .. } => Self::Message {
                role: Role::User,
                text,
            },
            Record::Assistant(message) => Self::Message {
                role: Role::Assistant,
                text: &message.text,
            },
            Record::ToolCall {
                call,
                tool,
                arguments,
                ..
            } => Self::ToolCall {
                call: call.to_string(),
                tool,
                arguments,
            },
            Record::ApprovalRequested(request) => Self::ApprovalRequested {
                request: request.id,
                call: request.call.as_ref().map(ToString::to_string),
                chain: &request.chain,
                title: request.headline(),
                detail: request.detail.text(),
                reason: &request.reason,
            },
            Record::ApprovalResolved { request, answer } => Self::ApprovalResolved {
                request: *request,
                allowed: answer.allows(),
                answer: answer.to_string(),
            },
            Record::ToolResult(outcome) => Self::ToolResult {
                call: outcome.call.to_string(),
                tool: &outcome.tool,
                output: &outcome.result.output,
                summary: &outcome.result.summary,
                is_error: outcome.result.is_error,
            },
            Record::Usage { tokens, cost } => Self::Usage {
                input_tokens: tokens.input,
                output_tokens: tokens.output,
                cost: *cost,
            },
            Record::Notice { level, text } => Self::Notice {
                level: *level,
                text,
            },
            Record::TurnEnded { status, error } => Self::SessionEnded {
                status: *status,
                error: error.as_deref(),
            },
            _ => return None,
        })
    }

    /// Returns the event's `type`. It is not a serde tag, because `session` and `parent` are
    /// printed between it and these fields.
    fn kind(&self) -> &'static str {
        match self {
            Self::TextDelta { .. } => "text_delta",
            Self::ThinkingDelta { .. } => "thinking_delta",
            Self::ToolOutputDelta { .. } => "tool_output_delta",
            Self::SessionStarted { .. } => "session_started",
            Self::Message { .. } => "message",
            Self::ToolCall { .. } => "tool_call",
            Self::ApprovalRequested { .. } => "approval_requested",
            Self::ApprovalResolved { .. } => "approval_resolved",
            Self::ToolResult { .. } => "tool_result",
            Self::Usage { .. } => "usage",
            Self::Notice { .. } => "notice",
            Self::SessionEnded { .. } => "session_ended",
        }
    }
}

fn session_name(id: SessionId) -> String {
    format!("s{id}")
}
