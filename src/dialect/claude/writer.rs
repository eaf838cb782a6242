//! Writes Claude Code's agents.

use serde_json::{Value, json};

use super::{HOOKS, HOST, MODEL_ALIASES, skill_writer};
use crate::definition::model::ModelSelector;
use crate::definition::{Builtin, PermissionMode};
use crate::dialect::write::servers::{ServerKeys, servers};
use crate::dialect::write::{AgentDraft, KeyMap, Removal, Restriction, Writer, model_of, overlap};
use crate::dialect::written_tools;

pub const WRITER: Writer = Writer {
    target_rank: Some(10),
    agent,
    skill_tools: Some(skill_writer::write_tools),
    removal: Removal::Any,
    lacks: &[Builtin::ListDir, Builtin::Check],
    granting_keys: &[(
        "memory",
        &[Builtin::ReadFile, Builtin::WriteFile, Builtin::EditFile],
    )],
    caveats: &[
        (Restriction::Hook, "runs a hook only in a trusted folder"),
        (
            Restriction::Roster,
            "limits whom an agent calls only if it is the main agent",
        ),
        (
            Restriction::NeverAsks,
            "lets the session's mode override an agent's",
        ),
    ],
    model_name,
    ..Writer::BASE
};

const SERVER_KEYS: ServerKeys = ServerKeys {
    types: [Some("stdio"), Some("http")],
    url: "url",
    headers: "headers",
    cwd: None,
    only_tools: None,
    has_exceptions: true,
};

/// Its other tools that can do what a built-in one does.
const SIMILAR_TOOLS: &[(Builtin, &[&str])] = &[
    (Builtin::EditFile, &["NotebookEdit"]),
    (Builtin::Bash, &["Monitor", "PowerShell"]),
    (Builtin::Task, &["Workflow"]),
];

pub fn has_tool(name: &str) -> bool {
    (HOST.tools.has)(name)
}

/// Returns today's name for a built-in tool, if Claude Code has it.
pub fn own_tool_name(tool: Builtin) -> Option<&'static str> {
    if WRITER.lacks.contains(&tool) {
        return None;
    }
    HOOKS.tool_names(tool).first().copied()
}

/// Returns the names that must be disallowed to take a built-in tool's abilities away.
pub fn names_to_disallow(tool: Builtin) -> Vec<&'static str> {
    let mut names = Vec::from_iter(own_tool_name(tool));
    for (like, similar) in SIMILAR_TOOLS {
        if *like == tool {
            names.extend(*similar);
        }
    }
    names
}

fn agent(draft: &AgentDraft) -> KeyMap {
    let agent = draft.source;
    let mut keys = KeyMap::named(draft);
    let servers = servers(draft, &SERVER_KEYS);
    write_tools(&mut keys, draft, !servers.is_empty());
    keys.set_model(draft);
    keys.set("effort", draft.effort());
    if let Some(mode) = &agent.permission_mode
        && mode.value != PermissionMode::Default
    {
        keys.set("permissionMode", mode.value.name());
    }
    keys.set("maxTurns", agent.max_turns);
    keys.set_filled("skills", draft.skills.clone());
    if draft.is_native() && draft.tools.is_everything() {
        keys.copy(&["mcpServers"], draft);
    } else {
        let list: Vec<_> = servers
            .into_iter()
            .map(|(name, server)| json!({name: server}))
            .collect();
        keys.set_filled("mcpServers", list);
    }
    keys.set("hooks", draft.claude_hooks());
    keys
}

fn write_tools(keys: &mut KeyMap, draft: &AgentDraft, has_servers: bool) {
    let tools = draft.tools;
    let mut disallowed: Vec<_> = tools.excluded().map(String::as_str).collect();
    // Many tools run commands or start agents, and each version adds more. Only a list keeps all
    // of them out. Claude Code also finds an MCP tool only under its full name.
    let needs_list = !tools.has_others()
        || !tools.has(Builtin::Bash)
        || !tools.has(Builtin::Task)
        || draft.roster.is_some()
        || disallowed.iter().any(|name| !has_tool(name));
    if needs_list {
        let names = listed_names(draft);
        if names.is_empty() {
            keys.set("tools", Value::Array(Vec::new()));
        } else {
            keys.set("tools", names.join(", "));
        }
        let has_mcp_tools = has_servers || names.iter().any(|name| name.starts_with("mcp__"));
        disallowed.retain(|name| has_mcp_tools && name.starts_with("mcp__"));
        // greenroom gives skills to an agent with any list.
        if !names.is_empty() && !tools.has(Builtin::LoadSkill) {
            disallowed.push("Skill");
        }
    } else {
        let missing: Vec<_> = tools.missing().flat_map(names_to_disallow).collect();
        disallowed.splice(..0, missing);
    }
    if !disallowed.is_empty() {
        keys.set("disallowedTools", disallowed.join(", "));
    }
}

fn listed_names(draft: &AgentDraft) -> Vec<String> {
    let written = draft.source_key("tools");
    let lacks_skills = draft.is_native()
        && written.is_some_and(|key| !written_tools(&key.value).contains(&"Skill"));
    let mut names = Vec::new();
    for tool in draft.builtins() {
        match (tool, own_tool_name(tool), &draft.roster) {
            (Builtin::LoadSkill, ..) if lacks_skills => {}
            (Builtin::Task, Some(name), Some(roster)) => {
                names.push(format!("{name}({})", roster.join(", ")));
            }
            (_, name, _) => names.extend(name.map(str::to_owned)),
        }
    }
    let others = draft.other_tool_names(HOOKS.mcp_name).into_iter();
    // An exception in a short form has no name here, so what it applies to must go.
    let inexpressible: Vec<_> = draft
        .tools
        .excluded()
        .filter(|name| !has_tool(name))
        .collect();
    names.extend(others.filter(|name| {
        let overlaps = |excluded: &&String| overlap(excluded, name);
        has_tool(name) && !inexpressible.iter().any(overlaps)
    }));
    names
}

fn model_name(selector: &ModelSelector) -> Option<String> {
    if let ModelSelector::Name(name) = selector
        && MODEL_ALIASES.contains(&name.as_str())
    {
        return Some(name.clone());
    }
    model_of("anthropic", selector)
}
