//! The events that a caller can follow while an agent runs.

use serde_json::{Value, json};

use crate::json::EventJson;
use crate::protocol;

/// Something that happened in a run: one line of `greenroom run --events`.
#[derive(Debug, Clone, PartialEq)]
pub struct Event(Value);

impl Event {
    /// Returns the event's `type`, such as `text_delta` or `tool_call`. More types may be added.
    pub fn kind(&self) -> &str {
        self.0["type"].as_str().unwrap_or_default()
    }

    /// Returns the id of the session in which the event happened.
    pub fn session(&self) -> &str {
        self.0["session"].as_str().unwrap_or_default()
    }

    /// Returns the id of that session's parent, or `None` for the root session.
    pub fn parent(&self) -> Option<&str> {
        self.0["parent"].as_str()
    }

    /// Returns the text of a delta, a message or a notice.
    pub fn text(&self) -> Option<&str> {
        self.0["text"].as_str()
    }

    /// Returns all of the event's fields.
    pub fn json(&self) -> &Value {
        &self.0
    }

    /// Converts an internal event, or returns `None` if callers do not see events of its type.
    pub(super) fn from_internal(event: &protocol::Event) -> Option<Self> {
        EventJson::new(event).map(|event| Self(json!(event)))
    }
}
