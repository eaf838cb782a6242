//! Reads AgentForge's settings: its skill folders, hooks and MCP servers.

use super::{ForeignSettings, read_file, settings_files};
use crate::definition::Dialect;
use crate::dialect::{self, Node, Read};
use crate::settings::enclosing::EnclosingFolder;
use crate::settings::{Settings, layer};

/// Applies AgentForge's files.
pub fn read(settings: &mut Settings, enclosing: &[EnclosingFolder]) {
    for file in settings_files(Dialect::AgentForge, &settings.env, enclosing) {
        read_file(
            settings,
            Dialect::AgentForge,
            &file.origin,
            |settings, foreign, root| apply(settings, foreign, root, file.enclosing),
        );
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
    if root.optional("hooks_enabled", Node::flag)? == Some(true)
        && let Some(hooks) = root.optional("hooks", dialect::agentforge_hooks)?
    {
        foreign.add_hooks(hooks.commands, enclosing);
        settings.diagnostics.extend(hooks.notes);
    }
    if enclosing.is_none()
        && let Some(servers) = root.optional("mcp_servers", dialect::servers)?
    {
        settings.diagnostics.extend(dialect::refusals(&servers));
        foreign.mcp.extend(servers);
    }
    Ok(())
}
