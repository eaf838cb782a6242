//! Agents that are made for one occasion: a skill's fork, and an agent under a prompt file.

use crate::definition::model::Wish;
use crate::definition::{Agent, Builtin, Origin, Prompt, RuleList, Skill, ToolName};

const FORK_INSTRUCTION: &str = "Carry out the task that you are given. Only your final answer is passed on, so make it complete in itself.";

/// `named` is the skill's `agent`, if the catalog has it.
pub fn fork_agent(skill: &Skill, origin: &Origin, named: Option<Agent>) -> Agent {
    let mut agent = named.unwrap_or_else(|| archetype(skill, origin));
    agent.models.splice(..0, skill.models.iter().cloned());
    agent
        .hooks
        .extend(skill.hooks.iter().filter(|_| !skill.auto_load).cloned());
    if let Some(tools) = &skill.allowed_tools {
        (agent.tools, agent.tool_modules) = (Some(origin.holding(tools.clone())), Vec::new());
        let scoped = || {
            skill
                .approvals
                .iter()
                .filter(|rule| !rule.conditions.is_empty())
        };
        let mut selectors: Vec<_> = scoped().map(|rule| &rule.tool).collect();
        selectors.dedup();
        for tool in selectors {
            let exceptions = scoped()
                .filter(|rule| rule.tool == *tool)
                .flat_map(|rule| rule.conditions.clone())
                .collect();
            agent.rules.push(RuleList::only(
                tool,
                exceptions,
                "the skill's `allowed-tools` does not name it".to_owned(),
                origin,
            ));
        }
    }
    agent
}

/// `agent` with the tools and the model that a prompt file sets.
pub fn with_prompt(agent: &Agent, prompt: &Prompt) -> Agent {
    let (mut agent, overlay) = (agent.clone(), &prompt.overlay);
    agent.models.splice(..0, overlay.models.iter().cloned());
    agent.rules.extend(overlay.rules.iter().cloned());
    agent
        .removed_tools
        .extend(overlay.removed_tools.iter().cloned());
    if overlay.tools.is_some() {
        (agent.tools, agent.tool_modules) = (overlay.tools.clone(), overlay.tool_modules.clone());
    }
    agent
}

fn archetype(skill: &Skill, origin: &Origin) -> Agent {
    let mut agent = Agent {
        name: skill.name.clone(),
        origin: origin.clone(),
        instruction: Origin::default().holding(FORK_INSTRUCTION.to_owned()),
        ..Agent::default()
    };
    let role = match skill
        .agent
        .as_ref()
        .map(|name| name.value.to_lowercase())
        .as_deref()
    {
        Some("explore") => "fast",
        Some("plan") => "reasoning",
        _ => return agent,
    };
    agent.tools = Some(
        origin.holding(
            [
                Builtin::ReadFile,
                Builtin::ListDir,
                Builtin::Glob,
                Builtin::Grep,
            ]
            .map(ToolName::Builtin)
            .into(),
        ),
    );
    agent
        .models
        .push(origin.holding(Wish::Role(role.to_owned())));
    agent
}
