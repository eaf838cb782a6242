//! Reads AgentForge's settings: its skill folders, hooks and MCP servers.

use super::{ForeignSettings, read_file};
use crate::definition::Dialect;
use crate::dialect::{self, Node, Read};
use crate::environment::Environment;
use crate::settings::enclosing::EnclosingFolder;
use crate::settings::files::Locations;
use crate::settings::{Settings, layer};

/// Applies AgentForge's files.
pub fn read(settings: &mut Settings, enclosing: &[EnclosingFolder]) {
    for file in locations(&settings.env).files(&settings.env, enclosing) {
        read_file(
            settings,
            Dialect::AgentForge,
            &file.origin,
            |settings, foreign, root| apply(settings, foreign, root, file.enclosing),
        );
    }
}

fn locations(env: &Environment) -> Locations {
    Locations {
        user: Some(env.config_home.join("agentforge/config.toml")),
        project: &[".agentforge/config.toml"],
        local: None,
    }
}

/// Applies one file. Of an `enclosing` folder's file only the hooks count, since they can restrict.
fn apply(
    settings: &mut Settings,
    foreign: &mut ForeignSettings,
    root: &Node,
    enclosing: Option<&EnclosingFolder>,
) -> Read<()> {
    if enclosing.is_none()
        && let Some(skill_roots) = root.get("skill_roots")
    {
        layer::prepend(&mut settings.skill_roots, &skill_roots)?;
    }
    if root.maybe("hooks_enabled", Node::flag)? == Some(true)
        && let Some(hooks) = root.maybe("hooks", dialect::agentforge_hooks)?
    {
        foreign.add_hooks(hooks.commands, enclosing);
        settings.diagnostics.extend(hooks.notes);
    }
    if enclosing.is_none()
        && let Some(servers) = root.maybe("mcp_servers", dialect::servers)?
    {
        settings.diagnostics.extend(dialect::refusals(&servers));
        foreign.mcp.extend(servers);
    }
    Ok(())
}
