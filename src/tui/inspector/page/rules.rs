//! The Rules tab: the permission rules that apply to an agent, and their verdict on a call that
//! the user types. Nothing is run.

use super::builder::{PageBuilder, root_plan};
use crate::catalog::{Catalog, Listing};
use crate::definition::{Action, Builtin, Condition, Rule};
use crate::error::Result;
use crate::plan::Plan;
use crate::policy::RuleSource;
use crate::tui::rich::paint::{CODE, ERROR, FUNCTION, GOOD, MUTED, PLAIN, QUOTE, STRONG, WARNING};
use crate::tui::rich::{Line, Span, line, span};

/// The width of the column that says allow, ask or deny.
const ACTION_WIDTH: usize = 6;

/// What happens to a call that no rule matches.
const DEFAULTS: [(Action, &str); 3] = [
    (
        Action::Allow,
        "reading in the project, delegating, loading skills, planning and asking you",
    ),
    (
        Action::Ask,
        "writing, commands, the network, MCP tools, secret files, and anything outside the project",
    ),
    (Action::Deny, "any tool that the agent does not have"),
];

/// A tool call that the typed text may stand for.
struct Call<'a> {
    tool: &'a str,
    argument: &'a str,
}

/// Writes the tab. `typed` is the call to try, and may be empty.
pub fn write(page: &mut PageBuilder, listing: &Listing, typed: &str) -> Result<()> {
    let plan = root_plan(listing, page.catalog())?;
    write_verdicts(page, &plan, typed.trim());
    if let Some(reason) = &plan.policy.read_only {
        page.push(line(format!("Nothing may be written: {reason}"), WARNING));
    }
    if plan.policy.never_asks {
        let warning = "This agent never asks: a call that needs approval is denied.";
        page.push(line(warning, WARNING));
    }
    write_rule_lists(page, &plan);
    write_grants(page, &plan);
    write_defaults(page, &plan);
    write_unapplied_settings(page, &plan);
    Ok(())
}

/// Writes the verdict, and the reason for it, on each call that `typed` may stand for.
fn write_verdicts(page: &mut PageBuilder, plan: &Plan, typed: &str) {
    if typed.is_empty() {
        return;
    }
    let catalog = page.catalog();
    page.section("Verdict", "");
    for Call { tool, argument } in possible_calls(typed, catalog) {
        let call = Line::new([span(tool, FUNCTION), span(format!(" {argument}"), PLAIN)]);
        match plan.explain(tool, argument, catalog) {
            Ok(verdict) => {
                let mut reason = verdict.reason.to_string();
                if verdict.guarded {
                    reason.insert_str(0, "guarded, so only a person can allow it: ");
                }
                page.push(call.with_prefix(action_label(verdict.action)));
                page.push(line(reason, MUTED).indented(ACTION_WIDTH));
            }
            Err(error) => {
                page.push(call.indented(ACTION_WIDTH));
                page.push(line(error.message_with_hint(), ERROR).indented(ACTION_WIDTH));
            }
        }
    }
}

/// Interprets `typed` as a URL, a tool and its argument, a path, or else a shell command.
fn possible_calls<'a>(typed: &'a str, catalog: &Catalog) -> Vec<Call<'a>> {
    let passed_to = |tool: Builtin| Call {
        tool: tool.name(),
        argument: typed,
    };
    let (first_word, rest) = typed.split_once(' ').unwrap_or((typed, ""));
    let is_one_word = rest.is_empty();

    let mut calls = Vec::new();
    if is_one_word && typed.contains("://") {
        calls.push(passed_to(Builtin::WebFetch));
    } else if is_tool_name(first_word, catalog) {
        // `grep` is both a command and a tool.
        if first_word == Builtin::Grep.name() {
            calls.push(passed_to(Builtin::Bash));
        }
        calls.push(Call {
            tool: first_word,
            argument: rest,
        });
    } else if is_one_word && typed.contains(['/', '.']) {
        calls.push(passed_to(Builtin::ReadFile));
        calls.push(passed_to(Builtin::WriteFile));
        if typed.starts_with("./") {
            calls.push(passed_to(Builtin::Bash));
        }
    } else {
        calls.push(passed_to(Builtin::Bash));
    }
    calls
}

