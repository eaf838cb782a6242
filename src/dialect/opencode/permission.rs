//! Turns rules into OpenCode's permissions: for each tool, patterns of which the last match wins.
//!
//! A pattern that denies may be written so that it covers more. Any other must be exact, since it
//! may be an exception to a stricter one.

use std::cmp::Reverse;

use serde_json::{Map, Value};

use crate::definition::Builtin::{self, Bash, EditFile, Glob, Grep, ListDir, ReadFile, WriteFile};
use crate::definition::{Action, Condition, Rule, RuleList, ToolKind, ToolName, ToolSelector};
use crate::dialect::write::{AgentDraft, deciding_rules, mcp_parts, names_builtin, overlap};
use crate::text::matches_wildcard;

const ANY: &str = "*";
/// What OpenCode itself asks about, until an agent allows `read`.
const SECRET_FILES: &[&str] = &["*.env", "*.env.*"];

/// One tool's patterns with their actions, in the order in which they are written. The first is `*`.
#[derive(Debug, Clone, PartialEq)]
pub struct Table(Vec<(String, Action)>);

/// A pattern of one list of rules. Without an action, it leaves the call to the default.
type Case = (String, Option<Action>);

impl Table {
    pub fn always(action: Action) -> Self {
        Self(vec![(ANY.to_owned(), action)])
    }

    /// Returns the table that decides a tool's calls as `lists` do, if there is one.
    pub fn of(lists: &[RuleList], tool: Builtin) -> Option<Self> {
        let table = Self::of_one(lists, tool)?;
        // One permission stands for both.
        if tool.kind() == ToolKind::Write
            && Self::of_one(lists, WriteFile) != Self::of_one(lists, EditFile)
        {
            return None;
        }
        Some(table)
    }

    /// Returns a table that decides these names as this one does, and denies all others.
    pub fn only_for(&self, names: &[String]) -> Self {
        let mut table = Self::always(Action::Deny);
        for name in names {
            let mut entries = self.0.iter().rev();
            if let Some((_, action)) = entries.find(|(pattern, _)| matches_wildcard(pattern, name))
                && *action != Action::Deny
            {
                table.0.push((name.clone(), *action));
            }
        }
        table
    }

    pub fn map_actions(&mut self, change: impl Fn(Action) -> Action) {
        for (_, action) in &mut self.0 {
            *action = change(*action);
        }
        self.drop_repetitions();
    }

    pub fn keep_asking_for_secrets(&mut self) {
        if self
            .0
            .first()
            .is_some_and(|(_, action)| *action == Action::Allow)
        {
            let secrets = SECRET_FILES
                .iter()
                .map(|glob| ((*glob).to_owned(), Action::Ask));
            self.0.splice(1..1, secrets);
        }
    }

    pub fn to_value(&self) -> Value {
        if let [(_, action)] = &self.0[..] {
            return action.name().into();
        }
        let mut map = Map::new();
        for (pattern, action) in &self.0 {
            map.shift_remove(pattern);
            map.insert(pattern.clone(), action.name().into());
        }
        map.into()
    }

    fn of_one(lists: &[RuleList], tool: Builtin) -> Option<Self> {
        let mut all_cases = Vec::new();
        for list in lists {
            all_cases.push(cases(list, tool)?);
        }
        let default = if tool.asks_by_default() {
            Action::Ask
        } else {
            Action::Allow
        };
        let mut cases = merge(all_cases)?;
        cases.push((ANY.to_owned(), None));
        let mut entries = Vec::new();
        for (pattern, action) in cases {
            let is_last = pattern == ANY;
            entries.push((pattern, action.unwrap_or(default)));
            if is_last {
                break;
            }
        }
        entries.reverse();
        // The order within a run of one action does not matter, so it is the source's.
        for run in entries[1..].chunk_by_mut(|left, right| left.1 == right.1) {
            run.reverse();
        }
        let mut table = Self(entries);
        table.drop_repetitions();
        Some(table)
    }

    /// Removes the patterns that only repeat what `*` says.
    fn drop_repetitions(&mut self) {
        while matches!(&self.0[..], [(_, first), (_, second), ..] if first == second) {
            self.0.remove(1);
        }
    }
}

/// Returns whether OpenCode can decide the calls of `tool` as the rules do.
pub fn can_express(lists: &[RuleList], tool: &ToolName) -> bool {
    match tool {
        ToolName::Builtin(ListDir) => Table::of(lists, ReadFile).is_some(),
        ToolName::Builtin(tool) => Table::of(lists, *tool).is_some(),
        _ => restricting_rules(lists, tool).all(|rule| {
            rule.conditions.is_empty() && named_patterns(rule).all(|name| tool_name(name).is_some())
        }),
    }
}

/// Returns OpenCode's name for a tool that is not built in, such as `server_tool`.
pub fn tool_name(pattern: &str) -> Option<String> {
    let name = match mcp_parts(pattern) {
        Some((server, tool)) => format!("{server}_{tool}"),
        None if pattern.starts_with("mcp__") => return None,
        None => pattern.to_owned(),
    };
    (!names_builtin(&name)).then_some(name)
}

