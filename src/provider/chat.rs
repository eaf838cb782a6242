//! OpenAI Chat Completions, and the many servers that speak it nearly.

use serde_json::{Value, json};

use super::retry::Fit;
use super::{
    Adapter, Item, Progress, Request, Said, Sink, Stop, Tokens, ToolCall, append, count_of, text_of,
};

#[derive(Default)]
pub struct Chat {
    said: Said,
    calls: Vec<Pending>,
    /// The fields that some servers demand back: `reasoning_content` and `reasoning_details`.
    echo: serde_json::Map<String, Value>,
    stop: Option<Stop>,
    tokens: Option<Tokens>,
}

#[derive(Default)]
struct Pending {
    index: Option<u64>,
    call: ToolCall,
    /// Gemini's signature.
    extra: Value,
}

impl Adapter for Chat {
    fn path(&self) -> &'static str {
        "chat/completions"
    }

    fn body(&self, request: &Request, fit: &Fit) -> Value {
        let choice = request.choice;
        let mut messages = vec![json!({"role": "system", "content": request.system})];
        for item in request.history {
            match (item, messages.last_mut()) {
                // Many chat templates refuse two turns of one role in a row.
                (Item::User(text), Some(last)) if last["role"] == "user" => {
                    append(last, "content", &format!("\n\n{text}"))
                }
                (Item::User(text), _) => messages.push(json!({"role": "user", "content": text})),
                (Item::Result { call, text, .. }, _) => {
                    messages.push(json!({"role": "tool", "tool_call_id": call, "content": text}))
                }
                (Item::Assistant(said), _) => messages.push(
                    request
                        .own_blocks(said)
                        .and_then(<[Value]>::first)
                        .cloned()
                        .unwrap_or_else(|| message(said)),
                ),
            }
        }
        let mut body = json!({"model": choice.id.id, "stream": true});
        let optional = [
            (
                "stream_options",
                (!fit.no_stream_options).then(|| json!({"include_usage": true})),
            ),
            (
                if fit.old_max_tokens {
                    "max_tokens"
                } else {
                    "max_completion_tokens"
                },
                fit.max_tokens(choice.parameters.max_tokens)
                    .map(Value::from),
            ),
            ("temperature", fit.temperature(choice).map(Value::from)),
            ("reasoning_effort", fit.effort(choice).map(Value::from)),
            (
                "tools",
                (!request.tools.is_empty()).then(|| {
                    request
                        .tools
                        .iter()
                        .map(|tool| json!({"type": "function", "function": tool}))
                        .collect()
                }),
            ),
            ("messages", Some(messages.into())),
        ];
        optional
            .into_iter()
            .filter_map(|(key, value)| Some((key, value?)))
            .for_each(|(key, value)| body[key] = value);
        body
    }

    fn event(&mut self, event: &Value, sink: Sink) -> Option<Stop> {
        let choice = &event["choices"][0];
        let delta = &choice["delta"];
        if let Some(usage) = [&event["usage"], &choice["usage"]]
            .into_iter()
            .find(|usage| usage.is_object())
        {
            let cache_read = count_of(&usage["prompt_tokens_details"]["cached_tokens"]);
            self.tokens = Some(Tokens {
                input: count_of(&usage["prompt_tokens"]),
                output: count_of(&usage["completion_tokens"]),
                cache_read,
                cache_write: 0,
            });
        }
        let thinking = ["reasoning_content", "reasoning"]
            .into_iter()
            .map(|key| text_of(&delta[key]))
            .find(|text| !text.is_empty())
            .unwrap_or_default();
        // Mistral sends lists of parts where others send a string.
        let thoughts = list_of(&delta["content"])
            .iter()
            .flat_map(|part| texts_of(&part["thinking"]));
        for thinking in std::iter::once(thinking).chain(thoughts) {
            self.said.thinking.push_str(thinking);
            sink(Progress::Thinking(thinking));
        }
        for text in texts_of(&delta["content"]).chain([text_of(&delta["refusal"])]) {
            self.said.text.push_str(text);
            sink(Progress::Text(text));
        }
        if delta["reasoning_content"].is_string() {
            self.echo
                .insert("reasoning_content".to_owned(), Value::Null);
        }
        if let Some((Value::Array(known), details)) =
            delta["reasoning_details"].as_array().map(|details| {
                (
                    self.echo.entry("reasoning_details").or_insert(json!([])),
                    details,
                )
            })
        {
            details.iter().for_each(|piece| join_detail(known, piece));
        }
        list_of(&delta["tool_calls"])
            .iter()
            .for_each(|piece| self.take(piece));
        let stop = match text_of(&choice["finish_reason"]) {
            _ if !text_of(&delta["refusal"]).is_empty() => Some(Stop::Refused),
            "" => None,
            "stop" | "tool_calls" | "function_call" | "eos" | "end_turn" => Some(Stop::Done),
            "length" | "max_tokens" => Some(Stop::Length),
            "content_filter" => Some(Stop::Refused),
            other => Some(Stop::Failed(format!("the reply ended with `{other}`"))),
        };
        if stop.is_some() && matches!(self.stop, None | Some(Stop::Done)) {
            self.stop = stop;
        }
        // The count of tokens is still to come.
        None
    }

    fn closed(&self, done: bool) -> Option<Stop> {
        self.stop.clone().or(done.then_some(Stop::Done))
    }

    fn finish(&mut self) -> (Said, Vec<Value>, Option<Tokens>) {
        let mut said = std::mem::take(&mut self.said);
        for pending in &self.calls {
            let is_usable = !pending.call.id.is_empty()
                && said.calls.iter().all(|call| call.id != pending.call.id);
            said.calls.push(ToolCall {
                id: if is_usable {
                    pending.call.id.clone()
                } else {
                    ToolCall::fresh_id()
                },
                ..pending.call.clone()
            });
        }
        let mut whole = message(&said);
        for (at, pending) in self
            .calls
            .iter()
            .enumerate()
            .filter(|(_, pending)| !pending.extra.is_null())
        {
            whole["tool_calls"][at]["extra_content"] = pending.extra.clone();
        }
        for (key, value) in std::mem::take(&mut self.echo) {
            whole[key] = if value.is_null() {
                said.thinking.clone().into()
            } else {
                value
            };
        }
        let blocks = if whole == message(&said) {
            Vec::new()
        } else {
            vec![whole]
        };
        (said, blocks, self.tokens)
    }
}

