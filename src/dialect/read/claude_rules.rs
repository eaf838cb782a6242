//! Reads Claude Code's `{allow, ask, deny}`.
//!
//! There, a rule that asks or denies reaches further than the same text in `allow`: its folder
//! matches at any depth, its tool's name may be a glob, and it may test a parameter.

use super::rules::{argument_condition, claude_rule, split_scope};
use crate::definition::{
    Action, Builtin, Condition, Order, Reach, Rule, RuleList, ToolKind, ToolName, ToolSelector,
    match_keys,
};
use crate::dialect::claude;
use crate::dialect::document::{Node, Read};
use crate::text::{matches_wildcard, nearest};

/// The keys of the map.
pub const KEYS: &[&str] = &[
    "allow",
    "ask",
    "deny",
    "defaultMode",
    "additionalDirectories",
    "disableBypassPermissionsMode",
    "disableAutoMode",
    "blockReadsOutsideWorkingDirectories",
    "blockWritesOutsideWorkingDirectories",
];

pub fn list(node: &Node) -> Read<RuleList> {
    let mut rules = Vec::new();
    for entry in node.entries()? {
        // Letter case does not count in a key that restricts.
        let restricting = entry
            .key
            .to_lowercase()
            .parse()
            .ok()
            .filter(|action| *action != Action::Allow);
        let Some(action) = restricting.or(entry.key.parse().ok()) else {
            // Other keys are ignored, but a misspelt `ask` or `deny` would lose restrictions.
            if nearest(entry.key, ["ask", "deny"]).is_some() {
                node.deny_unknown_keys(KEYS)?;
            }
            continue;
        };
        for item in entry.items() {
            if action == Action::Allow {
                rules.push(claude_rule(&item.text()?, action, &item)?);
            } else {
                for text in separate_rules(&item.text()?) {
                    add_restriction(&mut rules, restriction(text, &item, action)?);
                }
            }
        }
    }
    for (key, kind) in [
        ("blockReadsOutsideWorkingDirectories", ToolKind::Read),
        ("blockWritesOutsideWorkingDirectories", ToolKind::Write),
    ] {
        if let Some(flag) = node.get(key)
            && flag.flag()?
        {
            let rule = Rule::new(ToolSelector::Kind(kind), Action::Deny, flag.origin());
            rules.push(rule.when(Condition::Outside));
        }
    }
    Ok(RuleList::new(Order::Strictest, rules))
}

/// Makes a rule that asks or denies cover all that it covers in Claude Code.
pub fn extend_restriction(rule: &mut Rule) {
    let mut has_path = false;
    for pattern in rule.path_patterns_mut() {
        pattern.set_reach(Reach::NestedFolders);
        has_path = true;
    }
    let is_read = rule.tool.matches(Builtin::ReadFile.name(), ToolKind::Read);
    rule.covers_writes = has_path && is_read && rule.action == Action::Deny;

    if let ToolSelector::Named(names) = &mut rule.tool {
        expand_globs(names);
    }
    // `Skill(publish *)` is the skill with any arguments, or with none.
    if let [Condition::Argument(name, patterns)] = &mut rule.conditions[..]
        && name == "skill_name"
        && let [pattern] = &patterns[..]
        && let Some(skill) = pattern.strip_suffix(" *").or(pattern.strip_suffix(":*"))
    {
        patterns.push(skill.to_owned());
    }
}

/// Adds the built-in tools whose name in Claude Code matches a glob among `names`, such as `Web*`.
pub fn expand_globs(names: &mut Vec<ToolName>) {
    let mut matched = Vec::new();
    names.retain(|name| {
        let ToolName::Other(glob) = name else {
            return true;
        };
        let before = matched.len();
        for &builtin in Builtin::ALL {
            let own_names = claude::HOOKS.tool_names(builtin);
            if glob.contains('*') && own_names.iter().any(|own| matches_wildcard(glob, own)) {
                matched.push(ToolName::Builtin(builtin));
            }
        }
        // A glob that starts with `*` may match MCP tools too.
        matched.len() == before || glob.starts_with('*')
    });
    names.extend(matched);
}

/// Splits `name:value`.
pub fn split_parameter(scope: &str) -> Option<(&str, &str)> {
    let (name, value) = scope.split_once(':')?;
    let name = name.trim();
    let is_name_char = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    (!name.is_empty() && name.chars().all(is_name_char)).then_some((name, value.trim()))
}

/// Splits `Bash(a), Bash(b)`, which is two rules in one string. Any other text is one rule.
fn separate_rules(text: &str) -> Vec<&str> {
    let pieces = text.split_inclusive("),");
    let rules: Vec<_> = pieces
        .map(|piece| piece.trim_end_matches(',').trim())
        .collect();
    let is_rule = |rule: &&str| {
        let (name, _) = rule.split_once('(').unwrap_or_default();
        name.starts_with(char::is_uppercase)
            && name.chars().all(char::is_alphanumeric)
            && rule.ends_with(')')
    };
    if rules.len() > 1 && rules.iter().all(is_rule) {
        rules
    } else {
        vec![text]
    }
}

fn restriction(text: &str, item: &Node, action: Action) -> Read<Rule> {
    let mut rule = claude_rule(text, action, item)?;
    if let (_, Some(scope)) = split_scope(text, item)?
        && let Some((name, value)) = split_parameter(scope)
        && let Some(argument) = builtin_argument(&rule.tool, name, value)
    {
        rule.conditions = vec![argument_condition(argument, vec![value.to_owned()], item)?];
    }
    extend_restriction(&mut rule);
    Ok(rule)
}

/// Returns greenroom's name for a parameter of a built-in tool, if `name` is one.
fn builtin_argument<'a>(tool: &ToolSelector, name: &'a str, value: &str) -> Option<&'a str> {
    let selects = |builtin: &&Builtin| tool.matches(builtin.name(), builtin.kind());
    let builtin = *Builtin::ALL.iter().find(selects)?;
    let own_name = claude::HOOKS.own_argument(builtin, name);
    // `Bash(timeout:*)` is the older spelling of `Bash(timeout *)`.
    if builtin == Builtin::Bash && own_name == name && value == "*" {
        return None;
    }
    let is_known = matches!(own_name, "command" | "file_path")
        || match_keys::of_selector(tool).contains(&own_name);
    is_known.then_some(own_name)
}

/// Adds a rule or, for `Read(!path)`, takes that path out of the like rules before it.
fn add_restriction(rules: &mut Vec<Rule>, rule: Rule) {
    if let [Condition::Path(exceptions)] = &rule.conditions[..]
        && exceptions.iter().all(|path| path.text().starts_with('!'))
    {
        for earlier in rules {
            if (&earlier.tool, earlier.action) == (&rule.tool, rule.action)
                && let [Condition::Path(patterns)] = &mut earlier.conditions[..]
                && !patterns[0].text().starts_with(['/', '~'])
            {
                patterns.extend_from_slice(exceptions);
            }
        }
    } else {
        rules.push(rule);
    }
}
