//! Running hooks. A hook can block, ask or add context; it can never lift a rule.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::Session;
use super::hook_answer::HookAnswer;
use crate::definition::{
    Action, Builtin, Hook, HookCommand, HookFilter, HookForm, HookModule, Order, Rule, RuleList,
    ToolName, ToolSet, Trigger,
};
use crate::policy::{Call, Policy, RuleSource, SourcedRules, hook_matches};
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
            if !self.is_due(hook, &moment) {
                continue;
            }
            if let Some(reason) = &hook.refusal {
                let message = format!("the hook at {} does not run: {reason}", hook.origin);
                if hook.fail_closed {
                    said.block = Some(message.clone());
                }
                said.ask = Some((message.clone(), true));
                self.warn_once(message);
                continue;
            }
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
            self.run_hook(hook, &moment, &mut said, cancel).await;
            if said.block.is_some() {
                break;
            }
        }
        said
    }

    /// Whether a hook's `once` and `if` let it run now.
    fn is_due(&self, hook: &Hook, moment: &Moment) -> bool {
        if self.state.locked().spent_hooks.contains(hook) {
            return false;
        }
        match (&hook.condition, &moment.call) {
            (Some(rule), Some(call)) => self.may_match(rule, call),
            _ => true,
        }
    }

    /// Whether `denial` matches a call, or the call is too opaque to tell.
    fn may_match(&self, denial: &Rule, call: &Call) -> bool {
        self.with_policy_context(|plan, now| {
            let policy = Policy {
                tools: ToolSet {
                    with: vec![ToolName::Other(call.tool.clone())],
                    without: Vec::new(),
                },
                lists: vec![SourcedRules {
                    list: RuleList::new(Order::First, vec![denial.clone()]),
                    source: RuleSource::Settings,
                }],
                read_only: None,
                never_asks: false,
                untrusted_hooks: Vec::new(),
                ..plan.policy.clone()
            };
            let verdict = policy.judge(call, now);
            let is_command = call.tool == Builtin::Bash.name();
            verdict.action == Action::Deny
                || verdict.guarded && is_command && denial.tool.covers(&call.tool, call.kind)
        })
    }

    async fn run_hook(
        &self,
        hook: &Hook,
        moment: &Moment,
        said: &mut Said,
        cancel: &CancellationToken,
    ) {
        let run = async {
            let job = self.hook_job(hook, moment)?;
            let output = job
                .output(1 << 20)
                .await
                .map_err(|error| error.to_string())?;
            answer_of(output, hook.trigger)
        };
        let Some(result) = cancel.run_until_cancelled(run).await else {
            return;
        };
        let failure = match &result {
            Ok(answer) => answer.fault.clone(),
            Err(failure) => Some(failure.clone()),
        };
        let mut answer = result.unwrap_or_default();
        if hook.once && failure.is_none() && answer.decision.is_none() {
            self.state.locked().spent_hooks.push(hook.clone());
        }
        if hook.is_async {
            answer.decision = None;
            answer.fault = None;
        }
        said.add(answer);
        if let Some(failure) = failure {
            self.notice(
                Level::Warning,
                format!("the hook at {} failed: {failure}", hook.origin),
            );
            if hook.fail_closed && said.block.is_none() {
                said.block = Some(format!("it failed ({failure}), and fails closed"));
            }
        }
    }

    fn hook_job(&self, hook: &Hook, moment: &Moment) -> Result<Job, String> {
        let (catalog, is_claude) = (self.catalog(), hook.form == HookForm::Claude);
        let (env, call) = (catalog.env(), moment.call.as_ref());
        let folder = hook.project.as_deref().unwrap_or(env.workspace());
        let project = folder.display().to_string();
        let tool = call.map(|call| {
            call.tool
                .parse()
                .ok()
                .filter(|_| is_claude)
                .map_or(call.tool.as_str(), |builtin: Builtin| builtin.claude_name())
        });
        let mut arguments = call.map(|call| call.arguments.clone());
        // Claude Code's hooks count on absolute paths, and so must one that runs in another folder.
        if let Some(Value::String(path)) = arguments
            .as_mut()
            .and_then(|arguments| arguments.get_mut("file_path"))
            .filter(|_| is_claude || hook.project.is_some())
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
        if let Some(plugin) = plugin {
            let root = plugin.folder.display().to_string();
            let data = env
                .data
                .join("plugins")
                .join(crate::text::short_digest(&root));
            if hook.to_string().contains("CLAUDE_PLUGIN_DATA") {
                crate::disk::make_private(&data).map_err(|error| error.to_string())?;
            }
            variables.insert("CLAUDE_PLUGIN_ROOT".to_owned(), root);
            variables.insert("CLAUDE_PLUGIN_DATA".to_owned(), data.display().to_string());
        }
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
        Ok(Job {
            input: format!("{input}\n").into_bytes(),
            timeout,
            ..command_job(&hook.command, folder, variables)?
        })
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
    fn add(&mut self, answer: HookAnswer) {
        let reason = answer
            .reason
            .unwrap_or_else(|| "it gave no reason".to_owned());
        if answer.decision == Some(Action::Deny) {
            self.block = Some(reason);
        } else if answer.decision == Some(Action::Ask) {
            self.ask
                .get_or_insert((format!("a hook asks: {reason}"), false));
        } else if let Some(fault) = answer.fault {
            self.ask
                .get_or_insert((format!("a hook gave no usable answer: {fault}"), false));
        }
        if let Some(more) = answer.context {
            let context = self.context.get_or_insert_default();
            if !context.is_empty() {
                context.push_str("\n\n");
            }
            context.push_str(&abridge(&more, 20_000));
        }
    }
}

