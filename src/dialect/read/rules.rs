//! Reads permission rules. There are three forms, which are told apart by their shape:
//!
//! - greenroom's is a list of `{tool, action, matches}`, in which the first match wins.
//! - Claude Code's is `{allow: [...], ask: [...], deny: [...]}`, in which the strictest wins.
//! - OpenCode's maps each tool to an action or to patterns with actions, and the last wins.

use super::{claude_rules, opencode_rules};
use crate::definition::{
    Action, Builtin, Condition, Order, PathPattern, Rule, RuleList, ToolKind, ToolName,
    ToolSelector,
};
use crate::dialect::document::{Node, Read};
use crate::dialect::tool_names::tool_names;

/// Reads rules in any of the three forms. An action alone applies to every call.
pub fn rule_lists(node: &Node) -> Read<Vec<RuleList>> {
    if node.value.is_string() {
        let rule = Rule::new(ToolSelector::Any, action(node)?, node.origin());
        return Ok(vec![RuleList::new(Order::Last, vec![rule])]);
    }
    if node.value[0].get("effect").is_some() {
        return opencode_rules::listed(node);
    }
    if !node.value.is_object() || node.get("action").is_some() {
        let rules = node.read_items(greenroom_rule)?;
        return Ok(vec![RuleList::new(Order::First, rules)]);
    }
    if node.has_any(claude_rules::KEYS) {
        Ok(vec![claude_rules::list(node)?])
    } else {
        opencode_rules::lists(node)
    }
}

/// Returns the tools that a rule means by `name`. `Read`, `Write` and `Edit` are whole kinds.
pub fn selector(name: &str) -> ToolSelector {
    match name.trim().to_lowercase().as_str() {
        "*" => ToolSelector::Any,
        "read" => ToolSelector::Kind(ToolKind::Read),
        "write" | "edit" => ToolSelector::Kind(ToolKind::Write),
        _ => ToolSelector::Named(tool_names(name)),
    }
}

/// Reads the conditions in a `matches` map.
pub fn matching(node: &Node) -> Read<Vec<Condition>> {
    node.entries()?.iter().map(match_condition).collect()
}

/// Reads a rule such as `Bash(git log:*)`, which was written in `node`.
pub fn claude_rule(text: &str, action: Action, node: &Node) -> Read<Rule> {
    let (name, scope) = split_scope(text, node)?;
    let mut rule = Rule::new(selector(name), action, node.origin());
    if let Some(scope) = scope {
        let condition = scope_condition(&rule.tool, scope, node)?;
        rule.conditions.push(condition);
    }
    Ok(rule)
}

/// Splits `Bash(git log:*)` into the name and the scope. A scope that matches everything is none.
pub fn split_scope<'t>(text: &'t str, node: &Node) -> Read<(&'t str, Option<&'t str>)> {
    let text = text.trim().trim_matches(['“', '”', '‘', '’']);
    let Some((name, rest)) = text.split_once('(') else {
        return Ok((text, None));
    };
    let Some(scope) = rest.strip_suffix(')') else {
        return Err(node.error(format!("`{text}` lacks its closing parenthesis"), "add `)`"));
    };
    match scope.trim() {
        "" | "*" | "**" => Ok((name.trim(), None)),
        scope => Ok((name.trim(), Some(scope))),
    }
}

/// Returns what the scope in `Tool(scope)`, or a pattern in OpenCode's map, says about a call.
pub fn scope_condition(tool: &ToolSelector, scope: &str, node: &Node) -> Read<Condition> {
    if let Some(domain) = scope.strip_prefix("domain:") {
        return Ok(Condition::Domain(vec![domain.to_owned()]));
    }
    let selects = |builtin| match tool {
        ToolSelector::Named(names) => names.contains(&ToolName::Builtin(builtin)),
        _ => false,
    };
    let patterns = vec![scope.to_owned()];
    if let ToolSelector::Named(names) = tool
        && let [ToolName::Other(_)] = &names[..]
        && let Some((name, value)) = claude_rules::split_parameter(scope)
    {
        return Ok(Condition::Argument(name.to_owned(), vec![value.to_owned()]));
    }
    let condition = if selects(Builtin::Bash) {
        command_condition(&patterns)
    } else if selects(Builtin::WebFetch) {
        Condition::Url(patterns)
    } else if selects(Builtin::WebSearch) {
        Condition::Argument("query".to_owned(), patterns)
    } else if selects(Builtin::Task) {
        Condition::Argument("agent".to_owned(), patterns)
    } else if selects(Builtin::LoadSkill) {
        Condition::Argument("skill_name".to_owned(), patterns)
    } else {
        path_condition(&patterns, node)?
    };
    Ok(condition)
}

/// Compiles a path pattern that was written in `node`.
pub fn path_pattern(text: &str, node: &Node) -> Read<PathPattern> {
    PathPattern::new(text).map_err(|message| node.error(message, "correct the pattern"))
}

fn greenroom_rule(node: &Node) -> Read<Rule> {
    if !node.value.is_object() {
        return Err(node.type_error("a list of rules such as { tool: Bash, action: ask }"));
    }
    node.deny_unknown_keys(&["tool", "action", "matches", "message", "inherit"])?;
    let tool = node.require("tool")?;
    let action = action(&node.require("action")?)?;
    let mut rule = claude_rule(&tool.text()?, action, node)?;
    if let Some(matches) = node.entry("matches") {
        // An empty `matches` is more likely wrong indentation than meant to match every call.
        if matches.value.is_null() {
            return Err(matches.type_error("a map such as { path: src/** }"));
        }
        rule.conditions.extend(matching(&matches)?);
    }
    rule.message = node.optional("message", Node::text)?;
    if node.optional("inherit", Node::flag)? == Some(false) {
        rule.inherit = false;
    }
    Ok(rule)
}

fn match_condition(entry: &Node) -> Read<Condition> {
    let patterns = entry.texts()?;
    if patterns.is_empty() {
        return Err(entry.type_error("a pattern or a list of them"));
    }
    argument_condition(entry.key, patterns, entry)
}

/// Returns the condition that the argument `name` matches one of `patterns`.
pub fn argument_condition(name: &str, patterns: Vec<String>, entry: &Node) -> Read<Condition> {
    match name {
        "path" | "file_path" => path_condition(&patterns, entry),
        "cmd" | "command" => Ok(command_condition(&patterns)),
        "url" => Ok(Condition::Url(patterns)),
        argument => Ok(Condition::Argument(argument.to_owned(), patterns)),
    }
}

pub fn action(node: &Node) -> Read<Action> {
    match node.keyword().as_str() {
        "allow" | "true" => Ok(Action::Allow),
        "ask" => Ok(Action::Ask),
        "deny" | "reject" | "false" => Ok(Action::Deny),
        _ => Err(node.type_error("allow, ask or deny")),
    }
}

fn path_condition(patterns: &[String], node: &Node) -> Read<Condition> {
    let patterns = patterns.iter().map(|text| path_pattern(text, node));
    Ok(Condition::Path(patterns.collect::<Read<_>>()?))
}

pub fn command_condition(patterns: &[String]) -> Condition {
    let patterns = patterns.iter().map(|text| normalize_command(text));
    Condition::Command(patterns.collect())
}

/// Collapses whitespace, and rewrites Claude Code's `git log:*` as `git log *`.
fn normalize_command(pattern: &str) -> String {
    let words: Vec<_> = pattern.split_whitespace().collect();
    let pattern = words.join(" ");
    match pattern.strip_suffix(":*") {
        Some(prefix) => format!("{prefix} *"),
        None => pattern,
    }
}
