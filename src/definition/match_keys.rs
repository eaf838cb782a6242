//! The keys of a rule's `matches`, and how to tell a mistaken one.
//!
//! A key is either a condition that greenroom knows, such as `cmd`, or the name of one of the
//! tool's arguments. So a misspelt key reads as an argument that no call has, and its rule would
//! never match. The policy and the linter both use this module to keep that from going unnoticed.

use super::{Builtin, Condition, Rule, ToolName, ToolSelector};
use crate::text::nearest;

/// The keys that the manual lists for `matches`, in each of their spellings.
const KNOWN_KEYS: &[&str] = &["path", "file_path", "cmd", "command", "url", "agent"];

/// Common arguments of MCP tools that happen to be one letter away from a known key.
const LOOKALIKE_ARGUMENTS: &[&str] = &["cwd", "patch", "uri"];

/// Returns the keys that a rule for `tool` can match on, the most common first. These are its
/// arguments, with `cmd` for `command` and `path` for `file_path`.
pub fn of_builtin(tool: Builtin) -> &'static [&'static str] {
    match tool {
        Builtin::ReadFile => &["path", "offset", "limit"],
        Builtin::WriteFile => &["path", "content"],
        Builtin::EditFile => &["path", "old_string", "new_string", "replace_all"],
        Builtin::ListDir => &["path"],
        Builtin::Glob => &["path", "pattern"],
        Builtin::Grep => &["path", "pattern", "glob"],
        Builtin::Bash => &["cmd", "timeout", "unsandboxed"],
        Builtin::WebFetch => &["url"],
        Builtin::WebSearch => &["query"],
        Builtin::Todo => &["todos"],
        Builtin::AskUser => &["question", "options"],
        Builtin::Task => &["agent", "instruction", "context", "session_id"],
        Builtin::LoadSkill => &["skill_name", "arguments", "list", "search", "info"],
        Builtin::Check => &["path", "paths"],
    }
}

/// Returns the keys of all the built-in tools that `selector` covers.
pub fn of_selector(selector: &ToolSelector) -> Vec<&'static str> {
    let mut keys = Vec::new();
    for &tool in Builtin::ALL {
        // `check` counts only where it is named, or its `paths` would hide a misspelt `path`.
        let is_left_out = tool == Builtin::Check && !matches!(selector, ToolSelector::Named(_));
        if selector.matches(tool.name(), tool.kind()) && !is_left_out {
            keys.extend(of_builtin(tool));
        }
    }
    keys
}

/// Returns the keys of a rule that name arguments.
pub fn argument_keys(rule: &Rule) -> impl Iterator<Item = &str> {
    rule.conditions
        .iter()
        .filter_map(|condition| match condition {
            Condition::Argument(name, _) => Some(name.as_str()),
            _ => None,
        })
}

/// Returns whether `key` is a mistake in a rule for built-in tools: none of them has that argument.
///
/// A selector such as `*` also covers MCP tools, whose arguments are not known. There, a key is a
/// mistake only if it is close to a known one.
pub fn is_mistaken(key: &str, selector: &ToolSelector) -> bool {
    let valid_keys = of_selector(selector);
    if valid_keys.is_empty() || valid_keys.contains(&key) {
        return false;
    }
    let may_cover_mcp = match selector {
        ToolSelector::Any => true,
        ToolSelector::Kind(_) => false,
        ToolSelector::Named(names) => !names
            .iter()
            .all(|name| matches!(name, ToolName::Builtin(_))),
    };
    !may_cover_mcp || intended(key).is_some()
}

/// Returns the known key of which `key` seems to be a misspelling.
pub fn intended(key: &str) -> Option<&'static str> {
    if KNOWN_KEYS.contains(&key) || LOOKALIKE_ARGUMENTS.contains(&key) {
        return None;
    }
    nearest(key, KNOWN_KEYS.iter().copied())
}
