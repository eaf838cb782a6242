//! MCP servers, in the spellings of all the tools that define them.

use std::collections::BTreeMap;

use super::handler::{is_disabled, unknown_key};
use super::sheet::{Node, Read};
use crate::definition::{Code, Diagnostic, McpServer, McpTransport, ServerState, ServerTools};

const URL_KEYS: &[&str] = &["url", "httpUrl", "serverUrl"];
const TYPE_KEYS: &[&str] = &["type", "transport", "transportType"];
const ALLOW_LISTS: &[&str] = &["tools", "includeTools", "enabled_tools", "allowedTools"];
const DENY_LISTS: &[&str] = &["excludeTools", "disabled_tools", "disallowedTools"];
const OTHER_KEYS: &[&str] = &[
    "command",
    "args",
    "cwd",
    "env",
    "environment",
    "env_vars",
    "headers",
    "http_headers",
    "env_http_headers",
    "bearer_token_env_var",
    "enabled",
    "disabled",
];
/// Without these, the same server starts and no more is allowed.
const IGNORED_KEYS: &[&str] = &[
    "timeout",
    "startup_timeout_sec",
    "startup_timeout_ms",
    "tool_timeout_sec",
    "required",
    "alwaysLoad",
    "alwaysAllow",
    "autoApprove",
    "trust",
    "oauth",
    "dev",
    "gallery",
    "version",
    "icon",
];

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
            found.push(server(&entry)?);
        }
    }
    Ok(found)
}

/// A finding for each of these servers that is refused.
pub fn refusals(servers: &[McpServer]) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    for server in servers {
        if let ServerState::Refused(reason) = &server.state {
            let hint = "correct or remove the key";
            found.push(Diagnostic::new(Code::Refused, &server.origin, reason, hint));
        }
    }
    found
}

fn server(entry: &Node) -> Read<McpServer> {
    let mut server = McpServer {
        name: entry.key.to_owned(),
        transport: McpTransport::Http {
            url: String::new(),
            headers: BTreeMap::new(),
        },
        tools: ServerTools::default(),
        state: ServerState::Disabled,
        origin: entry.origin(),
    };
    if is_disabled(entry)? {
        return Ok(server);
    }
    server.transport = transport(entry)?;
    match ensure_supported(entry).and_then(|()| tools(entry)) {
        Ok(tools) => {
            server.tools = tools;
            server.state = ServerState::Enabled;
        }
        Err(flaw) => {
            let reason = format!(
                "the MCP server `{}` does not start: {}",
                entry.key, flaw.message
            );
            server.state = ServerState::Refused(reason);
        }
    }
    Ok(server)
}

/// Fails on a key whose loss could start something other than what was written.
fn ensure_supported(server: &Node) -> Read<()> {
    let known = [
        URL_KEYS,
        TYPE_KEYS,
        ALLOW_LISTS,
        DENY_LISTS,
        OTHER_KEYS,
        IGNORED_KEYS,
    ];
    if let Some(flaw) = unknown_key(server, &known) {
        return Err(flaw);
    }
    let url = server.get_any(URL_KEYS);
    if let (Some(url), Some(_)) = (&url, server.get("command")) {
        return Err(url.flaw(
            format!("it has both `command` and `{}`", url.key),
            "keep one",
        ));
    }
    let Some(kind) = server.get_any(TYPE_KEYS) else {
        return Ok(());
    };
    let kinds: &[&str] = match url {
        Some(_) => &["http", "streamable-http", "remote", "sse"],
        None => &["stdio", "local"],
    };
    let written = kind.text()?;
    if !kinds
        .iter()
        .any(|known| super::keys::same_key(known, &written))
    {
        return Err(kind.wants(&kinds.join(" or ")));
    }
    Ok(())
}

fn tools(server: &Node) -> Read<ServerTools> {
    let names = |list: Node| -> Read<Vec<String>> {
        Ok(list.names()?.into_iter().map(|name| name.value).collect())
    };
    let mut tools = ServerTools::default();
    for list in ALLOW_LISTS.iter().filter_map(|key| server.get(key)) {
        tools.allowed.push(names(list)?);
    }
    for list in DENY_LISTS.iter().filter_map(|key| server.get(key)) {
        tools.denied.extend(names(list)?);
    }
    Ok(tools)
}

fn transport(server: &Node) -> Read<McpTransport> {
    if let Some(url) = server.get_any(URL_KEYS) {
        let mut headers = pairs(server.get("http_headers"))?;
        headers.extend(pairs(server.get("headers"))?);
        for (header, variable) in pairs(server.get("env_http_headers"))? {
            headers.insert(header, format!("${{{variable}}}"));
        }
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
    let mut args = server.maybe("command", Node::texts)?.unwrap_or_default();
    if args.is_empty() {
        let message = format!(
            "the MCP server `{}` has no `command` and no `url`",
            server.key
        );
        return Err(server.flaw(message, "add one of them"));
    }
    let command = args.remove(0);
    args.extend(server.maybe("args", Node::texts)?.unwrap_or_default());
    let mut env = BTreeMap::new();
    for name in server.maybe("env_vars", Node::texts)?.unwrap_or_default() {
        env.insert(name.clone(), format!("${{{name}}}"));
    }
    env.extend(pairs(server.get("environment"))?);
    env.extend(pairs(server.get("env"))?);
    Ok(McpTransport::Stdio {
        command,
        args,
        env,
        cwd: server.maybe("cwd", Node::text)?,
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
