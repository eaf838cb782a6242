//! Agent, parent and profile in; out comes the merged configuration, each value with its origin. It starts nothing.

mod binding;
mod explain;
mod fold;
mod model;
mod prompt;
mod roster;
mod variant;
mod vet;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use binding::Disk;
pub use model::{Choice, can_be_known};
pub use prompt::Section;
use roster::Filter;
pub use variant::{fork_agent, with_prompt};
pub use vet::{expand_variables, vet_skill_approvals};

use crate::catalog::{Catalog, Mount};
use crate::definition::*;
use crate::error::Result;
use crate::policy::Policy;
use crate::settings::{Vetted, Vetter};

#[derive(Debug, Clone)]
pub struct Plan {
    /// With what is not trusted taken out. For a profile, its layers folded.
    pub agent: Arc<Agent>,
    pub is_profile: bool,
    /// The agents from the root down to this one. A profile is in it only where it is the root.
    pub chain: Vec<String>,
    /// The file that set the tools.
    pub tools_origin: Origin,
    pub tool_modules: Vec<Module>,
    pub custom_tools: Vec<CustomTool>,
    /// The servers that its tools reach.
    pub servers: Vec<Server>,
    pub providers: Vec<Module>,
    pub hook_modules: Vec<Module>,
    pub orchestrator: Module,
    pub context: Module,
    /// The first so many are the ancestors', and see only tool calls and delegations.
    pub inherited_hooks: usize,
    pub hooks: Vec<Hook>,
    pub policy: Policy,
    pub sandbox: SandboxMode,
    pub writable: Vec<PathBuf>,
    pub model: Result<Choice>,
    pub max_turns: u32,
    pub shell_timeout: Duration,
    pub context_files: Vec<Located<String>>,
    /// What was asked for and could not be had, for the Plan tab and the transcript.
    pub notes: Vec<String>,
    pub vetted: Vec<Vetted>,
    filters: Vec<Filter>,
    heritage: Heritage,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Server {
    pub name: String,
    pub transport: McpTransport,
    /// With `${VAR}` unexpanded.
    pub shown: McpServer,
}

/// What descendants need that the session itself does not.
#[derive(Debug, Clone, Default)]
struct Heritage {
    profile: Option<Arc<Plan>>,
    /// The tools of the nearest plan that does more than delegate.
    working: Option<(ToolSet, Origin, Vec<Module>)>,
    servers: Vec<McpServer>,
    /// Other tools' settings as they were when the root was planned, so that a change to them widens nothing in a run.
    foreign: Arc<std::collections::BTreeMap<Dialect, crate::settings::Foreign>>,
    has_claude_settings: bool,
    /// Why descendants are read-only too.
    read_only: Option<String>,
}

impl Plan {
    /// The active profile as a root session.
    pub fn profile(catalog: &Catalog) -> Result<Self> {
        Self::of_layers(catalog.layers.as_ref().map_err(Clone::clone)?, catalog)
    }

    pub fn of_layers(layers: &[Arc<Profile>], catalog: &Catalog) -> Result<Self> {
        catalog.settings.sound()?;
        let mut vetter = catalog.settings.vetter();
        let mut ground = Self::ground(catalog, &mut vetter);
        let folded = fold::fold(
            layers,
            catalog,
            &mut vetter,
            &mut ground.policy.untrusted_hooks,
        );
        ground
            .filters
            .extend(folded.excluded_agents.map(Filter::Except));
        let mut plan = ground.merge(folded.agent, Vec::new(), catalog, vetter)?;
        (plan.is_profile, plan.context_files) = (true, folded.context);
        plan.heritage.profile = Some(Arc::new(plan.clone()));
        Ok(plan)
    }

    /// An agent as a root session, under the active profile.
    pub fn root(agent: &Agent, catalog: &Catalog) -> Result<Self> {
        Self::profile(catalog)?.derive(agent, Vec::new(), catalog)
    }

    pub fn child(&self, agent: &Agent, catalog: &Catalog) -> Result<Self> {
        self.derive(agent, self.chain.clone(), catalog)
    }

    pub fn name(&self) -> &str {
        &self.agent.name
    }

