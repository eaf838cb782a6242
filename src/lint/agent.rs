//! Checks an agent: what its keys refer to, whom it delegates to, and whether its tools fit its
//! description.

use super::linter::Linter;
use super::{dialects, modules, plugin, references, rules, tools};
use crate::definition::{Action, Agent, Builtin, Code, Located, Roster, SandboxMode, ToolKind};

/// Runs every check on an agent.
pub fn check(linter: &mut Linter, agent: &Agent) {
    check_keys(linter, agent);
    check_delegation_cycles(linter, agent);
    check_read_only_claim(linter, agent);
    check_orchestrator(linter, agent);
}

/// Checks the keys that profiles and prompt files have in common with agents.
pub fn check_keys(linter: &mut Linter, agent: &Agent) {
    for name in subagent_names(agent) {
        if let Some(subagent) = references::check_agent_name(linter, name) {
            rules::check_inherited_denials(linter, agent, subagent, &name.origin);
        }
    }
    for handoff in &agent.handoffs {
        if !dialects::is_builtin_handoff_target(agent.dialect, &handoff.agent.value) {
            references::check_agent_name(linter, &handoff.agent);
        }
    }
    for name in &agent.skills {
        references::check_skill_name(linter, name);
    }
    references::check_mentions(linter, &agent.instruction, agent.dialect);
    references::check_agent_globs(linter, &agent.instruction);
    references::check_models(linter, &agent.models);
    tools::check(linter, agent);
    modules::check(linter, agent);
    for list in &agent.rules {
        rules::check_list(linter, list);
    }
    for hook in &agent.hooks {
        let own_plugin = linter.catalog().plugin_of(&agent.origin.path);
        plugin::check_hook(linter, hook, own_plugin.map(|entry| &**entry.parsed()));
    }
    for server in &agent.mcp {
        references::check_server_variables(linter, server);
    }
}

/// Returns the names that an agent lists under `agents`.
fn subagent_names(agent: &Agent) -> &[Located<String>] {
    match &agent.roster {
        Roster::Only(names) => names,
        _ => &[],
    }
}

/// Reports each subagent that can delegate back to `agent`. An agent may list itself.
fn check_delegation_cycles(linter: &mut Linter, agent: &Agent) {
    let catalog = linter.catalog();
    for name in subagent_names(agent) {
        let Some(entry) = catalog.agents.find(&name.value) else {
            continue;
        };
        if entry.origin != agent.origin && catalog.delegation().leads(&entry.origin, &agent.origin)
        {
            linter.report(
                Code::Cycle,
                &name.origin,
                format!("`{}` can delegate back to this agent", name.value),
                "only the depth limit ends such a chain; remove one of the names",
            );
        }
    }
}

/// Reports an agent that is described as read-only but can write files.
fn check_read_only_claim(linter: &mut Linter, agent: &Agent) {
    if !agent.description.to_lowercase().contains("read-only") || !can_write(agent) {
        return;
    }
    let origin = match &agent.tools {
        Some(tools) => &tools.origin,
        None => &agent.origin,
    };
    linter.report(
        Code::NotReadOnly,
        origin,
        "the description says read-only, but the agent can write",
        "list its tools, or add { tool: Write, action: deny }",
    );
}

/// Returns whether an agent has a tool that writes, and no sandbox or rule that restricts writing.
fn can_write(agent: &Agent) -> bool {
    let has_write_tool = agent
        .declared_tools()
        .is_none_or(|tools| tools.has(Builtin::WriteFile) || tools.has(Builtin::EditFile));
    let sandbox_mode = agent.sandbox.mode.as_ref().map(|mode| mode.value);
    let mut rules = agent.rules.iter().flat_map(|list| &list.rules);
    let denies_writing = rules.any(|rule| {
        rule.action == Action::Deny
            && rule
                .tool
                .matches(Builtin::WriteFile.name(), ToolKind::Write)
    });
    has_write_tool && sandbox_mode != Some(SandboxMode::ReadOnly) && !denies_writing
}

/// Reports an agent that is meant only to delegate but has every tool.
fn check_orchestrator(linter: &mut Linter, agent: &Agent) {
    let is_orchestrator = dialects::has_orchestrators(agent.dialect)
        && agent.manual_only
        && agent.roster != Roster::Inherit;
    if is_orchestrator && agent.tools.is_none() {
        linter.report(
            Code::Orchestrator,
            &agent.origin,
            "this orchestrator has every tool, and may do the work itself",
            "`tools: [agent]` makes it delegate only",
        );
    }
}
