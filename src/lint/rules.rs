//! Rules that cannot do what their author meant.

use std::collections::BTreeMap;

use super::Linter;
use crate::catalog::Catalog;
use crate::definition::*;
use crate::dialect::known_tool_names;
use crate::policy::command_matches;
use crate::text::nearest;

impl Linter<'_> {
    pub(super) fn rules(&mut self, list: &RuleList) {
        let (rules, mut hidden) = (list.by_precedence(), BTreeMap::<_, Vec<_>>::new());
        for (at, rule) in rules
            .iter()
            .enumerate()
            .filter(|(_, rule)| !rule.inert)
            .take(2_000)
        {
            if let Some((message, hint)) = never_matches(rule, self.catalog) {
                self.report(Code::DeadRule, &rule.origin, message, hint);
            } else if let Some(hiding) = rules[..at]
                .iter()
                .position(|earlier| earlier.action != rule.action && hides(earlier, rule))
            {
                hidden.entry(hiding).or_default().push(rule);
            }
        }
        // One rule in the wrong place is one fault, however many it hides.
        for (hiding, dead) in hidden {
            let (hiding, Some(rule)) = (
                rules[hiding],
                dead.iter().min_by_key(|rule| rule.origin.line),
            ) else {
                continue;
            };
            let more = if dead.len() > 1 {
                format!(", and hides {} more", dead.len() - 1)
            } else {
                String::new()
            };
            let message = format!(
                "`{rule}` never decides: `{hiding}` on line {} does, by {}{more}",
                hiding.origin.line, list.order
            );
            self.report(
                Code::DeadRule,
                &rule.origin,
                message,
                "reorder the rules, or narrow the wider one",
            );
        }
    }

    /// A worker all of whose tools the caller's rules deny.
    pub(super) fn starvation(&mut self, caller: &Agent, worker: &Agent, at: &Origin) {
        let Some(tools) = worker.own_tools().filter(|_| worker.tools.is_some()) else {
            return;
        };
        let denial = |tool: Builtin| {
            let first = caller.rules.iter().filter_map(|list| {
                list.by_precedence()
                    .into_iter()
                    .find(|rule| rule.inherit && rule.tool.covers(tool.name(), tool.kind()))
            });
            first
                .into_iter()
                .find(|rule| rule.action == Action::Deny && rule.conditions.is_empty())
        };
        let working: Vec<_> = tools
            .builtins()
            .filter(|tool| tool.kind() != ToolKind::Memory)
            .map(denial)
            .collect();
        if let Some(Some(rule)) = working
            .first()
            .filter(|_| working.iter().all(Option::is_some))
        {
            let message = format!(
                "`{}` inherits `{rule}` from line {}, and is left with no tool that it may use",
                worker.name, rule.origin.line
            );
            self.report(
                Code::StarvedWorker,
                at,
                message,
                "add `inherit: false` to the rule, or limit this agent by its `tools`",
            );
        }
    }
}

/// Why no call can match the rule, and a hint.
pub fn never_matches(rule: &Rule, catalog: &Catalog) -> Option<(String, String)> {
    let tools: Vec<_> = Builtin::ALL
        .iter()
        .filter(|tool| rule.tool.covers(tool.name(), tool.kind()))
        .collect();
    let names = if let ToolSelector::Named(names) = &rule.tool {
        &names[..]
    } else {
        &[]
    };
    let is_open = rule.tool == ToolSelector::Any
        || catalog
            .tools
            .iter()
            .any(|tool| rule.tool == ToolSelector::Kind(tool.kind));
    if is_open {
        let is_foreign = |condition: &&Condition| {
            rule.tool != ToolSelector::Any
                && matches!(condition, Condition::Command(_) | Condition::Url(_))
        };
        return rule.conditions.iter().find(is_foreign).map(|_| {
            (
                format!("`{rule}` can never match: such calls have a `path`"),
                "match on `path`".to_owned(),
            )
        });
    }
    if let [ToolName::Other(name)] = names {
        let is_custom = catalog.tools.iter().any(|tool| tool.name == *name);
        let meant = nearest(name, known_tool_names()).filter(|known| {
            !is_custom && strsim::osa_distance(&known.to_lowercase(), &name.to_lowercase()) == 1
        })?;
        return Some((
            format!("there is no tool `{name}`, so this rule never matches"),
            format!("did you mean `{meant}`?"),
        ));
    }
    let arguments = |tool: &Builtin| match tool {
        Builtin::Bash => &["cmd", "timeout", "unsandboxed"][..],
        Builtin::WebFetch => &["url"],
        Builtin::WebSearch => &["query"],
        Builtin::Task => &["agent", "instruction", "context", "session_id"],
        Builtin::LoadSkill => &["skill_name", "arguments", "list", "search", "info"],
        Builtin::Todo => &["todos"],
        Builtin::AskUser => &["question", "options"],
        _ => &[
            "path",
            "paths",
            "pattern",
            "glob",
            "content",
            "old_string",
            "new_string",
            "replace_all",
            "offset",
            "limit",
        ],
    };
    let offered: Vec<_> = tools.into_iter().flat_map(arguments).copied().collect();
    rule.conditions.iter().find_map(|condition| {
        let key = match condition {
            Condition::Path(_) => "path",
            Condition::Command(patterns)
                if patterns.iter().any(|pattern| {
                    [" && ", " | ", "; "]
                        .iter()
                        .any(|joint| pattern.contains(joint))
                }) && rule.action != Action::Allow =>
            {
                return Some((
                    format!("`{rule}` spans several commands, and each is judged alone"),
                    "write a rule for each command".to_owned(),
                ));
            }
            Condition::Command(_) => "cmd",
            Condition::Url(_) | Condition::Domain(_) => "url",
            Condition::Argument(name, _) => name,
            Condition::Word(_) | Condition::Outside => return None,
        };
        let message = format!("`{rule}` can never match: {} has no `{key}`", rule.tool);
        (!offered.is_empty() && !offered.contains(&key))
            .then(|| (message, format!("match on `{}`", offered[0])))
    })
}

/// Whether `earlier` surely matches every call that `later` does.
fn hides(earlier: &Rule, later: &Rule) -> bool {
    let tools: Vec<_> = Builtin::ALL
        .iter()
        .filter(|tool| later.tool.covers(tool.name(), tool.kind()))
        .collect();
    let by_names = !tools.is_empty()
        && later.tool != ToolSelector::Any
        && tools
            .iter()
            .all(|tool| earlier.tool.covers(tool.name(), tool.kind()));
    let implied = |wide: &Condition| {
        later.conditions.iter().any(|narrow| match (wide, narrow) {
            (Condition::Command(wide), Condition::Command(narrow)) => narrow
                .iter()
                .all(|line| wide.iter().any(|pattern| command_matches(pattern, line))),
            (Condition::Path(wide), Condition::Path(narrow)) => {
                let covers = |wide: &PathPattern, narrow: &PathPattern| {
                    wide == narrow
                        || wide
                            .text()
                            .strip_suffix("**")
                            .is_some_and(|folder| narrow.text().starts_with(folder))
                };
                !wide.iter().any(|pattern| pattern.text().starts_with('!'))
                    && narrow
                        .iter()
                        .all(|narrow| wide.iter().any(|wide| covers(wide, narrow)))
            }
            _ => wide == narrow,
        })
    };
    (by_names || earlier.tool == ToolSelector::Any || earlier.tool == later.tool)
        && earlier.conditions.iter().all(implied)
}
