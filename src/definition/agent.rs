//! Agents and profiles. Each is a partial plan: what it leaves out comes from its parent.

use std::sync::Arc;
use std::time::Duration;

use super::model::Wish;
use super::origin::named;
use super::{
    Action, Builtin, Dialect, Hook, Located, McpServer, Module, Origin, RuleList, ToolName, ToolSet,
};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Agent {
    pub name: String,
    /// The `name` in a file that is named by its stem.
    pub declared_name: Option<String>,
    pub description: String,
    pub dialect: Dialect,
    pub origin: Origin,
    pub instruction: Located<String>,
    /// `None` inherits; an empty list is no tools.
    pub tools: Option<Located<Vec<ToolName>>>,
    pub removed_tools: Vec<ToolName>,
    pub tool_modules: Vec<Module>,
    pub providers: Vec<Module>,
    pub hook_modules: Option<Vec<Module>>,
    pub orchestrator: Option<Module>,
    pub context: Option<Module>,
    pub hooks: Vec<Hook>,
    pub rules: Vec<RuleList>,
    /// What would ask is denied.
    pub never_asks: bool,
    pub sandbox: Sandbox,
    pub mcp: Vec<McpServer>,
    /// The first that can be had is taken.
    pub models: Vec<Located<Wish>>,
    pub parameters: Parameters,
    pub roster: Roster,
    pub skills: Vec<Located<String>>,
    pub handoffs: Vec<Handoff>,
    pub max_turns: Option<u32>,
    pub timeout: Option<Duration>,
    pub argument_hint: Option<String>,
    /// Kept out of the composer's picker.
    pub hidden: bool,
    /// No model may delegate to it, unless the caller names it.
    pub manual_only: bool,
    pub disabled: bool,
}

/// Who an agent may delegate to.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Roster {
    #[default]
    Inherit,
    All,
    Only(Vec<Located<String>>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Handoff {
    pub label: String,
    pub agent: Located<String>,
    pub prompt: String,
    pub send: bool,
}

/// Requests to a model, which are clamped or dropped where it would refuse them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Parameters {
    pub temperature: Option<f64>,
    pub max_tokens: Option<u64>,
    pub effort: Option<String>,
    pub thinking: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Sandbox {
    pub mode: Option<Located<SandboxMode>>,
    pub write: Vec<Located<String>>,
}

named! {
    /// From the laxest to the strictest.
    SandboxMode { Off = "off", Workspace = "workspace", ReadOnly = "read-only" }
}

/// A profile or a bundle: one layer of the root session's configuration.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Profile {
    pub agent: Agent,
    pub is_bundle: bool,
    /// `extends` and `includes`, in the order in which they fold.
    pub parents: Vec<Located<String>>,
    pub exclusions: Vec<Exclusion>,
    /// Files that join the prompt.
    pub context: Vec<Located<String>>,
    pub inline_agents: Vec<Arc<Agent>>,
    pub agent_dirs: Vec<Located<String>>,
}

/// Removes what was inherited: the names given, or with `None` all.
#[derive(Debug, Clone, PartialEq)]
pub enum Exclusion {
    Tools(Option<Vec<String>>),
    Hooks(Option<Vec<String>>),
    Providers(Option<Vec<String>>),
    Agents(Option<Vec<String>>),
}

impl Agent {
    /// The tools that the file itself allows, or `None` where it sets no limit.
    pub fn own_tools(&self) -> Option<ToolSet> {
        (self.tools.is_some() || !self.removed_tools.is_empty())
            .then(|| self.tools_given(&[ToolName::All]))
    }

    /// Its tools, where `inherited` is what it gets if it lists none.
    pub fn tools_given(&self, inherited: &[ToolName]) -> ToolSet {
        let mut set = ToolSet {
            with: inherited.to_vec(),
            without: self.removed_tools.clone(),
        };
        if let Some(own) = &self.tools {
            set.with.clone_from(&own.value);
            let exact = self.dialect == Dialect::Amplifier && !self.tool_modules.is_empty();
            if !own.value.is_empty() && !exact {
                set.with.push(ToolName::Builtin(Builtin::LoadSkill));
            }
        }
        match &self.roster {
            Roster::Inherit => {}
            Roster::Only(names) if names.is_empty() => {
                set.without.push(ToolName::Builtin(Builtin::Task))
            }
            Roster::All | Roster::Only(_) => set.with.push(ToolName::Builtin(Builtin::Task)),
        }
        set
    }

    /// What it may do, in a form that does not change when its prose does or its lines move.
    pub fn rights(&self) -> Vec<String> {
        let tools = self.own_tools().map(|set| {
            let join = |names: &[ToolName]| {
                names
                    .iter()
                    .map(ToolName::to_string)
                    .collect::<Vec<_>>()
                    .join(", ")
            };
            let removed = if set.without.is_empty() {
                String::new()
            } else {
                format!(" without {}", join(&set.without))
            };
            format!("tools: {}{removed}", join(&set.with))
        });
        let rules = self.rules.iter().flat_map(|list| &list.rules);
        let hook_modules = || self.hook_modules.iter().flatten();
        let listed = self.hook_modules.as_ref().map(|_| {
            format!(
                "hook modules: {}",
                hook_modules()
                    .map(|module| module.id.as_str())
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        });
        let modules = self
            .tool_modules
            .iter()
            .chain(&self.providers)
            .chain(hook_modules())
            .flat_map(|module| {
                let source = module
                    .source
                    .iter()
                    .map(|source| format!("{} from {}", module.id, source.value));
                let config = module
                    .config
                    .iter()
                    .filter(|(key, _)| !["model", "temperature", "max_tokens"].contains(&&***key));
                source.chain(
                    config.map(|(key, setting)| format!("{} {key}: {}", module.id, setting.shown)),
                )
            });
        (tools.into_iter())
            .chain(rules.map(|rule| {
                format!(
                    "rule: {rule}{}",
                    if rule.inherit { "" } else { " (not inherited)" }
                )
            }))
            .chain(
                self.hooks
                    .iter()
                    .map(|hook| format!("hook: {}", hook.with_options())),
            )
            .chain(self.mcp.iter().map(|server| format!("MCP server {server}")))
            .chain(
                self.sandbox
                    .mode
                    .iter()
                    .map(|mode| format!("sandbox: {}", mode.value)),
            )
            .chain(
                self.sandbox
                    .write
                    .iter()
                    .map(|folder| format!("sandbox writes: {}", folder.value)),
            )
            .chain(listed)
            .chain(modules)
            .chain(self.never_asks.then(|| "never asks".to_owned()))
            .collect()
    }

    /// Whether it has anything that lets more happen than the defaults do.
    pub fn loosens(&self) -> bool {
        self.rules
            .iter()
            .flat_map(|list| &list.rules)
            .any(|rule| rule.action == Action::Allow && !rule.inert)
            || self
                .sandbox
                .mode
                .as_ref()
                .is_some_and(|mode| mode.value == SandboxMode::Off)
            || !(self.hooks.is_empty() && self.mcp.is_empty() && self.sandbox.write.is_empty())
    }
}
