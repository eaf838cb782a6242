//! Works out the complete configuration of a session, without starting anything.
//!
//! An agent or a profile is only a partial configuration. A [`Plan`] is what results from merging
//! it into the plan of its parent, and plans form a chain:
//!
//! ```text
//! settings → profile (its layers folded into one) → root agent → delegated agent → ...
//! ```
//!
//! `merge` makes each step, and has one module for each concern: `modules`, `tools`, `python`,
//! `roster`, `rules`, `sandbox` and `model`. Whatever is not trusted is left out first. Values keep
//! their origin, so that the workbench can show which file set them.

mod choice;
pub mod context_file;
mod dialect_settings;
mod explain;
mod fold;
mod host_skills;
mod merge;
mod missing_includes;
mod model;
mod module_rules;
mod modules;
mod note;
mod paths;
pub mod plugins;
mod prompt;
mod provider_modules;
mod python;
mod roster;
mod rules;
mod sandbox;
mod server_launch;
mod skill_list;
#[cfg(test)]
mod tests;
mod tools;
mod trust_items;
mod trusted;
mod variables;
mod variant;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use choice::{ModelChoice, resolve_model_id};
use missing_includes::MissingIncludes;
pub use model::{default as default_model, is_resolvable};
pub use modules::is_builtin_module;
pub use note::Note;
pub use paths::Disk;
pub use prompt::Section;
use prompt::SystemPrompt;
pub use python::PythonModule;
use roster::Filter;
use tools::InheritedTools;
pub use trust_items::trust_items;
pub use trusted::trusted_skill_approvals;
pub use variables::expand_variables;
pub use variant::{fork_agent, with_prompt};

use crate::catalog::{Catalog, Entry, Mentions};
use crate::definition::{
    Agent, ContextModule, CustomTool, Dialect, Hook, HookModule, Located, LoopModule, McpServer,
    McpTransport, Module, Origin, Plugin, Profile, SandboxMode, Skill, TrustItem,
};
use crate::error::Result;
use crate::policy::{Policy, Verdict};
use crate::settings::ForeignSettings;
use crate::trust::TrustCheck;

/// The complete configuration of one session.
#[derive(Debug, Clone)]
pub struct Plan {
    /// The definition, without what is not trusted. For a profile, its layers folded into one.
    pub agent: Arc<Agent>,
    pub is_profile: bool,
    /// The names of the agents from the root down to this one. A profile is in the list only if
    /// it runs as the root itself.
    pub chain: Vec<String>,
    /// The file that set the tools, which are in `policy`.
    pub tools_origin: Origin,
    pub tool_modules: Vec<Module>,
    pub custom_tools: Vec<CustomTool>,
    /// The Python code to mount: tool modules, then tool files, then hook modules.
    pub python: Vec<PythonModule>,
    /// The MCP servers whose tools the session may use.
    pub servers: Vec<Server>,
    /// The provider modules, the agent's own first.
    pub providers: Vec<Module>,
    pub hook_modules: Vec<Module>,
    /// The loop module. See [`Self::loop_module`].
    pub orchestrator: Module,
    /// The context module. See [`Self::context_module`].
    pub context: Module,
    /// How many of the first `hooks` are inherited. Those see only tool calls and delegations.
    pub inherited_hooks: usize,
    pub hooks: Vec<Hook>,
    pub policy: Policy,
    pub sandbox: SandboxMode,
    /// The folders outside the project that the sandbox lets commands write to.
    pub writable: Vec<PathBuf>,
    /// The model, or why there is none. A plan without a model can still be shown and scripted.
    pub model: Result<ModelChoice>,
    pub max_turns: u32,
    pub shell_timeout: Duration,
    /// The files that a profile adds to the system prompt.
    pub context_files: Vec<Located<String>>,
    /// What was asked for and is not available, for the Plan tab and the transcript.
    pub notes: Vec<Note>,
    /// The trust checks behind this plan and its ancestors, each with its result.
    pub trust_checks: Vec<TrustCheck>,
    /// The limits on delegation, from the profile's down to the agent's own.
    filters: Vec<Filter>,
    inherited: Inherited,
}