fn answer_of(output: Output, trigger: Trigger) -> Result<HookAnswer, String> {
    match output.ending {
        Ending::Exited(0) => Ok(HookAnswer::parse(&output.stdout, trigger)),
        Ending::Exited(2) => Ok(HookAnswer {
            decision: Some(Action::Deny),
            reason: Some(output.stderr).filter(|reason| !reason.is_empty()),
            ..HookAnswer::default()
        }),
        other => Err(format!("{other} {}", output.stderr).trim_end().to_owned()),
    }
}

/// The process for a hook's command: a shell for a line, and the program itself with `args`.
fn command_job(
    command: &HookCommand,
    project: &Path,
    mut variables: BTreeMap<String, String>,
) -> Result<Job, String> {
    let mut cwd = project.to_owned();
    if let Some(folder) = &command.cwd {
        cwd.push(fill_placeholders(folder, &variables)?);
        if !cwd.is_dir() {
            return Err(format!("its `cwd`, {}, is not a folder", cwd.display()));
        }
    }
    for (name, value) in &command.env {
        variables.insert(name.clone(), fill_placeholders(value, &variables)?);
    }
    let Some(args) = &command.args else {
        return Ok(Job::shell(&command.line, &cwd, variables));
    };
    let mut words = vec![fill_placeholders(&command.line, &variables)?];
    for argument in args {
        words.push(fill_placeholders(argument, &variables)?);
    }
    variables.insert("PWD".to_owned(), cwd.display().to_string());
    Ok(Job::new(words, &cwd, variables))
}

/// Replaces the placeholders for folders with plain text. Any other `${…}` stays as it is.
fn fill_placeholders(text: &str, variables: &BTreeMap<String, String>) -> Result<String, String> {
    const NAMES: &[&str] = &[
        "CLAUDE_PROJECT_DIR",
        "CLAUDE_PLUGIN_ROOT",
        "CLAUDE_PLUGIN_DATA",
        "GREENROOM_PROJECT_DIR",
    ];
    let mut pieces = text.split("${");
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once('}') {
            Some((name, rest)) if NAMES.contains(&name) || name.starts_with("user_config.") => {
                let value = variables.get(name);
                filled += value.ok_or_else(|| format!("`${{{name}}}` has no value here"))?;
                filled += rest;
            }
            _ => {
                filled += "${";
                filled += piece;
            }
        }
    }
    Ok(filled)
}

fn is_for(hook: &Hook, moment: &Moment) -> bool {
    match (&moment.call, &moment.subagent, &hook.filter) {
        (Some(call), ..) => hook_matches(hook, &call.tool, call.kind),
        (_, Some(agent), HookFilter::Matcher(_)) => {
            hook_matches(hook, agent, crate::definition::ToolKind::Delegate)
        }
        (.., HookFilter::Matcher(source)) if hook.trigger == Trigger::SessionStart => {
            source.contains("startup") || source == ".*"
        }
        _ => true,
    }
}
