//! The `script` of a saved scenario: the model's replies, for each session.
//!
//! A call that is safe to repeat in a temporary project is saved alone, and really runs again. Any
//! other call is saved with its result, which then stands in for running it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::SavedTurn;
use super::YAML;
use super::paths::Paths;
use crate::catalog::Catalog;
use crate::definition::{Builtin, ToolKind};
use crate::disk;
use crate::environment::Environment;
use crate::plan::{Disk, Plan};
use crate::policy::Call;
use crate::protocol::{ROOT, Record};
use crate::scenario::script_errors::invalid_call;
use crate::text::replace_in_strings;
use crate::trial::{CallPosition, Trace, TracedCall, TracedSession};

/// One reply of the model.
struct Turn<'a> {
    text: &'a str,
    calls: Vec<RequestedCall<'a>>,
}

/// A call as the model asked for it.
struct RequestedCall<'a> {
    tool: &'a str,
    arguments: Value,
    /// What came of the call, or `None` if the run ended before it was made.
    traced: Option<&'a TracedCall<'a>>,
}

/// Returns the entries of `script`.
pub fn lines(saved: &[SavedTurn], paths: &Paths, catalog: &Catalog) -> Vec<String> {
    let mut sessions = BTreeMap::new();
    for (SavedTurn { trace, .. }, number) in saved.iter().zip(1..) {
        for session in trace.sessions() {
            let mut turns = match direct_call(trace, session) {
                Some(traced) => turns_for_direct_call(traced),
                None => turns_from_replies(trace, session, catalog),
            };
            // A turn that was cut short would otherwise use up the replies of the next one.
            let has_answer = turns.last().is_some_and(|turn| turn.calls.is_empty());
            if session.id == ROOT && number < saved.len() && !has_answer {
                turns.push(Turn {
                    text: "[the turn ended without an answer]",
                    calls: Vec::new(),
                });
            }
            let key = match session.ordinal {
                1 => session.agent.to_owned(),
                ordinal => format!("{}#{ordinal}", session.agent),
            };
            let (_, all) = sessions.entry(session.id).or_insert((key, Vec::new()));
            all.extend(turns);
        }
    }

    let plan = Plan::profile(catalog).ok();
    let mut lines = Vec::new();
    for (key, turns) in sessions.into_values() {
        if !turns.is_empty() {
            lines.push(format!("{}:", YAML.scalar(&key)));
        }
        for turn in turns {
            lines.push(format_turn(turn, plan.as_ref(), paths));
        }
    }
    if lines.is_empty() {
        lines.push("{}".to_owned());
    }
    lines
}

/// Returns the call that the user made in place of the session's model, as with `!ls`.
pub fn direct_call<'a>(
    trace: &'a Trace<'a>,
    session: &TracedSession,
) -> Option<&'a TracedCall<'a>> {
    // The commands in a skill are not the model's calls either, but a model replies after those.
    let involves_model = session
        .records
        .iter()
        .any(|record| matches!(record, Record::Assistant(_) | Record::SkillLoaded { .. }));
    let mut calls = trace.calls().iter();
    let first = calls.find(|traced| traced.session == session.id)?;
    if involves_model || first.call.tool == Builtin::LoadSkill.name() {
        return None;
    }
    Some(first)
}

/// Scripts a model that makes the user's call and then stops.
fn turns_for_direct_call<'a>(traced: &'a TracedCall<'a>) -> Vec<Turn<'a>> {
    let call = RequestedCall {
        tool: &traced.call.tool,
        arguments: traced.call.arguments.clone(),
        traced: Some(traced),
    };
    let request = Turn {
        text: "",
        calls: vec![call],
    };
    let answer = Turn {
        text: "Done.",
        calls: Vec::new(),
    };
    vec![request, answer]
}

/// Returns the model's replies without its invalid calls, such as one of a tool that it made up.
/// Those would prove nothing when repeated.
fn turns_from_replies<'a>(
    trace: &'a Trace<'a>,
    session: &TracedSession<'a>,
    catalog: &Catalog,
) -> Vec<Turn<'a>> {
    let mut turns = Vec::new();
    for (reply, message) in session.replies().enumerate() {
        let mut calls = Vec::new();
        for (call, requested) in message.calls.iter().enumerate() {
            let traced = trace.call_at(session.id, CallPosition { reply, call });
            if traced.is_some_and(|traced| invalid_call(traced, catalog).is_some()) {
                continue;
            }
            calls.push(RequestedCall {
                tool: &requested.name,
                arguments: requested.parse_arguments().unwrap_or(json!({})),
                traced,
            });
        }
        // A reply that lost all its calls would be taken for the answer.
        if message.calls.is_empty() || !calls.is_empty() {
            let text = &message.text;
            turns.push(Turn { text, calls });
        }
    }
    // A host goes on after an answer when a child in the background reports. A script would not.
    if trace.is_hosted()
        && let Some(last) = turns.pop()
    {
        turns.retain(|turn| !turn.calls.is_empty());
        turns.push(last);
    }
    turns
}

fn format_turn(turn: Turn, plan: Option<&Plan>, paths: &Paths) -> String {
    let mut keys = Vec::new();
    if !turn.text.is_empty() || turn.calls.is_empty() {
        keys.push(format!("say: {}", YAML.text(&paths.in_text(turn.text), 8)));
    }
    if !turn.calls.is_empty() {
        let mut calls = "calls:".to_owned();
        for call in turn.calls {
            calls.push_str(&format_call(call, plan, paths));
        }
        keys.push(calls);
    }
    format!("  - {}", keys.join("\n      "))
}

fn format_call(mut call: RequestedCall, plan: Option<&Plan>, paths: &Paths) -> String {
    match call.traced {
        Some(traced) => call.arguments = paths.in_arguments(traced),
        None => replace_in_strings(&mut call.arguments, &|text| paths.in_text(text)),
    }
    let tool = YAML.scalar(call.tool);
    let mut text = format!("\n        - {tool}: {}", YAML.flow(&call.arguments));
    if let Some(traced) = call.traced
        && !is_safe_to_repeat(&traced.call, paths.env())
    {
        let names_secret =
            plan.is_some_and(|plan| plan.policy.names_secret(&traced.call, &Disk::AT_START));
        let result = if names_secret {
            "[not saved: it names a secret file]"
        } else {
            &traced.outcome.result.output
        };
        let result = YAML.text(&paths.in_text(result), 12);
        text.push_str(&format!("\n          result: {result}"));
    }
    text
}

pub fn is_safe_to_repeat(call: &Call, env: &Environment) -> bool {
    let Ok(builtin) = call.tool.parse::<Builtin>() else {
        return false;
    };
    match builtin.kind() {
        ToolKind::Shell | ToolKind::Network => false,
        ToolKind::Write => {
            let path = call.arguments["file_path"].as_str().unwrap_or_default();
            disk::resolve(&env.expand_path(path, &env.cwd)).starts_with(env.workspace())
        }
        _ => builtin != Builtin::AskUser,
    }
}
