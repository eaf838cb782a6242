//! Works out a session's tools: the built-in ones, custom tools and MCP servers.
//!
//! An agent that lists tools gets exactly those, and one that lists none inherits. It inherits
//! from the profile or, in some dialects, from the nearest ancestor that does more than delegate.
//! That way an orchestrator with only `task` does not leave its workers without tools.

use super::{Note, Plan, PythonModule, dialect_settings, trusted};
use crate::catalog::{Catalog, Mount};
use crate::definition::{
    Agent, Builtin, CustomTool, Dialect, LoopModule, Module, Origin, PythonRole, ToolKind,
    ToolName, ToolSet, merge_modules,
};
use crate::dialect::{self, DialectSpec};
use crate::trust::TrustChecker;

/// The tools that a plan hands down to an agent that lists none.
#[derive(Debug, Clone)]
pub struct InheritedTools {
    set: ToolSet,
    origin: Origin,
    modules: Vec<Module>,
}

impl InheritedTools {
    fn of(plan: &Plan) -> Self {
        Self {
            set: plan.policy.tools.clone(),
            origin: plan.tools_origin.clone(),
            modules: plan.tool_modules.clone(),
        }
    }

    fn for_agent(agent: &Agent, parent: &Plan) -> Self {
        if DialectSpec::of(agent.dialect)
            .inheritance
            .tools_from_ancestor
            && let Some(tools) = &parent.inherited.working_tools
        {
            return tools.clone();
        }
        Self::of(parent.inherited.profile.as_deref().unwrap_or(parent))
    }
}

/// Sets the tools, tool modules, custom tools and servers of `plan`.
pub fn merge(plan: &mut Plan, parent: &Plan, catalog: &Catalog, checker: &mut TrustChecker) {
    let agent = plan.agent.clone();
    let inherited = InheritedTools::for_agent(&agent, parent);
    let is_under_profile = parent.inherited.profile.is_some();
    let can_add = is_under_profile && list_can_add_to_parent(agent.dialect);
    let keeps_inherited =
        agent.tools.is_none() || (can_add && catalog.settings.amplifier_adds_tools);

    let mut tools = agent.resolve_tools(&inherited.set.included);
    if keeps_inherited {
        add_inherited(&mut tools, &inherited.set);
    } else if can_add && inherited.set.builtins().any(|tool| !tools.has(tool)) {
        plan.notes.push(Note::ExactTools);
    }
    if agent.tools.is_none() && !tools.included.is_empty() {
        tools.included.push(ToolName::Builtin(Builtin::LoadSkill));
    }
    plan.policy.tools = tools;
    plan.tools_origin = match &agent.tools {
        Some(listed) => listed.origin.clone(),
        None => inherited.origin,
    };

    let inherited_modules = merge_modules(&inherited.modules, &parent.tool_modules);
    set_tool_modules(plan, &inherited_modules, keeps_inherited);
    plan.inherited.servers.extend(agent.mcp.iter().cloned());
    plan.custom_tools = mount_modules(plan, catalog, checker);
    set_servers(plan, catalog, checker);
    if !only_delegates(&plan.policy.tools) {
        plan.inherited.working_tools = Some(InheritedTools::of(plan));
    }
    if plan.loop_module() == LoopModule::WithPlanning {
        add_planning_tool(plan);
    }
}

/// Adds `todo`, with which `loop-with-planning` has the plan written, unless it is disallowed.
fn add_planning_tool(plan: &mut Plan) {
    let tools = &mut plan.policy.tools;
    if !tools.has(Builtin::Todo) {
        tools.included.push(ToolName::Builtin(Builtin::Todo));
    }
    if !tools.has(Builtin::Todo) {
        let note = format!(
            "{} can only read: `loop-with-planning` needs `todo`, which is disallowed",
            plan.name()
        );
        plan.notes.push(Note::Unavailable(note));
    }
}

/// Returns whether a setting can make a dialect's tool lists add to the parent's tools.
fn list_can_add_to_parent(dialect: Dialect) -> bool {
    DialectSpec::of(dialect).inheritance.tools_are_modules
}

