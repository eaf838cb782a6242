//! The JSON that other programs read. Fields may be added here, and never removed.

use serde_json::{Value, json};

use crate::catalog::{Catalog, Health, Listing};
use crate::definition::{Builtin, Diagnostic, Kind, Module, ToolName, ToolSet};
use crate::plan::Plan;
use crate::protocol::{Event, News, Record};

/// `listing` carries all its findings.
pub fn entry(listing: &Listing, catalog: &Catalog) -> Value {
    json!({
        "name": listing.name,
        "description": listing.description,
        "kind": listing.kind,
        "dialect": listing.dialect,
        "source": listing.source,
        "path": listing.origin.path.to_string_lossy(),
        "status": Health::of(&listing.diagnostics),
        "shadowedBy": listing.shadowed_by.as_ref().map(|path| path.to_string_lossy()),
        "tools": tools(listing, catalog),
    })
}

/// The tools that the file itself allows, or `None` where it sets no limit.
pub fn tools(listing: &Listing, catalog: &Catalog) -> Option<Vec<String>> {
    let set = match listing.kind {
        Kind::Agent => catalog.agents.same_as(listing)?.parsed().own_tools(),
        Kind::Prompt => catalog
            .prompts
            .same_as(listing)?
            .parsed()
            .overlay
            .own_tools(),
        Kind::Profile | Kind::Bundle => catalog
            .profiles
            .same_as(listing)?
            .parsed()
            .agent
            .own_tools(),
        Kind::Skill => catalog
            .skills
            .same_as(listing)?
            .parsed()
            .allowed_tools
            .clone()
            .map(|with| ToolSet {
                with,
                without: Vec::new(),
            }),
        Kind::Instructions => None,
    };
    set.filter(|set| {
        !set.with.contains(&ToolName::All) || !set.without.is_empty() || set.has(Builtin::Check)
    })
    .map(|set| set.names())
}

pub fn diagnostic(found: &Diagnostic) -> Value {
    let Diagnostic {
        path,
        line,
        column,
        code,
        message,
        hint,
        fix,
    } = found;
    json!({"path": path.to_string_lossy(), "line": line, "column": column, "severity": found.severity(), "code": code, "message": message, "hint": hint, "fixable": fix.is_some()})
}

/// What came from a variable is masked.
pub fn plan(plan: &Plan, catalog: &Catalog) -> Value {
    let module = |module: &Module| {
        let config: serde_json::Map<_, _> = module
            .config
            .iter()
            .map(|(key, setting)| (key.clone(), setting.shown(key)))
            .collect();
        json!({"module": module.id, "source": module.source.as_ref().map(|source| &source.value), "config": config})
    };
    let list = |modules: &[Module]| modules.iter().map(module).collect::<Vec<_>>();
    json!({
        "providers": list(&plan.providers),
        "tools": list(&plan.tool_modules),
        "hooks": list(&plan.hook_modules),
        "session": {"orchestrator": module(&plan.orchestrator), "context": module(&plan.context)},
        "agents": plan.roster(catalog).iter().map(|entry| &entry.name).collect::<Vec<_>>(),
    })
}

/// `None` for what is only the journal's or the screen's business.
pub fn event(event: &Event) -> Option<Value> {
    let (kind, fields) = match &event.news {
        News::Text(text) => ("text_delta", json!({"text": text})),
        News::Thinking(text) => ("thinking_delta", json!({"text": text})),
        News::Output { call, text } => ("tool_output_delta", json!({"call": call, "text": text})),
        News::Activity(crate::protocol::Activity::Waiting(text, _)) => {
            ("notice", json!({"level": "info", "text": text}))
        }
        News::Activity(_) => return None,
        News::Record(record) => match record {
            Record::SessionStarted(identity) => (
                "session_started",
                json!({"agent": identity.agent, "model": identity.model, "scripted": identity.scripted}),
            ),
            Record::User { text, .. } => ("message", json!({"role": "user", "text": text})),
            Record::Assistant(said) => ("message", json!({"role": "assistant", "text": said.text})),
            Record::ToolCall {
                call,
                tool,
                arguments,
                ..
            } => (
                "tool_call",
                json!({"call": call, "tool": tool, "arguments": arguments}),
            ),
            Record::ApprovalRequested(request) => (
                "approval_requested",
                json!({"request": request.id, "call": request.call, "chain": request.chain, "title": request.headline(), "detail": request.detail.text(), "reason": request.reason}),
            ),
            Record::ApprovalResolved { request, answer } => (
                "approval_resolved",
                json!({"request": request, "allowed": answer.allows(), "answer": answer.to_string()}),
            ),
            Record::ToolResult(finished) => {
                let result = &finished.result;
                (
                    "tool_result",
                    json!({"call": finished.call, "tool": finished.tool, "output": result.output, "summary": result.summary, "isError": result.is_error}),
                )
            }
            Record::Usage { tokens, cost } => (
                "usage",
                json!({"inputTokens": tokens.input, "outputTokens": tokens.output, "cost": cost}),
            ),
            Record::Notice { level, text } => ("notice", json!({"level": level, "text": text})),
            Record::TurnEnded { status, error } => {
                ("session_ended", json!({"status": status, "error": error}))
            }
            _ => return None,
        },
    };
    let mut line = json!({"type": kind, "session": format!("s{}", event.session), "parent": event.parent.map(|parent| format!("s{parent}"))});
    line.as_object_mut()?.extend(fields.as_object()?.clone());
    Some(line)
}
