//! Assembles tool calls from the deltas of a Chat Completions stream.
//!
//! OpenAI gives each call an `index`, sends its id and name once, and then streams its arguments.
//! Other servers omit the index or the id, use one index or id for every call, or repeat the name.
//! So a delta is matched to its call by whichever of these it has.

use serde_json::Value;

use super::json::string;
use crate::protocol::ToolCall;

/// The calls of one reply, in the order in which they started.
#[derive(Default)]
pub struct CallAssembler {
    calls: Vec<AssembledCall>,
}

#[derive(Default)]
pub struct AssembledCall {
    /// The call as the server sent it. Its id may be empty, or the same as another call's.
    pub call: ToolCall,
    /// The field in which Gemini sends a signature that it requires back.
    pub extra_content: Option<Value>,
    index: Option<u64>,
}

/// One item of a delta's `tool_calls`. Fields that the server omitted are empty.
struct CallDelta<'a> {
    index: Option<u64>,
    id: &'a str,
    name: &'a str,
    arguments: String,
    extra_content: &'a Value,
}

impl CallAssembler {
    /// Adds one item of a delta's `tool_calls` to the call that it continues, or starts a call.
    pub fn push(&mut self, item: &Value) {
        let delta = CallDelta::parse(item);
        match self.position_for(&delta) {
            Some(position) if !delta.starts_call_after(&self.calls[position].call) => {
                self.calls[position].apply(&delta);
            }
            _ => {
                let mut call = AssembledCall {
                    index: delta.index,
                    ..AssembledCall::default()
                };
                call.apply(&delta);
                self.calls.push(call);
            }
        }
    }

    pub fn into_calls(self) -> Vec<AssembledCall> {
        self.calls
    }

    /// Finds the latest call whose index and id do not contradict `delta`. Failing that, a delta
    /// without a name belongs to the latest call with its id, whatever the index.
    fn position_for(&self, delta: &CallDelta) -> Option<usize> {
        let position = self.calls.iter().rposition(|assembled| {
            let id = &assembled.call.id;
            let index_fits = delta.index.is_none() || delta.index == assembled.index;
            let id_fits = delta.id.is_empty() || id.is_empty() || delta.id == id;
            index_fits && id_fits
        });
        if position.is_some() || !delta.name.is_empty() || delta.id.is_empty() {
            return position;
        }
        let has_same_id = |assembled: &AssembledCall| assembled.call.id == delta.id;
        self.calls.iter().rposition(has_same_id)
    }
}

impl AssembledCall {
    fn apply(&mut self, delta: &CallDelta) {
        if self.call.id.is_empty() {
            self.call.id = delta.id.to_owned();
        }
        // A name may come in pieces, or be repeated whole in every delta.
        if self.call.name != delta.name {
            self.call.name.push_str(delta.name);
        }
        self.call.arguments.push_str(&delta.arguments);
        if !delta.extra_content.is_null() {
            self.extra_content = Some(delta.extra_content.clone());
        }
    }
}

impl<'a> CallDelta<'a> {
    fn parse(item: &'a Value) -> Self {
        let arguments = match &item["function"]["arguments"] {
            object @ Value::Object(_) => object.to_string(),
            text => string(text).to_owned(),
        };
        Self {
            index: item["index"].as_u64(),
            id: string(&item["id"]),
            name: string(&item["function"]["name"]),
            arguments,
            extra_content: &item["extra_content"],
        }
    }

    /// Returns whether this delta is a new call, although its index and id fit `previous`.
    ///
    /// Some servers send whole calls that differ in nothing but their position in the stream.
    fn starts_call_after(&self, previous: &ToolCall) -> bool {
        let looks_like_start =
            !self.name.is_empty() && (self.id.is_empty() || !self.arguments.is_empty());
        looks_like_start
            && !previous.name.is_empty()
            && !previous.arguments.is_empty()
            && previous.parse_arguments().is_ok()
    }
}
