//! Translates the tool names of every dialect into greenroom's.
//!
//! Authors mix names freely, so any dialect's name is understood in any file.

use super::keys::same_key;
use super::{SPECS, claude, shared};
use crate::definition::{Builtin, ToolName};

/// Returns the tools that a name stands for.
///
/// A name that no dialect has may still be a custom tool or belong to an MCP server.
pub fn tool_names(name: &str) -> Vec<ToolName> {
    let name = name.trim().trim_start_matches('#');
    if matches!(name, "*" | "all" | "All" | "ALL") {
        return vec![ToolName::All];
    }
    if let Some(builtins) = builtins_named(name) {
        return builtins.iter().copied().map(ToolName::Builtin).collect();
    }
    if let Some((set, member)) = name.rsplit_once('/')
        && SPECS.iter().any(|spec| spec.tool_sets.contains(&set))
    {
        let names = tool_names(if member == "*" { set } else { member });
        if matches!(names[..], [ToolName::Builtin(_), ..]) {
            return names;
        }
        return vec![ToolName::Other(name.to_owned())];
    }
    vec![ToolName::Other(external_name(name))]
}

/// Returns Claude Code's name for a built-in tool, which hooks and rules written for it use.
pub fn claude_tool_name(builtin: Builtin) -> &'static str {
    claude::SPEC.tool_name(builtin)
}

/// Returns every dialect's names for the built-in tools. Some appear more than once.
pub fn known_tool_names() -> impl Iterator<Item = &'static str> {
    all_entries().map(|(name, _)| name)
}

fn all_entries() -> impl Iterator<Item = (&'static str, &'static [Builtin])> {
    let of_dialects = SPECS.iter().flat_map(|spec| spec.tool_names);
    of_dialects.chain(shared::TOOL_NAMES).copied()
}

fn builtins_named(name: &str) -> Option<&'static [Builtin]> {
    let mut exact_entries = SPECS.iter().flat_map(|spec| spec.exact_tool_names);
    if let Some((_, builtins)) = exact_entries.find(|(known, _)| *known == name) {
        return Some(builtins);
    }
    let (_, builtins) = all_entries().find(|(known, _)| same_key(known, name))?;
    Some(builtins)
}

/// Rewrites the spellings of an MCP tool as `mcp__server__tool`. Other names stay as they are.
fn external_name(name: &str) -> String {
    if matches!(name, "tool-mcp" | "mcp_*") {
        return "mcp__*".to_owned();
    }
    if let Some((server, tool)) = name.rsplit_once('/') {
        return format!("mcp__{server}__{tool}");
    }
    match name.strip_prefix("mcp__") {
        // A server's name alone stands for all of its tools.
        Some(server) if !server.contains("__") && !server.contains('*') => format!("{name}__*"),
        Some(_) => name.to_owned(),
        None => name.strip_prefix("mcp_").unwrap_or(name).to_owned(),
    }
}