/// An MCP server that a session may start.
#[derive(Debug, Clone, PartialEq)]
pub struct Server {
    pub name: String,
    /// How to reach the server, with variables expanded. It may hold secrets.
    pub transport: McpTransport,
    /// The server as it was written, with `${VAR}` unexpanded, which is safe to show.
    pub declaration: McpServer,
}

/// What a plan passes on to its descendants, beyond what its own session uses.
#[derive(Debug, Clone, Default)]
struct Inherited {
    /// The plan of the active profile. It is `None` while that plan itself is being made.
    profile: Option<Arc<Plan>>,
    missing_includes: MissingIncludes,
    /// The tools of the nearest plan that does more than delegate.
    working_tools: Option<InheritedTools>,
    /// Every MCP server that has been declared so far, whether or not a tool list selects it.
    servers: Vec<McpServer>,
    /// Other tools' settings as they were when the root was planned, so that a change to them
    /// during a run widens nothing.
    foreign_settings: Arc<BTreeMap<Dialect, ForeignSettings>>,
    /// The plugins as they were when the root was planned, for the same reason.
    plugins: Arc<[Arc<Plugin>]>,
    /// The dialects whose settings an ancestor has applied, and that are applied only once.
    applied_settings: Vec<Dialect>,
    /// Why the descendants are read-only, if they are.
    read_only: Option<String>,
}

/// Plans many agents as root sessions, and their profile only once.
pub struct Planner<'c> {
    catalog: &'c Catalog,
    profile: Plan,
}

impl<'c> Planner<'c> {
    pub fn new(catalog: &'c Catalog) -> Result<Self> {
        let layers = catalog.layers.as_ref().map_err(Clone::clone)?;
        let profile = merge::profile(layers, catalog)?;
        Ok(Self { catalog, profile })
    }

    /// Does what [`Plan::root`] does.
    pub fn root(&self, agent: &Agent) -> Result<Plan> {
        merge::agent(self.profile.clone(), agent, Vec::new(), self.catalog)
    }
}

impl Plan {
    /// Plans the active profile as a root session.
    pub fn profile(catalog: &Catalog) -> Result<Self> {
        let layers = catalog.layers.as_ref().map_err(Clone::clone)?;
        Self::from_layers(layers, catalog)
    }

    /// Plans the profile that is made of `layers` as a root session.
    pub fn from_layers(layers: &[Arc<Profile>], catalog: &Catalog) -> Result<Self> {
        let mut plan = merge::profile(layers, catalog)?;
        rules::add_main_agent_hooks(&mut plan, catalog);
        Ok(plan)
    }

    /// Plans an agent as a root session, under the active profile.
    pub fn root(agent: &Agent, catalog: &Catalog) -> Result<Self> {
        merge::agent(Planner::new(catalog)?.profile, agent, Vec::new(), catalog)
    }

    /// Plans an agent that this session delegates to.
    pub fn child(&self, agent: &Agent, catalog: &Catalog) -> Result<Self> {
        merge::agent(self.clone(), agent, self.chain.clone(), catalog)
    }

    pub fn name(&self) -> &str {
        &self.agent.name
    }

    /// Returns the model of this root session or, if a key is missing, the one it would then have.
    pub fn model_for_preview(&self, catalog: &Catalog) -> Result<ModelChoice> {
        let model = self.model.clone();
        model.or_else(|_| model::assuming_setup(self, catalog))
    }

    /// Returns what was left out of the plan because it is not trusted.
    pub fn untrusted_items(&self) -> impl Iterator<Item = &TrustItem> {
        let failed = self.trust_checks.iter().filter(|check| !check.trusted);
        failed.map(|check| &check.item)
    }

