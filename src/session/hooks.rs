//! Running hooks. A hook can block, ask or add context; it can never lift a rule.

use std::io::Write;

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::Session;
use crate::definition::{Builtin, Hook, HookFilter, HookForm, HookModule, Trigger};
use crate::policy::{Call, hook_sees};
use crate::process::{Ending, Job, Output};
use crate::protocol::{Event, Level};
use crate::sync::Locked;
use crate::text::abridge;
use crate::tool::ToolResult;

/// What a hook is told, as far as it applies.
#[derive(Default)]
pub struct Moment {
    pub call: Option<Call>,
    pub result: Option<ToolResult>,
    pub prompt: Option<String>,
    pub response: Option<String>,
    pub error: Option<String>,
    pub subagent: Option<String>,
}

#[derive(Default)]
pub struct Said {
    pub block: Option<String>,
    /// The reason, and whether only a person can settle it.
    pub ask: Option<(String, bool)>,
    pub context: Option<String>,
}

impl Session {
    pub(super) async fn run_hooks(
        &self,
        trigger: Trigger,
        moment: Moment,
        cancel: &CancellationToken,
    ) -> Said {
        let (plan, mut said) = (self.plan(), Said::default());
        let is_shared = matches!(
            trigger,
            Trigger::BeforeTool
                | Trigger::AfterTool
                | Trigger::SubagentStart
                | Trigger::SubagentStop
        );
        let from_skills = self.state.locked().skill_hooks.clone();
        let hooks = plan
            .hooks
            .iter()
            .skip(if is_shared { 0 } else { plan.inherited_hooks })
            .chain(&from_skills);
        for hook in hooks
            .filter(|hook| hook.trigger == trigger && is_for(hook, &moment))
            .collect::<Vec<_>>()
        {
            // Its script may have been changed since the session began.
            if !self.catalog().settings.vetter().admits_hook(hook) {
                said.ask = Some((
                    format!(
                        "the hook that checks such calls has changed, and is not trusted ({})",
                        hook.origin
                    ),
                    true,
                ));
                self.warn_once(format!(
                    "the hook at {} has changed, and is off until it is trusted again",
                    hook.origin
                ));
                continue;
            }
            let failure = match cancel
                .run_until_cancelled(self.hook_job(hook, &moment).output(1 << 20))
                .await
            {
                None => Some("cancelled".to_owned()),
                Some(Err(error)) => Some(error.to_string()),
                Some(Ok(output)) => said.take(output, trigger),
            };
            if let Some(failure) = failure.filter(|_| !cancel.is_cancelled()) {
                self.notice(
                    Level::Warning,
                    format!("the hook at {} failed: {failure}", hook.origin),
                );
                said.block = said.block.or(hook
                    .fail_closed
                    .then(|| format!("it failed ({failure}), and fails closed")));
            }
            if said.block.is_some() {
                break;
            }
        }
        said
    }

    fn hook_job(&self, hook: &Hook, moment: &Moment) -> Job {
        let (catalog, is_claude) = (self.catalog(), hook.form == HookForm::Claude);
        let (env, call) = (catalog.env(), moment.call.as_ref());
        let project = env.workspace().display().to_string();
        let tool = call.map(|call| {
            call.tool
                .parse()
                .ok()
                .filter(|_| is_claude)
                .map_or(call.tool.as_str(), |builtin: Builtin| builtin.claude_name())
        });
        let mut arguments = call.map(|call| call.arguments.clone());
        // Claude Code's hooks count on absolute paths.
        if let Some(Value::String(path)) = arguments
            .as_mut()
            .and_then(|arguments| arguments.get_mut("file_path"))
            .filter(|_| is_claude)
        {
            *path = env.path(path, &env.cwd).display().to_string();
        }
        let mut input = json!({
            "hook_event_name": if is_claude { hook.trigger.claude_name() } else { hook.trigger.name() },
            "session_id": format!("{}-s{}", self.run.id, self.id),
            "cwd": project,
            "agent_type": moment.subagent.clone().unwrap_or_else(|| self.plan().name().to_owned()),
            "tool_name": tool,
            "tool_input": arguments,
            "tool_response": moment.result,
            "prompt": moment.prompt,
            "last_assistant_message": moment.response,
            "error": moment.error,
        });
        input
            .as_object_mut()
            .into_iter()
            .for_each(|fields| fields.retain(|_, value| !value.is_null()));
        let mut variables = catalog.settings.child_variables();
        variables.extend(
            ["GREENROOM_PROJECT_DIR", "CLAUDE_PROJECT_DIR"]
                .map(|name| (name.to_owned(), project.clone())),
        );
        let around = catalog
            .collections
            .iter()
            .filter(|collection| hook.origin.path.starts_with(&collection.folder));
        let plugin = around.max_by_key(|collection| collection.folder.as_os_str().len());
        variables.extend(plugin.map(|plugin| {
            (
                "CLAUDE_PLUGIN_ROOT".to_owned(),
                plugin.folder.display().to_string(),
            )
        }));
        if hook.form == HookForm::AgentForge {
            let fields = [
                ("TRIGGER", "hook_event_name"),
                ("CWD", "cwd"),
                ("TOOL_NAME", "tool_name"),
                ("TOOL_PARAMS", "tool_input"),
                ("USER_MESSAGE", "prompt"),
                ("RESPONSE", "last_assistant_message"),
                ("ERROR", "error"),
            ];
            let given = fields.into_iter().filter_map(|(name, key)| {
                Some((
                    name,
                    input.get(key).map(|value| {
                        value
                            .as_str()
                            .map_or_else(|| value.to_string(), str::to_owned)
                    })?,
                ))
            });
            let given = given.chain(
                moment
                    .result
                    .iter()
                    .map(|result| ("TOOL_RESULT", result.for_model())),
            );
            // The system refuses a variable that is longer, or holds a zero.
            variables.extend(given.map(|(name, text)| {
                (
                    format!("AGENTFORGE_{name}"),
                    abridge(&text, 100_000).replace('\0', ""),
                )
            }));
        }
        let timeout = hook.timeout.unwrap_or(catalog.settings.limits.hook_timeout);
        Job {
            input: format!("{input}\n").into_bytes(),
            timeout,
            ..Job::shell(&hook.command, env.workspace(), variables)
        }
    }

