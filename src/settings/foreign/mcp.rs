//! Reads the MCP servers that Amplifier, VS Code and Claude Code list in JSON files.

use std::path::Path;

use crate::definition::{Dialect, McpServer, McpTransport};
use crate::dialect::{self, DialectSpec, Node, Read};
use crate::settings::Settings;
use crate::settings::files::{self, Locations};

/// Adds the listed servers. These files hold no restrictions, so a broken one stops no run, and
/// those of enclosing folders are not read.
pub fn read(settings: &mut Settings) {
    for dialect in Dialect::ALL {
        let locations = Locations::of(&DialectSpec::of(*dialect).files.mcp, &settings.env);
        for file in locations.files(&settings.env, &[]) {
            files::read(settings, &file.origin, apply);
        }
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
pub fn is_greenroom(server: &McpServer) -> bool {
    let McpTransport::Stdio { command, args, .. } = &server.transport else {
        return false;
    };
    Path::new(command).ends_with("greenroom") && args.iter().any(|arg| arg == "mcp")
}
