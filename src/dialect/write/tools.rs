//! The tools that an agent is written with, and the rules that decide the calls of each.

use std::collections::BTreeSet;

use super::AgentDraft;
use crate::definition::{Builtin, Rule, RuleList, ToolKind, ToolName, ToolSelector, ToolSet};
use crate::dialect::tool_names::tool_names;
use crate::text::matches_wildcard;

/// A set of tools with its built-in ones spelt out.
///
/// As an item of this list, [`ToolName::All`] stands for every tool that is neither built in nor
/// named: those of the user's servers, and those that only the host has.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ToolList {
    builtins: BTreeSet<Builtin>,
    /// The patterns of MCP and custom tools.
    named: Vec<String>,
    has_others: bool,
    /// The patterns that are taken out of `named` and of the others.
    excluded: Vec<String>,
}

impl ToolList {
    pub fn new(set: &ToolSet) -> Self {
        let mut list = Self {
            builtins: set.builtins().collect(),
            ..Self::default()
        };
        for name in &set.included {
            if !matches!(name, ToolName::Builtin(_)) {
                list.add(name);
            }
        }
        for name in &set.excluded {
            list.remove(name);
            if *name == ToolName::All {
                list.named.clear();
            }
        }
        list
    }

    pub fn has(&self, tool: Builtin) -> bool {
        self.builtins.contains(&tool)
    }

    pub fn has_others(&self) -> bool {
        self.has_others
    }

    pub fn named(&self) -> &[String] {
        &self.named
    }

    /// Returns the patterns that are taken away from what the list would otherwise give.
    pub fn excluded(&self) -> impl Iterator<Item = &String> {
        self.excluded.iter().filter(|excluded| {
            self.has_others || self.named.iter().any(|named| overlap(excluded, named))
        })
    }

    /// Returns the built-in tools that an agent without a list has, and this list does not.
    pub fn missing(&self) -> impl Iterator<Item = Builtin> {
        let all = Builtin::ALL.iter().copied();
        all.filter(|tool| *tool != Builtin::Check && !self.has(*tool))
    }

    /// Returns whether this is what an agent without a list has.
    pub fn is_everything(&self) -> bool {
        self.has_others && self.excluded.is_empty() && self.missing().next().is_none()
    }

    pub fn builtins(&self) -> impl Iterator<Item = Builtin> {
        self.builtins.iter().copied()
    }

    pub fn items(&self) -> Vec<ToolName> {
        let mut items: Vec<_> = self.builtins().map(ToolName::Builtin).collect();
        items.extend(self.named.iter().cloned().map(ToolName::Other));
        if self.has_others {
            items.push(ToolName::All);
        }
        items
    }

    /// Adds a tool, unless it was removed by name.
    pub fn add(&mut self, tool: &ToolName) {
        match tool {
            ToolName::All => self.has_others = true,
            ToolName::Builtin(tool) => _ = self.builtins.insert(*tool),
            ToolName::Other(name) => {
                if !self.named.contains(name) && !self.excludes(name) {
                    self.named.push(name.clone());
                }
            }
        }
    }

    /// Takes a tool away, and returns whether that changed the list.
    pub fn remove(&mut self, tool: &ToolName) -> bool {
        match tool {
            ToolName::All => std::mem::take(&mut self.has_others),
            ToolName::Builtin(tool) => self.builtins.remove(tool),
            ToolName::Other(name) => {
                let named_count = self.named.len();
                self.named.retain(|named| !tool.matches(named));
                let is_new = !self.excluded.contains(name);
                if is_new {
                    self.excluded.push(name.clone());
                }
                is_new || self.named.len() < named_count
            }
        }
    }

    /// Returns whether the list gives a tool that is not built in, or all that a pattern matches,
    /// apart from exceptions.
    pub fn gives(&self, name: &str) -> bool {
        let covers = |named: &String| ToolName::Other(named.clone()).matches(name);
        (self.has_others || self.named.iter().any(covers)) && !self.excludes(name)
    }

    /// Returns whether the list may give any of the tools that a pattern matches.
    pub fn reaches(&self, pattern: &str) -> bool {
        let is_named = self.named.iter().any(|named| overlap(named, pattern));
        (self.has_others || is_named) && !self.excludes(pattern)
    }

    pub fn excludes(&self, name: &str) -> bool {
        let mut patterns = self.excluded.iter();
        patterns.any(|pattern| ToolName::Other(pattern.clone()).matches(name))
    }
}

