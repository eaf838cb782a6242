//! The `script` of a saved scenario: the model's replies, for each session.
//!
//! A call that is safe to repeat in a temporary project is saved alone, and really runs again. Any
//! other call is saved with its result, which then stands in for running it.

use std::path::Path;

use serde_json::{Value, json};

use super::yaml;
use crate::catalog::Catalog;
use crate::definition::{Builtin, ToolKind};
use crate::disk;
use crate::environment::Environment;
use crate::plan::{Disk, Plan};
use crate::policy::Call;
use crate::protocol::Record;
use crate::scenario::script_errors::invalid_call;
use crate::scenario::trace::{CallPosition, Trace, TracedCall, TracedSession};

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
pub fn lines(trace: &Trace, catalog: &Catalog) -> Vec<String> {
    let plan = Plan::profile(catalog).ok();
    let mut lines = Vec::new();
    for session in trace.sessions() {
        let turns = match direct_call(trace, session) {
            Some(traced) => turns_for_direct_call(traced),
            None => turns_from_replies(trace, session, catalog),
        };
        if turns.is_empty() {
            continue;
        }
        let key = match session.ordinal {
            1 => session.agent.to_owned(),
            ordinal => format!("{}#{ordinal}", session.agent),
        };
        lines.push(format!("{}:", yaml::scalar(&key)));
        for turn in turns {
            lines.push(format_turn(turn, plan.as_ref(), catalog.env()));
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
    turns
}

fn format_turn(turn: Turn, plan: Option<&Plan>, env: &Environment) -> String {
    let mut keys = Vec::new();
    if !turn.text.is_empty() || turn.calls.is_empty() {
        keys.push(format!("say: {}", yaml::block(turn.text, 8)));
    }
    if !turn.calls.is_empty() {
        let mut calls = "calls:".to_owned();
        for call in turn.calls {
            calls.push_str(&format_call(call, plan, env));
        }
        keys.push(calls);
    }
    format!("  - {}", keys.join("\n      "))
}

fn format_call(mut call: RequestedCall, plan: Option<&Plan>, env: &Environment) -> String {
    make_paths_relative(&mut call.arguments, env.workspace());
    let tool = yaml::scalar(call.tool);
    let mut text = format!("\n        - {tool}: {}", yaml::flow(&call.arguments));
    if let Some(traced) = call.traced
        && !is_safe_to_repeat(&traced.call, env)
    {
        let names_secret =
            plan.is_some_and(|plan| plan.policy.names_secret(&traced.call, &Disk::AT_START));
        let result = if names_secret {
            "[not saved: it names a secret file]"
        } else {
            &traced.outcome.result.output
        };
        text.push_str(&format!("\n          result: {}", yaml::block(result, 12)));
    }
    text
}

/// Rewrites absolute paths into the project, so that they lead into the temporary project.
fn make_paths_relative(arguments: &mut Value, project: &Path) {
    let Some(arguments) = arguments.as_object_mut() else {
        return;
    };
    for (key, value) in arguments {
        if key.ends_with("path")
            && let Some(path) = value.as_str()
            && let Ok(relative) = Path::new(path).strip_prefix(project)
        {
            *value = json!(Path::new(".").join(relative));
        }
    }
}

fn is_safe_to_repeat(call: &Call, env: &Environment) -> bool {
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
