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
];

/// Reads `tools.exclude`, whose items are `tool` or `run_shell_command(prefix)`.
pub fn excluded_tools(node: &Node) -> Read<RuleList> {
    let rules = node.read_items(|item| listed_tool(item, Action::Deny))?;
    Ok(RuleList::new(Order::First, rules))
}

/// Reads `tools.core`, which denies the built-in tools that it does not list.
pub fn only_tools(node: &Node) -> Read<RuleList> {
    let mut rules = node.read_items(|item| listed_tool(item, Action::Allow))?;
    let builtins = Builtin::ALL
        .iter()
        .copied()
        .map(ToolName::Builtin)
        .collect();
    let mut denial = Rule::new(ToolSelector::Named(builtins), Action::Deny, node.origin());
    denial.message = Some(format!("`{}` does not list it", node.key));
    rules.push(denial);
    Ok(RuleList::new(Order::First, rules))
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
    let server = table.optional("mcpName", Node::text)?;
    let mut names = Vec::new();
    for name in table
        .optional("toolName", Node::texts)?
        .unwrap_or(vec!["*".to_owned()])
    {
        match &server {
            Some(server) => names.push(ToolName::Other(format!("mcp__{server}__{name}"))),
            None => names.extend(tool_names(&name)),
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
    // A tool may also be named by its class, as in `ShellTool`.
    let names = tool_names(name.strip_suffix("Tool").unwrap_or(name));
    let mut rule = Rule::new(ToolSelector::Named(names), action, item.origin());
    rule.inert = action == Action::Allow;
    if let Some(prefix) = prefix {
        rule.conditions
            .push(commands_starting(&[prefix.to_owned()]));
    }
    Ok(rule)
}

fn commands_starting(prefixes: &[String]) -> Condition {
    let patterns: Vec<_> = prefixes
        .iter()
        .map(|prefix| format!("{prefix} *"))
        .collect();
    command_condition(&patterns)
}