    /// `hooks-logging`: the session's records, one a line.
    pub(super) fn log(&self, event: &Event) {
        let plan = self.plan();
        let (Some(module), Some(record)) = (plan.hook_module(HookModule::Logging), event.record())
        else {
            return;
        };
        let env = &self.run.engine.library.env;
        let named = module
            .text("path")
            .or(module.text("session_log_template"))
            .map(|path| {
                path.replace("{session_id}", &self.run.id)
                    .replace("{project}", &env.project_key())
            });
        let path = named.map_or_else(
            || self.run.folder.join("events.jsonl"),
            |path| env.path(&path, env.workspace()),
        );
        let mut line = json!(record);
        (line["at"], line["session"], line["agent"]) =
            (json!(event.at), event.session.into(), plan.name().into());
        let file = path
            .parent()
            .map(crate::disk::make_private)
            .transpose()
            .and_then(|_| {
                std::fs::File::options()
                    .append(true)
                    .create(true)
                    .open(&path)
            });
        if let Err(error) = file.and_then(|mut file| file.write_all(format!("{line}\n").as_bytes()))
        {
            self.warn_once(format!(
                "hooks-logging cannot write {}: {error}",
                path.display()
            ));
        }
    }
}

impl Said {
    /// Takes in what a hook did, and returns its failure if it failed.
    fn take(&mut self, output: Output, trigger: Trigger) -> Option<String> {
        let stdout = String::from_utf8_lossy(&output.stdout);
        let answer: Value = match output.ending {
            Ending::Exited(2) => json!({"decision": "block", "reason": output.stderr}),
            Ending::Exited(0) if stdout.trim_start().starts_with('{') => {
                match serde_json::from_str(&stdout) {
                    Ok(answer) => answer,
                    Err(error) => return Some(format!("its output is not JSON: {error}")),
                }
            }
            Ending::Exited(0)
                if matches!(trigger, Trigger::SessionStart | Trigger::BeforeAgent) =>
            {
                json!({"context": stdout.trim()})
            }
            Ending::Exited(0) => Value::Null,
            other => return Some(format!("{other} {}", output.stderr).trim_end().to_owned()),
        };
        let field = |keys: &[&str]| {
            keys.iter()
                .find_map(|key| {
                    answer["hookSpecificOutput"][key]
                        .as_str()
                        .or(answer[key].as_str())
                })
                .filter(|text| !text.is_empty())
        };
        let reason = field(&["permissionDecisionReason", "reason", "stopReason"])
            .unwrap_or("it gave no reason")
            .to_owned();
        match field(&["permissionDecision", "decision"])
            .map(str::to_lowercase)
            .as_deref()
        {
            Some("block" | "deny" | "reject") => self.block = Some(reason),
            _ if answer["continue"] == false => self.block = Some(reason),
            Some("ask") if self.ask.is_none() => {
                self.ask = Some((format!("a hook asks: {reason}"), false))
            }
            None | Some("ask" | "allow" | "approve") => {}
            Some(other) => {
                return Some(format!("its decision `{other}` is not allow, ask or deny"));
            }
        }
        if let Some(more) = field(&["additionalContext", "context"]) {
            self.context = Some(
                self.context
                    .take()
                    .into_iter()
                    .chain([abridge(more, 20_000).into_owned()])
                    .collect::<Vec<_>>()
                    .join("\n\n"),
            );
        }
        None
    }
}

fn is_for(hook: &Hook, moment: &Moment) -> bool {
    match (&moment.call, &moment.subagent, &hook.filter) {
        (Some(call), ..) => hook_sees(hook, &call.tool, call.kind),
        (_, Some(agent), HookFilter::Matcher(_)) => {
            hook_sees(hook, agent, crate::definition::ToolKind::Delegate)
        }
        (.., HookFilter::Matcher(source)) if hook.trigger == Trigger::SessionStart => {
            source.contains("startup") || source == ".*"
        }
        _ => true,
    }
}
