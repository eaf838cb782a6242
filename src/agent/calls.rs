//! Takes one tool call from its arguments to its result: through the gate, to its tool, and past
//! the `after_tool` hooks.

use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::active_call::ActiveCall;
use super::executor::SideEffects;
use super::loaded_skills::MisplacedPath;
use super::session::Session;
use super::session_tools::{AskUserArguments, TodoArguments};
use super::toolbox::{Implementation, OfferedTool, Toolbox};
use super::{delegation, resume, skill_tool};
use crate::definition::{Action, Builtin, ToolKind, Trigger};
use crate::policy::{Call, Verdict};
use crate::protocol::{CallId, CallOrigin, ToolCall, ToolCallOutcome, ToolResult, UserMessage};
use crate::python::messages::{Child, Delegated, Delegation};
use crate::run::{CallTarget, Delegator, GateRequest, HookInput, Permit, Preview};
use crate::text::suggest;
use crate::tool::parse_arguments;

/// Who makes a call.
#[derive(Clone, Copy)]
pub enum Caller<'a> {
    Model,
    /// The user, with a message such as `!ls` or `@agent task`.
    User(&'a UserMessage),
    /// A Python module, while one of its tools runs.
    Module,
}

/// A call on its way.
struct CallRunner<'a> {
    session: &'a Session,
    caller: Caller<'a>,
    cancel: &'a CancellationToken,
    active: ActiveCall<'a>,
}

/// The tool of a call, as the gate sees it.
struct Target<'a> {
    session: &'a Session,
    implementation: &'a Implementation,
    id: CallId,
    cancel: &'a CancellationToken,
}

/// Runs a call, records it with its outcome, and returns that.
///
/// A loose name and loose arguments are put right first, so that the journal, the rules and the
/// hooks all see the call that runs.
pub async fn run(
    session: &Session,
    call: &ToolCall,
    caller: Caller<'_>,
    cancel: &CancellationToken,
) -> ToolCallOutcome {
    let toolbox = session.toolbox(cancel).await;
    let (origin, provider_id, fallback) = match caller {
        Caller::Model => (CallOrigin::Model, Some(call.id.as_str()), None),
        Caller::User(_) => (CallOrigin::User, None, tool_for_user(session, &call.name)),
        Caller::Module => (CallOrigin::Module, None, task_for_module(session)),
    };
    let tool = match caller {
        // A module may have replaced `task`, and needs the built-in one all the more.
        Caller::Module => fallback.as_ref(),
        Caller::Model | Caller::User(_) => toolbox.resolve(&call.name).or(fallback.as_ref()),
    };
    let name = tool.map_or(&call.name, |tool| &tool.name);
    let mut arguments = call.parse_arguments();
    if let Ok(arguments) = &mut arguments
        && session.model().is_scripted()
    {
        session.script_variables().fill(arguments);
    }
    if let (Some(tool), Ok(arguments)) = (tool, &mut arguments) {
        tool.adapt_arguments(&call.name, arguments);
    }
    let recorded = arguments.as_ref().cloned().unwrap_or_default();
    let mut runner = CallRunner {
        session,
        caller,
        cancel,
        active: ActiveCall::begin(session, name, recorded, origin, provider_id),
    };

    if cancel.is_cancelled() {
        return runner.active.skip();
    }
    let result = match (tool, arguments) {
        (None, _) => Err(runner.refuse_unknown_tool(name, &toolbox)),
        (Some(_), Err(error)) => {
            let message = format!("the arguments are not a JSON object: {error}");
            Err(ToolResult::error(message).with_recovery_hint("call it again with valid JSON"))
        }
        (Some(tool), Ok(arguments)) => {
            runner
                .run(tool, arguments, call.scripted_result.as_deref())
                .await
        }
    };
    runner.active.finish(result)
}

