//! Reads OpenCode's settings: the rules and tools of all agents and of single ones, and its servers.

use super::{ForeignSettings, read_file, settings_files};
use crate::definition::{Dialect, Order, Origin, RuleList, name_key};
use crate::dialect::{self, Node, Read};
use crate::settings::Settings;
use crate::settings::enclosing::EnclosingFolder;

/// Applies OpenCode's files. Each may also end in `.jsonc`.
pub fn read(settings: &mut Settings, enclosing: &[EnclosingFolder]) {
    for file in settings_files(Dialect::OpenCode, &settings.env, enclosing) {
        let commented = Origin::new(
            file.origin.path.with_extension("jsonc"),
            file.origin.owner.clone(),
        );
        for origin in [&file.origin, &commented] {
            read_file(
                settings,
                Dialect::OpenCode,
                origin,
                |settings, foreign, root| {
                    foreign.read_servers(
                        root.get("mcp"),
                        file.enclosing,
                        &mut settings.diagnostics,
                    );
                    apply(foreign, root, file.enclosing)
                },
            );
        }
    }
}

fn apply(
    foreign: &mut ForeignSettings,
    root: &Node,
    enclosing: Option<&EnclosingFolder>,
) -> Read<()> {
    add_restrictions(foreign, root, enclosing)?;
    // `mode` is the older name of `agent`.
    for agents in ["mode", "agent"].iter().filter_map(|key| root.get(key)) {
        for agent in agents.entries()? {
            let for_agent = foreign.agents.entry(name_key(agent.key)).or_default();
            add_restrictions(for_agent, &agent, enclosing)?;
            if agent.optional("disable", Node::flag)? == Some(true) {
                for_agent.disabled_at = Some(agent.origin());
            }
        }
    }
    Ok(())
}

fn add_restrictions(
    foreign: &mut ForeignSettings,
    node: &Node,
    enclosing: Option<&EnclosingFolder>,
) -> Read<()> {
    for rules in ["permission", "permissions"]
        .iter()
        .filter_map(|key| node.get(key))
    {
        foreign.add_rules(&rules, enclosing)?;
    }
    let switches = node
        .optional("tools", dialect::tool_switches)?
        .unwrap_or_default();
    match enclosing {
        Some(_) => foreign.add_lists(vec![RuleList::new(Order::Last, switches)], enclosing),
        None => foreign.tool_switches.extend(switches),
    }
    Ok(())
}
