//! Reads OpenCode's rules, of which the last that matches wins.
//!
//! Its patterns are plain wildcards, so a `*` in a path also spans folders.

use super::rules::{action, scope_condition, selector};
use crate::definition::{Action, Condition, Order, Reach, Rule, RuleList, ToolKind, ToolSelector};
use crate::dialect::document::{Node, Read};
use crate::dialect::opencode::{EDIT_TOOLS, IGNORED_PERMISSIONS};

/// Reads a map from each tool to an action, or to patterns with actions.
pub fn lists(node: &Node) -> Read<Vec<RuleList>> {
    let mut rules = Rules::default();
    for entry in node.entries()? {
        if IGNORED_PERMISSIONS.contains(&entry.key) {
            continue;
        }
        if !entry.value.is_object() {
            rules.add(entry.key, "*", &entry)?;
            continue;
        }
        for case in entry.entries()? {
            rules.add(entry.key, case.key, &case)?;
        }
    }
    Ok(rules.into_lists())
}

/// Reads the newer form, a list of `{action, resource, effect}`.
pub fn listed(node: &Node) -> Read<Vec<RuleList>> {
    let mut rules = Rules::default();
    for item in node.items() {
        item.deny_unknown_keys(&["action", "resource", "effect"])?;
        let name = item.require("action")?.text()?;
        let tool = if name == "subagent" { "task" } else { &name };
        let resource = item.optional("resource", Node::text)?;
        rules.add(
            tool,
            resource.as_deref().unwrap_or("*"),
            &item.require("effect")?,
        )?;
    }
    Ok(rules.into_lists())
}

/// Reads the `tools` map of OpenCode's settings. `true` only undoes an earlier `false`.
pub fn tool_switches(node: &Node) -> Read<Vec<Rule>> {
    let mut rules = Vec::new();
    for entry in node.entries()? {
        let is_on = entry.flag()?;
        let action = if is_on { Action::Allow } else { Action::Deny };
        rules.push(Rule {
            inherit: false,
            inert: is_on,
            ..Rule::new(tool_selector(entry.key), action, entry.origin())
        });
    }
    Ok(rules)
}

/// The rules read so far. Those for paths outside the project make a list of their own.
#[derive(Default)]
struct Rules {
    for_tools: Vec<Rule>,
    for_outside: Vec<Rule>,
}

impl Rules {
    fn add(&mut self, tool: &str, pattern: &str, action_node: &Node) -> Read<()> {
        if tool == "external_directory" {
            for kind in [ToolKind::Read, ToolKind::Write] {
                let mut rule = rule(ToolSelector::Kind(kind), pattern, action_node)?;
                // Here `allow` only says that being outside the project is no objection.
                rule.inert = rule.action == Action::Allow && kind == ToolKind::Write;
                self.for_outside.push(rule.when(Condition::Outside));
            }
            return Ok(());
        }
        let rule = rule(tool_selector(tool), pattern, action_node)?;
        // OpenCode matches what is searched for, while the text reads like a path. Both hold.
        if matches!(tool, "grep" | "glob") && pattern != "*" && rule.action != Action::Allow {
            let searched = Condition::Argument("pattern".to_owned(), vec![pattern.to_owned()]);
            self.for_tools.push(Rule {
                conditions: vec![searched],
                ..rule.clone()
            });
        }
        self.for_tools.push(rule);
        Ok(())
    }

    fn into_lists(self) -> Vec<RuleList> {
        let mut lists = Vec::new();
        for rules in [self.for_tools, self.for_outside] {
            if !rules.is_empty() {
                lists.push(RuleList::new(Order::Last, rules));
            }
        }
        lists
    }
}

fn tool_selector(name: &str) -> ToolSelector {
    if EDIT_TOOLS.contains(&name) {
        return ToolSelector::Kind(ToolKind::Write);
    }
    selector(name)
}

fn rule(tool: ToolSelector, pattern: &str, action_node: &Node) -> Read<Rule> {
    let mut rule = Rule::new(tool, action(action_node)?, action_node.origin());
    rule.inherit = false;
    if pattern == "*" {
        return Ok(rule);
    }
    let mut pattern = match pattern.strip_prefix("$HOME/") {
        Some(rest) if matches!(rule.tool, ToolSelector::Kind(_)) => format!("~/{rest}"),
        _ => pattern.to_owned(),
    };
    // Only paths have `?` here. Elsewhere a restriction takes it for any text, which covers more.
    if rule.action != Action::Allow && !matches!(rule.tool, ToolSelector::Kind(_)) {
        pattern = pattern.replace('?', "*");
    }
    let condition = scope_condition(&rule.tool, &pattern, action_node)?;
    rule.conditions.push(condition);
    for path in rule.path_patterns_mut() {
        path.set_reach(Reach::AcrossFolders);
    }
    Ok(rule)
}
