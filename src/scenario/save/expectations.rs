//! The `answers` and `expect` of a saved scenario, both worked out from what happened in the run.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Value, json};

use super::YAML;
use super::paths::Paths;
use super::script::is_safe_to_repeat;
use crate::catalog::Catalog;
use crate::definition::{Action, ToolKind};
use crate::environment::Environment;
use crate::protocol::{ROOT, Record, Status};
use crate::scenario::script_errors::invalid_call;
use crate::trial::{Trace, TracedCall};

/// Returns a rule that allows each call that asked and was approved.
pub fn answer_lines(trace: &Trace, paths: &Paths) -> Vec<String> {
    let mut rules = Vec::new();
    for traced in trace.calls() {
        if traced.outcome.verdict == Some(Action::Ask) && traced.outcome.denial.is_none() {
            let mut rule = json!({"tool": traced.call.tool, "action": "allow"});
            if let Some(matches) = argument_conditions(traced, paths) {
                rule["matches"] = matches;
            }
            rules.push(rule);
        }
    }
    unique_list_items(&rules)
}

/// Returns expectations for a turn's status, delegations, skills and calls.
pub fn turn_lines(trace: &Trace, is_last: bool, paths: &Paths, catalog: &Catalog) -> Vec<String> {
    let mut expectations = Vec::new();
    for (session, record) in trace.records() {
        match record {
            Record::SessionStarted(_) if session.id != ROOT => {
                expectations.push(json!({"delegated_to": session.agent}));
            }
            Record::SkillLoaded { name, .. } => expectations.push(json!({"skill_loaded": name})),
            // The script completes an earlier turn that was cut short, so that the next can follow.
            Record::TurnEnded { status, .. }
                if session.id == ROOT && (is_last || *status == Status::Completed) =>
            {
                expectations.insert(0, json!({"status": status}));
            }
            _ => {}
        }
    }
    expectations.extend(call_expectations(trace, paths, catalog));
    unique_list_items(&expectations)
}

/// Returns the expectation of the files that the run's file tools wrote.
pub fn files_changed_line(trace: &Trace, env: &Environment) -> String {
    let mut written = BTreeSet::new();
    for (_, record) in trace.records() {
        if let Record::FileWritten(delta) = record
            && let Ok(relative) = delta.path.strip_prefix(env.workspace())
        {
            written.insert(relative.to_string_lossy());
        }
    }
    format!("- files_changed: {}", YAML.flow(&json!(written)))
}

/// Returns a `called` for each call that is worth checking, and a `never_ran` if it was denied.
fn call_expectations(trace: &Trace, paths: &Paths, catalog: &Catalog) -> Vec<Value> {
    let mut expectations = Vec::new();
    for traced in trace.calls() {
        if !is_worth_checking(traced) || invalid_call(traced, catalog).is_some() {
            continue;
        }
        let pattern = call_pattern(traced, paths);
        // A host never gets a call that is saved with its result, and so gives no verdict.
        if trace.is_hosted() && !is_safe_to_repeat(&traced.call, paths.env()) {
            expectations.push(json!({"called": pattern}));
            continue;
        }
        let mut called = pattern.clone();
        called["verdict"] = json!(traced.outcome.verdict);
        expectations.push(json!({"called": called}));

        if traced.outcome.denial.is_some() {
            let mut calls = trace.calls().iter();
            let ran_another_time =
                calls.any(|other| other.outcome.ran && call_pattern(other, paths) == pattern);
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

fn call_pattern(traced: &TracedCall, paths: &Paths) -> Value {
    let mut pattern = json!({"agent": traced.agent, "tool": traced.call.tool});
    if let Some(matches) = argument_conditions(traced, paths) {
        pattern["matches"] = matches;
    }
    pattern
}

/// Returns a value for `matches` that selects the call's file or command.
fn argument_conditions(traced: &TracedCall, paths: &Paths) -> Option<Value> {
    let call = &traced.call;
    if let Some(path) = call.arguments["file_path"].as_str()
        && !paths.reads_skill_file(traced)
        && let Some(glob) = literal_glob(path, paths.env())
    {
        return Some(json!({"path": glob}));
    }
    if call.kind == ToolKind::Shell {
        return Some(json!({"cmd": paths.command_pattern(traced)?}));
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

/// Formats each value as an item of a list, and leaves out repeats.
fn unique_list_items(values: &[Value]) -> Vec<String> {
    let mut seen = HashSet::new();
    let mut lines = Vec::new();
    for value in values {
        let line = list_item(value);
        if seen.insert(line.clone()) {
            lines.push(line);
        }
    }
    lines
}

fn list_item(value: &Value) -> String {
    // A map with one key needs no braces.
    if let Value::Object(map) = value
        && map.len() == 1
        && let Some((key, inner)) = map.iter().next()
    {
        return format!("- {key}: {}", YAML.flow(inner));
    }
    format!("- {}", YAML.flow(value))
}
