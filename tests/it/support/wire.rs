//! The three protocols as the test server speaks them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

/// A request, in a form that is the same for all protocols.
#[derive(Debug, Clone)]
pub struct Request {
    /// The last part of its path: `messages`, `responses` or `completions`.
    pub protocol: String,
    pub body: Value,
    pub system: String,
    pub tools: Vec<String>,
    items: Vec<(Kind, String, String)>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    User,
    Assistant,
    Call,
    Result,
}

fn text(value: &Value) -> String {
    match value {
        Value::Array(parts) => parts.iter().map(|part| text(&part["text"])).collect(),
        other => other.as_str().unwrap_or_default().to_owned(),
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

impl Request {
    pub(super) fn read(head: &[String], body: &[u8]) -> Option<Self> {
        let protocol = head
            .first()?
            .strip_prefix("POST ")?
            .split(' ')
            .next()?
            .rsplit('/')
            .next()?
            .to_owned();
        let body: Value = serde_json::from_slice(body).ok()?;
        let tools = list(&body["tools"])
            .iter()
            .map(|tool| text(&tool.get("function").unwrap_or(tool)["name"]))
            .collect();
        let (mut system, mut items) = (
            text(&body["system"]) + &text(&body["instructions"]),
            Vec::new(),
        );
        for message in list(&body["messages"]).iter().chain(list(&body["input"])) {
            let speaker = if message["role"] == "assistant" {
                Kind::Assistant
            } else {
                Kind::User
            };
            let blocks = if message["content"].is_array() {
                list(&message["content"]).to_vec()
            } else {
                vec![json!({"text": message["content"]})]
            };
            match (message["role"].as_str(), message["type"].as_str()) {
                (Some("system"), _) => system += &text(&message["content"]),
                (Some("tool"), _) => items.push((
                    Kind::Result,
                    text(&message["tool_call_id"]),
                    text(&message["content"]),
                )),
                (_, Some("function_call")) => items.push((
                    Kind::Call,
                    text(&message["call_id"]),
                    text(&message["name"]),
                )),
                (_, Some("function_call_output")) => items.push((
                    Kind::Result,
                    text(&message["call_id"]),
                    text(&message["output"]),
                )),
                _ => items.extend(
                    blocks
                        .iter()
                        .filter_map(|block| match block["type"].as_str() {
                            Some("tool_use") => {
                                Some((Kind::Call, text(&block["id"]), text(&block["name"])))
                            }
                            Some("tool_result") => Some((
                                Kind::Result,
                                text(&block["tool_use_id"]),
                                text(&block["content"]),
                            )),
                            _ => Some((speaker, String::new(), block["text"].as_str()?.to_owned())),
                        }),
                ),
            }
            items.extend(list(&message["tool_calls"]).iter().map(|call| {
                (
                    Kind::Call,
                    text(&call["id"]),
                    text(&call["function"]["name"]),
                )
            }));
        }
        Some(Self {
            protocol,
            body,
            system,
            tools,
            items,
        })
    }

    pub fn results(&self) -> Vec<String> {
        self.items
            .iter()
            .filter(|(kind, ..)| *kind == Kind::Result)
            .map(|(.., text)| text.clone())
            .collect()
    }

    pub fn user(&self) -> String {
        self.items
            .iter()
            .filter(|(kind, ..)| *kind == Kind::User)
            .map(|(.., text)| format!("{text}\n"))
            .collect()
    }

    /// How many replies the model has given in this history.
    pub fn turn(&self) -> usize {
        let by_model: Vec<_> = self
            .items
            .iter()
            .map(|(kind, ..)| matches!(kind, Kind::Assistant | Kind::Call))
            .collect();
        by_model
            .chunk_by(PartialEq::eq)
            .filter(|group| group[0])
            .count()
    }

    pub(super) fn violation(&self) -> Option<String> {
        let is_plain = |name: &&String| {
            (1..=64).contains(&name.len())
                && name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        };
        if let Some(name) = self.tools.iter().find(|name| {
            !is_plain(name) || self.tools.iter().filter(|other| other == name).count() > 1
        }) {
            return Some(format!("bad or repeated tool name {name:?}"));
        }
        for tool in list(&self.body["tools"]) {
            let schema = tool
                .get("input_schema")
                .unwrap_or(&tool.get("function").unwrap_or(tool)["parameters"]);
            let has_choice = ["oneOf", "anyOf", "allOf"]
                .iter()
                .any(|key| schema.get(key).is_some());
            if has_choice || schema["type"] != "object" || !schema["properties"].is_object() {
                return Some(format!("the schema is no plain object: {schema}"));
            }
        }
        for (at, message) in list(&self.body["messages"]).iter().enumerate() {
            let signatures = list(&message["content"])
                .iter()
                .filter_map(|block| block["signature"].as_str());
            if signatures
                .filter(|signature| signature.starts_with("bound-"))
                .any(|signature| signature != self.signature(at))
            {
                return Some(format!(
                    "the thinking block of message {at} is bound to a different conversation"
                ));
            }
        }
        let mut waiting = Vec::new();
        for (kind, id, text) in &self.items {
            match kind {
                Kind::Call => waiting.push(id),
                Kind::Result if !waiting.contains(&id) => {
                    return Some(format!("a result for the unknown call {id}"));
                }
                Kind::Result => waiting.retain(|each| *each != id),
                _ if self.protocol == "messages" && text.trim().is_empty() => {
                    return Some("a blank text block".to_owned());
                }
                Kind::User if !waiting.is_empty() => break,
                _ => {}
            }
        }
        let ends_with_model = self
            .items
            .last()
            .is_none_or(|(kind, ..)| *kind == Kind::Assistant);
        (!waiting.is_empty())
            .then(|| format!("calls without a result: {waiting:?}"))
            .or(ends_with_model.then(|| "the history does not end with the user".to_owned()))
    }

    /// Binds the prompt, the tools and the first so many messages. Where the cache is marked does not count.
    fn signature(&self, messages: usize) -> String {
        let bound = json!([
            self.body["system"],
            self.body["tools"],
            list(&self.body["messages"])[..messages]
        ]);
        let mut hasher = DefaultHasher::new();
        bound
            .to_string()
            .replace(r#","cache_control":{"type":"ephemeral"}"#, "")
            .hash(&mut hasher);
        format!("bound-{}", hasher.finish())
    }

    /// Each reply counts 100 tokens in and 10 out. On Messages, it opens with a signed thinking block.
    pub(super) fn reply(
        &self,
        pieces: impl Iterator<Item = String>,
        calls: &[(String, Value)],
        send: &mut dyn FnMut(String) -> std::io::Result<()>,
    ) -> std::io::Result<()> {
        static IDS: AtomicU32 = AtomicU32::new(0);
        let calls = calls
            .iter()
            .map(|(name, arguments)| {
                (
                    format!("call_{}", IDS.fetch_add(1, Ordering::Relaxed)),
                    name,
                    arguments.to_string(),
                )
            })
            .collect::<Vec<_>>();
        let (mut event, mut whole) = (|event: Value| send(event.to_string()), String::new());
        let chunk = |delta: Value, finish: Option<&str>| json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]});
        let start = |index: usize, block: Value| json!({"type": "content_block_start", "index": index, "content_block": block});
        if self.protocol == "messages" {
            event(
                json!({"type": "message_start", "message": {"usage": {"input_tokens": 100, "output_tokens": 1}}}),
            )?;
            event(start(
                0,
                json!({"type": "thinking", "thinking": "", "signature": self.signature(list(&self.body["messages"]).len())}),
            ))?;
            event(start(1, json!({"type": "text", "text": ""})))?;
        }
        for piece in pieces {
            whole += &piece;
            event(match self.protocol.as_str() {
                "messages" => {
                    json!({"type": "content_block_delta", "index": 1, "delta": {"type": "text_delta", "text": piece}})
                }
                "responses" => json!({"type": "response.output_text.delta", "delta": piece}),
                _ => chunk(json!({"content": piece}), None),
            })?;
        }
        match self.protocol.as_str() {
            "messages" => {
                for (at, (id, name, arguments)) in calls.iter().enumerate() {
                    event(start(
                        at + 2,
                        json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
                    ))?;
                    event(
                        json!({"type": "content_block_delta", "index": at + 2, "delta": {"type": "input_json_delta", "partial_json": arguments}}),
                    )?;
                }
                event(
                    json!({"type": "message_delta", "delta": {"stop_reason": if calls.is_empty() { "end_turn" } else { "tool_use" }}, "usage": {"output_tokens": 10}}),
                )?;
                event(json!({"type": "message_stop"}))
            }
            "responses" => {
                let message = (!whole.is_empty()).then(|| json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": whole}]}));
                let calls = calls.iter().map(|(id, name, arguments)| json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments}));
                message.into_iter().chain(calls).try_for_each(|item| {
                    event(json!({"type": "response.output_item.done", "item": item}))
                })?;
                event(
                    json!({"type": "response.completed", "response": {"status": "completed", "usage": {"input_tokens": 100, "output_tokens": 10}}}),
                )
            }
            _ => {
                for (index, (id, name, arguments)) in calls.iter().enumerate() {
                    event(chunk(
                        json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]}),
                        None,
                    ))?;
                }
                event(chunk(
                    json!({}),
                    Some(if calls.is_empty() {
                        "stop"
                    } else {
                        "tool_calls"
                    }),
                ))?;
                event(
                    json!({"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}),
                )?;
                send("[DONE]".to_owned())
            }
        }
    }
}
