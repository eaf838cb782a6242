//! Binds a session to the plugins that it runs for.
//!
//! A plugin's hooks and servers count as those of each of its agents, and of an agent that was
//! started for one of its commands or skills. With `--plugin` they count for every session. Like
//! an agent's own, they need trust and pass to its descendants.

use std::path::Path;

use super::Plan;
use crate::catalog::Catalog;
use crate::definition::{Agent, Hook, McpServer, Plugin};
use crate::dialect::PLUGINS;

/// Returns `agent` with the hooks and servers of its plugins, less those that `parent` hands down.
pub fn bind(agent: &Agent, parent: &Plan, catalog: &Catalog) -> Agent {
    let mut agent = agent.clone();
    if let Some(plugin) = plugin_of(&agent.origin.path, parent) {
        agent.instruction.value = plugin.fill(&agent.instruction.value);
        // A skill of its own plugin comes before a neighbour's of the same name.
        for name in &mut agent.skills {
            let qualified = format!("{}:{}", plugin.name, name.value);
            let own = catalog.skills.find(&qualified);
            if own.is_some_and(|own| own.winner_index.is_some() || own.name == qualified) {
                name.value = qualified;
            }
        }
        add_parts(&mut agent, plugin, parent);
    }
    if let Some(origin) = &agent.started_for
        && let Some(plugin) = plugin_of(&origin.path, parent)
    {
        add_parts(&mut agent, plugin, parent);
    }
    agent
}

/// Returns the plugin that `--plugin` names.
pub fn chosen(catalog: &Catalog) -> Option<&Plugin> {
    let name = catalog.env().flags.plugin.as_ref()?;
    Some(catalog.plugins.find(name)?.parsed())
}

/// Returns the plugin of the definition in `file`, as it was when the run's root was planned.
pub fn plugin_of<'p>(file: &Path, plan: &'p Plan) -> Option<&'p Plugin> {
    let mut plugins = plan.inherited.plugins.iter();
    Some(plugins.find(|plugin| plugin.contains(file))?)
}

/// Returns the plugin's hooks that `plan` does not have, unless the settings turn hooks off.
pub fn missing_hooks(plugin: &Plugin, plan: &Plan) -> Vec<Hook> {
    let settings = plan.inherited.foreign_settings.get(&PLUGINS.dialect);
    if settings.is_some_and(|settings| settings.hooks_disabled) {
        return Vec::new();
    }
    let mut hooks = plugin.hooks.clone();
    hooks.retain(|hook| !plan.hooks.contains(hook) && !plan.policy.untrusted_hooks.contains(hook));
    hooks
}

/// Returns the plugin's servers that `plan` does not have. In a project that is itself the plugin,
/// it may have one as the project's.
pub fn missing_servers(plugin: &Plugin, plan: &Plan) -> Vec<McpServer> {
    let mut servers = Vec::new();
    for (written, scoped) in plugin.servers.iter().zip(plugin.scoped_servers()) {
        let is_same = |known: &McpServer| {
            known.origin == written.origin && [&written.name, &scoped.name].contains(&&known.name)
        };
        if !plan.inherited.servers.iter().any(is_same) {
            servers.push(scoped);
        }
    }
    servers
}

fn add_parts(agent: &mut Agent, plugin: &Plugin, parent: &Plan) {
    for hook in missing_hooks(plugin, parent) {
        if !agent.hooks.contains(&hook) {
            agent.hooks.push(hook);
        }
    }
    for server in missing_servers(plugin, parent) {
        if !agent.mcp.contains(&server) {
            agent.mcp.push(server);
        }
    }
}
