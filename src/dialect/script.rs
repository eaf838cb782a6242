//! Two small formats of greenroom's own: a scripted model's turns, and `tool.yaml`.

use serde_json::json;

use super::sheet::{Node, Read};
use crate::definition::{Builtin, CustomTool, Script, ScriptedCall, ToolKind, Turn};

pub fn script(node: &Node) -> Read<Script> {
    let turns = |agent: &Node| {
        Ok((
            agent.key.to_owned(),
            agent.items().iter().map(turn).collect::<Read<_>>()?,
        ))
    };
    node.entries()?.iter().map(turns).collect()
}

pub fn custom_tool(node: &Node) -> Read<CustomTool> {
    node.only(&[
        "name",
        "description",
        "kind",
        "parameters",
        "command",
        "timeout",
        "version",
    ])?;
    let name = node.need("name")?;
    let is_plain = |name: &str| {
        name.len() <= 64
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
    };
    let text = name.text()?;
    if !is_plain(&text) || text.parse::<Builtin>().is_ok() || text.starts_with("mcp__") {
        return Err(
            name.wants("at most 64 letters, digits, `-` and `_`, and not a built-in tool's name")
        );
    }
    let parameters = node.get("parameters").map_or_else(
        || json!({"type": "object", "properties": {}}),
        |node| node.value.clone(),
    );
    if let Err(error) = super::Schema::new(&parameters) {
        return Err(node.need("parameters")?.flaw(
            format!("`parameters` is not a JSON schema: {error}"),
            "correct the schema",
        ));
    }
    Ok(CustomTool {
        name: text,
        description: node.need("description")?.text()?,
        kind: node.maybe("kind", Node::parse)?.unwrap_or(ToolKind::Shell),
        parameters,
        command: node.need("command")?.text()?,
        timeout: node.maybe("timeout", Node::seconds)?,
        origin: node.origin(),
    })
}

fn turn(node: &Node) -> Read<Turn> {
    node.only(&["say", "calls", "if_denied"])?;
    let calls = node
        .maybe("calls", |calls| {
            calls.items().iter().map(call).collect::<Read<Vec<_>>>()
        })?
        .unwrap_or_default();
    let say = if calls.is_empty() {
        node.need("say")?.text()?
    } else {
        node.maybe("say", Node::text)?.unwrap_or_default()
    };
    Ok(Turn {
        say,
        if_denied: node.maybe("if_denied", Node::text)?,
        calls,
    })
}

fn call(node: &Node) -> Read<ScriptedCall> {
    let entries = node.entries()?;
    let [tool] = entries
        .iter()
        .filter(|entry| entry.key != "result")
        .collect::<Vec<_>>()[..]
    else {
        return Err(node.wants("one tool with its arguments, such as { bash: { command: ls } }"));
    };
    let arguments = if tool.entries()?.is_empty() {
        json!({})
    } else {
        tool.value.clone()
    };
    Ok(ScriptedCall {
        tool: tool.key.to_owned(),
        arguments,
        result: node.maybe("result", Node::text)?,
    })
}
