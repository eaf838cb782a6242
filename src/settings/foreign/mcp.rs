//! Reads the MCP servers that Amplifier, VS Code and Claude Code list in JSON files.

use std::path::Path;

use crate::definition::{McpServer, McpTransport};
use crate::dialect::{self, Node, Read};
use crate::environment::Environment;
use crate::settings::Settings;
use crate::settings::files::{self, Locations};

/// Adds the listed servers. These files hold no restrictions, so a broken one stops no run, and
/// those of enclosing folders are not read.
pub fn read(settings: &mut Settings) {
    for file in locations(&settings.env).files(&settings.env, &[]) {
        files::read(settings, &file.origin, apply);
    }
}

fn locations(env: &Environment) -> Locations {
    Locations {
        user: Some(env.home.join(".amplifier/mcp.json")),
        project: &[".vscode/mcp.json", ".mcp.json"],
        local: None,
    }
}

fn apply(settings: &mut Settings, root: &Node) -> Read<()> {
    if let Some(node) = root.get_any(&["mcpServers", "servers"]) {
        let mut servers = dialect::servers(&node)?;
        servers.retain(|server| !is_greenroom(server));
        settings.mcp.extend(servers);
    }
    Ok(())
}

/// Tells whether a server is `greenroom mcp`. A project lists that to serve its agents to other
/// tools, and greenroom must not start itself.
fn is_greenroom(server: &McpServer) -> bool {
    let McpTransport::Stdio { command, args, .. } = &server.transport else {
        return false;
    };
    Path::new(command).ends_with("greenroom") && args.iter().any(|arg| arg == "mcp")
}
