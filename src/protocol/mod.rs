//! The types in which a run, its models, its tools and its front ends talk to each other.
//!
//! A front end sends a run [`Command`]s and reads its [`Event`]s. The events that last are
//! [`Record`]s, which are also the lines of the journal. A model is sent [`Message`]s, and each
//! [`ToolCall`] that it makes ends in a [`ToolResult`].

mod call;
mod event;
mod files;
mod message;
mod record;
mod request;
mod tool_result;
mod user_message;

pub use call::{CallId, CallOrigin, ToolCallOutcome, subject};
pub use event::{Activity, Command, Event, EventKind, ROOT, SessionId};
pub use files::{FileDelta, FileState, FileVersion, Inode, PathChange, exact_path};
pub use message::{AssistantMessage, Message, TokenUsage, ToolCall, ToolSpec, WireMessage};
pub use record::{Level, Record, SessionInfo, Status, Todo, TodoStatus};
pub use request::{Answer, ApprovalRequest, Detail, RequestId, RequestKind};
pub use tool_result::ToolResult;
pub use user_message::UserMessage;
