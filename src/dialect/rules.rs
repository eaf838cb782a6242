//! Permission rules in greenroom's, Claude Code's and OpenCode's forms, told apart by their shape.

use serde_json::Value;

use super::sheet::{Node, Read};
use super::tools::{scoped, tool_names};
use crate::definition::{
    Action, Builtin, Condition, Order, PathPattern, Rule, RuleList, ToolKind, ToolName,
    ToolSelector,
};

const CLAUDE_KEYS: &[&str] = &[
    "allow",
    "ask",
    "deny",
    "defaultMode",
    "additionalDirectories",
    "disableBypassPermissionsMode",
];

pub fn rule_lists(node: &Node) -> Read<Vec<RuleList>> {
    match node.value {
        Value::Object(_)
            if node.get("action").is_none()
                && CLAUDE_KEYS.iter().any(|key| node.entry(key).is_some()) =>
        {
            Ok(vec![claude_list(node)?])
        }
        Value::Object(_) if node.get("action").is_none() => opencode_lists(node),
        Value::String(_) => Ok(vec![RuleList::new(
            Order::Last,
            vec![Rule::new(ToolSelector::Any, action(node)?, node.origin())],
        )]),
        _ => Ok(vec![RuleList::new(
            Order::First,
            node.items().iter().map(rule).collect::<Read<_>>()?,
        )]),
    }
}

/// The tools that a rule's `tool` means.
pub fn selector(name: &str) -> ToolSelector {
    match name.trim().to_lowercase().as_str() {
        "*" => ToolSelector::Any,
        "read" => ToolSelector::Kind(ToolKind::Read),
        "write" | "edit" => ToolSelector::Kind(ToolKind::Write),
        _ => ToolSelector::Named(tool_names(name)),
    }
}

/// The conditions of a `matches` map.
pub fn matching(node: &Node) -> Read<Vec<Condition>> {
    let condition = |entry: &Node| {
        let patterns = entry.texts()?;
        Ok(match entry.key {
            _ if patterns.is_empty() => return Err(entry.wants("a pattern or a list of them")),
            "path" | "file_path" => paths(&patterns, entry)?,
            "cmd" | "command" => Condition::Command(
                patterns
                    .iter()
                    .map(|pattern| command_pattern(pattern))
                    .collect(),
            ),
            "url" => Condition::Url(patterns),
            argument => Condition::Argument(argument.to_owned(), patterns),
        })
    };
    node.entries()?.iter().map(condition).collect()
}

/// What the text in `Tool(…)`, or a key of OpenCode's map, says about that tool's calls.
pub fn scope_condition(tool: &ToolSelector, scope: &str, at: &Node) -> Read<Condition> {
    let is = |builtin: Builtin| matches!(tool, ToolSelector::Named(names) if names.contains(&ToolName::Builtin(builtin)));
    let argument = |name: &str| Condition::Argument(name.to_owned(), vec![scope.to_owned()]);
    Ok(match scope.strip_prefix("domain:") {
        Some(domain) => Condition::Domain(vec![domain.to_owned()]),
        None if is(Builtin::Bash) => Condition::Command(vec![command_pattern(scope)]),
        None if is(Builtin::WebFetch) => Condition::Url(vec![scope.to_owned()]),
        None if is(Builtin::WebSearch) => argument("query"),
        None if is(Builtin::Task) => argument("agent"),
        None if is(Builtin::LoadSkill) => argument("skill_name"),
        None => paths(&[scope.to_owned()], at)?,
    })
}

/// `Bash(git log:*)` as a rule.
pub fn claude_rule(word: &str, action: Action, at: &Node) -> Read<Rule> {
    let (name, scope) = scoped(word, at)?;
    let mut rule = Rule::new(selector(name), action, at.origin());
    rule.conditions.extend(
        scope
            .map(|scope| scope_condition(&rule.tool, scope, at))
            .transpose()?,
    );
    Ok(rule)
}