fn add_inherited(tools: &mut ToolSet, inherited: &ToolSet) {
    let mut missing = inherited.included.clone();
    missing.retain(|name| !tools.included.contains(name));
    tools.included.extend(missing);
    for name in &inherited.excluded {
        // Whether an agent may delegate is decided for each agent anew.
        if *name != ToolName::Builtin(Builtin::Task) {
            tools.excluded.push(name.clone());
        }
    }
}

/// Sets the tool modules: the inherited ones that are still in use, then the agent's own.
fn set_tool_modules(plan: &mut Plan, inherited: &[Module], keeps_inherited: bool) {
    let listed = &plan.agent.tool_modules;
    let needed_ids: Vec<_> = plan
        .policy
        .tools
        .builtins()
        .filter_map(Builtin::module)
        .collect();
    let mut modules = Vec::new();
    for module in inherited {
        // A module's configuration applies as long as any of its tools is in the set, whichever
        // name selected that tool.
        let is_used = keeps_inherited || needed_ids.contains(&module.id.as_str());
        if is_used && !has_module(listed, &module.id) {
            modules.push(module.clone());
        }
    }
    modules.extend(listed.iter().map(|module| module.merged_over(inherited)));
    // An agent that names tools instead of modules gets the modules of those tools.
    if listed.is_empty() {
        for id in needed_ids {
            if !has_module(&modules, id) {
                modules.push(Module::new(id, plan.tools_origin.clone()));
            }
        }
    }
    plan.tool_modules = modules;
}

fn has_module(modules: &[Module], id: &str) -> bool {
    modules.iter().any(|module| module.id == id)
}

/// Adds to the plan's tools what its modules provide. Returns the custom tools that are in the
/// resulting set and are trusted.
fn mount_modules(
    plan: &mut Plan,
    catalog: &Catalog,
    checker: &mut TrustChecker,
) -> Vec<CustomTool> {
    let tools = &mut plan.policy.tools;
    let mut custom_tools = catalog.tools.clone();
    for module in &plan.tool_modules {
        let resolution = catalog.resolve_module(module, checker);
        plan.notes.extend(Note::about_module(module, &resolution));
        match resolution.mount {
            Mount::Builtin => {}
            Mount::Tool(tool) => {
                remove_builtins_of(module, tools);
                tools.included.push(ToolName::Other(tool.name.clone()));
                custom_tools.retain(|existing| existing.name != tool.name);
                custom_tools.push(tool);
            }
            Mount::Servers(servers) => {
                remove_builtins_of(module, tools);
                for server in servers {
                    tools
                        .included
                        .push(ToolName::Other(format!("mcp__{}__*", server.name)));
                    plan.inherited.servers.push(server);
                }
            }
            // The built-in tools that Python code replaces stay, in case it fails to mount.
            Mount::Python(_) | Mount::Unavailable(_) => {
                if !tools.excludes(&module.id) {
                    let python = PythonModule::new(PythonRole::Tool, module, resolution);
                    plan.python.extend(python);
                }
            }
        }
    }
    custom_tools.retain(|tool| tools.contains(&tool.name) && checker.is_tool_trusted(tool));
    custom_tools
}

/// Removes the built-in tools of a module that has been replaced by another implementation.
fn remove_builtins_of(module: &Module, tools: &mut ToolSet) {
    for name in dialect::tool_names(&module.id) {
        if matches!(name, ToolName::Builtin(_)) {
            tools.excluded.push(name);
        }
    }
}

/// Sets the servers: those that the tools select, among the ones declared so far and the ones in
/// the settings of the agent's own dialect.
fn set_servers(plan: &mut Plan, catalog: &Catalog, checker: &mut TrustChecker) {
    let dialect_servers = match catalog.settings.foreign.get(&plan.agent.dialect) {
        Some(settings) => settings.mcp.as_slice(),
        None => &[],
    };
    let declared = dialect_servers.iter().chain(&plan.inherited.servers);
    plan.servers = trusted::servers(
        declared,
        &plan.policy.tools,
        catalog,
        checker,
        &mut plan.notes,
    );
    dialect_settings::remove_forbidden_servers(plan);
}

/// Returns whether the tools can do nothing but delegate and keep the session's own state.
fn only_delegates(tools: &ToolSet) -> bool {
    tools.included.iter().all(|name| match name {
        ToolName::Builtin(tool) => matches!(tool.kind(), ToolKind::Delegate | ToolKind::Memory),
        ToolName::All | ToolName::Other(_) => false,
    })
}
