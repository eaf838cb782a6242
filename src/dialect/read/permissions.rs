//! Reads the keys that say what an agent may do: its tools, its rules and its sandbox.

use super::claude_rules::{expand_globs, extend_restriction};
use super::mcp::servers;
use super::modules::unsupported_keys;
use super::reader::Reader;
use super::rules::{rule_lists, selector};
use super::tools::{ToolList, tool_list};
use crate::definition::{
    Action, Agent, Code, Condition, Located, Order, Origin, PermissionMode, Roster, Rule, RuleList,
    Sandbox, SandboxMode, ToolName, ToolSelector,
};
use crate::dialect::DialectSpec;
use crate::dialect::document::{Node, Read};
use crate::dialect::tool_names::tool_names;

/// Reads `tools`, its synonym `allowed-tools`, and `disallowedTools`.
pub fn read_tools(reader: &mut Reader, agent: &mut Agent) {
    let mut lists = Vec::new();
    for key in ["tools", "allowed-tools"] {
        if let Some(node) = reader.entry(key)
            && node.value != "inherit"
        {
            lists.push(node);
        }
    }
    if let Some(node) = lists.first() {
        grant_tools(reader, node, agent);
    }
    if let [first, second] = &lists[..]
        && first.value != second.value
    {
        let message = format!("both `{}` and `{}` list the tools", first.key, second.key);
        let error = second.error(message, "keep `tools` alone");
        reader.report_error(Code::Restriction, error);
    }
    if let Some(list) = reader.read("disallowedTools", tool_list) {
        remove_tools(&list, &reader.origin_of("disallowedTools"), agent);
    }
}

/// Reads the rules, the sandbox, `permissionMode` and `readonly`.
pub fn read_permissions(reader: &mut Reader, agent: &mut Agent) {
    for key in ["permissions", "permission"] {
        let lists = reader.read(key, rule_lists).unwrap_or_default();
        agent.rules.extend(lists);
    }
    for key in ["sandbox", "sandbox_mode"] {
        if let Some(sandbox) = reader.read(key, sandbox) {
            agent.sandbox = sandbox;
        }
    }
    if let Some(mode) = reader.read("permissionMode", permission_mode) {
        agent.set_permission_mode(mode);
    }
    if reader.flag("readonly") == Some(true) {
        agent.sandbox.mode = Some(reader.origin_of("readonly").locate(SandboxMode::ReadOnly));
    }
}

/// Reads a sandbox: a mode alone, or `{mode, write}`.
pub fn sandbox(node: &Node) -> Read<Sandbox> {
    if !node.value.is_object() {
        return Ok(Sandbox {
            mode: Some(sandbox_mode(node)?),
            write: Vec::new(),
        });
    }
    node.deny_unknown_keys(&["mode", "write", "env"])?;
    let mode = node.optional("mode", sandbox_mode)?;
    let write = node.optional("write", Node::located_texts)?;
    Ok(Sandbox {
        mode,
        write: write.unwrap_or_default(),
    })
}

/// Reads greenroom's name for a mode, Codex's name, or a boolean.
fn sandbox_mode(node: &Node) -> Read<Located<SandboxMode>> {
    let mode = match node.text()?.as_str() {
        "workspace-write" | "true" => SandboxMode::Workspace,
        "danger-full-access" | "false" => SandboxMode::Off,
        _ => node.parse()?,
    };
    Ok(node.locate(mode))
}

/// Gives the agent the tools that `node` lists. A list that cannot be read gives none.
fn grant_tools(reader: &mut Reader, node: &Node, agent: &mut Agent) {
    let list = reader.ok_or_report("tools", tool_list(node));
    let list = list.unwrap_or_default();
    for (tool, conditions) in list.scopes {
        let descriptions: Vec<_> = conditions.iter().map(ToString::to_string).collect();
        let message = format!("this agent has {tool} only for {}", descriptions.join(", "));
        let rules = RuleList::allowlist(&tool, conditions, message, &node.origin());
        agent.rules.push(rules);
    }
    if !list.agents.is_empty() {
        agent.roster = Roster::Only(list.agents);
    }
    for item in node.items() {
        reader.report_all(unsupported_keys(&item));
        if item.value["module"] == "tool-mcp"
            && let Some(config) = item.get("config")
            && let Some(inline) = config.get("servers")
            && let Some(servers) = reader.ok_or_report("mcp", servers(&inline))
        {
            agent.mcp.extend(servers);
        }
    }
    let mut names = list.names;
    // A tool's own sets hold in its agents in any letter case.
    for (set, members) in DialectSpec::of(agent.dialect).exact_tool_names {
        let is_set = |item: &Node| item.keyword() == *set && item.value != *set;
        if node.items().iter().any(is_set) {
            let members = members.iter().copied().map(ToolName::Builtin);
            let missing: Vec<_> = members.filter(|tool| !names.contains(tool)).collect();
            names.extend(missing);
        }
    }
    agent.tools = Some(node.locate(names));
    agent.tool_modules = list.modules;
    agent.removed_tools = list.removed;
    agent.removed_tools_origin = Some(node.origin());
}

/// Applies `disallowedTools`. A plain name removes the tool, and `Tool(...)` denies those calls.
fn remove_tools(list: &ToolList, origin: &Origin, agent: &mut Agent) {
    agent.removed_tools_origin = Some(origin.clone());
    agent.removed_tools.extend(unscoped_names(list));
    let denials = scoped_denials(list, origin);
    if !denials.is_empty() {
        agent.rules.push(RuleList::new(Order::First, denials));
    }
}

/// Returns the tools that a list of disallowed tools names without parentheses.
pub fn unscoped_names(list: &ToolList) -> Vec<ToolName> {
    let mut removed = Vec::new();
    for tool in &list.unscoped {
        if let ToolSelector::Named(names) = tool {
            removed.extend_from_slice(names);
        }
    }
    for module in &list.modules {
        removed.extend(tool_names(&module.id));
    }
    expand_globs(&mut removed);
    removed
}

/// Returns a denial for each `Tool(...)` in a list of disallowed tools.
pub fn scoped_denials(list: &ToolList, origin: &Origin) -> Vec<Rule> {
    let deny = |tool| Rule {
        inherit: false,
        ..Rule::new(tool, Action::Deny, origin.clone())
    };
    let mut denials = Vec::new();
    for (tool, conditions) in &list.scopes {
        for condition in conditions {
            let mut rule = deny(tool.clone()).when(condition.clone());
            extend_restriction(&mut rule);
            denials.push(rule);
        }
    }
    if !list.agents.is_empty() {
        let names = list.agents.iter().map(|name| name.value.clone()).collect();
        denials.push(deny(selector("task")).when(Condition::Argument("agent".into(), names)));
    }
    denials
}

/// Reads Claude Code's `permissionMode` or `defaultMode`.
pub fn permission_mode(node: &Node) -> Read<Located<PermissionMode>> {
    let mode = match node.text()?.to_lowercase().replace(['-', '_'], "").as_str() {
        "default" | "ask" | "auto" | "manual" | "delegate" => PermissionMode::Default,
        "plan" => PermissionMode::Plan,
        "acceptedits" => PermissionMode::AcceptEdits,
        "bypasspermissions" => PermissionMode::Bypass,
        "dontask" => PermissionMode::DontAsk,
        _ => {
            return Err(node.type_error("default, plan, acceptEdits, dontAsk or bypassPermissions"));
        }
    };
    Ok(node.locate(mode))
}