    /// Returns the loop that runs the session. One that is not built in falls back to the default.
    pub fn loop_module(&self) -> LoopModule {
        self.orchestrator
            .id
            .parse()
            .unwrap_or(LoopModule::Streaming)
    }

    /// Returns how the history is kept. A module that is not built in falls back to the default.
    pub fn context_module(&self) -> ContextModule {
        self.context.id.parse().unwrap_or(ContextModule::Simple)
    }

    /// Returns a built-in hook module with its configuration, if the plan has it.
    pub fn hook_module(&self, hook: HookModule) -> Option<&Module> {
        self.hook_modules.iter().find(|module| module.is_hook(hook))
    }

    /// Returns the Python code of a module or a tool file, if it is that.
    pub fn python_module(&self, name: &str) -> Option<&PythonModule> {
        self.python.iter().find(|python| python.name() == name)
    }

    /// Returns a tool module with its configuration, if the plan has it.
    pub fn tool_module(&self, id: &str) -> Option<&Module> {
        self.tool_modules.iter().find(|module| module.id == id)
    }

    /// Returns the agents in `catalog` that the session may delegate to.
    pub fn roster<'c>(&self, catalog: &'c Catalog) -> Vec<&'c Entry<Agent>> {
        roster::list(self, catalog)
    }

    /// Returns whether the profile limits whom this session may delegate to.
    pub fn profile_limits_roster(&self) -> bool {
        let profile = self.inherited.profile.as_ref();
        profile.is_some_and(|profile| !profile.filters.is_empty())
    }

    /// Returns the agent that the model means by `name`, if the session may delegate to it.
    pub fn resolve_callee<'c>(&self, name: &str, catalog: &'c Catalog) -> Result<&'c Entry<Agent>> {
        roster::resolve(self, name, catalog)
    }

    /// Returns the skills that the model may load: the project's first, and the bundled ones last.
    pub fn skills<'c>(&self, catalog: &'c Catalog) -> Vec<&'c Entry<Skill>> {
        skill_list::loadable_skills(self, catalog)
    }

    /// Returns whether `skill` may be listed or loaded for this agent when nobody asks for it.
    pub fn is_meant_to_have(&self, skill: &Entry<Skill>) -> bool {
        skill_list::is_meant_for(self, skill)
    }

    /// Returns the skills that the own loop's prompt lists.
    pub fn listed_skills<'c>(&self, catalog: &'c Catalog) -> Vec<&'c Entry<Skill>> {
        skill_list::SkillList::new(self, catalog).into_listed()
    }

    /// Returns the skills that the model may load, and that are past the limit of its list.
    pub fn unlisted_skills<'c>(&self, catalog: &'c Catalog) -> Vec<&'c Entry<Skill>> {
        skill_list::skills_past_limit(self, catalog)
    }

    /// Returns an empty record of mentions, which leaves out the files that the rules deny.
    pub fn new_mentions(&self) -> Mentions {
        let policy = self.policy.clone();
        Mentions::with_denial(Box::new(move |path| {
            policy.denial_of_path(path, &Disk::AT_START)
        }))
    }

    /// Builds the system prompt. This reads the files that the instructions mention.
    pub fn system_prompt<'c>(&self, catalog: &'c Catalog) -> SystemPrompt<'c> {
        prompt::build(self, catalog)
    }

    /// Returns the verdict that a call would get. `tool` is a tool's name in any dialect, and
    /// `input` is its main argument, or all its arguments as a JSON object.
    pub fn explain(&self, tool: &str, input: &str, catalog: &Catalog) -> Result<Verdict> {
        explain::verdict(self, tool, input, catalog)
    }

    /// Adds back the rules by which the settings of an `earlier` plan asked or denied, where they
    /// have changed since. So editing settings during a run lifts no restriction.
    pub fn keep_restrictions(&mut self, earlier: &Self) {
        rules::keep_restrictions(&mut self.policy, &earlier.policy);
    }
}