/// Returns the actions for the tools that are not built in and have a name, the strictest last.
pub fn other_tools(draft: &AgentDraft) -> Vec<(String, Action)> {
    let tools = draft.tools;
    let mut patterns = tools.named().to_vec();
    patterns.retain(|name| draft.is_native() || mcp_parts(name).is_some());
    for item in tools.items() {
        if !matches!(item, ToolName::Builtin(_)) {
            let rules = restricting_rules(draft.rules, &item);
            patterns.extend(rules.flat_map(named_patterns).cloned());
        }
    }
    let mut actions = Vec::new();
    for pattern in patterns {
        let tool = ToolName::Other(pattern.clone());
        let mut strictest = None;
        for list in draft.rules {
            let (rules, is_complete) = deciding_rules(list, &tool);
            if is_complete && let Some(rule) = rules.last() {
                strictest = strictest.max(action_of(rule));
            }
        }
        let action = strictest.unwrap_or(Action::Ask);
        if tools.gives(&pattern) || action == Action::Deny {
            actions.push((pattern, action));
        }
    }
    actions.extend(tools.excluded().map(|name| (name.clone(), Action::Deny)));
    actions.sort_by_key(|(_, action)| *action);

    // What it cannot deny by name must not be given by a wider name either.
    let unnamed: Vec<_> = tools
        .excluded()
        .filter(|name| tool_name(name).is_none())
        .collect();
    let mut entries = Vec::new();
    for (pattern, action) in actions {
        let overlaps = |name: &&String| overlap(name, &pattern);
        if let Some(name) = tool_name(&pattern)
            && (action == Action::Deny || !unnamed.iter().any(overlaps))
        {
            entries.push((name, action));
        }
    }
    entries
}

fn restricting_rules<'r>(lists: &'r [RuleList], tool: &ToolName) -> impl Iterator<Item = &'r Rule> {
    let rules = lists.iter().flat_map(|list| deciding_rules(list, tool).0);
    rules.filter(|rule| rule.action != Action::Allow)
}

fn named_patterns(rule: &Rule) -> impl Iterator<Item = &String> {
    let names = match &rule.tool {
        ToolSelector::Named(names) => &names[..],
        _ => &[],
    };
    names.iter().filter_map(|name| match name {
        ToolName::Other(pattern) => Some(pattern),
        _ => None,
    })
}

/// Returns a rule's action, or `None` if the rule only keeps later ones from deciding.
fn action_of(rule: &Rule) -> Option<Action> {
    (!rule.inert).then_some(rule.action)
}

/// Returns what one list says about a tool, the first match first.
fn cases(list: &RuleList, tool: Builtin) -> Option<Vec<Case>> {
    let (mut rules, _) = deciding_rules(list, &ToolName::Builtin(tool));
    // `external_directory` has those.
    rules.retain(|rule| !rule.conditions.contains(&Condition::Outside));
    if matches!(tool, Glob | Grep) {
        // It matches what is searched for, not where. `RulesInSearches` covers the paths.
        rules.retain(|rule| {
            rule.tool != ToolSelector::Kind(ToolKind::Read) || rule.conditions.is_empty()
        });
    }
    let mut cases = Vec::new();
    for (position, rule) in rules.iter().enumerate() {
        let Some(patterns) = patterns(rule, tool) else {
            // An approval can be left out, unless it is the exception to a denial.
            let mut later = rules[position..].iter();
            if rule.action == Action::Allow && later.all(|rule| rule.action != Action::Deny) {
                continue;
            }
            return None;
        };
        cases.extend(
            patterns
                .into_iter()
                .map(|pattern| (pattern, action_of(rule))),
        );
    }
    Some(cases)
}

/// Returns OpenCode's patterns for the calls of `tool` that a rule covers.
fn patterns(rule: &Rule, tool: Builtin) -> Option<Vec<String>> {
    let may_cover_more = rule.action == Action::Deny;
    let texts = match (&rule.conditions[..], tool) {
        ([], _) => return Some(vec![ANY.to_owned()]),
        ([Condition::Path(paths)], ReadFile | WriteFile | EditFile) => {
            let mut patterns = Vec::new();
            for path in paths {
                patterns.extend(path.wildcards(may_cover_more)?);
            }
            return Some(patterns);
        }
        ([Condition::Command(patterns)], Bash) => patterns,
        ([Condition::Argument(name, patterns)], Builtin::Task) if name == "agent" => patterns,
        ([Condition::Argument(name, patterns)], Builtin::LoadSkill) if name == "skill_name" => {
            patterns
        }
        _ => return None,
    };
    // To OpenCode a `?` is any character.
    let is_exact = texts.iter().all(|text| !text.contains('?'));
    (is_exact || may_cover_more).then(|| texts.clone())
}

/// Joins lists of which the strictest answer counts into one in which the first match does.
///
/// That is easy for lists that go from strict to lax. Only one may have exceptions, and then the
/// others must not ask, since their question could hide its denial.
fn merge(lists: Vec<Vec<Case>>) -> Option<Vec<Case>> {
    let (sorted, mut with_exceptions): (Vec<_>, Vec<_>) = lists
        .into_iter()
        .partition(|cases| cases.is_sorted_by_key(|(_, action)| Reverse(*action)));
    let mut cases = sorted.concat();
    cases.retain(|(_, action)| action.is_some());
    cases.sort_by_key(|(_, action)| Reverse(*action));
    let Some(exceptions) = with_exceptions.pop() else {
        return Some(cases);
    };
    if !with_exceptions.is_empty() || cases.iter().any(|(_, action)| *action == Some(Action::Ask)) {
        return None;
    }
    let denials = cases.partition_point(|(_, action)| *action == Some(Action::Deny));
    cases.splice(denials..denials, exceptions);
    Some(cases)
}