impl AgentDraft<'_> {
    /// Returns the built-in tools to write: the draft's, with those that the target gives along
    /// with them, and without those that it lacks.
    pub(in crate::dialect) fn builtins(&self) -> BTreeSet<Builtin> {
        let writer = &self.target.writer;
        let mut tools = self.tools.builtins.clone();
        for (tool, implied) in writer.implies {
            if self.tools.has(*tool) {
                tools.insert(*implied);
            }
        }
        tools.retain(|tool| !writer.lacks.contains(tool));
        tools
    }

    /// Returns the target's names for the tools that are not built in. `mcp_name` spells a server's
    /// tool, or with `*` all of them. A name that would not be read back as it is meant is left out.
    pub(in crate::dialect) fn other_tool_names(
        &self,
        mcp_name: fn(&str, &str) -> String,
    ) -> Vec<String> {
        let mut patterns = self.tools.named.clone();
        if self.tools.has_others {
            // A list cannot say "and all the others", but it can name the agent's own servers.
            for server in &self.source.mcp {
                let all = server.tool_pattern();
                if !self.tools.excluded().any(|name| overlap(name, &all)) {
                    patterns.push(all);
                }
            }
        }
        let mut names = Vec::new();
        for pattern in patterns {
            let name = match mcp_parts(&pattern) {
                Some((server, tool)) => mcp_name(server, tool),
                // Such a name is one of its own tool's, and means nothing to another.
                None if self.is_native() => pattern,
                None => continue,
            };
            if !names_builtin(&name) && !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }
}

/// Splits `mcp__server__tool`, if it names one server, and one or all of its tools.
pub fn mcp_parts(pattern: &str) -> Option<(&str, &str)> {
    let (server, tool) = pattern.strip_prefix("mcp__")?.split_once("__")?;
    let is_name = |part: &str| {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
        !part.is_empty() && part.chars().all(is_allowed)
    };
    (is_name(server) && (tool == "*" || is_name(tool))).then_some((server, tool))
}

/// Returns whether a name in a list of tools would be read as one or more of the built-in tools.
pub(in crate::dialect) fn names_builtin(name: &str) -> bool {
    let matches = |read: &ToolName| Builtin::ALL.iter().any(|tool| read.matches(tool.name()));
    tool_names(name).iter().any(matches)
}

/// Returns whether two patterns of tools that are not built in may match the same tool.
pub fn overlap(left: &str, right: &str) -> bool {
    // `server` and `server_tool` are short for `mcp__server__*` and `mcp__server__tool`.
    let short = |pattern: &str| match pattern.strip_prefix("mcp__") {
        Some(rest) => rest.replacen("__", "_", 1),
        None => pattern.to_owned(),
    };
    let left = short(left);
    let right = short(right);
    let is_server_of = |server: &str, tool: &str| tool.starts_with(&format!("{server}_"));
    match (left.split_once('*'), right.split_once('*')) {
        (Some((left, _)), Some((right, _))) => left.starts_with(right) || right.starts_with(left),
        _ => {
            matches_wildcard(&left, &right)
                || matches_wildcard(&right, &left)
                || is_server_of(&left, &right)
                || is_server_of(&right, &left)
        }
    }
}

/// Returns the rules of a list that may decide a call of `tool`, in the order in which they are
/// tried. They end with the first that decides every call, and the flag says whether one does.
pub fn deciding_rules<'r>(list: &'r RuleList, tool: &ToolName) -> (Vec<&'r Rule>, bool) {
    let mut rules = Vec::new();
    for rule in list.by_precedence() {
        let selects_all = selects_all(&rule.tool, tool);
        if selects_all || selects_some(rule, tool) {
            rules.push(rule);
        }
        if selects_all && rule.conditions.is_empty() {
            return (rules, true);
        }
    }
    (rules, false)
}

fn selects_all(selector: &ToolSelector, tool: &ToolName) -> bool {
    match tool {
        ToolName::Builtin(tool) => selector.matches(tool.name(), tool.kind()),
        ToolName::Other(pattern) => selector.matches(pattern, ToolKind::Mcp),
        ToolName::All => selector.matches("", ToolKind::Mcp),
    }
}

fn selects_some(rule: &Rule, tool: &ToolName) -> bool {
    let names = match &rule.tool {
        ToolSelector::Named(names) => &names[..],
        _ => &[],
    };
    let mut patterns = names.iter().filter_map(|name| match name {
        ToolName::Other(pattern) => Some(pattern),
        _ => None,
    });
    match tool {
        ToolName::Builtin(tool) => rule.covers_writes && tool.kind() == ToolKind::Write,
        ToolName::Other(named) => patterns.any(|pattern| overlap(pattern, named)),
        ToolName::All => patterns.next().is_some(),
    }
}
