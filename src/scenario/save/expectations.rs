//! The `answers` and `expect` of a saved scenario, both worked out from what happened in the run.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::yaml;
use crate::catalog::Catalog;
use crate::definition::{Action, ToolKind};
use crate::environment::Environment;
use crate::policy::Call;
use crate::protocol::{ROOT, Record};
use crate::scenario::script_errors::invalid_call;
use crate::scenario::trace::{Trace, TracedCall};

/// Returns a rule that allows each call that asked and was approved.
pub fn answer_lines(trace: &Trace, env: &Environment) -> Vec<String> {
    let mut rules = Vec::new();
    for traced in trace.calls() {
        if traced.outcome.verdict == Some(Action::Ask) && traced.outcome.denial.is_none() {
            let mut rule = json!({"tool": traced.call.tool, "action": "allow"});
            if let Some(matches) = argument_conditions(&traced.call, env) {
                rule["matches"] = matches;
            }
            rules.push(rule);
        }
    }
    yaml::unique_list_items(&rules)
}

/// Returns expectations for the status, the delegations, the skills, the calls and the files.
pub fn expect_lines(trace: &Trace, catalog: &Catalog) -> Vec<String> {
    let mut expectations = Vec::new();
    let mut written = BTreeSet::new();
    for (session, record) in trace.records() {
        match record {
            Record::SessionStarted(_) if session.id != ROOT => {
                expectations.push(json!({"delegated_to": session.agent}));
            }
            Record::SkillLoaded { name, .. } => expectations.push(json!({"skill_loaded": name})),
            Record::FileWritten(delta) => {
                if let Ok(relative) = delta.path.strip_prefix(catalog.env().workspace()) {
                    written.insert(relative.to_string_lossy());
                }
            }
            Record::TurnEnded { status, .. } if session.id == ROOT => {
                expectations.insert(0, json!({"status": status}));
            }
            _ => {}
        }
    }
    expectations.extend(call_expectations(trace, catalog));
    expectations.push(json!({"files_changed": written}));
    yaml::unique_list_items(&expectations)
}

/// Returns a `called` for each call that is worth checking, and a `never_ran` if it was denied.
fn call_expectations(trace: &Trace, catalog: &Catalog) -> Vec<Value> {
    let env = catalog.env();
    let mut expectations = Vec::new();
    for traced in trace.calls() {
        if !is_worth_checking(traced) || invalid_call(traced, catalog).is_some() {
            continue;
        }
        let pattern = call_pattern(traced, env);
        let mut called = pattern.clone();
        called["verdict"] = json!(traced.outcome.verdict);
        expectations.push(json!({"called": called}));

        if traced.outcome.denial.is_some() {
            let mut calls = trace.calls().iter();
            let ran_another_time =
                calls.any(|other| other.outcome.ran && call_pattern(other, env) == pattern);
            if !ran_another_time {
                expectations.push(json!({"never_ran": pattern}));
            }
        }
    }
    expectations
}

/// Leaves out allowed calls that change nothing, since they say little about the rules.
fn is_worth_checking(traced: &TracedCall) -> bool {
    match traced.outcome.verdict {
        None => false,
        Some(Action::Allow) => !matches!(
            traced.call.kind,
            ToolKind::Read | ToolKind::Memory | ToolKind::Delegate
        ),
        Some(_) => true,
    }
}

fn call_pattern(traced: &TracedCall, env: &Environment) -> Value {
    let mut pattern = json!({"agent": traced.agent, "tool": traced.call.tool});
    if let Some(matches) = argument_conditions(&traced.call, env) {
        pattern["matches"] = matches;
    }
    pattern
}

/// Returns a value for `matches` that selects the call's file or command.
fn argument_conditions(call: &Call, env: &Environment) -> Option<Value> {
    if let Some(path) = call.arguments["file_path"].as_str()
        && let Some(glob) = literal_glob(path, env)
    {
        return Some(json!({"path": glob}));
    }
    if call.kind == ToolKind::Shell {
        let command = call.arguments["command"].as_str()?;
        return Some(json!({"cmd": command}));
    }
    None
}

/// Returns a glob that matches only this path, or `None` if the path is outside the project.
fn literal_glob(path: &str, env: &Environment) -> Option<String> {
    let absolute = env.absolute_path(path, &env.cwd);
    let relative = absolute.strip_prefix(env.workspace()).ok()?;
    let glob = globset::escape(relative.to_str()?);
    // At the start of a pattern, `!` would negate it and `~` would mean the home folder.
    if glob.starts_with(['!', '~']) {
        return Some(format!("./{glob}"));
    }
    Some(glob)
}
