//! The verdict on a call that a person only describes.

use serde_json::{Value, json};

use super::{Disk, Plan};
use crate::catalog::Catalog;
use crate::definition::{Action, Builtin, ToolKind, ToolName};
use crate::dialect::tool_names;
use crate::error::{Error, Result};
use crate::policy::{Call, Verdict, hook_matches};

impl Plan {
    /// `tool` is any name of the tool table, and `subject` the call's main argument or all of them as JSON.
    pub fn explain(&self, tool: &str, subject: &str, catalog: &Catalog) -> Result<Verdict> {
        let custom = self
            .custom_tools
            .iter()
            .chain(&catalog.tools)
            .find(|custom| custom.name == tool);
        let (tool, kind, key) = match (tool_names(tool).first(), custom) {
            (_, Some(custom)) => (custom.name.clone(), custom.kind, "path"),
            (Some(ToolName::Builtin(builtin)), _) => (
                builtin.name().to_owned(),
                builtin.kind(),
                main_argument(*builtin),
            ),
            (Some(ToolName::Other(name)), _) if name.starts_with("mcp__") => {
                (name.clone(), ToolKind::Mcp, "input")
            }
            _ => {
                return Err(Error::new(format!("there is no tool `{tool}`")).hint(
                    crate::text::suggest(
                        tool,
                        Builtin::ALL.iter().map(|tool| tool.name()),
                        "try bash, read_file or write_file",
                    ),
                ));
            }
        };
        let given = serde_json::from_str(subject).ok().filter(Value::is_object);
        let call = Call {
            tool,
            kind,
            arguments: given.unwrap_or_else(|| {
                if key == "paths" {
                    json!({key: [subject]})
                } else {
                    json!({key: subject})
                }
            }),
        };
        let mut verdict = self.policy.judge(&call, &Disk::AT_START);
        for server in &self.servers {
            let own_name = call.tool.strip_prefix(&format!("mcp__{}__", server.name));
            if own_name.is_some_and(|name| !server.shown.tools.contains(name)) {
                let reason = format!("{} leaves this tool out", server.shown.origin);
                return Ok(Verdict::plain(Action::Deny, reason));
            }
        }
        let refusal = (call.tool == Builtin::Task.name())
            .then(|| {
                self.callee(
                    call.arguments["agent"].as_str().unwrap_or_default(),
                    catalog,
                )
                .err()
            })
            .flatten();
        let grants = catalog
            .settings
            .trust
            .project
            .grants
            .iter()
            .filter(|grant| grant.agent == self.name())
            .map(|grant| &grant.scope);
        if let Some(refusal) = refusal.filter(|_| verdict.action != Action::Deny) {
            verdict = Verdict::plain(Action::Deny, refusal.message);
        } else if verdict.is_settled_by(grants, &call.tool, catalog.env().workspace()) {
            verdict = Verdict::plain(
                Action::Allow,
                format!(
                    "a saved grant settles it; without that it asks: {}",
                    verdict.reason
                ),
            );
        }
        let watches = |hook: &&crate::definition::Hook| {
            hook.trigger == crate::definition::Trigger::BeforeTool
                && hook_matches(hook, &call.tool, call.kind)
        };
        if let Some(hook) = self
            .hooks
            .iter()
            .find(watches)
            .filter(|_| verdict.action != Action::Deny)
        {
            verdict.reason += &format!("; the hook at {} may still ask or block", hook.origin);
        }
        Ok(verdict)
    }
}

fn main_argument(tool: Builtin) -> &'static str {
    match tool {
        Builtin::ReadFile | Builtin::WriteFile | Builtin::EditFile => "file_path",
        Builtin::ListDir | Builtin::Glob | Builtin::Grep => "path",
        Builtin::Bash => "command",
        Builtin::WebFetch => "url",
        Builtin::WebSearch => "query",
        Builtin::Task => "agent",
        Builtin::LoadSkill => "skill_name",
        Builtin::Check => "paths",
        Builtin::Todo | Builtin::AskUser => "question",
    }
}
