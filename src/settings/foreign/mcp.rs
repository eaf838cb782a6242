//! Reads the MCP servers that Amplifier, VS Code and Claude Code list in JSON files.

use std::path::Path;

use crate::definition::{Dialect, McpServer, McpTransport, Owner, Plugin};
use crate::dialect::{self, DialectSpec, Node, Read};
use crate::settings::Settings;
use crate::settings::files::{self, Locations};

/// Adds the listed servers. These files hold no restrictions, so a broken one stops no run, and
/// those of enclosing folders are not read.
pub fn read(settings: &mut Settings) {
    for dialect in Dialect::ALL {
        let locations = Locations::of(&DialectSpec::of(*dialect).files.mcp, &settings.env);
        for file in locations.files(&settings.env, &[]) {
            // One who installs a plugin does not get its author's project.
            if settings.env.flags.plugin.is_none() || file.origin.owner == Owner::User {
                files::read(settings, &file.origin, apply);
            }
        }
    }
}

fn apply(settings: &mut Settings, root: &Node) -> Read<()> {
    if let Some(node) = root.get_any(&["mcpServers", "servers"]) {
        let mut servers = dialect::servers(&node)?;
        servers.retain(|server| !is_greenroom(server) && !needs_plugin(server));
        settings.mcp.extend(servers);
    }
    Ok(())
}

/// Returns whether a server can only start as that of a plugin, in a project that is one.
fn needs_plugin(server: &McpServer) -> bool {
    let text = server.transport.to_string();
    let uses = |variable| text.contains(&format!("${{{variable}}}"));
    let is_in_plugin = server.origin.dir().join(dialect::PLUGINS.manifest).exists();
    is_in_plugin && (uses(Plugin::ROOT_VARIABLE) || uses(Plugin::DATA_VARIABLE))
}

/// Returns whether a server is `greenroom mcp`. A project lists that to serve its agents to other
/// tools, and greenroom must not start itself.
pub fn is_greenroom(server: &McpServer) -> bool {
    let McpTransport::Stdio { command, args, .. } = &server.transport else {
        return false;
    };
    Path::new(command).ends_with("greenroom") && args.iter().any(|arg| arg == "mcp")
}
