//! Reads what Gemini CLI's settings and policy files forbid. Nothing here allows a call.

use std::cmp::Reverse;

use super::rules::{command_condition, split_scope};
use crate::definition::{
    Action, Builtin, Condition, Order, Rule, RuleList, ToolName, ToolSelector,
};
use crate::dialect::document::{Node, Read};
use crate::dialect::keys::contains_key;
use crate::dialect::tool_names::tool_names;

/// The keys of a policy rule that greenroom applies exactly.
const POLICY_KEYS: &[&str] = &[
    "toolName",
    "mcpName",
    "commandPrefix",
    "decision",
    "priority",
    "denyMessage",
    "allowRedirection",
    "allowCommandSubstitution",
];

/// Reads a list such as `tools.exclude`, whose items are `tool` or `run_shell_command(prefix)`.
pub fn listed_tools(node: &Node, action: Action) -> Read<RuleList> {
    let rules = node.read_items(|item| listed_tool(item, action))?;
    Ok(RuleList::new(Order::First, rules))
}

/// Reads `tools.allowed`. If it lists any `run_shell_command(prefix)`, it denies other commands.
pub fn only_commands(node: &Node) -> Read<RuleList> {
    let shell = ToolSelector::Named(vec![ToolName::Builtin(Builtin::Bash)]);
    let mut rules = node.read_items(|item| listed_tool(item, Action::Allow))?;
    rules.retain(|rule| rule.tool == shell);
    if rules.iter().all(|rule| rule.conditions.is_empty()) {
        return Ok(RuleList::new(Order::First, Vec::new()));
    }
    rules.push(unlisted(shell, node));
    Ok(RuleList::new(Order::First, rules))
}

/// Reads `tools.core`, which denies the tools that it does not list, even a server's.
pub fn only_tools(node: &Node) -> Read<RuleList> {
    let mut rules = node.read_items(|item| listed_tool(item, Action::Allow))?;
    let mut all = tool_names("mcp_*");
    all.extend(Builtin::ALL.iter().copied().map(ToolName::Builtin));
    rules.push(unlisted(ToolSelector::Named(all), node));
    Ok(RuleList::new(Order::First, rules))
}

fn unlisted(tools: ToolSelector, list: &Node) -> Rule {
    let mut denial = Rule::new(tools, Action::Deny, list.origin());
    denial.message = Some(format!("`{}` does not list it", list.key));
    denial
}

/// Reads the `[[rule]]` tables of a policy file, of which the highest priority wins.
///
/// A rule with a test that greenroom lacks, such as `argsPattern`, makes all calls of its tools ask.
pub fn policy_rules(root: &Node) -> Read<Vec<RuleList>> {
    let mut exact = Vec::new();
    let mut asking = Vec::new();
    for table in root.get("rule").iter().flat_map(Node::items) {
        let mut rule = policy_rule(&table)?;
        let entries = table.entries()?;
        match entries
            .iter()
            .find(|entry| !contains_key(POLICY_KEYS, entry.key))
        {
            None => exact.push((table.optional("priority", Node::count)?, rule)),
            Some(_) if rule.action == Action::Allow => {}
            Some(unknown) => {
                rule.action = Action::Ask;
                rule.message = Some(format!("greenroom cannot test `{}`", unknown.key));
                asking.push(rule);
            }
        }
    }
    for table in root.get("safety_checker").iter().flat_map(Node::items) {
        let mut rule = rule_for_calls(&table, Action::Ask)?;
        rule.message = Some("greenroom cannot run a `safety_checker`".to_owned());
        asking.push(rule);
    }
    exact.sort_by_key(|(priority, rule)| Reverse((*priority, rule.action)));
    let exact = exact.into_iter().map(|(_, rule)| rule).collect();
    Ok(vec![
        RuleList::new(Order::First, exact),
        RuleList::new(Order::First, asking),
    ])
}

fn policy_rule(table: &Node) -> Read<Rule> {
    let decision = table.require("decision")?;
    let action = match decision.keyword().as_str() {
        "allow" => Action::Allow,
        "ask_user" => Action::Ask,
        "deny" => Action::Deny,
        _ => return Err(decision.type_error("allow, deny or ask_user")),
    };
    rule_for_calls(table, action)
}

/// Returns a rule for the calls that `table` selects by tool, server and command.
fn rule_for_calls(table: &Node, action: Action) -> Read<Rule> {
    let server = table.optional("mcpName", Node::text)?;
    let mut names = Vec::new();
    for name in table
        .optional("toolName", Node::texts)?
        .unwrap_or(vec!["*".to_owned()])
    {
        match &server {
            Some(server) => {
                let tool = name
                    .strip_prefix(&format!("mcp_{server}_"))
                    .unwrap_or(&name);
                names.push(ToolName::Other(format!("mcp__{server}__{tool}")));
            }
            None => names.extend(tools_named(&name)),
        }
    }
    if table.has_any(&["commandPrefix", "commandRegex"]) {
        names = vec![ToolName::Builtin(Builtin::Bash)];
    }
    let mut rule = Rule::new(ToolSelector::Named(names), action, table.origin());
    rule.inert = action == Action::Allow;
    rule.message = table.optional("denyMessage", Node::text)?;
    if let Some(prefixes) = table.optional("commandPrefix", Node::texts)? {
        rule.conditions.push(commands_starting(&prefixes));
    }
    Ok(rule)
}

fn listed_tool(item: &Node, action: Action) -> Read<Rule> {
    let text = item.text()?;
    let (name, prefix) = split_scope(&text, item)?;
    let names = tools_named(name);
    let mut rule = Rule::new(ToolSelector::Named(names), action, item.origin());
    rule.inert = action == Action::Allow;
    if let Some(prefix) = prefix {
        rule.conditions
            .push(commands_starting(&[prefix.to_owned()]));
    }
    Ok(rule)
}

/// A built-in tool may also be named by its class, as in `ShellTool`.
fn tools_named(name: &str) -> Vec<ToolName> {
    match name {
        "invoke_agent" => vec![ToolName::Builtin(Builtin::Task)],
        "RipGrepTool" => vec![ToolName::Builtin(Builtin::Grep)],
        _ if name.starts_with(char::is_uppercase) => {
            tool_names(name.strip_suffix("Tool").unwrap_or(name))
        }
        _ => tool_names(name),
    }
}

fn commands_starting(prefixes: &[String]) -> Condition {
    let patterns: Vec<_> = prefixes
        .iter()
        .map(|prefix| format!("{prefix} *"))
        .collect();
    command_condition(&patterns)
}