fn rule(node: &Node) -> Read<Rule> {
    if !node.value.is_object() {
        return Err(node.wants("a list of rules such as { tool: Bash, action: ask }"));
    }
    node.only(&["tool", "action", "matches", "message", "inherit"])?;
    let (tool, action) = (node.need("tool")?, action(&node.need("action")?)?);
    let mut rule = claude_rule(&tool.text()?, action, node)?;
    if let Some(matches) = node.entry("matches") {
        // An empty `matches` is more likely a slip of indentation than a wish to match every call.
        if matches.value.is_null() {
            return Err(matches.wants("a map such as { path: src/** }"));
        }
        rule.conditions.extend(matching(&matches)?);
    }
    rule.message = node.maybe("message", Node::text)?;
    rule.inherit &= node.maybe("inherit", Node::flag)?.unwrap_or(true);
    Ok(rule)
}

fn claude_list(node: &Node) -> Read<RuleList> {
    let mut rules = Vec::new();
    for entry in node.entries()? {
        let Ok(action) = entry.key.parse() else {
            if crate::text::nearest(entry.key, ["ask", "deny"]).is_some() {
                node.only(CLAUDE_KEYS)?;
            }
            continue;
        };
        for item in entry.items() {
            rules.push(claude_rule(&item.text()?, action, &item)?);
        }
    }
    Ok(RuleList::new(Order::Strictest, rules))
}

fn opencode_lists(node: &Node) -> Read<Vec<RuleList>> {
    let (mut rules, mut outside) = (Vec::new(), Vec::new());
    for entry in node
        .entries()?
        .iter()
        .filter(|entry| !["doom_loop", "lsp", "codesearch"].contains(&entry.key))
    {
        let is_map = entry.value.is_object();
        for case in if is_map {
            entry.entries()?
        } else {
            vec![entry.clone()]
        } {
            let action = action(&case)?;
            let rule = |tool: ToolSelector| {
                let pattern = (is_map && case.key != "*")
                    .then(|| scope_condition(&tool, case.key, &case))
                    .transpose()?;
                Ok(Rule {
                    inherit: false,
                    conditions: pattern.into_iter().collect(),
                    ..Rule::new(tool, action, case.origin())
                })
            };
            if entry.key == "external_directory" {
                // Its `allow` only says that being outside is no objection.
                for kind in [ToolKind::Read, ToolKind::Write] {
                    let inert = action == Action::Allow && kind == ToolKind::Write;
                    outside.push(Rule {
                        inert,
                        ..rule(ToolSelector::Kind(kind))?.when(Condition::Outside)
                    });
                }
            } else {
                rules.push(rule(selector(entry.key))?);
            }
        }
    }
    Ok([rules, outside]
        .into_iter()
        .filter(|rules| !rules.is_empty())
        .map(|rules| RuleList::new(Order::Last, rules))
        .collect())
}

fn action(node: &Node) -> Read<Action> {
    match node
        .text()
        .unwrap_or_default()
        .trim()
        .to_lowercase()
        .as_str()
    {
        "allow" | "true" => Ok(Action::Allow),
        "ask" => Ok(Action::Ask),
        "deny" | "reject" | "false" => Ok(Action::Deny),
        _ => Err(node.wants("allow, ask or deny")),
    }
}

fn paths(patterns: &[String], at: &Node) -> Read<Condition> {
    let patterns = patterns.iter().map(|text| {
        PathPattern::new(text).map_err(|message| at.flaw(message, "correct the pattern"))
    });
    Ok(Condition::Path(patterns.collect::<Read<_>>()?))
}

/// Claude Code's `git log:*` is `git log *`.
fn command_pattern(pattern: &str) -> String {
    let pattern = pattern.split_whitespace().collect::<Vec<_>>().join(" ");
    pattern
        .strip_suffix(":*")
        .map_or_else(|| pattern.clone(), |start| format!("{start} *"))
}
