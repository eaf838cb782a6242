//! Finds permission rules that cannot do what their author meant: a rule that no call can match,
//! a rule that another one hides, and inherited denials that leave a subagent without tools.

use std::collections::BTreeMap;

use super::linter::Linter;
use super::tools::intended_tool;
use crate::catalog::Catalog;
use crate::definition::{
    Action, Agent, Builtin, Code, Condition, Origin, PathPattern, Rule, RuleList, ToolKind,
    ToolName, ToolSelector, match_keys,
};
use crate::policy::command_matches;

/// Only this many rules of a list are checked, since each is compared with all before it.
const MAX_CHECKED_RULES: usize = 2_000;

/// Reports the rules of a list that never decide a call.
pub fn check_list(linter: &mut Linter, list: &RuleList) {
    let rules = list.by_precedence();
    // The hidden rules, by the index of the rule that hides them.
    let mut hidden_by: BTreeMap<usize, Vec<&Rule>> = BTreeMap::new();
    let active = rules.iter().enumerate().filter(|(_, rule)| !rule.inert);
    for (index, rule) in active.take(MAX_CHECKED_RULES) {
        if let Some((message, hint)) = never_matches(rule, linter.catalog()) {
            linter.report(Code::DeadRule, &rule.origin, message, hint);
            continue;
        }
        note_unknown_keys(linter, rule);
        let overrides = |earlier: &&Rule| earlier.action != rule.action && hides(earlier, rule);
        if let Some(hiding_index) = rules[..index].iter().position(overrides) {
            hidden_by.entry(hiding_index).or_default().push(rule);
        }
    }
    for (hiding_index, hidden) in hidden_by {
        report_hidden(linter, list, rules[hiding_index], &hidden);
    }
}

/// Reports a `subagent` that inherits a denial of every tool it lists from its `caller`.
pub fn check_inherited_denials(
    linter: &mut Linter,
    caller: &Agent,
    subagent: &Agent,
    origin: &Origin,
) {
    if subagent.tools.is_none() {
        return;
    }
    let Some(tools) = subagent.declared_tools() else {
        return;
    };
    let mut denials = Vec::new();
    for tool in tools.builtins() {
        // A memory tool, such as the to-do list, is not enough to get any work done.
        if tool.kind() == ToolKind::Memory {
            continue;
        }
        let Some(denial) = inherited_denial(caller, tool) else {
            return;
        };
        denials.push(denial);
    }
    if let Some(rule) = denials.first() {
        let message = format!(
            "`{}` inherits `{rule}` from line {}, and is left with no tool that it may use",
            subagent.name, rule.origin.line
        );
        let hint = "add `inherit: false` to the rule, or limit this agent by its `tools`";
        linter.report(Code::StarvedWorker, origin, message, hint);
    }
}

/// If no call can match `rule`, returns a message that says why, and a hint. For a rule that asks
/// or denies, a key that only looks misspelt is reason enough.
pub fn never_matches(rule: &Rule, catalog: &Catalog) -> Option<(String, String)> {
    if rule.action != Action::Allow {
        for key in match_keys::argument_keys(rule) {
            if let Some(explanation) = mistaken_key(rule, key, catalog) {
                return Some(explanation);
            }
        }
    }
    match &rule.tool {
        ToolSelector::Any => return None,
        ToolSelector::Kind(kind) => {
            // A custom tool of this kind may have any argument.
            if catalog.tools.iter().any(|tool| tool.kind == *kind) {
                return non_path_condition(rule);
            }
        }
        ToolSelector::Named(names) => {
            if let [ToolName::Other(name)] = &names[..] {
                let intended = intended_tool(catalog, name)?;
                let message = format!("there is no tool `{name}`, so this rule never matches");
                return Some((message, format!("did you mean `{intended}`?")));
            }
        }
    }
    rule.conditions
        .iter()
        .find_map(|condition| impossible_condition(rule, condition))
}

/// Explains a key of a restricting rule that is unknown, or that is close to a known key.
fn mistaken_key(rule: &Rule, key: &str, catalog: &Catalog) -> Option<(String, String)> {
    let valid_keys = match_keys::of_selector(&rule.tool);
    let intended = match_keys::intended(key);
    if match_keys::is_mistaken(key, &rule.tool) {
        let message =
            format!("`{rule}` has the unknown key `{key}`, so the calls that it may cover ask");
        let hint = match intended {
            Some(intended) => format!("did you mean `{intended}`?"),
            None => format!(
                "match on `{}`, or name the tool that has `{key}`",
                valid_keys.first()?
            ),
        };
        return Some((message, hint));
    }

    let intended = intended?;
    let is_custom_argument = catalog.tools.iter().any(|tool| {
        rule.tool.matches(&tool.name, tool.kind) && tool.parameters["properties"].get(key).is_some()
    });
    if valid_keys.contains(&key) || is_custom_argument {
        return None;
    }
    let message = format!("`{rule}` matches only if the tool has an argument named `{key}`");
    Some((message, format!("did you mean `{intended}`?")))
}

