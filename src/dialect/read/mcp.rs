//! Reads MCP servers, in the spellings of all the tools that define them.
//!
//! A server with a key that greenroom does not know is kept but refused, since without that key it
//! could start as something other than what was written.

use std::collections::BTreeMap;

use super::handler::{is_disabled, unknown_key};
use crate::definition::{
    Code, Diagnostic, McpServer, McpTransport, ServerPattern, ServerState, ServerTools,
};
use crate::dialect::document::{Node, Read, ValueError};
use crate::dialect::keys::contains_key;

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
    "envFile",
    "headers",
    "http_headers",
    "env_http_headers",
    "bearer_token_env_var",
    "enabled",
    "disabled",
];
/// The keys that can be dropped: without them, the same server starts and no more is allowed.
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
    "supports_parallel_tool_calls",
    "gallery",
    "version",
    "icon",
];

/// Reads a map of servers by name. The map may be under `servers` or `mcpServers`, or be spread
/// over a list.
pub fn servers(node: &Node) -> Read<Vec<McpServer>> {
    let mut servers = Vec::new();
    for item in node.items() {
        // A bare name in a list refers to a server that is defined elsewhere.
        if item.value.is_string() {
            continue;
        }
        let nested = item.entry("servers").or(item.entry("mcpServers"));
        for entry in nested.unwrap_or(item).entries()? {
            servers.push(server(&entry)?);
        }
    }
    Ok(servers)
}

/// Reads a map of servers by name, and returns the errors of those that cannot be read.
pub fn readable_servers(node: &Node) -> (Vec<McpServer>, Vec<ValueError>) {
    let mut servers = Vec::new();
    let mut errors = Vec::new();
    match node.entries() {
        Ok(entries) => {
            for entry in entries {
                match server(&entry) {
                    Ok(server) => servers.push(server),
                    Err(error) => errors.push(error),
                }
            }
        }
        Err(error) => errors.push(error),
    }
    (servers, errors)
}

/// Reads a list of names, or of `{serverName}`, `{serverCommand}` and `{serverUrl}`.
pub fn server_patterns(node: &Node) -> Read<Vec<ServerPattern>> {
    node.read_items(|item| {
        if !item.value.is_object() {
            return Ok(ServerPattern::Name(item.text()?));
        }
        item.deny_unknown_keys(&["serverName", "serverCommand", "serverUrl"])?;
        if let Some(words) = item.optional("serverCommand", Node::texts)? {
            return Ok(ServerPattern::Command(words));
        }
        match item.optional("serverUrl", Node::text)? {
            Some(url) => Ok(ServerPattern::Url(url)),
            None => Ok(ServerPattern::Name(item.require("serverName")?.text()?)),
        }
    })
}

/// Returns a diagnostic for each of these servers that is refused.
pub fn refusals(servers: &[McpServer]) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    for server in servers {
        if let ServerState::Refused(reason) = &server.state {
            let hint = "correct or remove the key";
            diagnostics.push(Diagnostic::new(Code::Refused, &server.origin, reason, hint));
        }
    }
    diagnostics
}

/// Reads one server. Of one that is disabled, only the name is read.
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
    match ensure_supported(entry).and_then(|()| tool_filter(entry)) {
        Ok(tools) => {
            server.tools = tools;
            server.state = ServerState::Enabled;
        }
        Err(error) => {
            let reason = format!(
                "the MCP server `{}` does not start: {}",
                entry.key, error.message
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
    if let Some(error) = unknown_key(server, &known) {
        return Err(error);
    }
    let url = server.get_any(URL_KEYS);
    if let (Some(url), Some(_)) = (&url, server.get("command")) {
        return Err(url.error(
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
    if !contains_key(kinds, &kind.text()?) {
        return Err(kind.type_error(&kinds.join(" or ")));
    }
    Ok(())
}

/// Reads the lists that limit which of a server's tools are offered.
fn tool_filter(server: &Node) -> Read<ServerTools> {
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
    match server.get_any(URL_KEYS) {
        Some(url) => http_transport(server, &url),
        None => stdio_transport(server),
    }
}

fn http_transport(server: &Node, url: &Node) -> Read<McpTransport> {
    let mut headers = text_map(server, "http_headers")?;
    headers.extend(text_map(server, "headers")?);
    for (header, variable) in text_map(server, "env_http_headers")? {
        headers.insert(header, variable_reference(&variable));
    }
    if let Some(variable) = server.optional("bearer_token_env_var", Node::text)? {
        let value = format!("Bearer {}", variable_reference(&variable));
        headers.insert("Authorization".to_owned(), value);
    }
    Ok(McpTransport::Http {
        url: url.text()?,
        headers,
    })
}

fn stdio_transport(server: &Node) -> Read<McpTransport> {
    // OpenCode's `command` is a list that includes the arguments.
    let mut args = server.optional("command", Node::texts)?.unwrap_or_default();
    if args.is_empty() {
        let name = server.key;
        let message = format!("the MCP server `{name}` has no `command` and no `url`");
        return Err(server.error(message, "add one of them"));
    }
    let command = args.remove(0);
    args.extend(server.optional("args", Node::texts)?.unwrap_or_default());

    let mut env = BTreeMap::new();
    for name in server
        .optional("env_vars", Node::texts)?
        .unwrap_or_default()
    {
        env.insert(name.clone(), variable_reference(&name));
    }
    env.extend(text_map(server, "environment")?);
    env.extend(text_map(server, "env")?);
    Ok(McpTransport::Stdio {
        command,
        args,
        env,
        cwd: server.optional("cwd", Node::text)?,
        env_file: server.optional("envFile", Node::text)?,
    })
}

/// Returns `${name}`, which is replaced when the server starts.
fn variable_reference(name: &str) -> String {
    format!("${{{name}}}")
}

/// Reads the map of names to text under `key`. It is empty if the key is missing.
fn text_map(server: &Node, key: &str) -> Read<BTreeMap<String, String>> {
    let mut map = BTreeMap::new();
    for entry in server.optional(key, Node::entries)?.unwrap_or_default() {
        if !entry.value.is_null() {
            map.insert(entry.key.to_owned(), entry.text()?);
        }
    }
    Ok(map)
}