impl CallRunner<'_> {
    /// `stub` is a script's result for the call, which then passes the gate but does not run.
    async fn run(
        &mut self,
        tool: &OfferedTool,
        arguments: Value,
        stub: Option<&str>,
    ) -> Result<ToolResult, ToolResult> {
        let call = Call {
            tool: tool.name.clone(),
            kind: tool.kind,
            arguments,
        };
        // These futures are large. Unboxed, they would grow every frame from here up to the turn.
        let permit = Box::pin(self.pass_gate(call, &tool.implementation)).await?;

        let mut diff = None;
        let mut result = match (stub, &tool.implementation) {
            (Some(stub), _) => ToolResult::new(stub).with_summary("scripted result"),
            (None, Implementation::Session(builtin)) => {
                Box::pin(self.run_session_tool(*builtin, &permit)).await?
            }
            (None, Implementation::Builtin(runnable) | Implementation::External(runnable)) => {
                let executor = self.session.executor();
                let executed = executor
                    .execute(runnable.clone(), side_effects(tool), &permit, self.cancel)
                    .await?;
                diff = executed.diff;
                executed.result
            }
            (None, Implementation::Python(module)) => self.run_python_tool(module, &permit).await?,
        };
        self.active.mark_ran(diff);
        if let Some(note) = tool.note_on_ignored(&permit.call().arguments) {
            self.active.add_context(&note);
        }
        Box::pin(self.after_call(permit.call(), &mut result)).await;
        Ok(result)
    }

    async fn pass_gate(
        &mut self,
        mut call: Call,
        implementation: &Implementation,
    ) -> Result<Permit, ToolResult> {
        let gate = self.session.gate();
        let target = Target {
            session: self.session,
            implementation,
            id: self.active.id().clone(),
            cancel: self.cancel,
        };
        target.normalize(&mut call)?;
        let needs_session = matches!(implementation, Implementation::Session(_));
        let request = GateRequest {
            id: target.id.clone(),
            call: call.clone(),
            is_preapproved: needs_session && matches!(self.caller, Caller::User(_)),
        };
        let checked = gate.check_rules(request, self.cancel).await;
        let checked = checked.map_err(|refusal| self.active.refuse(refusal))?;
        self.active.set_verdict(checked.verdict().action);

        // A write made without the instructions for its path might break them.
        if call.kind == ToolKind::Write && self.add_instructions_for(&call) {
            let message = "not written: the instructions below apply to this path";
            return Err(
                ToolResult::error(message).with_recovery_hint("follow them, and repeat the call")
            );
        }

        let decision = gate.admit(checked, &target, self.cancel).await;
        self.active.accept(decision)
    }

    async fn run_session_tool(
        &self,
        tool: Builtin,
        permit: &Permit,
    ) -> Result<ToolResult, ToolResult> {
        let session = self.session;
        let arguments = &permit.call().arguments;
        let user_message = match self.caller {
            Caller::User(message) => Some(message),
            Caller::Model | Caller::Module => None,
        };
        match tool {
            Builtin::Task => delegation::run_task(session, permit, user_message, self.cancel).await,
            Builtin::LoadSkill => {
                skill_tool::run(session, permit, user_message.is_some(), self.cancel).await
            }
            Builtin::Todo => {
                let TodoArguments { todos } = parse_arguments(arguments)?;
                Ok(session.planning().write_todos(todos, self.cancel).await)
            }
            Builtin::AskUser => {
                let AskUserArguments { question, options } = parse_arguments(arguments)?;
                let prompter = &session.services().prompter;
                match prompter
                    .ask_question(question, options.unwrap_or_default(), self.cancel)
                    .await
                {
                    Some(answer) => Ok(ToolResult::new(answer)),
                    None => Err(ToolResult::error("the question got no answer")
                        .with_recovery_hint("decide yourself, and say what you assumed")),
                }
            }
            _ => Err(ToolResult::error("this tool has nothing to run")),
        }
    }

    async fn run_python_tool(
        &self,
        module: &str,
        permit: &Permit,
    ) -> Result<ToolResult, ToolResult> {
        let executor = self.session.executor();
        executor
            .begin_effects(permit, SideEffects::Unknown, self.cancel)
            .await?;
        let Call {
            tool, arguments, ..
        } = permit.call();
        let python = &self.session.services().python;
        Ok(python
            .call(module, tool, arguments, self.session, self.cancel)
            .await)
    }

    /// Adds what the model gets along with the result of a call that ran.
    async fn after_call(&mut self, call: &Call, result: &mut ToolResult) {
        if call.tool != Builtin::Todo.name() {
            self.session.planning().note_work();
        }
        self.point_to_skill_file(call, result);
        let mut input = HookInput::for_call(self.active.id(), call);
        input.result = Some(result.clone());
        let hooks = &self.session.services().hooks;
        let outcome = hooks.run(Trigger::AfterTool, input, self.cancel).await;
        if let Some(output) = outcome.output {
            result.output = output;
        }
        if call.tool == Builtin::ReadFile.name() && !result.is_error {
            self.add_instructions_for(call);
        }
        if let Some(context) = outcome.context {
            self.active.add_context(&context);
        }
        if let Some(reason) = outcome.block {
            self.active
                .add_context(&format!("A hook objects: {reason}"));
        }
    }

    /// Tells the model where a file is that it looked for by a path relative to a loaded skill.
    fn point_to_skill_file(&self, call: &Call, result: &mut ToolResult) {
        let session = self.session;
        let cwd = &session.run().library().env.cwd;
        let found = session
            .loaded_skills()
            .find_misplaced_path(call, result, cwd);
        let Some(MisplacedPath { given, skill, path }) = found else {
            return;
        };
        let path = path.display().to_string();
        let read = Call {
            tool: Builtin::ReadFile.name().to_owned(),
            kind: ToolKind::Read,
            arguments: json!({"file_path": path}),
        };
        if session.policy().judge(&read).action != Action::Deny {
            let hint = format!("`{given}` belongs to the skill {skill}; use the path {path}");
            result.recovery_hint = Some(hint);
        }
    }

    /// Adds the instruction files for the call's path, and returns whether any were new.
    fn add_instructions_for(&mut self, call: &Call) -> bool {
        let services = self.session.services();
        let Some(instructions) = self.session.instruction_files().take_for(call, services) else {
            return false;
        };
        self.active.add_context(&instructions);
        true
    }

    fn refuse_unknown_tool(&mut self, name: &str, toolbox: &Toolbox) -> ToolResult {
        let reason = format!(
            "{} does not have the tool `{name}`",
            self.session.plan().name()
        );
        let names = toolbox.names();
        let all = format!("its tools are: {}", names.join(", "));
        let refusal = self.session.gate().deny(reason);
        self.active
            .refuse(refusal)
            .with_recovery_hint(suggest(name, names, &all))
    }
}