/// Returns whether `word` names a built-in tool, an MCP tool or a custom tool.
fn is_tool_name(word: &str, catalog: &Catalog) -> bool {
    word.parse::<Builtin>().is_ok()
        || word.contains("__")
        || catalog.tools.iter().any(|tool| tool.name == word)
}

/// Writes a section for each list of rules that is not empty.
fn write_rule_lists(page: &mut PageBuilder, plan: &Plan) {
    for binding in &plan.policy.lists {
        let list = &binding.list;
        if list.rules.is_empty() {
            continue;
        }
        let title = match &binding.source {
            RuleSource::Settings => "Settings".to_owned(),
            RuleSource::Own => "The agent's rules".to_owned(),
            RuleSource::Ancestor(name) => format!("Inherited from {name}"),
        };
        let note = match list.module {
            Some(module) => format!("the {} decides, from {module}", list.order),
            None => format!("the {} decides", list.order),
        };
        page.section(&title, &note);
        for rule in &list.rules {
            write_rule(page, rule);
        }
    }
}

fn write_rule(page: &mut PageBuilder, rule: &Rule) {
    let mut spans = vec![span(rule.tool.to_string(), PLAIN)];
    for condition in &rule.conditions {
        spans.push(span(format!(" {condition}"), CODE));
    }
    spans.push(span(format!("  {}", rule.origin), MUTED));
    if rule.untrusted {
        spans.push(span("  disabled until trusted", WARNING));
    }
    page.push(Line::new(spans).with_prefix(action_label(rule.action)));

    // Readers assume that a path pattern starts at the project, so any other start is pointed out.
    let env = page.catalog().env();
    for condition in &rule.conditions {
        let Condition::Path(patterns) = condition else {
            continue;
        };
        for pattern in patterns {
            let anchor = pattern.literal_prefix(&env.anchors());
            if anchor != env.project {
                let note = format!("{} starts at {}", pattern.text(), anchor.display());
                page.push(line(note, MUTED).indented(ACTION_WIDTH));
            }
        }
    }
    if let Some(message) = &rule.message {
        page.push(line(message, QUOTE).indented(ACTION_WIDTH));
    }
}

/// Writes what the user has permanently allowed this agent in this project.
fn write_grants(page: &mut PageBuilder, plan: &Plan) {
    let mut lines = Vec::new();
    for grant in &page.catalog().settings.trust.project.grants {
        if grant.agent == plan.name() {
            lines.push(
                line(grant.scope.to_string(), PLAIN).with_prefix(action_label(Action::Allow)),
            );
        }
    }
    page.optional_section("Granted by you", lines);
}

fn write_defaults(page: &mut PageBuilder, plan: &Plan) {
    let lists = plan.policy.lists.iter();
    let list_count = lists
        .filter(|binding| !binding.list.rules.is_empty())
        .count();
    let note = if list_count > 1 {
        "between lists, the strictest wins"
    } else {
        ""
    };
    page.section("Where no rule decides", note);
    for (action, description) in DEFAULTS {
        page.push(line(description, PLAIN).with_prefix(action_label(action)));
    }
}

/// Lists other tools' settings files, whose rules apply only to agents in those tools' formats.
fn write_unapplied_settings(page: &mut PageBuilder, plan: &Plan) {
    let mut lines = Vec::new();
    for (dialect, settings) in &page.catalog().settings.foreign {
        if *dialect == plan.agent.dialect {
            continue;
        }
        for file in settings.files.iter().filter(|file| file.exists()) {
            let path = page.display_path(file);
            let note = format!("{path}: it applies only to {dialect} agents");
            lines.push(line(note, MUTED));
        }
    }
    page.optional_section("Not applied", lines);
}

fn action_label(action: Action) -> Span {
    let paint = match action {
        Action::Allow => GOOD,
        Action::Ask => WARNING,
        Action::Deny => ERROR,
    };
    span(format!("{:<ACTION_WIDTH$}", action.name()), paint | STRONG)
}
