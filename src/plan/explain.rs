//! Gives the verdict on a call that a person only describes, as `greenroom explain` does.
//!
//! Besides the policy, this takes into account what else a real call would meet: a server's own
//! tool list, the roster, saved grants and hooks.

use serde_json::{Value, json};

use super::{Disk, Plan, PythonModule};
use crate::catalog::{Catalog, LastMount};
use crate::definition::{Action, Builtin, Hook, PythonRole, ToolKind, ToolName, Trigger};
use crate::error::{Error, Result};
use crate::policy::{Call, PolicyContext, Verdict, hook_matches};
use crate::{dialect, text};

/// Returns the verdict on calling `tool` with `input` at the start of a session.
pub fn verdict(plan: &Plan, tool: &str, input: &str, catalog: &Catalog) -> Result<Verdict> {
    let python_kind = python_kind(plan, tool, catalog);
    let call = match python_kind {
        Some(kind) if tool.parse::<Builtin>().is_err() => Call {
            tool: tool.to_owned(),
            kind,
            arguments: serde_json::from_str(input).unwrap_or(json!({"path": input})),
        },
        _ => parse_call(plan, tool, input, catalog)?,
    };
    if let Some(reason) = excluded_by_server(plan, &call) {
        return Ok(Verdict::plain(Action::Deny, reason));
    }
    let python_tools = Vec::from_iter(python_kind.map(|_| tool.to_owned()));
    let context = PolicyContext {
        python_tools: &python_tools,
        ..Disk::AT_START
    };
    let mut verdict = plan.policy.judge(&call, &context);
    if verdict.action == Action::Deny {
        return Ok(verdict);
    }
    if call.tool == Builtin::Task.name() {
        let agent = call.arguments["agent"].as_str().unwrap_or_default();
        if let Err(error) = plan.resolve_callee(agent, catalog) {
            return Ok(Verdict::plain(Action::Deny, error.message));
        }
    }

    let grants = catalog.settings.trust.project.grants.iter();
    let scopes = grants
        .filter(|grant| grant.agent == plan.name())
        .map(|grant| &grant.scope);
    if verdict.is_covered_by(scopes, &call.tool, catalog.env().workspace()) {
        let reason = format!(
            "a saved grant allows it; without that it asks: {}",
            verdict.reason
        );
        verdict = Verdict::plain(Action::Allow, reason);
    }
    let sees_call = |hook: &&Hook| {
        hook.trigger == Trigger::BeforeTool
            && !hook.is_async
            && hook_matches(hook, &call.tool, call.kind)
    };
    let hooks: Vec<_> = plan.hooks.iter().filter(sees_call).collect();
    for hook in hooks.iter().filter(|hook| hook.condition.is_none()) {
        if let Some(refusal) = &hook.refusal {
            let reason = format!("the hook at {} does not run: {refusal}", hook.origin);
            if plan.policy.never_asks || (hook.is_command && hook.fail_closed) {
                return Ok(Verdict::plain(Action::Deny, reason));
            }
            return Ok(Verdict::asking(reason, hook.is_command || verdict.guarded));
        }
    }
    if let Some(hook) = hooks.first() {
        verdict.reason += &format!("; the hook at {} may still ask or block", hook.origin);
    }
    let is_hook = |python: &&PythonModule| python.role == PythonRole::Hook && python.is_expected();
    if let Some(hook) = plan.python.iter().find(is_hook) {
        verdict.reason += &format!("; the module `{}` may still ask or block", hook.name());
    }
    Ok(verdict)
}

/// Returns the kind of the Python tool called `name`, if a run has shown that the plan has one.
fn python_kind(plan: &Plan, name: &str, catalog: &Catalog) -> Option<ToolKind> {
    plan.python.iter().find_map(|python| {
        let LastMount::Mounted { tools, .. } = python.last_mount(catalog)? else {
            return None;
        };
        let tool = tools.iter().find(|tool| tool.name == name)?;
        python.offered_kind(tool, &plan.policy.tools)
    })
}

fn parse_call(plan: &Plan, tool: &str, input: &str, catalog: &Catalog) -> Result<Call> {
    let mut call = call_with_main_argument(plan, tool, input, catalog)?;
    if let Ok(arguments @ Value::Object(_)) = serde_json::from_str(input) {
        call.arguments = arguments;
    }
    Ok(call)
}

fn call_with_main_argument(
    plan: &Plan,
    tool: &str,
    input: &str,
    catalog: &Catalog,
) -> Result<Call> {
    let mut custom_tools = plan.custom_tools.iter().chain(&catalog.tools);
    if let Some(custom) = custom_tools.find(|custom| custom.name == tool) {
        return Ok(Call {
            tool: custom.name.clone(),
            kind: custom.kind,
            arguments: json!({"path": input}),
        });
    }
    match dialect::tool_names(tool).first() {
        Some(ToolName::Builtin(builtin)) => Ok(Call {
            tool: builtin.name().to_owned(),
            kind: builtin.kind(),
            arguments: builtin_arguments(*builtin, input),
        }),
        Some(ToolName::Other(name)) if name.starts_with("mcp__") => Ok(Call {
            tool: name.clone(),
            kind: ToolKind::Mcp,
            arguments: json!({"input": input}),
        }),
        _ => {
            let names = Builtin::ALL.iter().map(|builtin| builtin.name());
            let hint = text::suggest(tool, names, "try bash, read_file or write_file");
            Err(Error::new(format!("there is no tool `{tool}`")).hint(hint))
        }
    }
}

/// Returns the arguments of a call whose main argument is `input`.
fn builtin_arguments(tool: Builtin, input: &str) -> Value {
    match tool {
        Builtin::ReadFile | Builtin::WriteFile | Builtin::EditFile => json!({"file_path": input}),
        Builtin::ListDir | Builtin::Glob | Builtin::Grep => json!({"path": input}),
        Builtin::Bash => json!({"command": input}),
        Builtin::WebFetch => json!({"url": input}),
        Builtin::WebSearch => json!({"query": input}),
        Builtin::Task => json!({"agent": input}),
        Builtin::LoadSkill => json!({"skill_name": input}),
        Builtin::Check => json!({"paths": [input]}),
        Builtin::Todo | Builtin::AskUser => json!({"question": input}),
    }
}

/// Returns the reason for a denial, if the call is to an MCP tool that its server's entry excludes.
fn excluded_by_server(plan: &Plan, call: &Call) -> Option<String> {
    for server in &plan.servers {
        if let Some(tool) = call.tool.strip_prefix(&format!("mcp__{}__", server.name))
            && !server.declaration.tools.contains(tool)
        {
            return Some(format!(
                "{} leaves this tool out",
                server.declaration.origin
            ));
        }
    }
    None
}
