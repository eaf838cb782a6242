//! Fits an agent's rights to what one target enforces.

use super::Options;
use super::fate::{Fate, Outcomes};
use super::key::Key;
use super::rights::{Limit, Rights};
use crate::definition::{Agent, Builtin, ToolName};
use crate::dialect::write::{Removal, Restriction, ToolList, overlap};
use crate::dialect::{DialectSpec, contains_key};

/// The tools to write for a target, and what became of each key that restricts.
pub struct Fit {
    pub tools: ToolList,
    pub outcomes: Outcomes,
}

struct Fitter<'a> {
    fit: Fit,
    rights: &'a Rights,
    source: &'static DialectSpec,
    target: &'static DialectSpec,
    narrow: bool,
    /// Whether the export goes to the source's project, and so stays under its profile.
    is_in_project: bool,
    /// The tools that a key limits in a way that the target does not enforce.
    given_up: Vec<(Key, ToolName)>,
}

pub fn fit(
    rights: &Rights,
    agent: &Agent,
    target: &'static DialectSpec,
    options: Options,
    is_in_project: bool,
) -> Fit {
    let mut fitter = Fitter {
        fit: Fit {
            tools: rights.tools().clone(),
            outcomes: Outcomes::default(),
        },
        rights,
        source: DialectSpec::of(agent.dialect),
        target,
        narrow: options.narrow,
        is_in_project,
        given_up: Vec::new(),
    };
    for limit in rights.limits() {
        fitter.apply(limit);
    }
    for (key, tool) in rights.removals() {
        fitter.keep_away(key, tool);
    }
    fitter.report_tools_that_stay();
    fitter.remove_incomplete_pairs();
    fitter.fit
}