impl Chat {
    /// A new id starts a new call. Without an id the index tells, and without that the piece is the last call's.
    fn take(&mut self, piece: &Value) {
        let (id, index, name) = (
            text_of(&piece["id"]),
            piece["index"].as_u64(),
            text_of(&piece["function"]["name"]),
        );
        let at_index = |pending: &Pending| index.is_none() || pending.index == index;
        let known = self.calls.iter().rposition(|pending| {
            at_index(pending) && (id.is_empty() || [id, ""].contains(&pending.call.id.as_str()))
        });
        let by_id = || {
            self.calls
                .iter()
                .rposition(|pending| name.is_empty() && !id.is_empty() && pending.call.id == id)
        };
        let arguments = match &piece["function"]["arguments"] {
            whole @ Value::Object(_) => whole.to_string(),
            other => text_of(other).to_owned(),
        };
        // Some servers send whole calls that nothing but their place tells apart.
        let starts_anew = |at: &usize| {
            let last = &self.calls[*at].call;
            !name.is_empty()
                && !last.name.is_empty()
                && !last.arguments.is_empty()
                && (id.is_empty() || !arguments.is_empty())
                && last.parsed().is_ok()
        };
        let at = known
            .or_else(by_id)
            .filter(|at| !starts_anew(at))
            .unwrap_or(self.calls.len());
        if at == self.calls.len() {
            self.calls.push(Pending {
                index,
                ..Pending::default()
            });
        }
        let pending = &mut self.calls[at];
        if pending.call.id.is_empty() {
            pending.call.id = id.to_owned();
        }
        if pending.call.name != name {
            pending.call.name.push_str(name);
        }
        pending.call.arguments.push_str(&arguments);
        if !piece["extra_content"].is_null() {
            pending.extra = piece["extra_content"].clone();
        }
    }
}

/// OpenRouter streams a block of reasoning in pieces, with its signature last, and takes it back only whole.
fn join_detail(known: &mut Vec<Value>, piece: &Value) {
    let key = match text_of(&piece["type"]) {
        "reasoning.text" => "text",
        "reasoning.summary" => "summary",
        _ => return known.push(piece.clone()),
    };
    let is_open = |last: &&mut Value| {
        (&last["type"], &last["index"]) == (&piece["type"], &piece["index"])
            && text_of(&last["signature"]).is_empty()
    };
    let Some(block) = known.last_mut().filter(is_open) else {
        return known.push(piece.clone());
    };
    append(block, key, text_of(&piece[key]));
    let others = piece
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, value)| *name != key && !value.is_null());
    others.for_each(|(name, value)| block[name] = value.clone());
}

fn list_of(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A string, or the texts of a list of parts.
fn texts_of(value: &Value) -> impl Iterator<Item = &str> {
    value
        .as_str()
        .into_iter()
        .chain(list_of(value).iter().map(|part| text_of(&part["text"])))
}

fn message(said: &Said) -> Value {
    let mut message = json!({"role": "assistant", "content": Some(&said.text).filter(|text| !text.is_empty() || said.calls.is_empty())});
    if !said.calls.is_empty() {
        let call = |call: &ToolCall| json!({"id": call.id, "type": "function", "function": {"name": call.name_for_history(), "arguments": call.arguments_for_history().to_string()}});
        message["tool_calls"] = said.calls.iter().map(call).collect();
    }
    message
}
