//! Agents that exist for one task: the one that runs a forked skill, and an agent with the
//! overrides of a prompt file.

use crate::definition::model::ModelSelector;
use crate::definition::{Agent, Builtin, Order, Origin, Prompt, RuleList, Skill, ToolName};

const FORK_INSTRUCTION: &str = "Carry out the task that you are given. \
    Only your final answer is passed on, so make it complete in itself.";

const READ_ONLY_TOOLS: [Builtin; 4] = [
    Builtin::ReadFile,
    Builtin::ListDir,
    Builtin::Glob,
    Builtin::Grep,
];

/// Returns the agent that runs `skill` in a session of its own. `base` is the agent that the
/// skill's `agent` key names, if the catalog has it.
pub fn fork_agent(skill: &Skill, origin: &Origin, base: Option<Agent>) -> Agent {
    let mut agent = base.unwrap_or_else(|| default_fork_agent(skill, origin));
    agent.started_for = Some(origin.clone());
    agent.models.splice(..0, skill.models.iter().cloned());
    // The hooks of a skill that loads automatically are in every plan already.
    if !skill.auto_load {
        agent.hooks.extend(skill.hooks.iter().cloned());
    }
    if !skill.denials.is_empty() {
        agent
            .rules
            .push(RuleList::new(Order::First, skill.denials.clone()));
    }
    if let Some(tools) = &skill.allowed_tools {
        agent.tools = Some(origin.locate(tools.clone()));
        agent.tool_modules.clear();
        agent.rules.extend(scoped_tool_rules(skill, origin));
    }
    agent
}

/// Returns `agent` with the tools, rules and model that a prompt file sets.
pub fn with_prompt(agent: &Agent, prompt: &Prompt) -> Agent {
    let overlay = &prompt.overlay;
    let mut agent = agent.clone();
    agent.started_for = Some(overlay.origin.clone());
    agent.models.splice(..0, overlay.models.iter().cloned());
    agent.rules.extend(overlay.rules.iter().cloned());
    agent
        .removed_tools
        .extend(overlay.removed_tools.iter().cloned());
    if overlay.tools.is_some() {
        agent.tools = overlay.tools.clone();
        agent.tool_modules = overlay.tool_modules.clone();
    }
    agent
}

/// Returns rules that hold each tool which `allowed-tools` names with a pattern, such as
/// `Bash(git *)`, to its patterns.
fn scoped_tool_rules(skill: &Skill, origin: &Origin) -> Vec<RuleList> {
    let scoped: Vec<_> = skill
        .approvals
        .iter()
        .filter(|rule| !rule.conditions.is_empty())
        .collect();
    let mut tools: Vec<_> = scoped.iter().map(|rule| &rule.tool).collect();
    tools.dedup();

    let mut lists = Vec::new();
    for tool in tools {
        let rules = scoped.iter().filter(|rule| rule.tool == *tool);
        let patterns = rules.flat_map(|rule| rule.conditions.clone()).collect();
        let message = "the skill's `allowed-tools` does not name it".to_owned();
        lists.push(RuleList::allowlist(tool, patterns, message, origin));
    }
    lists
}

/// Returns the agent for a skill that names none in the catalog.
fn default_fork_agent(skill: &Skill, origin: &Origin) -> Agent {
    let mut agent = Agent {
        name: skill.name.clone(),
        origin: origin.clone(),
        instruction: Origin::default().locate(FORK_INSTRUCTION.to_owned()),
        ..Agent::default()
    };
    if let Some(name) = &skill.agent
        && let Some(role) = claude_builtin_role(&name.value)
    {
        agent.tools = Some(origin.locate(READ_ONLY_TOOLS.map(ToolName::Builtin).into()));
        agent
            .models
            .push(origin.locate(ModelSelector::Role(role.to_owned())));
    }
    agent
}

/// Returns the model role for one of Claude Code's built-in read-only agents.
fn claude_builtin_role(agent: &str) -> Option<&'static str> {
    match agent.to_lowercase().as_str() {
        "explore" => Some("fast"),
        "plan" => Some("reasoning"),
        _ => None,
    }
}
