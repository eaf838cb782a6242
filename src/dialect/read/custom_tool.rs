//! Reads a `tool.yaml`, which defines a tool that runs a command.

use serde_json::{Value, json};

use crate::definition::{Builtin, CustomTool, ToolKind};
use crate::dialect::document::{Node, Read};
use crate::dialect::schema::Schema;

const KEYS: &[&str] = &[
    "name",
    "description",
    "kind",
    "parameters",
    "command",
    "timeout",
    "version",
];
const MAX_NAME_LENGTH: usize = 64;

pub fn custom_tool(node: &Node) -> Read<CustomTool> {
    node.deny_unknown_keys(KEYS)?;
    let name = tool_name(&node.require("name")?)?;
    let parameters = node.optional("parameters", parameter_schema)?;
    Ok(CustomTool {
        name,
        description: node.require("description")?.text()?,
        kind: node
            .optional("kind", Node::parse)?
            .unwrap_or(ToolKind::Shell),
        parameters: parameters.unwrap_or_else(|| json!({"type": "object", "properties": {}})),
        command: node.require("command")?.text()?,
        timeout: node.optional("timeout", Node::seconds)?,
        origin: node.origin(),
    })
}

fn tool_name(node: &Node) -> Read<String> {
    let name = node.text()?;
    let is_valid_char = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    let is_reserved = name.parse::<Builtin>().is_ok() || name.starts_with("mcp__");
    if is_reserved || name.len() > MAX_NAME_LENGTH || !name.chars().all(is_valid_char) {
        let expected = "at most 64 letters, digits, `-` and `_`, and not a built-in tool's name";
        return Err(node.type_error(expected));
    }
    Ok(name)
}

fn parameter_schema(node: &Node) -> Read<Value> {
    if let Err(error) = Schema::new(node.value) {
        let message = format!("`parameters` is not a JSON schema: {error}");
        return Err(node.error(message, "correct the schema"));
    }
    Ok(node.value.clone())
}
