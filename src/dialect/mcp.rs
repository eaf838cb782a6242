//! MCP servers, in the spellings of all the tools that define them.

use std::collections::BTreeMap;

use super::sheet::{Node, Read};
use crate::definition::{McpServer, McpTransport};

/// A map of servers by name, which may stand under `servers` or `mcpServers`, or be spread over a list.
pub fn servers(node: &Node) -> Read<Vec<McpServer>> {
    let mut found = Vec::new();
    // A bare name in a list refers to a server that is defined elsewhere.
    for map in node
        .items()
        .into_iter()
        .filter(|item| !item.value.is_string())
    {
        let inner = ["servers", "mcpServers"]
            .iter()
            .find_map(|key| map.entry(key));
        for entry in inner.unwrap_or(map).entries()? {
            if entry.maybe("enabled", Node::flag)? != Some(false)
                && entry.maybe("disabled", Node::flag)? != Some(true)
            {
                found.push(McpServer {
                    name: entry.key.to_owned(),
                    transport: transport(&entry)?,
                    origin: entry.origin(),
                });
            }
        }
    }
    Ok(found)
}

fn transport(server: &Node) -> Read<McpTransport> {
    if let Some(url) = server.get_any(&["url", "httpUrl", "serverUrl"]) {
        let mut headers = pairs(server.get_any(&["headers", "http_headers"]))?;
        if let Some(variable) = server.maybe("bearer_token_env_var", Node::text)? {
            headers.insert(
                "Authorization".to_owned(),
                format!("Bearer ${{{variable}}}"),
            );
        }
        return Ok(McpTransport::Http {
            url: url.text()?,
            headers,
        });
    }
    let lacks = || {
        server.flaw(
            format!(
                "the MCP server `{}` has no `command` and no `url`",
                server.key
            ),
            "add one of them",
        )
    };
    let mut words = server
        .maybe("command", Node::texts)?
        .unwrap_or_default()
        .into_iter();
    let command = words.next().ok_or_else(lacks)?;
    let args = words
        .chain(server.maybe("args", Node::texts)?.unwrap_or_default())
        .collect();
    Ok(McpTransport::Stdio {
        command,
        args,
        env: pairs(server.get_any(&["env", "environment"]))?,
    })
}

fn pairs(node: Option<Node>) -> Read<BTreeMap<String, String>> {
    let entries = node
        .as_ref()
        .map(Node::entries)
        .transpose()?
        .unwrap_or_default();
    entries
        .iter()
        .map(|entry| Ok((entry.key.to_owned(), entry.text()?)))
        .collect()
}
