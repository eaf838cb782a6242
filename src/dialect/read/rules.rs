//! Reads permission rules. There are three forms, which are told apart by their shape:
//!
//! - greenroom's is a list of `{tool, action, matches}`, in which the first match wins.
//! - Claude Code's is `{allow: [...], ask: [...], deny: [...]}`, in which the strictest wins.
//! - OpenCode's maps each tool to an action or to patterns with actions, and the last wins.

use crate::definition::{
    Action, Builtin, Condition, Order, PathPattern, Rule, RuleList, ToolKind, ToolName,
    ToolSelector,
};
use crate::dialect::document::{Node, Read};
use crate::dialect::tool_names::tool_names;
use crate::text::nearest;

/// The keys of the map in Claude Code's form.
const CLAUDE_KEYS: &[&str] = &[
    "allow",
    "ask",
    "deny",
    "defaultMode",
    "additionalDirectories",
    "disableBypassPermissionsMode",
];
/// The keys in OpenCode's form that are about things that greenroom does not have.
const IGNORED_OPENCODE_KEYS: &[&str] = &["doom_loop", "lsp", "codesearch"];

/// Reads rules in any of the three forms. An action alone applies to every call.
pub fn rule_lists(node: &Node) -> Read<Vec<RuleList>> {
    if node.value.is_string() {
        let rule = Rule::new(ToolSelector::Any, action(node)?, node.origin());
        return Ok(vec![RuleList::new(Order::Last, vec![rule])]);
    }
    if !node.value.is_object() || node.get("action").is_some() {
        let rules = node.read_items(greenroom_rule)?;
        return Ok(vec![RuleList::new(Order::First, rules)]);
    }
    if node.has_any(CLAUDE_KEYS) {
        Ok(vec![claude_list(node)?])
    } else {
        opencode_lists(node)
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
    match entry.key {
        "path" | "file_path" => path_condition(&patterns, entry),
        "cmd" | "command" => Ok(command_condition(&patterns)),
        "url" => Ok(Condition::Url(patterns)),
        argument => Ok(Condition::Argument(argument.to_owned(), patterns)),
    }
}

fn claude_list(node: &Node) -> Read<RuleList> {
    let mut rules = Vec::new();
    for entry in node.entries()? {
        let Ok(action) = entry.key.parse() else {
            // Other keys are ignored, but a misspelt `ask` or `deny` would lose restrictions.
            if nearest(entry.key, ["ask", "deny"]).is_some() {
                node.deny_unknown_keys(CLAUDE_KEYS)?;
            }
            continue;
        };
        for item in entry.items() {
            rules.push(claude_rule(&item.text()?, action, &item)?);
        }
    }
    Ok(RuleList::new(Order::Strictest, rules))
}

/// Reads OpenCode's form. The rules for paths outside the project make a list of their own.
fn opencode_lists(node: &Node) -> Read<Vec<RuleList>> {
    let mut tool_rules = Vec::new();
    let mut outside_rules = Vec::new();
    for entry in node.entries()? {
        if IGNORED_OPENCODE_KEYS.contains(&entry.key) {
            continue;
        }
        for (pattern, action_node) in opencode_cases(&entry)? {
            if entry.key != "external_directory" {
                tool_rules.push(opencode_rule(selector(entry.key), pattern, &action_node)?);
                continue;
            }
            for kind in [ToolKind::Read, ToolKind::Write] {
                let mut rule = opencode_rule(ToolSelector::Kind(kind), pattern, &action_node)?;
                // Here `allow` only says that being outside the project is no objection.
                rule.inert = rule.action == Action::Allow && kind == ToolKind::Write;
                outside_rules.push(rule.when(Condition::Outside));
            }
        }
    }
    let mut lists = Vec::new();
    for rules in [tool_rules, outside_rules] {
        if !rules.is_empty() {
            lists.push(RuleList::new(Order::Last, rules));
        }
    }
    Ok(lists)
}

/// Returns a tool's patterns, each with the node of its action. An action alone has `*`.
fn opencode_cases<'a>(entry: &Node<'a>) -> Read<Vec<(&'a str, Node<'a>)>> {
    if !entry.value.is_object() {
        return Ok(vec![("*", entry.clone())]);
    }
    let cases = entry.entries()?.into_iter();
    Ok(cases.map(|case| (case.key, case)).collect())
}

fn opencode_rule(tool: ToolSelector, pattern: &str, action_node: &Node) -> Read<Rule> {
    let mut rule = Rule::new(tool, action(action_node)?, action_node.origin());
    rule.inherit = false;
    if pattern != "*" {
        let condition = scope_condition(&rule.tool, pattern, action_node)?;
        rule.conditions.push(condition);
    }
    Ok(rule)
}

fn action(node: &Node) -> Read<Action> {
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

fn command_condition(patterns: &[String]) -> Condition {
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