    pub fn withheld(&self) -> impl Iterator<Item = &TrustItem> {
        self.vetted
            .iter()
            .filter(|each| !each.trusted)
            .map(|each| &each.item)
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

    pub fn tool_module(&self, id: &str) -> Option<&Module> {
        self.tool_modules.iter().find(|module| module.id == id)
    }

    fn derive(&self, agent: &Agent, above: Vec<String>, catalog: &Catalog) -> Result<Self> {
        catalog.settings.sound()?;
        let (mut vetter, mut parent) = (catalog.settings.vetter(), self.clone());
        let agent = vet::agent(
            agent,
            catalog,
            &mut vetter,
            &mut parent.policy.untrusted_hooks,
        );
        parent.merge(agent, above, catalog, vetter)
    }

    /// Turns a copy of the parent's plan into that of `agent`, whose ancestors are `above`.
    fn merge(
        self,
        agent: Agent,
        above: Vec<String>,
        catalog: &Catalog,
        mut vetter: Vetter,
    ) -> Result<Self> {
        let (parent, agent) = (&self, Arc::new(agent));
        let mut plan = Self {
            chain: above.iter().cloned().chain([agent.name.clone()]).collect(),
            agent: agent.clone(),
            is_profile: false,
            notes: Vec::new(),
            context_files: Vec::new(),
            ..parent.clone()
        };
        plan.merge_modules(parent);
        plan.merge_tools(parent, catalog, &mut vetter);
        plan.merge_roster(parent, catalog);
        plan.bind(parent, catalog, &mut vetter)?;
        plan.model = plan.choose_model(parent, catalog, &mut vetter);
        let limits = catalog.settings.limits;
        let iterations = plan
            .orchestrator
            .number("max_iterations")
            .filter(|count| *count >= 1.0)
            .map(|count| count as u32);
        plan.max_turns = [agent.max_turns, iterations]
            .into_iter()
            .flatten()
            .fold(limits.max_turns, u32::min);
        plan.shell_timeout = plan
            .tool_module("tool-bash")
            .and_then(|shell| limits::seconds(shell.number("timeout")?))
            .unwrap_or(limits.shell_timeout);
        plan.vetted.extend(
            vetter
                .seen
                .into_iter()
                .filter(|seen| !parent.vetted.contains(seen)),
        );
        Ok(plan)
    }

    fn merge_modules(&mut self, parent: &Self) {
        let agent = self.agent.clone();
        let own: Vec<_> = agent
            .providers
            .iter()
            .map(|module| module.over(&parent.providers))
            .collect();
        self.providers = own
            .iter()
            .chain(
                parent
                    .providers
                    .iter()
                    .filter(|module| own.iter().all(|each| each.id != module.id)),
            )
            .cloned()
            .collect();
        if let Some(listed) = &agent.hook_modules {
            let blocking = parent
                .hook_modules
                .iter()
                .filter(|module| module.is_hook(HookModule::Approval))
                .cloned();
            self.hook_modules = merge_modules(
                &blocking.collect::<Vec<_>>(),
                &listed
                    .iter()
                    .map(|module| module.over(&parent.hook_modules))
                    .collect::<Vec<_>>(),
            );
        }
        let session = |own: &Option<Module>, inherited: &Module, personal: &str, plain: &str| {
            let inherited = if inherited.id == personal {
                Module {
                    id: plain.to_owned(),
                    ..inherited.clone()
                }
            } else {
                inherited.clone()
            };
            own.as_ref().map_or(inherited.clone(), |own| Module {
                id: own.id.clone(),
                source: own.source.clone(),
                ..inherited.overlaid(own)
            })
        };
        self.orchestrator = session(
            &agent.orchestrator,
            &parent.orchestrator,
            LoopModule::WithPlanning.name(),
            LoopModule::Streaming.name(),
        );
        self.context = session(
            &agent.context,
            &parent.context,
            ContextModule::Persistent.name(),
            ContextModule::Simple.name(),
        );
        let listed = agent
            .orchestrator
            .iter()
            .chain(&agent.context)
            .chain(agent.hook_modules.iter().flatten());
        for module in listed.filter(|module| !is_builtin_module(&module.id)) {
            self.notes.push(format!(
                "the module `{}` is not available, so the agent runs without it",
                module.id
            ));
        }
    }

    fn merge_tools(&mut self, parent: &Self, catalog: &Catalog, vetter: &mut Vetter) {
        let agent = self.agent.clone();
        let profile = parent.heritage.profile.as_deref().unwrap_or(parent);
        let of_profile = || {
            (
                profile.policy.tools.clone(),
                profile.tools_origin.clone(),
                profile.tool_modules.clone(),
            )
        };
        let (inherited, origin, modules) = parent
            .heritage
            .working
            .clone()
            .filter(|_| agent.dialect.inherits_from_ancestor())
            .unwrap_or_else(of_profile);
        let adds = catalog.settings.amplifier_adds_tools
            && agent.dialect == Dialect::Amplifier
            && parent.heritage.profile.is_some();
        let mut tools = agent.tools_given(&inherited.with);
        self.tools_origin = agent
            .tools
            .as_ref()
            .map_or(origin, |own| own.origin.clone());
        if agent.tools.is_none() || adds {
            tools.with.extend(
                inherited
                    .with
                    .iter()
                    .filter(|name| !tools.with.contains(name))
                    .cloned()
                    .collect::<Vec<_>>(),
            );
            tools.without.extend(
                inherited
                    .without
                    .iter()
                    .filter(|name| **name != ToolName::Builtin(Builtin::Task))
                    .cloned(),
            );
            tools.with.extend(
                (agent.tools.is_none() && !tools.with.is_empty())
                    .then_some(ToolName::Builtin(Builtin::LoadSkill)),
            );
        } else if agent.dialect == Dialect::Amplifier
            && parent.heritage.profile.is_some()
            && inherited.builtins().any(|tool| !tools.has(tool))
        {
            self.notes.push(Self::EXACT_TOOLS.to_owned());
        }
        // A module keeps its parent's configuration wherever its tools are in the set, however they were named.
        let brings = |module: &&Module| {
            agent.tools.is_none()
                || adds
                || tools
                    .builtins()
                    .any(|tool| tool.module() == Some(&module.id))
        };
        let known = merge_modules(&modules, &parent.tool_modules);
        let own: Vec<_> = agent
            .tool_modules
            .iter()
            .map(|module| module.over(&known))
            .collect();
        self.tool_modules = known
            .iter()
            .filter(brings)
            .filter(|module| own.iter().all(|each| each.id != module.id))
            .chain(&own)
            .cloned()
            .collect();
        for id in tools
            .builtins()
            .filter_map(Builtin::module)
            .filter(|_| agent.tool_modules.is_empty())
        {
            if self.tool_module(id).is_none() {
                self.tool_modules
                    .push(Module::new(id, self.tools_origin.clone()));
            }
        }

        self.heritage.servers.extend(agent.mcp.iter().cloned());
        let mut custom = catalog.tools.clone();
        for module in &self.tool_modules {
            let mount = catalog.mount(module, vetter);
            if matches!(mount, Mount::Tool(_) | Mount::Servers(_)) {
                tools.without.extend(
                    crate::dialect::tool_names(&module.id)
                        .into_iter()
                        .filter(|name| matches!(name, ToolName::Builtin(_))),
                );
            }
            match mount {
                Mount::Builtin => {}
                Mount::Tool(tool) => {
                    tools.with.push(ToolName::Other(tool.name.clone()));
                    custom.retain(|known| known.name != tool.name);
                    custom.push(tool);
                }
                Mount::Servers(servers) => {
                    tools.with.extend(
                        servers
                            .iter()
                            .map(|server| ToolName::Other(format!("mcp__{}__*", server.name))),
                    );
                    self.heritage.servers.extend(servers);
                }
                Mount::Unavailable(why) => self.notes.push(why.message),
            }
        }
        custom.retain(|tool| tools.contains(&tool.name) && vetter.admits_tool(tool));
        self.custom_tools = custom;
        let foreign = catalog
            .settings
            .foreign
            .get(&agent.dialect)
            .into_iter()
            .flat_map(|foreign| &foreign.mcp);
        self.servers = vet::servers(
            foreign.chain(&self.heritage.servers),
            &tools,
            catalog,
            vetter,
            &mut self.notes,
        );

        let only_delegates = tools.with.iter().all(|name| matches!(name, ToolName::Builtin(tool) if matches!(tool.kind(), ToolKind::Delegate | ToolKind::Memory)));
        if !only_delegates {
            self.heritage.working = Some((
                tools.clone(),
                self.tools_origin.clone(),
                self.tool_modules.clone(),
            ));
        }
        self.policy.tools = tools;
    }

    /// A note for the Plan tab alone: it is how every such agent works, and no news in a run.
    pub const EXACT_TOOLS: &str = "It has exactly the tools that it lists, as Amplifier's guide says. Amplifier's own code adds them to the \
        parent's; the setting `amplifier.tools: add` does the same";
}

/// Whether a loop, a context or a hook module is built in.
pub fn is_builtin_module(id: &str) -> bool {
    id.parse::<LoopModule>().is_ok()
        || id.parse::<ContextModule>().is_ok()
        || id.parse::<HookModule>().is_ok()
}
