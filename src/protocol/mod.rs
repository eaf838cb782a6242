//! What front ends send to a run, and what they hear from it. Types only.

mod files;
mod message;
mod record;
mod tool_result;
mod user_message;

use std::time::Duration;

pub use files::*;
pub use message::{AssistantMessage, Message, TokenUsage, ToolCall, ToolSpec, WireMessage};
pub use record::*;
pub use tool_result::ToolResult;
pub use user_message::UserMessage;

/// Counted from 1 within a run.
pub type SessionId = u32;
pub type RequestId = u32;

pub const ROOT: SessionId = 1;

#[derive(Debug, Clone, PartialEq)]
pub enum Command {
    /// What a person typed: a message, `/command`, `!line` or `@agent task`.
    Send {
        session: SessionId,
        message: UserMessage,
    },
    Answer {
        request: RequestId,
        answer: Answer,
    },
    /// Ends the turn of a session and of its descendants.
    Cancel {
        session: SessionId,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Event {
    pub session: SessionId,
    pub parent: Option<SessionId>,
    pub at: jiff::Timestamp,
    pub news: News,
}

#[derive(Debug, Clone, PartialEq)]
#[expect(
    clippy::large_enum_variant,
    reason = "what is kept is records, and deltas are joined"
)]
pub enum News {
    /// It is journalled, and never dropped.
    Record(Record),
    /// These three are joined when a reader is slow.
    Text(String),
    Thinking(String),
    Output {
        call: String,
        text: String,
    },
    Activity(Activity),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Activity {
    Working,
    /// For what, and for how long if that is known.
    Waiting(String, Option<Duration>),
}

impl Event {
    pub fn record(&self) -> Option<&Record> {
        if let News::Record(record) = &self.news {
            Some(record)
        } else {
            None
        }
    }

    pub fn ends_turn(&self) -> bool {
        self.session == ROOT && matches!(self.record(), Some(Record::TurnEnded { .. }))
    }
}