impl CallTarget for Target<'_> {
    fn normalize(&self, call: &mut Call) -> Result<(), ToolResult> {
        match self.implementation {
            Implementation::Builtin(tool) | Implementation::External(tool) => {
                tool.validate(&call.arguments)
            }
            Implementation::Session(builtin) => {
                if *builtin == Builtin::Task {
                    delegation::name_continued_agent(self.session, &mut call.arguments);
                }
                use_listed_name(self.session, *builtin, call);
                Ok(())
            }
            // Python tools check their own arguments, and often take more than their schemas say.
            Implementation::Python(_) => Ok(()),
        }
    }

    fn preview<'a>(&'a self, call: &'a Call, verdict: &'a Verdict) -> Preview<'a> {
        Box::pin(async move {
            let (Implementation::Builtin(tool) | Implementation::External(tool)) =
                self.implementation
            else {
                return Ok(None);
            };
            let executor = self.session.executor();
            let context = executor.context(&self.id, call, verdict, self.cancel);
            executor.preview(tool.clone(), call, context).await
        })
    }
}

impl Delegator for Session {
    fn delegate<'a>(
        &'a self,
        Delegation { child, instruction }: Delegation,
        cancel: &'a CancellationToken,
    ) -> BoxFuture<'a, Result<Delegated, String>> {
        Box::pin(async move {
            let arguments = match child {
                Child::New(agent) => json!({"agent": agent, "instruction": instruction}),
                Child::Continued(id) => {
                    let child = resume::parse_session_id(&id).and_then(|id| self.child(id));
                    let child = child.ok_or(format!("`{id}` is not a child of this session"))?;
                    let plan = child.plan();
                    json!({"agent": plan.name(), "instruction": instruction, "session_id": id})
                }
            };
            let call = ToolCall {
                name: Builtin::Task.name().to_owned(),
                arguments: arguments.to_string(),
                ..ToolCall::default()
            };
            let result = run(self, &call, Caller::Module, cancel).await.result;
            match resume::child_id_in(&result) {
                Some(id) if !result.is_error => Ok(Delegated {
                    session_id: id.to_owned(),
                    output: result.output,
                }),
                _ => Err(result.text_for_model()),
            }
        })
    }
}

/// A module can delegate only if its agent can.
fn task_for_module(session: &Session) -> Option<OfferedTool> {
    if !session.plan().policy.tools.has(Builtin::Task) {
        return None;
    }
    tool_for_user(session, Builtin::Task.name())
}

/// The user can delegate and load skills in any conversation, whatever tools its agent has.
fn tool_for_user(session: &Session, name: &str) -> Option<OfferedTool> {
    let Ok(builtin @ (Builtin::Task | Builtin::LoadSkill)) = name.parse() else {
        return None;
    };
    OfferedTool::builtin(builtin, &session.plan(), &session.services().plan.catalog())
}

/// Replaces an alias or a glob in a call with the listed name, so that a rule about that name
/// cannot be evaded. What was given is kept under `<key>_as_given`.
fn use_listed_name(session: &Session, tool: Builtin, call: &mut Call) {
    let key = match tool {
        Builtin::Task => "agent",
        Builtin::LoadSkill => "skill_name",
        _ => return,
    };
    let Some(given) = call.arguments[key].as_str().map(str::to_owned) else {
        return;
    };
    let catalog = session.run().library().current();
    let listed = match tool {
        Builtin::Task => session
            .plan()
            .resolve_callee(&given, &catalog)
            .ok()
            .map(|agent| &agent.name),
        _ => catalog.skills.find(&given).map(|skill| &skill.name),
    };
    if let Some(listed) = listed
        && *listed != given
    {
        call.arguments[key] = listed.as_str().into();
        call.arguments[format!("{key}_as_given")] = given.into();
    }
}

fn side_effects(tool: &OfferedTool) -> SideEffects {
    match (&tool.implementation, tool.kind) {
        (Implementation::External(_), _) | (_, ToolKind::Shell) => SideEffects::Unknown,
        (_, ToolKind::Read) => SideEffects::None,
        _ => SideEffects::Known,
    }
}