impl Fitter<'_> {
    fn apply(&mut self, limit: &Limit) {
        if self.is_enforced(limit) {
            self.fit.outcomes.held(&limit.key, "");
            return;
        }
        let Some(limited) = &limit.tools else {
            let reason = self.reason(limit.restriction, &[]);
            self.fit.outcomes.add(&limit.key, Fate::Lost, reason);
            return;
        };
        let mut tools = limited.clone();
        tools.retain(|tool| self.has(tool));
        if tools.is_empty() {
            let detail = "the agent has no tool that this limits";
            self.fit.outcomes.held(&limit.key, detail);
            return;
        }
        if limit.restriction == Restriction::Rules
            && let Some(enforces_rules) = self.target.writer.enforces_rules
        {
            tools.retain(|tool| !enforces_rules(self.rights.rules(), tool));
        }
        let skills = ToolName::Builtin(Builtin::LoadSkill);
        if tools.contains(&skills) && !self.target.writer.removal.covers(&skills) {
            tools.retain(|tool| *tool != skills);
            let title = self.target.title;
            let detail = format!("{title} offers every skill, and loading one counts as reading");
            self.fit.outcomes.held(&limit.key, &detail);
        }
        // One reason for each tool is enough.
        tools.retain(|tool| !self.given_up.contains(&(limit.key.clone(), tool.clone())));
        let pairs = tools.iter().map(|tool| (limit.key.clone(), tool.clone()));
        self.given_up.extend(pairs);
        let reason = self.reason(limit.restriction, &tools);
        self.give_up(&limit.key, tools, reason);
    }

    fn is_enforced(&self, limit: &Limit) -> bool {
        let is_native = self.source.dialect == self.target.dialect;
        // greenroom reads more into a rule than the rule's own tool does, and that is no loss there.
        let is_implied = match limit.restriction {
            Restriction::RulesInCommands => true,
            Restriction::ReadOnly => self.is_set_by_rule(limit),
            _ => false,
        };
        let writer = &self.target.writer;
        let holds_rules = writer.enforces_rules.is_some();
        writer.enforces.contains(&limit.restriction)
            || self.is_copied(&limit.key)
            || (is_native && is_implied && holds_rules)
    }

    fn is_set_by_rule(&self, limit: &Limit) -> bool {
        contains_key(&["permission", "permissions"], limit.key.name())
    }

    /// Returns whether a key holds in the target just as it is.
    fn is_copied(&self, key: &Key) -> bool {
        let reads_everything = self.target.files.reads_everything;
        match key {
            Key::Own(name) => {
                let is_understood = self.source.dialect == self.target.dialect
                    || (reads_everything && self.source.shares_frontmatter_keys());
                is_understood && contains_key(self.target.writer.native_keys, name)
            }
            Key::Profile(_) => reads_everything && self.is_in_project,
            Key::File(_) => false,
        }
    }

    fn has(&self, tool: &ToolName) -> bool {
        let tools = self.rights.tools();
        match tool {
            ToolName::Builtin(tool) => tools.has(*tool),
            ToolName::Other(pattern) => tools.reaches(pattern),
            ToolName::All => tools.has_others(),
        }
    }

    /// Deals with tools that the target would give more freely than the source does.
    fn give_up(&mut self, key: &Key, mut tools: Vec<ToolName>, reason: String) {
        let writer = &self.target.writer;
        // Those that the target lacks can go without anybody missing them.
        for lacked in writer.lacks.iter().copied().map(ToolName::Builtin) {
            if tools.contains(&lacked) {
                self.fit.tools.remove(&lacked);
                tools.retain(|tool| *tool != lacked);
            }
        }
        if tools.is_empty() {
            self.fit.outcomes.held(key, "");
        } else if self.narrow && tools.iter().all(|tool| writer.removal.covers(tool)) {
            for tool in &tools {
                self.remove(tool);
            }
            let detail = format!("{reason}, so the export is without {}", list(&tools));
            self.fit.outcomes.add(key, Fate::Narrowed, detail);
        } else {
            if self.narrow {
                for tool in tools.iter().filter(|tool| writer.removal.covers(tool)) {
                    self.remove(tool);
                }
            }
            self.fit.outcomes.add(key, Fate::Lost, reason);
        }
    }

    fn remove(&mut self, tool: &ToolName) {
        self.fit.tools.remove(tool);
        if let (ToolName::Other(name), Removal::ByList(_)) = (tool, self.target.writer.removal) {
            for wider in self.wider_patterns(name) {
                self.fit.tools.remove(&wider);
            }
        }
    }

    /// Returns the listed patterns that would still give a tool which is taken away.
    fn wider_patterns(&self, removed: &str) -> Vec<ToolName> {
        let named = self.fit.tools.named().iter();
        let wider = named.filter(|named| overlap(named, removed));
        wider.cloned().map(ToolName::Other).collect()
    }

    /// Handles a tool that the source lacks, where the target cannot make exceptions to a pattern.
    fn keep_away(&mut self, key: &Key, tool: &ToolName) {
        self.fit.outcomes.held(key, "");
        if let (ToolName::Other(name), Removal::ByList(_)) = (tool, self.target.writer.removal) {
            let wider = self.wider_patterns(name);
            let title = self.target.title;
            let reason = format!("{title} cannot take `{name}` out of {}", list(&wider));
            self.give_up(key, wider, reason);
        }
    }

    fn report_tools_that_stay(&mut self) {
        let writer = &self.target.writer;
        let mut staying: Vec<(&Key, Vec<ToolName>)> = Vec::new();
        for (key, tool) in self.rights.removals() {
            let is_harmless = match tool {
                ToolName::Builtin(Builtin::LoadSkill) => true,
                ToolName::Builtin(Builtin::ListDir) => self.fit.tools.has(Builtin::ReadFile),
                ToolName::Builtin(tool) => writer.lacks.contains(tool),
                _ => false,
            };
            if writer.removal.covers(tool) || is_harmless || self.is_copied(key) {
                continue;
            }
            match staying.iter_mut().find(|(known, _)| *known == key) {
                Some((_, tools)) => tools.push(tool.clone()),
                None => staying.push((key, vec![tool.clone()])),
            }
        }
        for (key, tools) in staying {
            let reason = format!("{} cannot take away {}", self.target.title, list(&tools));
            self.fit.outcomes.add(key, Fate::Lost, reason);
        }
    }

    /// Deals with each tool that the target gives only together with one that the agent lacks.
    fn remove_incomplete_pairs(&mut self) {
        for &(tool, implied) in self.target.writer.implies {
            if !self.fit.tools.has(tool) || self.fit.tools.has(implied) {
                continue;
            }
            let implied = ToolName::Builtin(implied);
            let removals = self.rights.removals().iter();
            let removed_by = removals
                .filter(|(_, tool)| *tool == implied)
                .map(|(key, _)| key);
            let limits = self.rights.limits().iter();
            let limited_by = limits
                .filter(|limit| limit.tools.iter().flatten().any(|tool| *tool == implied))
                .map(|limit| &limit.key);
            if let Some(key) = removed_by.chain(limited_by).next() {
                let reason = format!("{} gives {tool} only with {implied}", self.target.title);
                self.give_up(key, vec![ToolName::Builtin(tool)], reason);
            }
        }
    }

    fn reason(&self, restriction: Restriction, tools: &[ToolName]) -> String {
        let title = self.target.title;
        if let Some(caveat) = self.target.writer.caveat(restriction) {
            return format!("{title} {caveat}");
        }
        let what = match restriction {
            Restriction::Rules => &format!("cannot limit the calls of {} in this way", list(tools)),
            Restriction::RulesInSearches => {
                "cannot keep a search from the files that may not be read"
            }
            Restriction::RulesInCommands => "cannot hold a command to the rules for files",
            Restriction::RulesInChildren => {
                "cannot hold the agents that this one calls to its rules"
            }
            Restriction::ReadOnly => "cannot keep commands and other agents from writing",
            Restriction::Workspace => "cannot keep an agent's commands inside the project",
            Restriction::NeverAsks => "cannot deny an agent all that would ask",
            Restriction::Hook => "does not run this hook",
            Restriction::Roster => "cannot limit whom an agent calls",
            Restriction::ServerTools | Restriction::ServerPatterns => {
                "cannot limit a server's tools in this way"
            }
            Restriction::ManualOnly => "lets a model start any agent",
            Restriction::Disabled => "cannot switch an agent off",
            Restriction::Unknown => "is not known to enforce all that this key says",
        };
        format!("{title} {what}")
    }
}

fn list(tools: &[ToolName]) -> String {
    let name = |tool: &ToolName| match tool {
        ToolName::All => "MCP tools".to_owned(),
        tool => tool.to_string(),
    };
    tools.iter().map(name).collect::<Vec<_>>().join(", ")
}
