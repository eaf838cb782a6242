//! What a list of rules means for a list of tools: which tools it takes away, and which it limits.

use crate::definition::{Action, Builtin, Condition, Rule, RuleList, ToolName, ToolSelector};
use crate::dialect::write::{Restriction, ToolList, deciding_rules};

const BASH: ToolName = ToolName::Builtin(Builtin::Bash);
const TASK: ToolName = ToolName::Builtin(Builtin::Task);

/// A way in which one rule limits some tools.
pub struct RuleLimit<'r> {
    pub rule: &'r Rule,
    pub restriction: Restriction,
    pub tools: Vec<ToolName>,
}

/// Takes out of `tools` those of which `list` denies every call, and returns each with its rule.
pub fn remove_denied<'r>(list: &'r RuleList, tools: &mut ToolList) -> Vec<(&'r Rule, ToolName)> {
    let mut removed = Vec::new();
    // The unnamed tools go first, since that can leave some named ones as exceptions.
    if tools.has_others()
        && let (rules, true) = deciding_rules(list, &ToolName::All)
        && let [exceptions @ .., last] = &rules[..]
        && last.action == Action::Deny
    {
        for rule in exceptions.iter().filter(|rule| rule.action != Action::Deny) {
            for name in other_names(rule) {
                tools.add(name);
            }
        }
        tools.remove(&ToolName::All);
        removed.push((*last, ToolName::All));
    }
    for item in tools.items() {
        for (rule, tool) in denials_within(list, item) {
            if tools.remove(&tool) {
                removed.push((rule, tool));
            }
        }
    }
    removed
}

/// Returns all the ways in which `list` limits an agent that has `tools`.
pub fn limits<'r>(list: &'r RuleList, tools: &ToolList) -> Vec<RuleLimit<'r>> {
    let mut limits = Vec::new();
    let mut add = |rule, restriction, tools: &[ToolName]| {
        limits.push(RuleLimit {
            rule,
            restriction,
            tools: tools.to_vec(),
        });
    };
    for tool in tools.items() {
        for rule in restricting(list, &tool, tools) {
            add(rule, Restriction::Rules, std::slice::from_ref(&tool));
        }
    }
    let on_reading = restricting(list, &ToolName::Builtin(Builtin::ReadFile), tools);
    let on_writing = restricting(list, &ToolName::Builtin(Builtin::WriteFile), tools);
    for &rule in &on_reading {
        // A search leaves out what may not be read.
        if !rule.conditions.is_empty() && !rule.conditions.contains(&Condition::Outside) {
            let searches = [Builtin::Grep, Builtin::Glob].map(ToolName::Builtin);
            add(rule, Restriction::RulesInSearches, &searches);
        }
    }
    for rule in on_writing {
        // An unconditional question about writing is what a command gets anyway.
        if rule.action == Action::Deny || !rule.conditions.is_empty() {
            add(rule, Restriction::RulesInCommands, &[BASH]);
        }
    }
    for rule in on_reading {
        if rule.tool != ToolSelector::Any || !rule.conditions.is_empty() {
            add(rule, Restriction::RulesInCommands, &[BASH]);
        }
    }
    for rule in &list.rules {
        if rule.inherit && restricts(rule) {
            add(rule, Restriction::RulesInChildren, &[TASK]);
        }
    }
    match list.deny_all_writes_rule() {
        Some(rule) if rule.inherit => add(rule, Restriction::ReadOnly, &[BASH, TASK]),
        Some(rule) => add(rule, Restriction::ReadOnly, &[BASH]),
        None => {}
    }
    limits
}

/// Returns the rules that ask about or deny calls of `tool` which `tools` lets through.
pub fn restricting<'r>(list: &'r RuleList, tool: &ToolName, tools: &ToolList) -> Vec<&'r Rule> {
    let (mut rules, _) = deciding_rules(list, tool);
    rules.retain(|rule| restricts(rule));
    if !matches!(tool, ToolName::Builtin(_)) {
        let is_excluded = |name: &ToolName| tools.excludes(&name.to_string());
        rules.retain(|rule| {
            !matches!(rule.tool, ToolSelector::Named(_)) || !other_names(rule).all(is_excluded)
        });
    }
    rules
}

/// Returns what `list` denies outright: all of `item`, or those tools that it names.
fn denials_within(list: &RuleList, item: ToolName) -> Vec<(&Rule, ToolName)> {
    let (rules, is_complete) = deciding_rules(list, &item);
    let is_denial = |rule: &&Rule| rule.action == Action::Deny;
    if let Some(last) = rules.last()
        && is_complete
        && rules.iter().all(is_denial)
    {
        return vec![(last, item)];
    }
    if matches!(item, ToolName::Builtin(_)) {
        return Vec::new();
    }
    let mut denials = Vec::new();
    for rule in rules.into_iter().take_while(is_denial) {
        if rule.conditions.is_empty() {
            denials.extend(other_names(rule).map(|name| (rule, name.clone())));
        }
    }
    denials
}

/// Returns whether a rule is stricter than a tool's defaults, which ask about other folders.
fn restricts(rule: &Rule) -> bool {
    match rule.action {
        Action::Allow => false,
        Action::Ask => !rule.conditions.contains(&Condition::Outside),
        Action::Deny => true,
    }
}

fn other_names(rule: &Rule) -> impl Iterator<Item = &ToolName> {
    let names = match &rule.tool {
        ToolSelector::Named(names) => &names[..],
        _ => &[],
    };
    names
        .iter()
        .filter(|name| matches!(name, ToolName::Other(_)))
}
