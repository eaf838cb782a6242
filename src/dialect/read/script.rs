//! Reads the turns of the scripted model.

use serde_json::json;

use crate::definition::{Script, ScriptedCall, Turn};
use crate::dialect::document::{Node, Read};

/// Reads a map from each agent's name to its turns.
pub fn script(node: &Node) -> Read<Script> {
    let agent_turns = |entry: &Node| Ok((entry.key.to_owned(), entry.read_items(turn)?));
    node.entries()?.iter().map(agent_turns).collect()
}

fn turn(node: &Node) -> Read<Turn> {
    node.deny_unknown_keys(&["say", "calls", "if_denied"])?;
    let calls = node.optional("calls", |list| list.read_items(call))?;
    let calls = calls.unwrap_or_default();
    let say = if calls.is_empty() {
        node.require("say")?.text()?
    } else {
        node.optional("say", Node::text)?.unwrap_or_default()
    };
    Ok(Turn {
        say,
        if_denied: node.optional("if_denied", Node::text)?,
        calls,
    })
}

/// Reads `{tool: arguments}`, which may also have the `result` to return in place of running it.
fn call(node: &Node) -> Read<ScriptedCall> {
    let mut entries = node.entries()?;
    entries.retain(|entry| entry.key != "result");
    let [tool] = &entries[..] else {
        return Err(
            node.type_error("one tool with its arguments, such as { bash: { command: ls } }")
        );
    };
    let arguments = if tool.entries()?.is_empty() {
        json!({})
    } else {
        tool.value.clone()
    };
    Ok(ScriptedCall {
        tool: tool.key.to_owned(),
        arguments,
        result: node.optional("result", Node::text)?,
    })
}
