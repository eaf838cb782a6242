//! The settings files that limit an agent. They belong to the project or the user, and not to the
//! agent, so an export only names them.

use super::hooks::can_block;
use super::rules;
use crate::catalog::Catalog;
use crate::definition::{Agent, Origin, Owner, RuleList, SandboxMode};
use crate::dialect::write::ToolList;
use crate::plan::Plan;

/// The settings as they bear on one agent.
pub struct AgentSettings<'a> {
    agent: &'a Agent,
    catalog: &'a Catalog,
}

impl<'a> AgentSettings<'a> {
    pub fn new(agent: &'a Agent, catalog: &'a Catalog) -> Self {
        Self { agent, catalog }
    }

    /// Returns the project's shared files that limit an agent with these `tools`: by a rule in
    /// `lists`, a mode, a sandbox or a hook.
    pub fn limiting_files(&self, lists: &[RuleList], tools: &ToolList, plan: &Plan) -> Vec<String> {
        let settings = &self.catalog.settings;
        let mut origins = Vec::new();
        for list in lists {
            for tool in tools.items() {
                for rule in rules::restricting(list, &tool, tools) {
                    origins.push(&rule.origin);
                }
            }
        }
        if let Some(mode) = &plan.agent.permission_mode
            && mode.value.restricts()
            && mode.origin.path != self.agent.origin.path
        {
            origins.push(&mode.origin);
        }
        for mode in settings.sandboxes.iter().flat_map(|sandbox| &sandbox.mode) {
            if mode.value == SandboxMode::ReadOnly {
                origins.push(&mode.origin);
            }
        }
        let of_own_tool = settings.foreign.get(&self.agent.dialect);
        let hooks = of_own_tool.into_iter().flat_map(|tool| &tool.hooks);
        for hook in hooks.chain(&settings.hooks) {
            if can_block(hook) {
                origins.push(&hook.origin);
            }
        }

        let mut files = Vec::new();
        for origin in origins {
            let file = self.catalog.env().display_path(&origin.path);
            if !self.is_personal(origin) && !files.contains(&file) {
                files.push(file);
            }
        }
        files
    }

    /// Returns whether a value is from a settings file that is not shared with the project.
    pub fn is_personal(&self, origin: &Origin) -> bool {
        let settings = &self.catalog.settings;
        let of_tools = settings.foreign.values().flat_map(|tool| &tool.files);
        let mut files = settings.files.iter().chain(of_tools);
        let name = origin
            .path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        (origin.owner == Owner::User || name.contains(".local."))
            && origin.path != self.agent.origin.path
            && files.any(|file| **file == *origin.path)
    }
}