/// Adds a note for each key of a restriction on `*` that no built-in tool has. It may be a mistake,
/// or the argument of an MCP tool.
fn note_unknown_keys(linter: &mut Linter, rule: &Rule) {
    if rule.action == Action::Allow || rule.tool != ToolSelector::Any {
        return;
    }
    for key in match_keys::argument_keys(rule) {
        if !match_keys::of_selector(&rule.tool).contains(&key) {
            linter.report(
                Code::UnknownKey,
                &rule.origin,
                format!("no built-in tool has `{key}`, so `{rule}` does not apply to them"),
                "match on `path`, `cmd` or `url`, or name the tool that has this argument",
            );
        }
    }
}

/// Explains a condition on a command or a URL in a rule for tools that read or write files.
fn non_path_condition(rule: &Rule) -> Option<(String, String)> {
    for condition in &rule.conditions {
        if matches!(condition, Condition::Command(_) | Condition::Url(_)) {
            let message = format!("`{rule}` can never match: such calls have a `path`");
            return Some((message, "match on `path`".to_owned()));
        }
    }
    None
}

/// Explains a condition that holds for no call of the rule's built-in tools.
fn impossible_condition(rule: &Rule, condition: &Condition) -> Option<(String, String)> {
    let key = match condition {
        Condition::Command(patterns) => {
            if rule.action != Action::Allow && patterns.iter().any(|text| joins_commands(text)) {
                let message = format!("`{rule}` spans several commands, and each is judged alone");
                return Some((message, "write a rule for each command".to_owned()));
            }
            "cmd"
        }
        Condition::Path(_) => "path",
        Condition::Url(_) | Condition::Domain(_) => "url",
        Condition::Argument(name, _) => name,
        Condition::Word(_) | Condition::Outside => return None,
    };
    let valid_keys = match_keys::of_selector(&rule.tool);
    let main_key = valid_keys.first()?;
    if valid_keys.contains(&key) {
        return None;
    }
    let message = format!("`{rule}` can never match: {} has no `{key}`", rule.tool);
    Some((message, format!("match on `{main_key}`")))
}

fn joins_commands(pattern: &str) -> bool {
    [" && ", " | ", "; "]
        .iter()
        .any(|operator| pattern.contains(operator))
}

fn covers(rule: &Rule, tool: Builtin) -> bool {
    rule.tool.matches(tool.name(), tool.kind())
}

fn covered_builtins(rule: &Rule) -> impl Iterator<Item = Builtin> {
    let builtins = Builtin::ALL.iter().copied();
    builtins.filter(|&tool| covers(rule, tool))
}

/// Returns the rule of `caller` that denies every call of `tool` to its subagents.
fn inherited_denial(caller: &Agent, tool: Builtin) -> Option<&Rule> {
    for list in &caller.rules {
        let mut rules = list.by_precedence().into_iter();
        if let Some(rule) = rules.find(|rule| rule.inherit && covers(rule, tool))
            && rule.action == Action::Deny
            && rule.conditions.is_empty()
        {
            return Some(rule);
        }
    }
    None
}

/// Reports the first of the `hidden` rules. One misplaced rule is one mistake, however many rules
/// it hides.
fn report_hidden(linter: &mut Linter, list: &RuleList, hiding: &Rule, hidden: &[&Rule]) {
    let Some(first) = hidden.iter().min_by_key(|rule| rule.origin.line) else {
        return;
    };
    let mut message = format!(
        "`{first}` never applies: `{hiding}` on line {} takes precedence, by {}",
        hiding.origin.line, list.order
    );
    if hidden.len() > 1 {
        message += &format!(", and hides {} more", hidden.len() - 1);
    }
    let hint = "reorder the rules, or narrow the wider one";
    linter.report(Code::DeadRule, &first.origin, message, hint);
}

/// Returns whether `earlier` certainly matches every call that `later` matches.
fn hides(earlier: &Rule, later: &Rule) -> bool {
    let is_implied = |wide: &Condition| later.conditions.iter().any(|narrow| implies(narrow, wide));
    covers_tools_of(earlier, later) && earlier.conditions.iter().all(is_implied)
}

fn covers_tools_of(earlier: &Rule, later: &Rule) -> bool {
    if earlier.tool == ToolSelector::Any || earlier.tool == later.tool {
        return true;
    }
    if later.tool == ToolSelector::Any {
        return false;
    }
    let tools: Vec<Builtin> = covered_builtins(later).collect();
    !tools.is_empty() && tools.iter().all(|&tool| covers(earlier, tool))
}

/// Returns whether `wide` certainly holds whenever `narrow` does.
fn implies(narrow: &Condition, wide: &Condition) -> bool {
    match (narrow, wide) {
        (Condition::Command(commands), Condition::Command(patterns)) => {
            commands.iter().all(|command| {
                let mut patterns = patterns.iter();
                patterns.any(|pattern| command_matches(pattern, command))
            })
        }
        (Condition::Path(paths), Condition::Path(patterns)) => {
            let has_exception = patterns.iter().any(|wide| wide.text().starts_with('!'));
            let is_covered = |path| patterns.iter().any(|wide| contains_pattern(wide, path));
            !has_exception && paths.iter().all(is_covered)
        }
        _ => narrow == wide,
    }
}

/// Returns whether `wide` is the same as `narrow`, or is `folder/**` for a folder that holds it.
fn contains_pattern(wide: &PathPattern, narrow: &PathPattern) -> bool {
    let folder = wide.text().strip_suffix("**");
    wide == narrow || folder.is_some_and(|folder| narrow.text().starts_with(folder))
}
