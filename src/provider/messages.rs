//! Anthropic Messages.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::retry::Fit;
use super::{
    Adapter, Item, Progress, Request, Said, Sink, Stop, Tokens, ToolCall, append, count_of, text_of,
};

const USUAL_MAX_TOKENS: u64 = 32_000;

#[derive(Default)]
pub struct Messages {
    /// By index, each with the pieces of its `input`.
    blocks: BTreeMap<u64, (Value, String)>,
    usage: serde_json::Map<String, Value>,
    stop_reason: String,
}

impl Adapter for Messages {
    fn path(&self) -> &'static str {
        "messages"
    }

    fn body(&self, request: &Request, fit: &Fit) -> Value {
        let choice = request.choice;
        let mut turns: Vec<(&str, Vec<Value>)> = Vec::new();
        for item in request.history {
            let (role, mut blocks) = match item {
                Item::User(text) => ("user", vec![json!({"type": "text", "text": text})]),
                Item::Result {
                    call,
                    text,
                    is_error,
                } => (
                    "user",
                    vec![
                        json!({"type": "tool_result", "tool_use_id": plain_id(call), "content": text, "is_error": is_error}),
                    ],
                ),
                Item::Assistant(said) => (
                    "assistant",
                    request
                        .own_blocks(said)
                        .map_or_else(|| rebuilt(said), <[Value]>::to_vec),
                ),
            };
            blocks.retain(|block| {
                block["type"] != "text" || !text_of(&block["text"]).trim().is_empty()
            });
            match turns.last_mut() {
                Some((last, known)) if *last == role => known.append(&mut blocks),
                _ if blocks.is_empty() => {}
                _ => turns.push((role, blocks)),
            }
        }
        let cached = json!({"type": "ephemeral"});
        // The end of the last request is marked too: a mark looks back only 20 blocks.
        for last in turns
            .iter_mut()
            .rev()
            .filter(|(role, _)| *role == "user")
            .take(2)
            .filter_map(|(_, blocks)| blocks.last_mut())
        {
            last["cache_control"] = cached.clone();
        }
        let max_tokens = fit
            .max_tokens(choice.parameters.max_tokens.or(Some(USUAL_MAX_TOKENS)))
            .unwrap_or(USUAL_MAX_TOKENS);
        let mut body = json!({"model": choice.id.id, "max_tokens": max_tokens, "stream": true});
        if choice.facts.adaptive && !fit.no_thinking {
            body["thinking"] = json!({"type": "adaptive", "display": "summarized"});
        } else if choice.parameters.thinking && !fit.no_thinking && max_tokens > 2048 {
            body["thinking"] =
                json!({"type": "enabled", "budget_tokens": (max_tokens / 2).min(8_000)});
        } else if let Some(temperature) = fit.temperature(choice) {
            body["temperature"] = temperature.min(1.0).into();
        }
        if let Some(effort) = fit.effort(choice).filter(|_| choice.facts.adaptive) {
            body["output_config"] = json!({"effort": effort});
        }
        if !request.system.trim().is_empty() {
            body["system"] =
                json!([{"type": "text", "text": request.system, "cache_control": cached}]);
        }
        if !request.tools.is_empty() {
            body["tools"] = request
                .tools
                .iter()
                .map(
                    |tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters}),
                )
                .collect();
        }
        body["messages"] = turns
            .into_iter()
            .map(|(role, blocks)| json!({"role": role, "content": blocks}))
            .collect();
        body
    }

    fn event(&mut self, event: &Value, sink: Sink) -> Option<Stop> {
        let (index, delta) = (count_of(&event["index"]), &event["delta"]);
        // Counts are running totals, and one that is left out or null has not changed.
        let usage = [&event["message"]["usage"], &event["usage"]]
            .into_iter()
            .filter_map(Value::as_object)
            .flatten();
        self.usage.extend(
            usage
                .filter(|(_, count)| !count.is_null())
                .map(|(key, count)| (key.clone(), count.clone())),
        );
        match text_of(&event["type"]) {
            "content_block_start" if event["content_block"].is_object() => {
                sink(Progress::Text(text_of(&event["content_block"]["text"])));
                self.blocks
                    .insert(index, (event["content_block"].clone(), String::new()));
            }
            "content_block_delta" => {
                let (block, input) = self
                    .blocks
                    .entry(index)
                    .or_insert_with(|| (json!({"type": "text"}), String::new()));
                input.push_str(text_of(&delta["partial_json"]));
                for (key, piece) in ["text", "thinking", "signature"]
                    .into_iter()
                    .filter_map(|key| Some((key, delta[key].as_str()?)))
                {
                    append(block, key, piece);
                }
                sink(Progress::Text(text_of(&delta["text"])));
                sink(Progress::Thinking(text_of(&delta["thinking"])));
            }
            "message_delta" => self.stop_reason.push_str(text_of(&delta["stop_reason"])),
            "message_stop" => {
                return Some(match self.stop_reason.as_str() {
                    "end_turn" | "tool_use" | "stop_sequence" | "pause_turn" => Stop::Done,
                    "max_tokens" => Stop::Length,
                    "refusal" => Stop::Refused,
                    "model_context_window_exceeded" => {
                        Stop::Overflow("the reply filled the model's window".to_owned())
                    }
                    other => {
                        Stop::Failed(format!("the reply ended for an unknown reason, `{other}`"))
                    }
                });
            }
            _ => {}
        }
        None
    }

    fn finish(&mut self) -> (Said, Vec<Value>, Option<Tokens>) {
        let (mut said, mut blocks) = (Said::default(), Vec::new());
        for (mut block, input) in std::mem::take(&mut self.blocks).into_values() {
            said.text.push_str(text_of(&block["text"]));
            said.thinking.push_str(text_of(&block["thinking"]));
            if block["type"] == "tool_use" {
                let id = Some(text_of(&block["id"]))
                    .filter(|id| !id.is_empty() && said.calls.iter().all(|call| call.id != *id));
                let arguments = if input.is_empty() {
                    block["input"].to_string()
                } else {
                    input
                };
                let call = ToolCall {
                    id: id.map_or_else(ToolCall::fresh_id, plain_id),
                    name: text_of(&block["name"]).to_owned(),
                    arguments,
                    stub: None,
                };
                (block["id"], block["input"]) =
                    (call.id.clone().into(), call.arguments_for_history());
                block["name"] = call.name_for_history().into();
                said.calls.push(call);
            }
            blocks.push(block);
        }
        let count = |key: &str| self.usage.get(key).map_or(0, count_of);
        let (cache_read, cache_write) = (
            count("cache_read_input_tokens"),
            count("cache_creation_input_tokens"),
        );
        let tokens = Tokens {
            input: count("input_tokens") + cache_read + cache_write,
            output: count("output_tokens"),
            cache_read,
            cache_write,
        };
        (said, blocks, (!self.usage.is_empty()).then_some(tokens))
    }
}

/// Another provider's reply as blocks.
fn rebuilt(said: &Said) -> Vec<Value> {
    let calls = said.calls.iter().map(
        |call| json!({"type": "tool_use", "id": plain_id(&call.id), "name": call.name_for_history(), "input": call.arguments_for_history()}),
    );
    std::iter::once(json!({"type": "text", "text": said.text}))
        .chain(calls)
        .collect()
}

fn plain_id(id: &str) -> String {
    let is_plain = id.len() <= 64
        && id
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'));
    if is_plain {
        id.to_owned()
    } else {
        crate::text::short_digest(id)
    }
}
