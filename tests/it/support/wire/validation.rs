//! The checks by which the mock model refuses requests that the real services would refuse.

use super::request::{HistoryItem, Request, elements, tool_definition};

/// Checks a request. The error is the reason for refusing it.
pub fn check(request: &Request) -> Result<(), String> {
    check_tool_names(&request.tools)?;
    check_tool_schemas(request)?;
    check_thinking_signatures(request)?;
    check_history(request)
}

fn check_tool_names(names: &[String]) -> Result<(), String> {
    for (index, name) in names.iter().enumerate() {
        let is_valid = (1..=64).contains(&name.len())
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        if !is_valid || names[..index].contains(name) {
            return Err(format!("bad or repeated tool name {name:?}"));
        }
    }
    Ok(())
}

/// Checks that each schema is an object with properties, and has no alternatives at its top level.
fn check_tool_schemas(request: &Request) -> Result<(), String> {
    for tool in elements(&request.body["tools"]) {
        let schema = tool
            .get("input_schema")
            .unwrap_or(&tool_definition(tool)["parameters"]);
        let has_alternatives = ["oneOf", "anyOf", "allOf"]
            .iter()
            .any(|key| schema.get(key).is_some());
        if has_alternatives || schema["type"] != "object" || !schema["properties"].is_object() {
            return Err(format!("the schema is not a plain object: {schema}"));
        }
    }
    Ok(())
}

/// Checks that nothing before a thinking block has changed since the mock signed that block.
fn check_thinking_signatures(request: &Request) -> Result<(), String> {
    for (index, message) in elements(&request.body["messages"]).iter().enumerate() {
        for block in elements(&message["content"]) {
            if let Some(signature) = block["signature"].as_str()
                && signature.starts_with("bound-")
                && signature != request.thinking_signature(index)
            {
                return Err(format!(
                    "the thinking block of message {index} is bound to a different conversation"
                ));
            }
        }
    }
    Ok(())
}

/// Checks that each call has a result before the user's next message, that each result has a
/// call, and that it is the model's turn. Messages also refuses blank text.
fn check_history(request: &Request) -> Result<(), String> {
    let mut unanswered = Vec::new();
    for item in request.history() {
        match item {
            HistoryItem::ToolCall { id } => unanswered.push(id),
            HistoryItem::ToolResult { id, .. } => {
                if !unanswered.contains(&id) {
                    return Err(format!("a result for the unknown call {id}"));
                }
                unanswered.retain(|call_id| *call_id != id);
            }
            HistoryItem::User(text) | HistoryItem::Assistant(text)
                if request.protocol == "messages" && text.trim().is_empty() =>
            {
                return Err("a blank text block".to_owned());
            }
            HistoryItem::User(_) if !unanswered.is_empty() => break,
            HistoryItem::User(_) | HistoryItem::Assistant(_) => {}
        }
    }
    if !unanswered.is_empty() {
        return Err(format!("calls without a result: {unanswered:?}"));
    }
    match request.history().last() {
        None | Some(HistoryItem::Assistant(_)) => {
            Err("the history does not end with the user".to_owned())
        }
        Some(_) => Ok(()),
    }
}
