//! OpenAI Responses, used without state: each request carries the whole history, with its reasoning sealed.

use serde_json::{Value, json};

use super::retry::Fit;
use super::{
    Adapter, Item, Progress, Request, Said, Sink, Stop, Tokens, ToolCall, count_of, text_of,
};

#[derive(Default)]
pub struct Responses {
    said: Said,
    /// As they were when done; the copy that announces an item may be unfinished.
    items: Vec<Value>,
    refused: bool,
    tokens: Option<Tokens>,
}

impl Adapter for Responses {
    fn path(&self) -> &'static str {
        "responses"
    }

    fn body(&self, request: &Request, fit: &Fit) -> Value {
        let choice = request.choice;
        let input = request.history.iter().flat_map(|item| match item {
            Item::User(text) => vec![json!({"role": "user", "content": text})],
            Item::Result { call, text, .. } => {
                vec![json!({"type": "function_call_output", "call_id": call, "output": text})]
            }
            Item::Assistant(said) => request
                .own_blocks(said)
                .map_or_else(|| rebuilt(said), <[Value]>::to_vec),
        });
        let tool = |tool: &super::ToolSpec| json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.parameters, "strict": false});
        let mut body = json!({"model": choice.id.id, "stream": true, "store": false, "instructions": request.system});
        let optional = [
            (
                "include",
                (!fit.no_thinking).then(|| json!(["reasoning.encrypted_content"])),
            ),
            (
                "max_output_tokens",
                fit.max_tokens(choice.parameters.max_tokens)
                    .map(Value::from),
            ),
            ("temperature", fit.temperature(choice).map(Value::from)),
            (
                "reasoning",
                fit.effort(choice)
                    .map(|effort| json!({"effort": effort, "summary": "auto"})),
            ),
            (
                "tools",
                (!request.tools.is_empty()).then(|| request.tools.iter().map(tool).collect()),
            ),
            ("input", Some(input.collect())),
        ];
        optional
            .into_iter()
            .filter_map(|(key, value)| Some((key, value?)))
            .for_each(|(key, value)| body[key] = value);
        body
    }

    fn event(&mut self, event: &Value, sink: Sink) -> Option<Stop> {
        let (delta, response) = (text_of(&event["delta"]), &event["response"]);
        if let Some(usage) = Some(&response["usage"]).filter(|usage| usage.is_object()) {
            let cache_read = count_of(&usage["input_tokens_details"]["cached_tokens"]);
            self.tokens = Some(Tokens {
                input: count_of(&usage["input_tokens"]),
                output: count_of(&usage["output_tokens"]),
                cache_read,
                cache_write: 0,
            });
        }
        match text_of(&event["type"]).strip_prefix("response.")? {
            kind @ ("output_text.delta" | "refusal.delta") => {
                self.refused |= kind == "refusal.delta";
                self.said.text.push_str(delta);
                sink(Progress::Text(delta));
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                self.said.thinking.push_str(delta);
                sink(Progress::Thinking(delta));
            }
            "output_item.done" if event["item"].is_object() => {
                self.items.push(event["item"].clone())
            }
            "completed" if response["status"] != "incomplete" => {
                if self.items.is_empty() {
                    self.items.extend(
                        response["output"]
                            .as_array()
                            .into_iter()
                            .flatten()
                            .filter(|item| item.is_object())
                            .cloned(),
                    );
                }
                let is_cut = self.items.iter().any(|item| item["status"] == "incomplete");
                return Some(if self.refused {
                    Stop::Refused
                } else if is_cut {
                    Stop::Length
                } else {
                    Stop::Done
                });
            }
            "incomplete" | "completed" => {
                return Some(
                    if response["incomplete_details"]["reason"] == "content_filter" {
                        Stop::Refused
                    } else {
                        Stop::Length
                    },
                );
            }
            "failed" => {
                return Some(Stop::Failed(
                    "the server says that the reply failed".to_owned(),
                ));
            }
            _ => {}
        }
        None
    }

    fn finish(&mut self) -> (Said, Vec<Value>, Option<Tokens>) {
        let (mut said, mut items) = (
            std::mem::take(&mut self.said),
            std::mem::take(&mut self.items),
        );
        if said.text.is_empty() {
            let parts = items
                .iter()
                .filter(|item| item["type"] == "message")
                .filter_map(|item| item["content"].as_array())
                .flatten();
            said.text = parts.map(|part| text_of(&part["text"])).collect();
        }
        for item in items
            .iter_mut()
            .filter(|item| item["type"] == "function_call")
        {
            let id = Some(text_of(&item["call_id"]))
                .filter(|id| !id.is_empty() && said.calls.iter().all(|call| call.id != *id));
            let id = id.map_or_else(ToolCall::fresh_id, str::to_owned);
            item["call_id"] = id.clone().into();
            let (name, arguments) = (
                text_of(&item["name"]).to_owned(),
                text_of(&item["arguments"]).to_owned(),
            );
            let call = ToolCall {
                id,
                name,
                arguments,
                stub: None,
            };
            // A server that renders the history through a template refuses arguments that are not JSON.
            if call.parsed().is_err() {
                item["arguments"] = "{}".into();
            }
            item["name"] = call.name_for_history().into();
            said.calls.push(call);
        }
        // Reasoning is refused without its content, and without the item that followed it.
        let count = items.len();
        items.retain(|item| item["type"] != "reasoning" || item["encrypted_content"].is_string());
        if items.len() < count {
            // An id ties an item to the reasoning before it, which the server would then miss.
            let others = items.iter_mut().filter(|item| item["type"] != "reasoning");
            others
                .filter_map(Value::as_object_mut)
                .for_each(|item| _ = item.shift_remove("id"));
        }
        items.truncate(
            items
                .iter()
                .rposition(|item| item["type"] != "reasoning")
                .map_or(0, |last| last + 1),
        );
        (said, items, self.tokens)
    }
}

/// Another provider's reply as items.
fn rebuilt(said: &Said) -> Vec<Value> {
    let calls = said.calls.iter().map(|call| json!({"type": "function_call", "call_id": call.id, "name": call.name_for_history(), "arguments": call.arguments_for_history().to_string()}));
    let text = (!said.text.is_empty()).then(
        || json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": said.text}]}),
    );
    text.into_iter().chain(calls).collect()
}
